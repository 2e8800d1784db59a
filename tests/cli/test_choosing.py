"""What `train --data FILE` chooses without a config."""

from pathlib import Path

import numpy as np
import pytest
from program import read_model, result, run

QUICK = "--set train.epochs=2 --set model.hidden.units=3"


def model_bytes(folder):
    return Path(folder, "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("coded", "unit", "steps"),
    [
        (lambda bits: bits, "bernoulli", []),
        (lambda bits: 2 * bits - 1, "spin", []),
        (lambda bits: bits + 1, "bernoulli", ["rescale"]),
        (lambda bits: np.abs(255 * bits - np.arange(64) % 30), "bernoulli", ["rescale", "binarize"]),
        (lambda bits: np.random.default_rng(0).normal(bits + np.arange(64), 3)[:, :8], "gaussian", ["standardize"]),
        (lambda bits: 100 * bits + np.arange(64) + np.arange(203)[:, None] / 10, "ordinal", []),
    ],
    ids=["bits", "spins", "two values", "drawings", "reals", "two humps"],
)
def test_the_units_suit_the_values(bits, coded, unit, steps):
    np.save("x.npy", coded(np.tile(bits, 4)))
    said = run(f"train --data x.npy --out a {QUICK}").stderr
    config = Path("a/config.info").read_text()
    assert read_model("a/model.safetensors")[1]["layers.0.visible"] == unit and unit in said
    assert [step for step in ("rescale", "binarize", "standardize") if step in config] == steps


def test_unequal_clusters_keep_their_shares_and_the_config_repeats_the_run():
    random = np.random.default_rng(0)
    shares = [0.62, 0.3, 0.08]
    patterns = random.random((3, 40)) < 0.5
    np.save("x.npy", patterns[random.choice(3, 1000, p=shares)] ^ (random.random((1000, 40)) < 0.1))
    verdict = result("train --data x.npy --out a")["verdict"]
    assert verdict["split"] == "validation" and not verdict["warnings"]
    run("sample a --count 2000 --out s.npy")
    nearest = np.abs(np.load("s.npy")[:, None] - patterns).sum(2).argmin(1)
    assert np.bincount(nearest, minlength=3) / 2000 == pytest.approx(shares, abs=0.08)
    run("train a/config.info --out b")
    assert model_bytes("a") == model_bytes("b")


def test_noise_ends_no_worse_than_independent_columns():
    np.save("x.npy", np.random.default_rng(0).random((400, 30)) < 0.3)
    verdict = result("train --data x.npy --set data.test_fraction=0.5 --out a")["verdict"]
    assert verdict["value"] > verdict["independent"] - 0.05
    assert [warning["code"] for warning in verdict["warnings"]] == ["no_gain"]


def test_settings_are_kept_and_test_rows_change_nothing(bits):
    settings = "--set train.sampler=cd --set model.hidden.units=5 --set train.epochs=30"
    np.save("other.npy", 1 - bits)
    for name in ("bits", "other"):
        done = run(f"train --data bits.npy --set data.test={name}.npy {settings} --out {name}")
        trials = [line for line in done.stderr.splitlines() if "tried" in line]
        assert len(trials) > 1 and all("tried 30 epochs" in line for line in trials)
        assert not any(other in line for line in trials for other in ("pcd", "ptt", "pseudo"))
        assert "sampler cd" in Path(name, "config.info").read_text()
    np.testing.assert_equal(*(read_model(f"{name}/model.safetensors")[0] for name in ("bits", "other")))


def test_a_resume_does_not_choose_again(bits):
    run(f"train --data bits.npy --out a {QUICK}")
    said = run("train --data bits.npy --out a --resume --set train.epochs=4").stderr
    assert "resuming" in said and "tried" not in said


def test_a_few_rows_all_train_and_get_a_warning(bits):
    np.save("x.npy", bits[:6])
    done = run(f"train --data x.npy --out a {QUICK}")
    assert "by heart" in done.stderr and "overfitting would not show" in done.stdout


def test_an_option_of_the_sampler_or_the_optimizer_leaves_the_rest_open(bits):
    said = run(f"train --data bits.npy --out a {QUICK} --set train.sampler.chains=30 --set train.optimizer.rate=0.01")
    config = Path("a/config.info").read_text()
    assert "natural" in said.stderr and "chains 30" in config and "rate 0.01" in config


def test_rows_without_a_likelihood_keep_the_usual_defaults():
    np.save("x.npy", np.random.default_rng(0).random((100, 5)))
    assert "usual defaults" in run(f"train --data x.npy --out a {QUICK} --set model.visible=bernoulli").stderr


def test_a_split_that_the_units_cannot_take_is_given_up():
    """Over five seeds, the smallest or the largest value is held out at least once."""
    np.save("x.npy", np.random.default_rng(0).random((30, 2)))
    command = f"train --data x.npy --out a --force {QUICK} --set preprocess=rescale"
    assert any("none are set aside" in run(f"{command} --set seed={seed}").stderr for seed in range(5))
