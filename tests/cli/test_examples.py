"""The plugins under examples/, built from an install as a user would, and the NumPy reader beside them."""

import json
import subprocess
import sys

import numpy as np
import pytest
from program import (
    ROOT,
    all_states,
    log_joint,
    random_tensors,
    read_model,
    refused,
    result,
    run,
    shell,
    write,
    write_model,
)

PLUGINS = ["binomial", "denoising", "ring", "spike_slab", "tempered_transitions", "von_mises"]


@pytest.fixture(scope="module")
def projects(moved_install, tmp_path_factory):
    """A copy of each project, built on its own."""
    folder = tmp_path_factory.mktemp("examples")
    for name in PLUGINS:
        shell(
            f"cp -r '{moved_install}/share/harmonium/examples/plugins/{name}' '{folder}' && cd '{folder}/{name}' && "
            "cmake -B build -DHARMONIUM_DEVICE_CODE=OFF && cmake --build build",
            moved_install,
        )
    return folder


@pytest.fixture
def denoising(projects, monkeypatch):
    monkeypatch.setenv("HARMONIUM_PLUGIN_PATH", str(projects / "denoising/build"))


@pytest.mark.parametrize("name", PLUGINS)
def test_an_example_plugin_passes_the_checks(name, projects, moved_install):
    findings = json.loads(shell(f"harmonium check {name} --plugin-path {projects / name}/build --json", moved_install))
    assert {finding["verdict"] for finding in findings} - {"skipped"} == {"passed"}


def test_a_tied_gradient_that_is_too_small_fails_the_checks(moved_install):
    shell(
        f"cp -r '{moved_install}/share/harmonium/examples/plugins/ring' . && cd ring && "
        "sed -i 's/+= scale/+= 0.8F * scale/' ring.cpp && "
        "cmake -B build -DHARMONIUM_DEVICE_CODE=OFF && cmake --build build",
        moved_install,
    )
    findings = json.loads(shell("harmonium check ring --plugin-path ring/build --json", moved_install, 1))
    assert [finding["check"] for finding in findings if finding["verdict"] == "failed"] == ["gradient"]


# Independent units score -6.238 and -11.09 on the pictures, and a Gaussian -2.838 on the whitened rows.
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("binomial", -5),
        ("ring", -5),
        ("spike_slab", -5),
        ("von_mises", -5),
        ("tempered_transitions", -4),
        ("denoising", -2.82),
    ],
)
def test_an_example_plugin_trains_with_its_config(name, least, projects, moved_install):
    command = f"harmonium train {projects / name}/example.info --plugin-path {projects / name}/build --out run --json"
    assert json.loads(shell(command, moved_install))["train"]["exact"]["value"] > least


def test_angles_are_scored_and_completed_on_their_circle(projects, monkeypatch):
    """Two angles under three hidden bits are a mixture of eight products of von Mises densities."""
    monkeypatch.setenv("HARMONIUM_PLUGIN_PATH", str(projects / "von_mises/build"))
    tensors = random_tensors(4, 3, scale=1.5)
    write_model("m.safetensors", tensors, **{"layers.0.visible": "von_mises"})
    grid = np.linspace(-np.pi, np.pi, 200, endpoint=False)

    def pairs(first, second):
        return np.stack([np.cos(first), np.sin(first), np.cos(second), np.sin(second)], axis=-1).reshape(-1, 4)

    def density(rows):
        return np.exp(log_joint(tensors, rows)).sum(1)

    step = 2 * np.pi / len(grid)
    z = density(pairs(*np.meshgrid(grid, grid))).sum() * step**2
    given = density(pairs(np.full_like(grid, 2.0), grid))
    whole = pairs(np.array([2.0]), np.array([-0.7]))
    np.save("rows.npy", np.vstack([whole, [[*whole[0, :2], np.nan, np.nan]]]))
    run("score m.safetensors --data rows.npy --out scores.npy")
    assert np.load("scores.npy")[:, 1] == pytest.approx(np.log([*density(whole), given.sum() * step] / z), abs=1e-4)
    run("complete m.safetensors --data rows.npy --out filled.csv")
    mean = given @ np.stack([np.cos(grid), np.sin(grid)], axis=1)
    assert np.loadtxt("filled.csv", delimiter=",", skiprows=1)[1, 2:] == pytest.approx(mean / np.hypot(*mean), abs=1e-4)

    np.save("off.npy", [[1, 0, 0.5, 0.5]])
    refused("score m.safetensors --data off.npy --out s.npy", "row 1", "columns 3 to 4", "von_mises")
    np.save("half.npy", [[1, 0, np.nan, 1]])
    refused("complete m.safetensors --data half.npy --out f.csv", "row 1", "all of them or none")
    refused("sample m.safetensors --count 2 --sampler metropolis --out s.npy", "von_mises", "pcd")


@pytest.mark.parametrize("hidden", [2, 13], ids=["listed", "sampled"])
def test_a_missing_spike_is_summed_out_and_filled_with_its_atom_or_its_slab(hidden, projects, monkeypatch):
    monkeypatch.setenv("HARMONIUM_PLUGIN_PATH", str(projects / "spike_slab/build"))
    tensors = random_tensors(3, hidden, scale=0.3) | {"visible.slab": np.array([0.0, -3, 1])}
    write_model("m.safetensors", tensors, **{"layers.0.visible": "spike_slab"})
    states = all_states(hidden)
    fields = tensors["visible.bias"] + states @ tensors["weights"].T
    slabs = np.exp(tensors["visible.slab"] + fields**2 / 2)
    prior = np.exp(states @ tensors["hidden.bias"]) * (1 + slabs).prod(1)
    first = slabs[:, 0] / (1 + slabs[:, 0]) * np.exp(-((0.8 - fields[:, 0]) ** 2) / 2) / np.sqrt(2 * np.pi)
    joint = prior / prior.sum() * first
    rows = np.array([[0.8, np.nan, 0], [0.8, 0, np.nan]])
    others = [joint / (1 + slabs[:, 2]), joint / (1 + slabs[:, 1])]
    np.save("rows.npy", rows)
    flags = "m.safetensors --data rows.npy --set inference.precision=0.03"
    run(f"score {flags} --out scores.npy")
    tolerance = 1e-4 if hidden == 2 else 0.1
    assert np.load("scores.npy")[:, 1] == pytest.approx(np.log(np.sum(others, axis=1)), abs=tolerance)
    run(f"complete {flags} --out filled.csv")
    filled = np.loadtxt("filled.csv", delimiter=",", skiprows=1)
    on = others[1] * slabs[:, 2] / (1 + slabs[:, 2])
    assert filled[0, 1] == 0 and filled[1, 2] == pytest.approx(on @ fields[:, 2] / on.sum(), abs=tolerance)


def test_the_samplers_are_compared_on_the_planted_model(moved_install):
    script = moved_install / "share/harmonium/examples/compare_samplers.py"
    lines = [
        line.split(" | ") for line in shell(f"{sys.executable} -B '{script}' out planted", moved_install).splitlines()
    ]
    names = {cells[1].split("`")[1] for cells in lines[2:]}
    assert names == {plugin["name"] for plugin in result("plugins") if plugin["kind"] == "sampler"}
    jumps = {cells[1]: float(cells[4]) for cells in lines[2:]}
    assert jumps["`pt`"] > 10 * jumps["`pcd`"]


def test_tempered_transitions_weigh_two_modes_that_gibbs_chains_never_leave(projects):
    """The modes are all off and all on, and the second is e times as likely."""
    tensors = {"weights": np.full((6, 6), 3.0), "visible.bias": np.full(6, -9 + 1 / 6), "hidden.bias": np.full(6, -9.0)}
    write_model("modes.safetensors", tensors)
    off, on = np.exp(log_joint(tensors, np.array([np.zeros(6), np.ones(6)]))).sum(axis=1)

    def share_on(sampler):
        path = projects / "tempered_transitions/build"
        flags = f"--plugin-path {path} --force --out s.npy --sampler {sampler}"
        run(f"sample modes.safetensors --count 2000 --steps 100 {flags}")
        return np.mean(np.load("s.npy").mean(axis=1) > 0.5)

    truth = pytest.approx(on / (on + off), abs=0.04)  # four standard errors
    assert share_on("tempered_transitions --set sampler.min_beta=0") == truth
    assert share_on("pcd") != truth


def test_the_denoising_value_is_an_integral_over_the_slopes_of_log_p(denoising):
    """Gauss-Hermite quadrature over the noise, with slopes by finite differences of the enumerated log p."""
    tensors = random_tensors(2, 3, scale=1) | {"visible.sigma": np.array([0.75, 1.25])}
    write_model("model.safetensors", tensors)
    rows, copies, spread = np.array([[0.5, -1], [-1.5, 0.25], [2, 1]]), 100_000, 0.7
    np.save("rows.npy", np.repeat(rows, copies, axis=0))

    def log_p(x):
        sigma = tensors["visible.sigma"]
        return np.logaddexp.reduce(log_joint(tensors, x / sigma**2), axis=1) - np.sum((x / sigma) ** 2, axis=1) / 2

    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    noise = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    weights = np.outer(weights, weights).ravel() / weights.sum() ** 2
    losses = []
    for noisy in rows[:, None] + spread * noise:
        slopes = np.stack([(log_p(noisy + step) - log_p(noisy - step)) / 2e-5 for step in 1e-5 * np.eye(2)], axis=1)
        losses.append(np.sum((slopes + noise / spread) ** 2, axis=1) / 2)
    means = np.array(losses) @ weights
    error = np.sqrt(np.mean(np.square(losses) @ weights - means**2) / (len(rows) * copies))

    found = result(
        f"evaluate model.safetensors --data rows.npy --with denoising --set evaluate.denoising.noise={spread}"
    )
    assert found["denoising"]["value"] == pytest.approx(means.mean(), abs=4 * error)


def test_denoising_without_hidden_units_learns_the_gaussian_of_the_corrupted_rows(denoising):
    rows = np.random.default_rng(0).normal([1, -2], [0.5, 1.5], (10_000, 2))
    np.save("rows.npy", rows)
    config = """data { train rows.npy }
                model { visible gaussian { sigma 1  sigma_rate 1 }  hidden { units 0 } }
                train { epochs 40  estimator denoising { noise 0.8 } }"""
    run(f"train {write('c.info', config)} --out run")
    tensors, _ = read_model("run/model.safetensors")
    assert tensors["layers.0.visible.bias"] == pytest.approx(rows.mean(axis=0), abs=0.03)
    assert tensors["layers.0.visible.sigma"] == pytest.approx(np.sqrt(rows.var(axis=0) + 0.8**2), rel=0.02)


def test_denoising_refuses_models_that_its_formula_does_not_cover(denoising):
    write("rows.csv", "0,1,a\n1,0,b\n1,1,a\n")
    config = "data { train rows.csv { label last } }  train { estimator denoising }"
    train = f"train {write('c.info', config)} --out run"
    refused(train, "train.estimator", "gaussian visible units", "bernoulli")
    refused(f"{train} --set model.visible=gaussian --set model.labels=true", "train.estimator", "label")
    refused(f"{train} --set model.visible=gaussian --set model.hidden=softmax", "train.estimator", "softmax")


@pytest.mark.parametrize(
    "parts", ["preprocess { binarize { } }", "preprocess { standardize { } }  model { visible gaussian { sigma 0.6 } }"]
)
def test_numpy_alone_gives_the_hidden_means_of_transform(parts):
    np.save("raw.npy", np.random.default_rng(0).random((50, 5)))
    write("c.info", f"data {{ train raw.npy }}  train {{ epochs 5 }}  {parts}")
    run("train c.info --set model.init.weights=1 --out run")
    run("data c.info --out rows.npy")
    run("transform run --data raw.npy --out expected.npy")
    script = ROOT / "examples/read_model.py"
    subprocess.run([sys.executable, "-B", script, "run/model.safetensors", "rows.npy", "means.npy"], check=True)
    assert np.load("means.npy") == pytest.approx(np.load("expected.npy"), abs=1e-5)
