"""`train.average`, against the mean of the models that shorter runs end with."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, parameters_in, read_model, refused, run, write


@pytest.fixture(autouse=True)
def config(own_folder, bits):
    """An epoch is one update."""
    train = "epochs 10  batch 203  balance false  schedule constant  optimizer { rate 0.5 }"
    write("c.info", f'data {{ train "bits.npy" }}  train {{ {train} }}')


def model(folder):
    return Path(folder, "model.safetensors").read_bytes()


@pytest.mark.parametrize("flags", ["--set model.hidden.units=4 --set model.visible=gaussian", "--set model=bm"])
def test_the_model_is_the_mean_of_the_last_updates(flags):
    last = []
    for epochs in (8, 9, 10):
        run(f"train c.info --out plain --force {flags} --set train.epochs={epochs}")
        last.append(read_model("plain/model.safetensors")[0])
    assert "the last 3 of 10 updates" in run(f"train c.info --out mean {flags} --set train.average=0.3").stderr
    for name, mean in parameters_in("mean/model.safetensors").items():
        # A bm's fields are worked out from its other entries.
        if name.endswith(".fields"):
            assert mean == pytest.approx(np.mean([each[name] for each in last], 0), abs=1e-5)
        elif ".base." not in name:
            assert np.array_equal(mean, np.mean([each[name] for each in last], 0, float).astype("f4")), name
    plain, averaged = (set(read_model(f"{name}/checkpoint.safetensors")[0]) for name in ("plain", "mean"))
    assert plain == {name for name in averaged if not name.startswith("training.average.")} != averaged


def test_a_run_that_is_stopped_while_it_averages_resumes_to_the_same_bytes():
    faulty = f"--plugin-path {BUILD}/test-plugins --set train.sampler=faulty"
    command = f"train c.info {faulty} --set train.sampler.signal={int(signal.SIGINT)} --set train.average=0.5"
    run(f"{command} --out whole")
    run(f"{command} --out broken", 130, {"HARMONIUM_TEST_FAULT_AT": "8"})
    for _ in range(2):
        run(f"{command} --out broken --resume")
        assert model("broken") == model("whole")


def test_more_epochs_move_the_start_of_the_average_unless_that_has_passed():
    command = "train c.info --set train.average=0.5"
    run(f"{command} --out whole --set train.epochs=20")
    run(f"{command} --out longer")
    run(f"{command} --out longer --resume --set train.epochs=20")
    assert model("longer") == model("whole")
    assert "goes on from update 11" in run(f"{command} --out longer --resume --set train.epochs=25").stderr
    run("train c.info --out same --set train.epochs=25 --set train.average=0.6")
    assert model("longer") == model("same")


def test_a_timed_run_averages_its_last_updates():
    said = run("train c.info --out a --set train.seconds=0.05 --set train.average=0.5").stderr
    averaged, updates = map(int, re.search(r"the last (\d+) of (\d+) updates", said).groups())
    run(f"train c.info --out b --set train.epochs={updates} --set train.average={averaged / updates}")
    assert model("a") == model("b")


def test_it_is_refused_with_early_stopping_and_outside_its_range():
    stopping = "--set data.validation_fraction=0.2 --set train.early_stopping=exact"
    refused(f"train c.info --out a --set train.average=0.1 {stopping}", "train.average", "early_stopping")
    refused("train c.info --out a --set train.average=1.5", "train.average")
