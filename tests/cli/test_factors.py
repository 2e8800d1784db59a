"""Gaussian hidden units beside the others."""

import numpy as np
import pytest
from pets import completed
from program import read_model, refused, result, run, write_model
from scipy import stats
from scipy.special import logsumexp
from surveys import log_p, write_csv

QUIET = "--set data.validation_fraction=0 --set train.monitor.every=0 --set evaluate=free_energy --set verdict=false"
NAMES = list("abcdef")


def loaded(count, seed=0):
    """Six columns with two factors."""
    loadings = np.random.default_rng(1).normal(size=(2, 6))
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, 2)) @ loadings + random.normal(0, 0.6, (count, 6)) + 3).round(4)


def widest(tensors):
    weights = tensors["layers.0.weights"][:, -len(tensors["layers.0.factors.bias"]) :]
    return np.linalg.norm(weights / tensors["layers.0.visible.sigma"][:, None], 2)


def test_a_machine_with_factors_contains_factor_analysis():
    rows = loaded(2000)
    flags = "--set model.visible=gaussian --set model.hidden.units=0 --set model.factors=2 --set train.epochs=0"
    run(f"train --data {write_csv('x.csv', rows.tolist(), NAMES)} --out a {flags} {QUIET}")
    tensors = {name[9:]: value.astype(float) for name, value in read_model("a/model.safetensors")[0].items()}
    coupled = tensors["weights"] / tensors["visible.sigma"][:, None] ** 2
    covariance = np.linalg.inv(np.diag(tensors["visible.sigma"] ** -2) - coupled @ coupled.T)
    assert covariance == pytest.approx(np.cov(rows.T), abs=0.05)
    assert tensors["visible.sigma"] == pytest.approx(0.6, abs=0.06)
    truth = stats.multivariate_normal(rows.mean(0), covariance)
    assert log_p("a", rows[:20].tolist(), header=NAMES) == pytest.approx(truth.logpdf(rows[:20]), abs=0.3)


def test_training_keeps_z_finite_and_a_file_that_does_not_is_refused():
    flags = "--set model.visible=gaussian --set model.hidden.units=2 --set model.factors=3 --set train.epochs=1"
    # This one step moves every weight by many times σ.
    flags += " --set train.batch=500 --set train.optimizer=adam --set train.optimizer.rate=20"
    flags += " --set train.schedule=constant --set train.freeze=visible.sigma"
    np.save("x.npy", loaded(500))
    run(f"train --data x.npy --out a {flags} {QUIET}")
    tensors = read_model("a/model.safetensors")[0]
    assert 0.99 < widest(tensors) < 1
    own = {name[9:]: value for name, value in tensors.items() if ".base." not in name}
    write_model("m", own | {"weights": own["weights"] * 1.01 / widest(tensors)})
    refused("score m --data x.npy --out s.csv", "Z is infinite")
    np.save("counts.npy", np.random.default_rng(0).poisson(3, (50, 4)))
    refused("train --data counts.npy --out b --set model.visible=poisson --set model.factors=1", "model.factors")


def test_factors_over_ordinal_columns_learn_and_are_saved():
    rows = np.digitize(loaded(1000)[:, :4], [2, 3, 4])
    flags = "--set model.hidden.units=1 --set model.factors=2 --set train.epochs=200 --set train.optimizer.rate=0.5"
    write_csv("x.csv", rows.tolist(), NAMES[:4])
    summary = result(f"train --data x.csv --out a {flags} --set data.validation_fraction=0")
    assert "2 factors" in summary["about"]["model"]
    assert summary["verdict"]["value"] > summary["verdict"]["independent"] + 0.3
    states = list(np.ndindex(4, 4, 4, 4))
    assert abs(logsumexp(log_p("a", states, header=NAMES[:4]))) < 0.15
    run(f"train --data x.csv --out b --set model.from=a --set train.epochs=0 {QUIET}")
    first, second = (read_model(f"{name}/model.safetensors")[0] for name in "ab")
    assert np.array_equal(first["layers.0.weights"], second["layers.0.weights"])


def test_with_no_config_a_linear_table_is_about_as_likely_as_under_a_full_covariance():
    def regression(count, seed):
        random = np.random.default_rng(seed)
        causes = random.normal(size=(count, 5))
        return np.c_[causes, causes @ [1, -2, 0.5, 1.5, 1] + random.normal(0, 0.3, count)].round(3)

    rows, fresh = regression(200, 0), regression(500, 1)
    run(f"train --data {write_csv('x.csv', rows.tolist(), NAMES)} --out a")
    full = stats.multivariate_normal(rows.mean(0), np.cov(rows.T)).logpdf(fresh).mean()
    assert full - 0.5 < log_p("a", fresh.tolist(), header=NAMES).mean() < full + 0.3


def test_tight_relations_among_skewed_and_other_columns_are_imputed():
    """Four columns follow one factor with a noise of 0.2, two of them through exp. A fifth of the cells is missing."""
    random = np.random.default_rng(0)
    truth = random.normal(size=(500, 1)) + random.normal(0, 0.2, (500, 4))
    cells = np.c_[truth[:, :2], np.exp(truth[:, 2:])].round(3)
    is_missing = (random.random(cells.shape) < 0.2) & [True, True, True, False]
    rows = np.c_[np.where(is_missing, "", cells.astype(str)), random.choice(list("xyz"), 500), random.poisson(2, 500)]
    run(f"train --data {write_csv('x.csv', rows.tolist(), NAMES)} --out a --set tuner.effort=0.2")
    filled = np.array([line[:3] for line in completed("a", "x.csv")[1:]], float)
    errors = np.c_[filled[:, :2], np.log(filled[:, 2])] - truth[:, :3]
    assert np.sqrt(np.mean(errors[is_missing[:, :3]] ** 2)) < 0.32  # The true model has about 0.24, and the means 1.
