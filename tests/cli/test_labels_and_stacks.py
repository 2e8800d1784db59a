import csv
import json
import signal
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, all_states, log_joint, random_tensors, read_model, refused, result, run, write, write_model

STACK = """
data { train "x.npy" { labels "y.npy" }  test_fraction 0.25 }
train { epochs 100  batch 30 }
layers {
    reals   { model { visible gaussian  hidden { units 8 } }  evaluate exact }
    middle  { input samples  model { hidden { units 10 } }  train { sampler cd  optimizer { rate 0.5 } } }
    classes { model { labels true  hidden { units 12 } }  train { epochs 40  optimizer { rate 0.3 } } }
}
evaluate { accuracy { }  free_energy { } }
"""


@pytest.fixture(autouse=True)
def clusters(own_folder):
    """Three far clusters in x.npy, with the classes 10, 20 and 30 in y.npy."""
    random = np.random.default_rng(0)
    classes, centres = random.integers(0, 3, 800), 8 * np.repeat(np.eye(3), 3, 1)
    np.save("x.npy", centres[classes] + random.normal(size=(800, 9)))
    np.save("y.npy", 10 + 10 * classes)
    write("stack.info", STACK)
    return centres


def labelled_model(**notes):
    """Writes the model m, and gives exp(-E) by visible state, class and hidden state."""
    tensors, labels = random_tensors(4, 3, 1), random_tensors(3, 3, 1, seed=1)
    write_model("m", tensors | {"label.weights": labels["weights"], "label.bias": labels["visible.bias"]}, **notes)
    np.save("states.npy", all_states(4))
    own = labels["visible.bias"][:, None] + labels["weights"] @ all_states(3).T
    return np.exp(log_joint(tensors, all_states(4))[:, None] + own)


def test_probabilities_means_and_likelihoods_agree_with_enumeration():
    weights = labelled_model()
    posterior = weights.sum(2) / weights.sum((1, 2))[:, None]
    run("predict m --data states.npy --out p.csv")
    header, *rows = csv.reader(Path("p.csv").read_text().splitlines())
    assert header == ["label", "p_0", "p_1", "p_2"]
    assert np.array(rows, float) == pytest.approx(np.c_[posterior.argmax(1), posterior], abs=1e-6)
    run("transform m --data states.npy --out h.npy")
    assert np.load("h.npy") == pytest.approx(weights.sum(1) @ all_states(3) / weights.sum((1, 2))[:, None], abs=1e-6)

    truth = np.arange(16) % 3
    np.save("truth.npy", truth)
    found = result("evaluate m --data states.npy --set data.labels=truth.npy --with exact --with accuracy")
    assert found["exact"]["value"] == pytest.approx(np.log(weights.sum((1, 2)) / weights.sum()).mean())
    assert found["exact"]["joint"] == pytest.approx(np.log(weights.sum(2)[range(16), truth] / weights.sum()).mean())
    assert found["accuracy"]["value"] == (posterior.argmax(1) == truth).mean()
    assert found["accuracy"]["confusion"] == np.bincount(3 * truth + posterior.argmax(1), minlength=9).tolist()


@pytest.mark.parametrize(("flag", "classes"), [("--label 1", [1]), ("", [0, 1, 2])])
def test_samples_follow_the_class(flag, classes):
    expected = labelled_model()[:, classes].sum((1, 2))
    expected *= 100_000 / expected.sum()
    run(f"sample m --count 100000 --steps 40 {flag} --out s.npy")
    counts = np.bincount((np.load("s.npy") @ [8, 4, 2, 1]).astype(int), minlength=16)
    assert ((counts - expected) ** 2 / expected).sum() < 44.3  # chi-square with 15 degrees: p = 1e-4


def test_class_names_stay_text_in_csv():
    names = ['a, "b"', "-1", "=1+1"]
    labelled_model(classes=json.dumps(names))
    run("predict m --data states.npy --out p.csv")
    header, *rows = csv.reader(Path("p.csv").read_text().splitlines())
    assert header[1:] == ["p_" + name for name in names]
    written = ['a, "b"', "-1", "'=1+1"]
    assert [row[0] for row in rows] == [written[np.array(row[1:], float).argmax()] for row in rows]
    assert "'=1+1" in [row[0] for row in rows]


def test_a_stack_classifies_transforms_and_samples(clusters):
    summary = result("train stack.info --out a")
    assert set(summary["test"]) == {"reals.exact", "accuracy", "classes.free_energy"}
    assert summary["test"]["reals.exact"]["layer"] == "reals"
    assert summary["test"]["accuracy"]["value"] > 0.9
    assert "Confusion on the test rows" in Path("a/report.html").read_text()
    run("predict a --data x.npy --out p.csv")
    assert (np.loadtxt("p.csv", delimiter=",", skiprows=1)[:, 0] == np.load("y.npy")).mean() > 0.9
    assert result("transform a --data x.npy --out h.npy")["columns"] == 12

    tensors = {name.removeprefix("layers.0."): value for name, value in read_model("a/model.safetensors")[0].items()}
    inputs = np.load("x.npy") / tensors["visible.sigma"] ** 2 @ tensors["weights"] + tensors["hidden.bias"]
    run("transform a --data x.npy --layer reals --force --out h.npy")
    assert np.load("h.npy") == pytest.approx(1 / (1 + np.exp(-inputs)), abs=1e-4)
    run("sample a --count 200 --steps 50 --label 30 --out s.npy")
    assert np.linalg.norm(np.load("s.npy").mean(0) - clusters, axis=1).argmin() == 2
    run("train a/config.info --out b")
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()


def test_a_stack_answers_by_means_whatever_it_was_trained_on():
    run("train stack.info --out a --set train.epochs=2 --set layers.classes.train.epochs=2")
    np.save("same.npy", np.repeat(np.load("x.npy")[:1], 8, 0))
    run("predict a --data same.npy --out p.csv")
    assert len(set(Path("p.csv").read_text().splitlines()[1:])) == 1
    run("transform a --data x.npy --layer reals --out low.npy")
    run("transform a --data x.npy --layer middle --out high.npy")
    tensors, _ = read_model("a/model.safetensors")
    inputs = np.load("low.npy") @ tensors["layers.1.weights"] + tensors["layers.1.hidden.bias"]
    assert np.load("high.npy") == pytest.approx(1 / (1 + np.exp(-inputs)), abs=1e-5)


@pytest.mark.parametrize("layer", ["reals", "middle", "classes"])
def test_a_resume_continues_inside_any_layer(layer):
    sampler = f"--set layers.{layer}.train.sampler"
    command = f"train stack.info --plugin-path {BUILD}/test-plugins {sampler}=faulty {sampler}.signal={signal.SIGINT:d}"
    whole = result(f"{command} --out whole")
    run(f"{command} --out broken", 130, {"HARMONIUM_TEST_FAULT_AT": "33"})
    if layer != "reals":
        refused(f"{command} --out broken --resume --set layers.reals.train.epochs=101", "layers above")
    resumed = result(f"{command} --out broken --resume")
    assert resumed["test"] == whole["test"] and resumed["timing"]["updates"] == whole["timing"]["updates"]
    assert Path("broken/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_only_an_unset_rate_follows_the_objective():
    hybrid = "--set model.labels=true --set train.estimator=discriminative --set train.estimator.generative=0.1"
    for flag, rate in [("seed=1", "1"), ("train.optimizer.rate=0.05", "0.05"), ("train.optimizer=adam", "0.005")]:
        run(f"train --data x.npy --set data.labels=y.npy --out a --force {hybrid} --set train.epochs=0 --set {flag}")
        assert f" rate {rate}\n" in Path("a/config.info").read_text()


def test_a_sparse_layer_lands_near_its_target(bits):
    run(f"train {write('c.info', 'train.sparsity 0.05 { weight 30 }')} --data bits.npy --out a")
    run("transform a --data bits.npy --out h.npy")
    assert np.load("h.npy").mean() == pytest.approx(0.05, abs=0.02)


def test_wrong_labels_are_refused():
    np.save("short.npy", np.arange(799) % 3)
    np.save("single.npy", np.ones(800))
    np.save("more.npy", np.arange(800) % 4 * 10)
    train = "train stack.info --out a --set data."
    refused(train + "train.labels=short.npy", "799 labels", "800 rows")
    refused(train + "train.labels=single.npy", "single class")
    refused(train + "test_fraction=0 --set data.test=x.npy --set data.test.labels=more.npy", "never seen in training")
    refused(train + "test_fraction=0 --set data.test=x.npy", "evaluate.accuracy", "no labels")
    refused("train --data x.npy --out a --set model.labels=true", "no labels")
    refused("train stack.info --out a --set layers.reals.model.labels=true", "top layer")
    refused("train stack.info --out a --set evaluate.exact=", "binarize")
    write_model("m", random_tensors(9, 2))
    refused("predict m --data x.npy --out p.csv", "no labels")
    refused("sample m --count 1 --label 1 --out s.npy", "no labels")


def test_a_measured_accuracy_and_drawn_bits_go_by_means_as_predictions_do():
    random = np.random.default_rng(3)
    labels = random.integers(0, 2, 300)
    grey = np.clip(0.4 + 0.2 * labels[:, None] + random.normal(0, 0.2, (300, 6)), 0, 1)
    np.save("grey.npy", np.vstack([grey, grey]))
    np.save("labels.npy", np.tile(labels, 2))
    layers = "low { model { hidden { units 4 } } }  top { input samples  model { labels true  hidden { units 3 } } }"
    data = (
        'data { train "grey.npy" { labels "labels.npy" } }  train { optimizer { rate 0.5 } }  evaluate { accuracy { } }'
    )
    summary = result(f"train {write('two.info', f'{data}  layers {{ {layers} }}')} --out two")
    run("predict two --data grey.npy --out two.csv")
    predicted = np.loadtxt("two.csv", delimiter=",", skiprows=1)[:, 0]
    assert summary["train"]["accuracy"]["value"] == pytest.approx((predicted == np.tile(labels, 2)).mean())

    drawn = f"{data}  preprocess {{ binarize {{ mode sample }} }}  model {{ labels true }}"
    run(f"train {write('drawn.info', drawn)} --out drawn")
    run("transform drawn --data grey.npy --out means.npy")
    assert np.load("means.npy")[:300] == pytest.approx(np.load("means.npy")[300:], abs=1e-6)


def test_accuracy_and_predict_agree_on_the_gaps_of_a_discriminative_model():
    random = np.random.default_rng(0)
    kinds = random.integers(0, 3, 600)
    rows = np.column_stack([np.array([[0, 0], [6, 6], [12, 3]])[kinds] + random.normal(size=(600, 2)), kinds])
    np.savetxt("whole.csv", rows, "%g", ",")
    rows[::2, 1] = np.nan
    np.savetxt("gaps.csv", rows, "%g", ",")
    flags = "--set data.label=last --set data.missing=keep --set model.labels=true --set train.estimator=discriminative"
    summary = result(f"train --data whole.csv --out a {flags} --set data.test=gaps.csv --set evaluate=accuracy")
    run("predict a --data gaps.csv --out predicted.csv")
    share = np.mean(np.loadtxt("predicted.csv", delimiter=",", skiprows=1)[:, 0] == kinds)
    assert share > 0.95
    assert summary["test"]["accuracy"]["value"] == pytest.approx(share)
    assert result("evaluate a --data gaps.csv --with accuracy")["accuracy"]["value"] == pytest.approx(share)
