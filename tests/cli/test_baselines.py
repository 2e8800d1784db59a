"""ICA and mixtures of Gaussians, against closed forms, through the commands that an RBM takes."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, refused, result, run, write


def train(rows, model, preprocess=""):
    np.save("x.npy", rows)
    write("c.info", f'data {{ train "x.npy" }}\npreprocess {{\n{preprocess}\n}}\nmodel {model}')
    return result("train c.info --out r")


def written(command):
    run(f"{command} --out out.npy")
    rows = np.load("out.npy").astype(float)
    Path("out.npy").unlink()
    return rows


def gaussian_log_density(rows, covariance):
    centered = rows - rows.mean(0)
    distances = (centered @ np.linalg.inv(covariance) * centered).sum(1)
    return -(distances + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2


@pytest.fixture
def clusters():
    random = np.random.default_rng(0)
    shapes = np.eye(3) + random.normal(0, 0.4, (2, 3, 3))
    return [random.normal(size=(count, 3)) @ shapes[index] + 40 * index for index, count in enumerate((900, 300))]


@pytest.mark.parametrize("covariance", ["identity", "diagonal", "full"])
def test_mog_fits_clusters_that_lie_far_apart(clusters, covariance):
    mask = {"identity": 0, "diagonal": np.eye(3), "full": 1}[covariance]
    spreads = [np.cov(rows.T, bias=True) * mask + np.eye(3) * (covariance == "identity") for rows in clusters]
    densities = [
        gaussian_log_density(rows, spread) + np.log(len(rows) / 1200)
        for rows, spread in zip(clusters, spreads, strict=True)
    ]
    summary = train(np.vstack(clusters), f"mog {{ components 2  covariance {covariance} }}")
    assert summary["train"]["exact"]["value"] == pytest.approx(np.concatenate(densities).mean(), abs=1e-5)
    again = result("evaluate r/model.safetensors --data x.npy --with exact")
    assert again["exact"]["value"] == summary["train"]["exact"]["value"]
    shares = written("transform r/model.safetensors --data x.npy")
    np.testing.assert_allclose(shares, np.repeat(np.eye(2), [900, 300], 0), atol=1e-6)
    samples = written("sample r/model.safetensors --count 40000")
    near = samples[samples[:, 0] < 20]
    assert len(near) / 40000 == pytest.approx(0.75, abs=0.01)
    np.testing.assert_allclose(np.cov(near.T), spreads[0], atol=0.04 * spreads[0].max())


def test_the_input_space_undoes_whitening_and_logarithms(clusters):
    logs = clusters[0] / 4
    summary = train(np.exp(logs), "mog { components 1 }", "log { }\npca { whiten true }")
    expected = (gaussian_log_density(logs, np.cov(logs.T, bias=True)) - logs.sum(1)).mean()
    assert summary["train"]["exact"]["value_input_space"] == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(
        np.log(written("sample r/model.safetensors --count 20000")).std(0), logs.std(0), rtol=0.03
    )


def test_ica_finds_the_sources_and_their_density():
    random = np.random.default_rng(1)
    sources = random.laplace(size=(20000, 3))
    rows = sources @ random.normal(size=(3, 3)) + 5
    summary = train(rows, "ica { }")
    found = written("transform r/model.safetensors --data x.npy")
    assert (np.abs(np.corrcoef(found.T, sources.T)[:3, 3:]).max(0) > 0.999).all()
    filters = np.linalg.lstsq(rows - rows.mean(0), found, rcond=None)[0]
    expected = np.linalg.slogdet(filters)[1] + np.log(np.cosh(found) ** -2 / 2).sum(1).mean()
    assert summary["train"]["exact"]["value"] == pytest.approx(expected, abs=1e-4)
    drawn = (written("sample r/model.safetensors --count 40000") - rows.mean(0)) @ filters
    np.testing.assert_allclose(np.cov(drawn.T), np.eye(3) * np.pi**2 / 12, atol=0.04)


def test_ica_reports_its_distance_from_a_known_mixing():
    write(
        "c.info", "data {\n train { type laplace_mixture  sources 4  rows 20000 }\n}\npreprocess { zca { } }\nmodel ica"
    )
    assert result("train c.info --out r")["fit"]["ica"]["amari_distance"] < 0.03
    early = run("train c.info --out early --set model.iterations=1 --json")
    assert json.loads(early.stdout)["fit"]["ica"]["amari_distance"] > 0.05 and "not converged" in early.stderr


@pytest.mark.parametrize("model", ["ica { }", "mog { components 2 }"])
def test_a_damaged_model_is_refused(clusters, model):
    train(np.vstack(clusters), model, "zca { }")
    assert "<img" in Path("r/report.html").read_text()
    good = Path("r/model.safetensors").read_bytes()
    body = 8 + struct.unpack_from("<Q", good)[0]
    entries = json.loads(good[8:body])
    del entries["__metadata__"]
    for entry in entries.values():
        first, end = (body + offset for offset in entry["data_offsets"])
        write("bad.safetensors", good[:first] + b"\xff" * (end - first) + good[end:])
        refused("sample bad.safetensors --count 2 --out s.npy", "bad.safetensors")


def test_a_baseline_built_out_of_tree_is_a_model():
    path = f"--plugin-path {BUILD}/frozen/baseline"
    rows = np.random.default_rng(0).normal(5, 1, (50, 3))
    np.save("rows.npy", rows)
    summary = result(f"train --data rows.npy --set model=frozen_baseline --out run {path}")
    expected = -(rows.var(0) + np.log(2 * np.pi)).sum() / 2
    assert summary["train"]["exact"]["value"] == pytest.approx(expected)
    assert summary["fit"] == {"frozen_baseline": {"rows": 50}}
    assert result(f"evaluate run --data rows.npy --with exact {path}")["exact"]["value"] == pytest.approx(expected)
    assert " 0 failed" in run(f"check frozen_baseline {path}").stdout
