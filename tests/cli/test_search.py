"""The search of a run without a config."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from program import PROGRAM, parameters_in, refused, result, run, write

SMALL = "--set tuner.effort=0.3"


@pytest.fixture
def pairs():
    """x.npy: ten pairs of bits, each of which agrees nine times in ten."""
    random = np.random.default_rng(0)
    first = random.random((800, 10)) < 0.5
    np.save("x.npy", np.hstack([first, first ^ (random.random(first.shape) < 0.1)]))


def test_the_model_is_the_best_trial(pairs):
    summary = result("train --data x.npy --out a")
    trials, verdict = summary["trials"], summary["verdict"]
    (chosen,) = (trial for trial in trials if trial["chosen"])
    assert chosen["value"] == max(trial["value"] for trial in trials if trial["value"] is not None)
    assert verdict["value"] > chosen["value"] - 0.1
    assert verdict["value"] > verdict["independent"] + 0.8 * 10 * (np.log(2) + 0.9 * np.log(0.9) + 0.1 * np.log(0.1))
    assert chosen["description"] in Path("a/report.html").read_text()


def test_a_trial_that_has_trained_on_is_the_run_of_its_config(pairs):
    """With so little work no model is trained out, so the longest is the best."""
    trials = result("train --data x.npy --out a --set tuner.effort=0.15 --set train.optimizer.rate=0.1")["trials"]
    (chosen,) = (trial for trial in trials if trial["chosen"])
    assert any(trial["settings"] == chosen["settings"] and trial["epochs"] < chosen["epochs"] for trial in trials)
    run("train a/config.info --out b")
    np.testing.assert_equal(parameters_in("a/model.safetensors"), parameters_in("b/model.safetensors"))


def test_with_no_validation_rows_the_choice_trains_on_all(pairs):
    summary = result(f"train --data x.npy --out a {SMALL} --set data.validation_fraction=0")
    assert len(summary["trials"]) > 5 and summary["about"]["rows"] == "800 train"
    assert summary["verdict"]["value"] > summary["verdict"]["independent"] + 2


@pytest.mark.parametrize(
    "flags", ["--set tuner=none", "--set data.validation_fraction=0 --set model.hidden.units=3 --set train.epochs=2"]
)
def test_a_run_can_do_without(pairs, flags):
    summary = result(f"train --data x.npy --out a {flags}")
    assert "trials" not in summary and summary["about"]["rows"] == "800 train"


def test_seconds_bound_the_search_and_are_no_part_of_its_config(pairs):
    summary = result("train --data x.npy --out a --set tuner.effort=10000 --set train.seconds=0.5")
    assert any(trial["chosen"] for trial in summary["trials"])
    assert " seconds " not in Path("a/config.info").read_text()


@pytest.mark.parametrize("flags", ["", "--set data.validation_fraction=0"])
def test_an_interruption_leaves_the_best_trial(pairs, flags):
    words = f"train --data x.npy --out a --set tuner.effort=30 {flags}"
    command = [PROGRAM, *words.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        tried = (line for line in process.stderr if "tried" in line)
        values = [float(next(tried).split(": ")[-1].split()[0]) for _ in range(3)]
        process.send_signal(signal.SIGINT)
        started = time.monotonic()
        said = process.stderr.read()
    assert process.returncode != 0 and "chosen after" in said and time.monotonic() - started < 60
    found = result("evaluate a --data x.npy --with likelihood")["likelihood"]
    assert found["value"] > max(values) - 0.3
    summary = result(f"{words} --resume")
    assert summary["verdict"]["value"] > max(values) - 0.3 and len(summary["trials"]) >= 3


def test_a_wrong_tuner_is_refused_and_a_config_file_has_none(pairs):
    refused("train --data x.npy --out a --set tuner=halvin", "halving")
    refused("train --data x.npy --out a --set tuner.effort=0", "tuner.effort")
    config = write("c.info", 'data.train "x.npy"  train.epochs 1  tuner halving')
    assert "tuner does not apply" in run(f"train {config} --out a").stderr


def test_a_small_model_leaves_the_saddle_at_zero_weights():
    """Four columns of three words follow one hidden class, and 30% of the cells are missing."""
    random = np.random.default_rng(0)
    classes = random.integers(0, 3, 3000)
    cells = np.where(random.random((3000, 4)) < 0.5, classes[:, None], random.integers(0, 3, (3000, 4))).astype(float)
    np.save("x.npy", np.where(random.random(cells.shape) < 0.3, np.nan, cells))
    states = np.array(list(np.ndindex(3, 3, 3, 3)))
    np.save("all.npy", states)
    truth = np.mean([np.where(states == k, 2 / 3, 1 / 6).prod(1) for k in range(3)], axis=0)
    model = "model { visible categorical  hidden.units 6 }  train.epochs 150"
    run("train --out a " + write("c.info", f'data {{ train "x.npy"  missing keep }}  {model}'))
    run("score a --data all.npy --out scores.npy")
    assert abs(np.exp(np.load("scores.npy")[:, 1]) - truth).sum() / 2 < 0.1


def test_pairs_that_are_planted_in_a_table_wider_than_long_come_first():
    random = np.random.default_rng(0)
    sites = random.integers(20, size=(300, 150))
    planted = [(7, 90), (31, 32), (58, 140)]
    for first, second in planted:
        sites[:, second] = np.where(random.random(300) < 0.9, (sites[:, first] + 3) % 20, sites[:, second])
    letters = np.array(list("ACDEFGHIKLMNPQRSTVWY"))[sites]
    Path("wide.fasta").write_text("".join(f">s{number}\n{''.join(row)}\n" for number, row in enumerate(letters)))
    verdict = result("train --data wide.fasta --set tuner.effort=0.1 --out run")["verdict"]
    assert "no_gain" not in [warning["code"] for warning in verdict["warnings"]]
    run("couplings run --data wide.fasta --out pairs.csv")
    strongest = np.loadtxt("pairs.csv", int, delimiter=",", skiprows=1, usecols=(0, 1), max_rows=3) - 1
    assert sorted(map(tuple, strongest)) == planted
