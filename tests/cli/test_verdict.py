"""The verdict that ends a run, against enumeration and against models that are spoilt on purpose."""

from pathlib import Path

import numpy as np
import pytest
from program import all_states, log_joint, read_model, result, run, write, write_model


def verdict_of(config, flags=""):
    return result(f"train {write('c.info', config)} --out a --force {flags}")["verdict"]


def codes(verdict):
    return [warning["code"] for warning in verdict["warnings"]]


def log_sum(values, axis=None):
    return np.logaddexp.reduce(values, axis=axis)


def test_its_numbers_are_those_of_enumeration(bits):
    np.save("train.npy", bits[:150, :10])
    np.save("test.npy", bits[150:, :10])
    verdict = verdict_of('data { train "train.npy"  test "test.npy" }  model { hidden { units 4 } }')
    tensors = {name[9:]: value.astype(float) for name, value in read_model("a/model.safetensors")[0].items()}
    truth = log_sum(log_joint(tensors, bits[150:, :10]), 1).mean() - log_sum(log_joint(tensors, all_states(10)))
    means = bits[:150, :10].mean(0)
    independent = np.log(np.where(bits[150:, :10], means, 1 - means)).sum(1).mean()
    assert (verdict["split"], verdict["method"], verdict["warnings"]) == ("test", "exact", [])
    assert verdict["low"] == verdict["value"] == verdict["high"] == pytest.approx(truth, abs=1e-4)
    assert verdict["independent"] == pytest.approx(independent, abs=0.02)  # Its means are smoothed.


def test_the_bracket_of_an_annealed_likelihood_holds_the_exact_one():
    random = np.random.default_rng(0)
    np.save("x.npy", random.normal(size=(600, 3)) @ random.normal(size=(3, 40)) + 2 * random.normal(size=(600, 40)) > 0)
    config = 'data { train "x.npy"  test_fraction 0.3 }  model { hidden { units 23 } }  train { epochs 100 }'
    verdict = verdict_of(config, "--set inference=annealing")
    truth = result("train c.info --out b --set evaluate=exact --set verdict=false")["test"]["exact"]["value"]
    assert verdict["method"] == "annealing" and verdict["high"] - verdict["low"] < 0.5
    assert verdict["low"] <= truth <= verdict["high"]


def test_it_is_shown_in_three_places_and_changes_no_parameter(bits):
    write("c.info", 'data { train "bits.npy"  test_fraction 0.3 }  model { hidden { units 4 } }  train { epochs 0 }')
    done = run("train c.info --out a")
    assert "Verdict: log p(x) is" in done.stdout and "warning: no_gain: " in done.stderr
    page = Path("a/report.html").read_text()
    assert page.index("independent columns give") < page.index("no_gain") < page.index("<table")
    assert "verdict" not in result("train c.info --out b --set verdict=false")
    judged, unjudged = (read_model(f"{folder}/model.safetensors")[0] for folder in "ab")
    assert set(judged) - set(unjudged) == {"inference.particles"}
    assert all(np.array_equal(judged[name], tensor) for name, tensor in unjudged.items())


def verdict_on_share(share, rows, blanks=0, seed=1):
    """One hidden unit switches between two patterns, and its bias sets the share of the second, which has 0.3."""
    random = np.random.default_rng(0)
    patterns = (np.arange(rows)[:, None] % 10 < 3) ^ (random.random((rows, 30)) < 0.1)
    np.save("x.npy", np.pad(patterns, ((0, 0), (0, blanks))))
    odds = np.log(9)
    tensors = {
        "weights": np.pad(np.full((30, 1), 2 * odds), ((0, blanks), (0, 0))),
        "visible.bias": np.pad(np.full(30, -odds), (0, blanks), constant_values=-20),
        "hidden.bias": np.array([np.log(share / (1 - share)) - 30 * odds]),
    }
    write_model("m.safetensors", tensors)
    return verdict_of('data { train "x.npy" }  model { from "m.safetensors" }  train { epochs 0 }', f"--seed {seed}")


@pytest.mark.parametrize(("share", "deserved"), [(0.3, []), (0.02, ["modes"]), (0.7, ["modes"])])
def test_wrong_shares_are_found(share, deserved):
    verdict = verdict_on_share(share, 1000)
    assert codes(verdict) == deserved
    assert all("ptt" in warning["text"] for warning in verdict["warnings"])


def test_wrong_shares_in_few_samples_do_not_pass():
    """Of rows this wide the verdict draws only 50, so chance decides how sure it is of a share that is off by 0.28."""
    assert codes(verdict_on_share(0.3, 100, 49_970)) == []
    warnings = [verdict_on_share(0.58, 100, 49_970, seed)["warnings"] for seed in range(1, 6)]
    assert sum(map(bool, warnings)) >= 3
    assert any(found["code"] == "uncertain" and "too few" in found["text"] for each in warnings for found in each)


def test_learning_by_heart_is_found():
    np.save("x.npy", np.random.default_rng(0).random((120, 40)) < 0.5)
    config = 'data { train "x.npy"  test_fraction 0.7 }  model { hidden { units 12 } }'
    assert {"no_gain", "overfit"} <= set(codes(verdict_of(config)))


@pytest.mark.parametrize("column", [np.ones(400), np.arange(400) % 2], ids=["constant", "bits"])
def test_a_column_that_has_no_density_is_named(column):
    rows = np.column_stack([np.random.default_rng(0).normal(size=(400, 2)), column])
    np.savetxt("x.csv", rows, delimiter=",", header="a,b,flag", comments="")
    verdict = verdict_of('data { train "x.csv" }  model { visible gaussian  hidden { units 2 } }  train { epochs 20 }')
    assert '"flag"' in {warning["code"]: warning["text"] for warning in verdict["warnings"]}["degenerate"]


def test_a_classifier_is_judged_by_its_classes(bits):
    np.savetxt("x.csv", bits, delimiter=",", fmt="%d")
    verdict = verdict_of(
        'data { train "x.csv"  label last  test_fraction 0.3 }  model { labels true  hidden { units 8 } }'
        "train { estimator discriminative  epochs 200 }"
    )
    assert verdict["quantity"] == "log p(y | x)" and verdict["value"] > verdict["independent"]


@pytest.mark.parametrize("model", ['dbm { hidden "4 3" }', "bm"])
def test_other_models_are_judged(bits, model):
    np.save("x.npy", bits[:, :8])
    summary = result(f"""train {write("c.info", f'data {{ train "x.npy" }}  model {model}')} --out a""")
    assert summary["verdict"]["value"] == pytest.approx(summary["train"]["exact"]["value"], abs=1e-4)


def test_a_constant_column_does_not_flatter_independent_columns():
    np.save("rows.npy", np.random.default_rng(0).normal(size=(500, 3)) * [1, 1, 0])
    verdict = verdict_of('data.train "rows.npy"  model.visible drelu  train.epochs 3')
    assert verdict["independent"] < verdict["value"] + 1
