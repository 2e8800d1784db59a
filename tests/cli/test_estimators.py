from pathlib import Path

import numpy as np
import pytest
from program import all_states, log_joint, random_tensors, refused, result, run, write_model

TINY = "--set train.epochs=2 --set model.hidden.units=5 --set data.test_fraction=0.25"


def gaussian_model(hidden=4):
    tensors = random_tensors(3, hidden) | {"visible.sigma": np.array([0.5, 1.0, 2.0])}
    write_model("model.safetensors", tensors)
    np.save("reals.npy", np.random.default_rng(0).normal(size=(20, 3)))
    return tensors


def test_ais_and_raise_make_a_bracket_in_the_terminal_and_the_report(bits):
    done = run(f"train --data bits.npy --out a {TINY} --set evaluate.ais.steps=200 --set evaluate.raise.steps=200")
    remark = "raise and ais on the test rows bracket the log-likelihood: ["
    assert remark in done.stdout and "bracket" not in done.stderr
    Path("a/report.html").unlink()
    run("report a")
    assert remark in Path("a/report.html").read_text()


def test_too_few_steps_bring_warnings(bits):
    write_model("model.safetensors", random_tensors(16, 12, scale=4))
    done = run(
        "evaluate model.safetensors --data bits.npy --with ais --with raise "
        "--set evaluate.ais.steps=2 --set evaluate.raise.steps=2 "
        "--set evaluate.ais.base=matched --set evaluate.raise.base=matched"
    )
    assert "ais: few chains carry the weight" in done.stderr
    assert "raise and ais: the bracket" in done.stderr
    found = result("evaluate model.safetensors --data bits.npy --with ais --with exact --set evaluate.ais.steps=2")
    assert found["ais"].get("warnings") or found["ais"]["log_z"] == pytest.approx(found["exact"]["log_z"], abs=0.3)


def test_a_short_path_from_the_models_own_rows_gives_a_wide_bracket():
    # Two opposite patterns, which no chain from the base finds in two steps.
    weights = np.full((40, 1), 6.0)
    write_model(
        "model.safetensors", {"weights": weights, "visible.bias": np.full(40, -3.0), "hidden.bias": np.array([-120.0])}
    )
    np.save("rows.npy", np.repeat([[0.0], [1.0]], 40, axis=1))
    done = run(
        "evaluate model.safetensors --data rows.npy --with ais --with raise "
        "--set evaluate.ais.steps=2 --set evaluate.raise.steps=2 "
        "--set evaluate.ais.base=matched --set evaluate.raise.base=matched"
    )
    assert "raise and ais: the bracket is wide" in done.stderr


@pytest.mark.parametrize("classes", [0, 3])
def test_activity_counts_the_active_hidden_units(bits, classes):
    whole = random_tensors(16 + classes, 5)
    tensors = whole | {"weights": whole["weights"][:16], "visible.bias": whole["visible.bias"][:16]}
    if classes:
        tensors |= {"label.weights": whole["weights"][16:], "label.bias": whole["visible.bias"][16:]}
    write_model("model.safetensors", tensors)
    labels = np.eye(classes) if classes else np.zeros((1, 0))
    posterior = sum(np.exp(log_joint(whole, np.hstack([bits, np.tile(y, (len(bits), 1))]))) for y in labels)
    chances = (posterior / posterior.sum(1, keepdims=True)).mean(0)
    counts = all_states(5).sum(1)
    found = result("evaluate model.safetensors --data bits.npy --with activity")["activity"]
    assert found["value"] == pytest.approx(chances @ counts, rel=1e-5)
    assert found["spread"] == pytest.approx(np.sqrt(chances @ counts**2 - (chances @ counts) ** 2), rel=1e-4)
    assert found["unit_activity"] == pytest.approx(chances @ all_states(5), rel=1e-5)
    assert found["weight_norms"] == pytest.approx(np.linalg.norm(tensors["weights"], axis=0), rel=1e-5)


def test_mixture_weighs_the_components():
    tensors = gaussian_model()
    hidden, bias, sigma = all_states(4), tensors["visible.bias"], tensors["visible.sigma"]
    means = bias + hidden @ tensors["weights"].T
    weights = np.exp(hidden @ tensors["hidden.bias"] + ((means / sigma) ** 2).sum(1) / 2)
    weights /= weights.sum()
    command = "evaluate model.safetensors --data reals.npy --with mixture"
    found = result(command)["mixture"]
    assert found["value"] == pytest.approx(weights[0], rel=1e-4)
    assert found["components"] == pytest.approx(weights[[8, 4, 2, 1]], rel=1e-4)
    assert found["orders"] == pytest.approx(np.bincount(hidden.sum(1).astype(int), weights), rel=1e-4)
    assert found["first_order"] == pytest.approx(found["orders"][1])

    annealed = result(command + " --set evaluate.mixture.exact_units=3")["mixture"]
    assert "orders" not in annealed
    assert abs(annealed["value"] - weights[0]) < 4 * annealed["stderr"] < 0.1 * weights[0]


@pytest.mark.parametrize(
    ("settings", "phrases"),
    [
        ("train.estimator=ratio_matching model.visible=gaussian", ["gaussian", "use score_matching"]),
        ("train.estimator=score_matching", ["bernoulli", "use ratio_matching"]),
        ("train.estimator=score_matching model.visible=gaussian model.hidden=softmax", ["softmax", "likelihood"]),
        ("evaluate.pseudo_likelihood.rows=5 model.visible=truncated_exponential", ["two values", "ais"]),
        ("train.estimator=exact model.visible=gaussian model.hidden.units=31", ["2^30", "use ais"]),
        (
            "evaluate.raise.rows=5 model.visible=gaussian model.hidden=rectified model.allow_unbounded=true",
            ["unbounded", "reconstruction"],
        ),
        ("evaluate.mixture.chains=5", ["bernoulli", "use activity"]),
    ],
)
def test_an_estimator_that_does_not_apply_names_one_that_does(bits, settings, phrases):
    refused("train --data bits.npy --out a " + " ".join(f"--set {pair}" for pair in settings.split()), *phrases)


@pytest.mark.parametrize("name", ["ais", "raise", "pseudo_likelihood", "ratio_matching"])
def test_grey_values_have_no_likelihood_under_bernoulli_units(name):
    write_model("model.safetensors", random_tensors(3, 2))
    np.save("grey.npy", np.full((4, 3), 0.5))
    refused(f"evaluate model.safetensors --data grey.npy --with {name}", "row 1, column 1", "binarize")
