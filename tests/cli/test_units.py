"""Categorical, drelu and poisson units, and the penalties on weights, as a user trains them."""

import json
from pathlib import Path

import numpy as np
import pytest
from program import read_model, refused, run, write


@pytest.fixture(autouse=True)
def folder(own_folder):
    random = np.random.default_rng(0)
    kind = random.integers(0, 2, (1000, 1))
    np.save("bits.npy", np.where(random.random((1000, 8)) < 0.1, 1 - kind, kind).astype("f4"))
    np.save("counts.npy", random.poisson(np.where(kind, [0.2, 6, 900], [1.5, 2, 1000])).astype("f4"))
    np.save("peaked.npy", random.laplace(0, 0.7, (1000, 2)).astype("f4"))


def config(data, model, train=""):
    return write(
        "c.info",
        f'verdict false\ndata {{ train "{data}.npy" }}\nmodel {{ {model} }}\n'
        f"train {{ monitor {{ every 0 }}  {train} }}\nevaluate {{ exact {{ }} }}\n",
    )


def likelihood(out):
    return json.loads(Path(out, "summary.json").read_text())["train"]["exact"]["value"]


@pytest.mark.parametrize(
    "train", ["", "statistics natural", "sampler ptt", "sampler pt", "sampler fpcd", "average 0.3", "optimizer adam"]
)
def test_drelu_hidden_units_learn_two_clusters(train):
    run(f"train {config('bits', 'hidden drelu { units 2 }', train)} --out run")
    ones = np.load("bits.npy").sum(axis=1)
    truth = np.log((0.1**ones * 0.9 ** (8 - ones) + 0.9**ones * 0.1 ** (8 - ones)) / 2).mean()
    assert likelihood("run") > truth - 0.1


@pytest.mark.parametrize("train", ["", "statistics natural", "optimizer adam"])
def test_counts_of_any_size_train_at_the_default_rate(train):
    model = "visible poisson  hidden { units 3 }"
    run(f"train {config('counts', model, train)} --out run")
    run("train c.info --set train.epochs=0 --set model.init.weights=0 --out independent")
    assert likelihood("run") > likelihood("independent") + 1.5


def test_visible_drelu_units_fit_a_peak_that_gaussian_ones_cannot():
    for unit in ("drelu", "gaussian"):
        run(f"train {config('peaked', f'visible {unit}  hidden {{ units 1 }}')} --out {unit}")
    assert likelihood("drelu") > likelihood("gaussian") + 0.05


def test_l1b_shrinks_drelu_weights_and_a_run_resumes_exactly():
    run(f"train {config('bits', 'hidden drelu { units 3 }', 'l1b 0.3  schedule constant')} --out whole")
    run("train c.info --set train.epochs=40 --out parts")
    run("train c.info --resume --out parts")
    run("train c.info --set train.l1b=0 --out free")
    assert Path("parts/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    held, free = (np.abs(read_model(f"{out}/model.safetensors")[0]["layers.0.weights"]) for out in ("whole", "free"))
    assert held.sum() < 0.8 * free.sum()


def test_log_penalty_clears_the_weights_of_noise_columns_and_spares_the_others():
    noise = np.random.default_rng(1).integers(0, 2, (1000, 8))
    np.save("padded.npy", np.hstack([np.load("bits.npy"), noise]).astype("f4"))
    run(f"train {config('padded', 'hidden { units 1 }', 'epochs 200  optimizer.rate 0.2')} --out free")
    run("train c.info --set model.from=free/model.safetensors --set train.log_penalty=0.03 --out held")
    run("train held/config.info --out again")
    assert Path("again/model.safetensors").read_bytes() == Path("held/model.safetensors").read_bytes()
    held, free = (np.abs(read_model(f"{out}/model.safetensors")[0]["layers.0.weights"]) for out in ("held", "free"))
    assert held[8:].mean() < 0.2 * free[8:].mean()
    assert held[:8].mean() > 0.9 * free[:8].mean()


def test_the_verdict_fails_a_model_whose_first_weights_a_penalty_cleared():
    file = config("bits", "hidden { units 1 }  init.weights 0.01", "log_penalty 0.03")
    done = run(f"train {file} --set verdict=true --out dead")
    assert "warning: no_gain: " in done.stderr and "penalty" in done.stderr


@pytest.mark.parametrize("hidden", ["gaussian", "drelu", "poisson", "rectified"])
def test_an_infinite_partition_is_refused(hidden):
    file = config("counts", f"visible poisson  hidden {hidden}")
    refused(f"train {file} --out run", "model.hidden", f"poisson visible and {hidden} hidden", "use bounded units")


def test_estimators_that_cannot_take_a_unit_name_it():
    file = config("peaked", "visible drelu  hidden { units 2 }")
    for estimator in ("mixture", "score_matching", "pseudo_likelihood"):
        refused(f"train {file} --set evaluate={estimator} --out run", "drelu")
