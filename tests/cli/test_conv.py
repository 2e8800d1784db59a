"""The convolutional machine against the dense one that has the same weights."""

from pathlib import Path

import numpy as np
import pytest
from program import all_states, log_joint, read_model, refused, result, run, write, write_model

HEIGHT, WIDTH, SIZE, FILTERS = 3, 4, 2, 2
PLACES = (HEIGHT - SIZE + 1) * (WIDTH - SIZE + 1)


@pytest.fixture
def rows():
    """rows.npy: pictures with one short bar, and noise."""
    random = np.random.default_rng(0)
    pictures = random.random((600, HEIGHT, WIDTH)) < 0.04
    for picture in pictures:
        line, col = random.integers(HEIGHT), random.integers(WIDTH - 1)
        picture[line, col : col + 2] = True
    np.save("rows.npy", pictures.reshape(600, -1))
    return pictures.reshape(600, -1).astype(float)


def config(train="", model=""):
    return write(
        "run.info",
        f'data {{ train "rows.npy"  shape "{HEIGHT} {WIDTH}" }}\n'
        f"model conv {{ filters {FILTERS}  size {SIZE}  {model} }}\n"
        f"train {{ epochs 150  optimizer.rate 0.5  monitor.every 0  {train} }}  evaluate {{ exact {{ }} }}",
    )


def written_out(filters, shape=(HEIGHT, WIDTH), size=(SIZE, SIZE)):
    columns = []
    for own in filters.T:
        for line, col in np.ndindex(shape[0] - size[0] + 1, shape[1] - size[1] + 1):
            picture = np.zeros(shape)
            picture[line : line + size[0], col : col + size[1]] = own.reshape(size)
            columns.append(picture.ravel())
    return np.array(columns).T


def dense_tensors(folder, **sizes):
    own = {
        name.removeprefix("layers.0."): value for name, value in read_model(f"{folder}/model.safetensors")[0].items()
    }
    weights = written_out(own["weights"], **sizes)
    places = weights.shape[1] // len(own["hidden.bias"])
    scales = {"visible.sigma": own["visible.sigma"]} if "visible.sigma" in own else {}
    return {
        "weights": weights,
        "visible.bias": own["visible.bias"],
        "hidden.bias": own["hidden.bias"].repeat(places),
    } | scales


def likelihood(tensors, rows):
    def weight(states):
        return states @ tensors["visible.bias"] + np.logaddexp(
            0, states @ tensors["weights"] + tensors["hidden.bias"]
        ).sum(1)

    return weight(rows).mean() - np.logaddexp.reduce(weight(all_states(rows.shape[1])))


def independent(rows):
    return sum(p * np.log(p) + (1 - p) * np.log(1 - p) for p in rows.mean(0))


def numbers(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)


def test_it_stores_its_filters_alone_and_answers_as_the_dense_machine_does(rows):
    summary = result(f"train {config()} --out run")
    stored = read_model("run/model.safetensors")[0]
    assert stored["layers.0.weights"].shape == (SIZE * SIZE, FILTERS)
    assert stored["layers.0.hidden.bias"].shape == (FILTERS,)
    tensors = dense_tensors("run")
    truth = likelihood(tensors, rows)
    assert truth > independent(rows) + 0.3
    assert summary["train"]["exact"]["value"] == pytest.approx(truth, abs=1e-4)
    assert summary["verdict"]["value"] == pytest.approx(truth, abs=1e-4)
    assert {"filters.png", "samples.png"} <= {path.name for path in Path("run/pictures").iterdir()}

    write_model("dense.safetensors", tensors)
    np.save("gaps.npy", np.where(np.random.default_rng(1).random(rows[:20].shape) < 0.3, np.nan, rows[:20]))
    for command in ["score", "complete --as probabilities", "mutations", "couplings", "transform"]:
        data = "rows.npy" if command in ("couplings", "transform") else "gaps.npy"
        for model in ["run", "dense.safetensors"]:
            run(f"{command} {model} --data {data} --out {model[0]}.csv --force")
        own, dense = (np.sort(numbers(f"{letter}.csv"), axis=0) for letter in "rd")
        np.testing.assert_allclose(own, dense, atol=2e-4, err_msg=command)
    for measure in ["pseudo_likelihood", "ratio_matching", "free_energy", "activity", "bound"]:
        own, dense = (
            result(f"evaluate {model} --data rows.npy --with {measure}") for model in ["run", "dense.safetensors"]
        )
        assert own[measure]["value"] == pytest.approx(dense[measure]["value"], abs=1e-4)
    for measure in ["ais", "raise", "ladder", "likelihood --set inference.type=annealing"]:
        found = result(f"evaluate run --data rows.npy --with {measure}")[measure.split()[0]]
        assert found["value"] == pytest.approx(truth, abs=0.15)

    states = all_states(HEIGHT * WIDTH)
    shares = np.exp(log_joint(tensors, states)).sum(1)
    pairs = states.T @ (states * shares[:, None]) / shares.sum()
    for flags in ["", "--sampler metropolis"]:
        run(f"sample run --count 4000 --steps 200 {flags} --out samples.npy --force")
        drawn = np.load("samples.npy")
        assert np.abs(drawn.T @ drawn / 4000 - pairs).max() < 0.03


@pytest.mark.parametrize(("shape", "size", "sides"), [("7 9", 3, (3, 3)), ("1 40", 5, (1, 5)), ("30 31", 4, (4, 4))])
def test_gaussian_pictures_of_any_shape_have_the_dense_hidden_means(shape, size, sides):
    height, width = map(int, shape.split())
    rows = np.random.default_rng(0).normal(size=(150, height * width))
    np.save("rows.npy", rows)
    write(
        "run.info",
        f'data {{ train "rows.npy"  shape "{shape}" }}  model conv {{ filters 3  size {size}  visible gaussian }}',
    )
    run("train run.info --set train.epochs=3 --set verdict=false --out run")
    run("transform run --data rows.npy --out means.npy")
    tensors = dense_tensors("run", shape=(height, width), size=sides)
    inputs = rows / tensors["visible.sigma"] ** 2 @ tensors["weights"] + tensors["hidden.bias"]
    np.testing.assert_allclose(np.load("means.npy"), 1 / (1 + np.exp(-inputs)), atol=1e-5)


def test_a_plain_step_is_the_gradient_over_the_places(rows):
    config("estimator exact  statistics plain  schedule constant  batch 600", "init.weights 0.7")
    run("train run.info --set train.epochs=0 --out before")
    run("train run.info --set train.epochs=1 --out after")
    before, after = (read_model(f"{folder}/model.safetensors")[0] for folder in ["before", "after"])
    tensors = dense_tensors("before")
    for name, expand in [("weights", written_out), ("hidden.bias", lambda values: values.repeat(PLACES))]:
        values = before[f"layers.0.{name}"].astype(float)
        for index in np.ndindex(values.shape):
            nudge = np.zeros(values.shape)
            nudge[index] = 1e-4
            up, down = (likelihood(tensors | {name: expand(values + sign * nudge)}, rows) for sign in (1, -1))
            step = after[f"layers.0.{name}"][index] - values[index]
            assert step == pytest.approx(0.5 * (up - down) / 2e-4 / PLACES, abs=1e-5)


def test_every_sampler_and_objective_trains_it(rows):
    config()
    samplers = [f"train.sampler={plugin['name']}" for plugin in result("plugins") if plugin["kind"] == "sampler"]
    others = ["train.estimator=pseudo_likelihood", "train.statistics=enhanced", "train.l1b=0.001", "train.clip=0.5"]
    for setting in [*samplers, *others, "train.sparsity=0.1 --set train.epochs=300"]:
        found = result(f"train run.info --set {setting} --set verdict=false --threads 1 --out run --force")
        assert found["train"]["exact"]["value"] > independent(rows) + 0.25, setting


@pytest.mark.parametrize("sampler", ["pt", "fpcd"])
def test_it_resumes_to_the_same_bytes(rows, sampler):
    config(f"sampler {sampler}  schedule constant  optimizer.momentum 0.5")
    run("train run.info --out whole --set train.epochs=6 --threads 1")
    run("train run.info --out parts --set train.epochs=2")
    run("train run.info --out parts --set train.epochs=6 --resume")
    assert Path("whole/model.safetensors").read_bytes() == Path("parts/model.safetensors").read_bytes()


def test_what_does_not_suit_it_is_said(rows):
    config()
    refused("train --data rows.npy --set model=conv --out run", "data.shape")
    refused("train run.info --set model.size=4 --out run", "model.size", "3 x 4")
    refused("train run.info --set model.hidden.units=4 --out run", "model.filters")
    refused("train run.info --set model.hidden=softmax --out run", "model.hidden", "blocks")
    refused("train run.info --set train.statistics=natural --out run", "train.statistics", "tied weights")
