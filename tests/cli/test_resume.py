import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, PROGRAM, read_model, refused, result, run, write

CONFIG = """
data { train "x.npy"  test_fraction 0.1 }
model { hidden { units 200 } }
train { epochs 4  batch 110  optimizer { momentum 0.5 }  sampler { chains 90 } }
"""
FAULTY = f"--plugin-path {BUILD}/test-plugins --set train.sampler=faulty"


@pytest.fixture(autouse=True)
def files(own_folder):
    np.save("x.npy", np.random.default_rng(0).random((600, 210)) < 0.2)
    write("c.info", CONFIG)


def model(folder):
    return Path(folder, "model.safetensors").read_bytes()


def curves(folder):
    """metrics.csv without its column of seconds."""
    return [line.split(",")[:3] + line.split(",")[4:] for line in Path(folder, "metrics.csv").read_text().splitlines()]


@pytest.mark.parametrize("units", ["bernoulli", "gaussian"])
def test_one_seed_gives_the_same_bytes_at_any_thread_count(units):
    for threads in (1, 2, 3):
        run(f"train c.info --out t{threads} --threads {threads} --set model.visible={units}")
    run(f"train c.info --out other --seed 2 --set model.visible={units}")
    assert model("t1") == model("t2") == model("t3") != model("other")


def test_fixed16_gives_the_same_bytes_at_any_thread_count_and_across_a_resume():
    command = "train c.info --set train.sampler.steps=3 --set verdict=false"
    run(f"{command} --out whole --threads 1 --set train.schedule=constant")
    run(f"{command} --out parts --threads 2 --set train.schedule=constant --set train.epochs=2")
    run(f"{command} --out parts --threads 3 --set train.schedule=constant --resume")
    run(f"{command} --out floats --set train.schedule=constant --set backend.precision=float32")
    assert model("whole") == model("parts") != model("floats")


def test_monitors_never_change_what_is_trained():
    small = "--set model.hidden.units=6"
    run(f"train c.info --out a {small} --set train.monitor.every=0")
    run(f"train c.info --out b {small} --set train.monitor.reconstruction.steps=3 --set train.monitor.exact=")
    assert model("a") == model("b")


@pytest.mark.parametrize("update", [1, 7, 10, 20])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), (0, 1)])
def test_a_resumed_run_gives_the_bytes_of_an_unbroken_one(number, status, update):
    command = f"train c.info {FAULTY} --set train.sampler.signal={int(number)}"
    run(f"{command} --out whole")
    often = "" if number == signal.SIGINT else "--set train.checkpoint_seconds=0"
    run(f"{command} --out broken {often}", status, {"HARMONIUM_TEST_FAULT_AT": str(update)})
    assert not Path("broken/model.safetensors").exists()
    saved = read_model("broken/checkpoint.safetensors")[0]["training.update"]
    assert saved == (update if number == signal.SIGINT else update - 1)
    run(f"{command} --out broken --resume --threads 3")
    assert model("broken") == model("whole") and curves("broken") == curves("whole")


def test_kills_at_random_moments_lose_nothing():
    longer = ["train", "c.info", "--set", "train.epochs=30", "--quiet"]
    run(" ".join([*longer, "--out", "whole"]))
    for delay in np.random.default_rng(0).uniform(0.005, 0.15, 10):
        flags = ["--out", "broken", "--resume", "--set", "train.checkpoint_seconds=0"]
        with subprocess.Popen([PROGRAM, *longer, *flags], stdout=subprocess.DEVNULL) as process:
            time.sleep(delay)
            process.kill()
        assert process.returncode in (0, -9)
    run(" ".join([*longer, "--out", "broken", "--resume"]))
    assert model("broken") == model("whole")
    assert not list(Path("broken").glob("*.partial"))


def test_more_epochs_at_a_constant_rate_equal_a_longer_run():
    run("train c.info --out whole --set train.schedule=constant --set train.epochs=6")
    run("train c.info --out longer --set train.schedule=constant")
    run("train --out longer --resume --set train.epochs=6")
    assert model("longer") == model("whole")


def test_a_resume_that_would_change_the_result_is_refused():
    run("train c.info --out a")
    for change in ["seed=2", "train.epochs=3", "train.optimizer.rate=0.1", "train.sampler=cd", "model.hidden.units=9"]:
        refused(f"train c.info --out a --resume --set {change}", change.partition("=")[0], "--force")
    refused("train c.info --out a --resume --set preprocess=binarize", "preprocess")
    rows = np.load("x.npy")
    Path("x.npy").rename("moved.npy")
    run("train c.info --data moved.npy --out a --resume")
    rows[17, 3] ^= True
    np.save("x.npy", rows)
    refused("train c.info --out a --resume", "data has changed")


def test_a_resume_keeps_the_preprocessors_that_the_run_began_with():
    """A run from a model has that model's, which here stand for those of a processor that fits them otherwise."""
    command = "train c.info --set preprocess=standardize --set model.visible=gaussian --set train.schedule=constant"
    np.save("other.npy", np.load("x.npy")[:100])
    run(f"{command} --data other.npy --out start --set train.epochs=0")
    start = f"--set model.from={Path('start/model.safetensors').resolve()}"
    run(f"{command} {start} --out whole")
    run(f"{command} {start} --out a --set train.epochs=2")
    line = f"from {start.partition('=')[2]}".encode()
    write("a/checkpoint.safetensors", Path("a/checkpoint.safetensors").read_bytes().replace(line, b" " * len(line)))
    run(f"{command} --out a --resume")
    assert model("a") == model("whole")


def test_a_damaged_checkpoint_is_refused():
    run("train c.info --out a")
    whole = Path("a/checkpoint.safetensors").read_bytes()
    write("a/checkpoint.safetensors", whole[:-100])
    refused("train c.info --out a --resume", "checkpoint.safetensors", "cut short")
    write("a/checkpoint.safetensors", whole[:-5000] + bytes([whole[-5000] ^ 1]) + whole[-4999:])
    refused("train c.info --out a --resume", "checkpoint.safetensors", "checksum")


def test_a_run_is_replaced_only_by_force():
    run("train c.info --out a")
    first = model("a")
    refused("train c.info --out a --seed 2", "--resume", "--force")
    refused("train c.info --out a --force --set train.batch=0", "train.batch")
    run("train c.info --out a --seed 2 --force")
    assert model("a") != first


def test_a_folder_that_cannot_be_made_is_refused():
    refused("train c.info --out c.info/a", "cannot be made")


def test_divergence_keeps_the_last_good_checkpoint():
    wild = "--set model.visible=gaussian --set train.optimizer.rate=30 --set train.epochs=200"
    done = run(f"train c.info --out a {wild} --set train.checkpoint_seconds=0", 1)
    assert "diverged" in done.stderr and "train.optimizer.rate" in done.stderr
    assert not Path("a/model.safetensors").exists()
    assert read_model("a/checkpoint.safetensors")[0]["training.update"] > 0
    assert "free_energy" in result("evaluate a/checkpoint.safetensors --data x.npy --with free_energy")
    run("report a")
    assert "has not finished" in Path("a/report.html").read_text()


def test_a_full_disk_keeps_the_last_good_checkpoint():
    run("train c.info --out whole --set train.schedule=constant --set train.epochs=6")
    run("train c.info --out a --set train.schedule=constant")
    before, trained = Path("a/checkpoint.safetensors").read_bytes(), model("a")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = run("train --out a --resume --set train.epochs=6", 1, preexec_fn=fill_disk)
    assert "cannot be written" in done.stderr
    assert Path("a/checkpoint.safetensors").read_bytes() == before and model("a") == trained
    assert not list(Path("a").glob("*.partial"))
    run("train --out a --resume --set train.epochs=6")
    assert model("a") == model("whole")
