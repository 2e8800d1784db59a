"""The scores of `quality` against NumPy and closed forms."""

import itertools
import zlib

import numpy as np
import pytest
from program import refused, result, run, write, write_model


def quality(tensors, rows, **options):
    write_model("model.safetensors", tensors)
    np.save("rows.npy", rows)
    flags = " ".join(f"--set evaluate.quality.{name}={value}" for name, value in options.items())
    return result(f"evaluate model.safetensors --data rows.npy --with quality {flags}")["quality"]


def independent(biases):
    return {"weights": np.zeros((len(biases), 1)), "visible.bias": np.array(biases), "hidden.bias": np.zeros(1)}


def two_modes(width, weight):
    """All bits tend to follow one hidden unit, which is on half of the time."""
    return {
        "weights": np.full((width, 1), weight),
        "visible.bias": np.full(width, -weight / 2),
        "hidden.bias": np.array([-width * weight / 2]),
    }


def scores(data, other):
    """All but the entropy, from their definitions."""
    first, second = np.cov(data.T, bias=True), np.cov(other.T, bias=True)
    pairs = np.triu_indices(len(first), 1)
    both = np.vstack([data, other])
    distances = ((both[:, None] - both) ** 2).sum(2) + np.diag(np.full(len(both), np.inf))
    to_data, to_other = (part.min(1) for part in np.hsplit(distances, 2))
    of_data, of_other = ((1 + np.sign(to_other - to_data)) / 2).reshape(2, -1).mean(1)
    varies = second[pairs].std() > 0
    return {
        "mean_error": ((data.mean(0) - other.mean(0)) ** 2).mean(),
        "covariance_error": ((first - second) ** 2).mean(),
        "correlation": np.corrcoef(first[pairs], second[pairs])[0, 1] if varies else 0,
        "slope": np.polyfit(first[pairs], second[pairs], 1)[0],
        "spectrum_error": ((np.linalg.eigvalsh(first) - np.linalg.eigvalsh(second)) ** 2).mean(),
        "aa_ts": (of_data + 1 - of_other) / 2,
        "aa_error": (of_data - 0.5) ** 2 + (of_other - 0.5) ** 2,
    }


def compressed_sizes(rows, data):
    """Of every order of the rows."""
    low, span = data.min(0), np.where(np.ptp(data, 0) > 0, np.ptp(data, 0), 1)
    levels = (120 + 15 * (rows - low) / span).astype("u1")
    return {len(zlib.compress(np.array(order).tobytes())) for order in itertools.permutations(levels)}


@pytest.mark.parametrize("width", [4, 60])
def test_each_score_and_its_floor_are_those_of_one_division_into_halves(width):
    random = np.random.default_rng(0)
    rows = (random.random((10, width)) < 0.4).astype(float)
    only = (random.random(width) < 0.5).astype(float)
    found = quality(independent(200 * only - 100), rows, steps=4)
    samples = np.tile(only, (5, 1))
    assert found["rows"] == 5 and found["value"] == found["covariance_error"]

    def agrees(data, other, suffix):
        if any(found[name + suffix] != pytest.approx(value, abs=1e-9) for name, value in scores(data, other).items()):
            return False
        sizes = itertools.product(compressed_sizes(other, data), compressed_sizes(data, data))
        return any(found["entropy_error" + suffix] == pytest.approx((a / b - 1) ** 2) for a, b in sizes)

    halves = [(rows[list(half)], np.delete(rows, half, 0)) for half in itertools.combinations(range(10), 5)]
    assert any(agrees(data, rest, "_floor") and agrees(data, samples, "") for data, rest in halves)


def test_the_true_model_scores_like_the_floor_and_a_wrong_one_by_its_known_error():
    random = np.random.default_rng(1)
    follows = 1 / (1 + np.exp(-0.75))
    rows = (random.random((2000, 1)) < 0.5) ^ (random.random((2000, 8)) > follows)
    true = quality(two_modes(8, 1.5), rows, chains=1000, steps=100)
    # Most rows have an exact copy in both sets, and such ties must not count for either.
    assert true["aa_ts"] == pytest.approx(0.5, abs=0.03) and true["aa_ts_floor"] == pytest.approx(0.5, abs=0.03)
    assert true["covariance_error"] < 3 * true["covariance_error_floor"]
    wrong = quality(independent([0.0] * 8), rows, chains=1000, steps=100)
    expected = 7 / 8 * (follows - 0.5) ** 4 + wrong["covariance_error_floor"]
    assert wrong["covariance_error"] == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("weight", [6, 9])
def test_one_bit_forgets_its_start_as_its_two_state_chain_does(weight):
    found = quality(two_modes(1, weight), np.arange(8)[:, None] % 2, chains=20000, steps=200)
    # Each half of a sweep keeps the correlation tanh(w / 4).
    assert found["sweeps_to_forget"] == pytest.approx(-1 / (2 * np.log(np.tanh(weight / 4))), rel=0.07)
    assert "correlation" not in found


def test_chains_that_stay_in_their_modes_are_warned_of_and_tempered_ones_are_not():
    rows = np.arange(8)[:, None] % 2 * np.ones(12)
    stuck = quality(two_modes(12, 6), rows, chains=100, steps=200, sampler="pcd")
    assert "sweeps_to_forget" not in stuck and "raise steps" in stuck["warnings"][0]
    assert quality(two_modes(12, 6), rows, chains=100, steps=200, sampler="pt")["sweeps_to_forget"] < 50


def test_the_sampler_takes_its_options():
    rows = np.arange(8)[:, None] % 2 * np.ones(12)
    one, five = (
        quality(two_modes(12, 2.5), rows, chains=1000, steps=200, sampler="pcd", **{"sampler.steps": steps})
        for steps in (1, 5)
    )
    assert one["sweeps_to_forget"] == pytest.approx(5 * five["sweeps_to_forget"], rel=0.3)


def test_by_default_the_samples_have_the_shares_of_modes_that_no_chain_leaves():
    tensors = two_modes(12, 6)
    tensors["hidden.bias"] += np.log(0.8 / 0.2)
    random = np.random.default_rng(0)
    rows = (random.random((2000, 1)) < 0.8) ^ (random.random((2000, 12)) > 1 / (1 + np.exp(-3)))
    found = quality(tensors, rows, chains=1000, steps=20)
    assert found["mean_error"] < 0.05**2 < quality(tensors, rows, chains=1000, steps=20, sampler="pcd")["mean_error"]
    assert not found.get("warnings")


@pytest.mark.parametrize("model", ["mog { components 4 }", "bm", 'dbm { hidden "8 3" }'])
def test_it_takes_every_model(bits, model):
    train = "train { epochs 400  optimizer { rate 0.1 } }  evaluate { quality { chains 100  steps 200 } }"
    write("c.info", f'data {{ train "bits.npy" }}  model {model}  {train}')
    found = result("train c.info --out run")["train"]["quality"]
    assert found["rows"] == 100 and found["correlation"] > 0.8 and found["correlation_floor"] > 0.9


def test_too_few_rows_and_an_unknown_sampler_are_refused_before_training(bits):
    np.save("few.npy", bits[:3])
    refused("train --data few.npy --out run --set evaluate=quality", "evaluate.quality", "at least 4")
    refused("train --data bits.npy --out run --set evaluate.quality.sampler=pdc", "evaluate.quality", "pcd")
    run("check quality")
