"""The ladder of ptt in model files, and the commands that use it."""

import json
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, read_model, refused, result, run, write

SHARES = [0.62, 0.3, 0.08]
CONFIG = """
data { train "x.npy" }
model { hidden { units 6 } }
train { epochs 100  batch 50  sampler ptt  optimizer { rate 0.2 }  monitor { every 50 } }
evaluate { exact { }  ladder { } }
"""
TRAIN = "train c.info --threads 1 --set verdict=false"


@pytest.fixture(autouse=True)
def clusters(own_folder):
    """Each cluster has its own third of 60 bits on."""
    kinds = np.repeat([0, 1, 2], [620, 300, 80])
    np.save("x.npy", (np.arange(60) // 20 == kinds[:, None]) ^ (np.random.default_rng(0).random((1000, 60)) < 0.1))
    write("c.info", CONFIG)
    return kinds


def shares(model, flags=""):
    run(f"sample {model} --count 2000 --steps 200 --out s.npy --force --threads 1 {flags}")
    return np.bincount(np.load("s.npy").reshape(-1, 3, 20).sum(2).argmax(1), minlength=3) / 2000


def check_log_z(found, layer=""):
    ladder = found[f"{layer}ladder"]
    assert "warnings" not in ladder and ladder["stderr"] < 0.3
    assert ladder["log_z"] == pytest.approx(found[f"{layer}exact"]["log_z"], abs=4 * ladder["stderr"])


def test_samples_have_the_clusters_shares_without_further_options():
    check_log_z(result(f"{TRAIN} --out a")["train"])
    tensors, notes = read_model("a/model.safetensors")
    assert notes["version"] == "1" and not tensors["ladder.0.weights"].any()
    assert tensors[f"ladder.{len(tensors['ladder.lengths']) - 1}.weights"].shape == (60, 6)
    assert shares("a") == pytest.approx(SHARES, abs=0.08)
    assert shares("a", "--sampler ptt") == pytest.approx(SHARES, abs=0.08)
    assert shares("a", "--sampler pcd") != pytest.approx(SHARES, abs=0.08)


def test_the_reports_pictures_are_of_the_models_own_distribution():
    np.save("x.npy", np.load("x.npy").reshape(-1, 6, 10))
    run(f"{TRAIN} --out a --set train.epochs=5")
    assert "own distribution" in Path("a/report.html").read_text()


def test_a_held_label_gives_the_shares_within_its_class(clusters):
    np.save("y.npy", clusters == 1)
    check_log_z(result(f"{TRAIN} --out a --set data.labels=y.npy --set model.labels=true")["train"])
    assert shares("a", "--label 0") == pytest.approx([62 / 70, 0, 8 / 70], abs=0.08)
    assert shares("a", "--label 1")[1] > 0.95


def test_gaussian_units_and_a_deep_machine():
    np.save("real.npy", np.load("x.npy") + np.random.default_rng(1).normal(0, 0.5, (1000, 60)))
    real = "--set data.train=real.npy --set model.visible=gaussian --set train.optimizer.rate=0.05"
    check_log_z(result(f"{TRAIN} --out a {real}")["train"])
    assert shares("a") == pytest.approx(SHARES, abs=0.08)
    write("c.info", CONFIG.replace("model { hidden { units 6 } }", 'model dbm { hidden "6 3" }'))
    check_log_z(result(f"{TRAIN} --out b")["train"])
    assert shares("b") == pytest.approx(SHARES, abs=0.08)


def test_each_layer_of_a_stack_keeps_its_own_ladder():
    layer = "{ model { hidden { units 6 } }  train { epochs 100  batch 50  sampler ptt  optimizer { rate 0.2 } } }"
    write("c.info", f'data {{ train "x.npy" }}\nlayers {{\nlow {layer}\nhigh {layer}\n}}')
    run(f"{TRAIN} --out a")
    tensors = read_model("a/model.safetensors")[0]
    assert tensors["ladder.1.weights"].shape == (60, 6) and tensors["layers.1.ladder.1.weights"].shape == (6, 6)
    assert shares("a") == pytest.approx(SHARES, abs=0.08)


def test_a_saved_start_lengthens_the_ladder_under_ptt_and_drops_it_otherwise():
    run(f"{TRAIN} --out a --set train.epochs=20")
    check_log_z(result(f"{TRAIN} --out b --set model.from=a")["train"])
    run(f"{TRAIN} --out c --set model.from=a --set train.sampler=pcd --set train.epochs=1")
    first, longer, other = (read_model(f"{name}/model.safetensors")[0] for name in "abc")
    assert len(longer["ladder.lengths"]) > len(first["ladder.lengths"])
    assert (longer["ladder.2.weights"] == first["ladder.2.weights"]).all()
    assert not any(name.startswith("ladder.") for name in other)


def test_the_ladder_keeps_its_bound_and_serves_an_early_model():
    stopping = "--set data.validation_fraction=0.2 --set train.monitor.every=1 --set train.monitor.exact="
    stopping += " --set train.early_stopping.by=exact --set train.schedule=constant"
    found = result(f"{TRAIN} --out a --set train.sampler.rungs=6 {stopping}")
    assert found["sampler"]["ptt"]["rungs"] > 6 == len(read_model("a/model.safetensors")[0]["ladder.lengths"])
    assert found["early_stopping"]["exact"]["best_epoch"] < found["early_stopping"]["exact"]["last_epoch"]
    check_log_z(found["train"])


def test_a_run_that_is_interrupted_resumes_to_the_same_bytes():
    command = f"{TRAIN} --set train.optimizer.rate=4 --set train.optimizer.momentum=0.5 --set train.epochs=40"
    assert result(f"{command} --out whole")["sampler"]["ptt"]["halvings"] > 0
    often = "--out broken --set train.checkpoint_seconds=0.05"
    with subprocess.Popen([PROGRAM, *f"{command} {often}".split()], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not Path("broken/checkpoint.safetensors").exists():
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    run(f"{command} --out broken --resume")
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_a_high_rate_is_warned_of_on_the_terminal():
    assert "warning: ptt " in run(f"{TRAIN} --out a --set train.optimizer.rate=1000 --set train.epochs=10").stderr


def test_a_damaged_ladder_and_a_small_reservoir_are_refused():
    run(f"{TRAIN} --out a --set train.epochs=2")
    raw = Path("a/model.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    place = start + json.loads(raw[8:start])["ladder.0.weights"]["data_offsets"][0]
    write("bad.safetensors", raw[:place] + struct.pack("<f", 1) + raw[place + 4 :])
    refused("sample bad.safetensors --count 1 --out s.npy", "rung 0", "ladder.*")
    write("bad.safetensors", raw.replace(b"ladder.1.hidden", b"ladder.1.hiddeX"))
    refused("sample bad.safetensors --count 1 --out s.npy", "ladder.1.hidden is missing")
    assert "train.sampler.reservoir" in run(f"{TRAIN} --out b --set train.sampler.reservoir=50", 2).stderr
