"""`gabor`, on filters that are made here."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from program import refused, result, run, write, write_model

HEIGHT, WIDTH = 12, 14


def picture(row, column, orientation, frequency, sigma_across, sigma_along, amplitude, phase, offset):
    r, s = np.mgrid[1 : HEIGHT + 1, 1 : WIDTH + 1]
    angle = np.radians(orientation)
    u = (r - row) * np.cos(angle) + (s - column) * np.sin(angle)
    v = -(r - row) * np.sin(angle) + (s - column) * np.cos(angle)
    envelope = np.exp(-(u**2) / (2 * sigma_across**2) - v**2 / (2 * sigma_along**2))
    return (amplitude * envelope * np.cos(2 * np.pi * frequency * u + np.radians(phase)) + offset).ravel()


def generated(count):
    random = np.random.default_rng(0)
    ranges = {
        "row": (3, 10),
        "column": (3, 12),
        "orientation": (1, 179),
        "frequency": (0.1, 0.4),
        "sigma_across": (1.2, 3),
        "sigma_along": (1.2, 4),
        "amplitude": (0.5, 3),
        "phase": (-175, 175),
        "offset": (-0.1, 0.1),
    }
    truth = {name: random.uniform(*ends, count) for name, ends in ranges.items()}
    return truth, np.array([picture(*own) for own in zip(*truth.values(), strict=True)])


def fitted(filters):
    """A run of no epochs keeps the weights that it starts from."""
    zeros = {"visible.bias": np.zeros(HEIGHT * WIDTH), "hidden.bias": np.zeros(len(filters))}
    write_model("start.safetensors", {"weights": filters.T} | zeros)
    np.save("rows.npy", np.random.default_rng(0).random((20, HEIGHT * WIDTH)) < 0.5)
    data = f'data {{ train rows.npy  shape "{HEIGHT} {WIDTH}" }}'
    write("c.info", f"verdict false  {data}  model.from start.safetensors  train.epochs 0  evaluate gabor")
    return result("train c.info --out run")["train"]["gabor"]


def test_it_recovers_generated_gabors_and_the_report_shows_them():
    truth, filters = generated(40)
    found = fitted(filters)
    assert min(found["r_squared"]) > 0.99999 and found["good_share"] == 1
    for name, values in truth.items():
        assert found[name] == pytest.approx(values, abs=1e-3), name
    lengths = truth["sigma_along"] * truth["frequency"]
    assert found["shape_along"] == pytest.approx(lengths, abs=1e-3)
    assert found["edge_share"] == np.mean(lengths >= 0.3)
    assert result("evaluate run --data rows.npy --with gabor")["gabor"] == found
    assert "each before its fit" in Path("run/report.html").read_text() and Path("run/pictures/fits.png").exists()
    shapes = list(csv.reader(Path("run/pictures/fits-2.csv").read_text().splitlines()))
    assert [float(line[2]) for line in shapes[1:]] == pytest.approx(lengths, abs=1e-3)
    # The map of the centres stands as the pictures do.
    ticks = re.findall(r'y="([0-9.]+)" text-anchor="end">(\d+)<', Path("run/pictures/fits-5.svg").read_text())
    assert len(ticks) > 2 and sorted(ticks, key=lambda tick: float(tick[0])) == sorted(
        ticks, key=lambda tick: int(tick[1])
    )


def test_white_noise_scores_low_and_dots_are_no_edges():
    noise = np.random.default_rng(0).normal(size=(30, HEIGHT * WIDTH))
    found = fitted(np.vstack([noise, np.eye(HEIGHT * WIDTH)[[20, 75]], np.zeros(HEIGHT * WIDTH)]))
    scores = np.array(found["r_squared"])
    assert scores[:30].max() < 0.25 and scores[30:32].min() > 0.9 and scores[32] == 0
    assert found["value"] == pytest.approx(np.median(scores)) and found["edge_share"] == 0
    for index, own in enumerate(noise):
        error = own - picture(**{name: found[name][index] for name in generated(0)[0]})
        assert scores[index] == pytest.approx(1 - error @ error / (own.var() * own.size), abs=1e-4)


def test_the_filters_of_ica_on_principal_components_are_fitted_as_pixels():
    """Orthonormal sources of equal variance are their own filters, whichever way they are taken back."""
    centres = [(3.5, 4), (3.5, 11), (9.5, 4), (9.5, 11)]
    angles = [20, 60, 100, 140]
    sources = np.array(
        [picture(*at, angle, 0.25, 1.2, 1.2, 1, 90, 0) for at, angle in zip(centres, angles, strict=True)]
    )
    np.save("rows.npy", np.random.default_rng(0).laplace(size=(3000, 4)) @ sources)
    data = f'data {{ train rows.npy  shape "{HEIGHT} {WIDTH}" }}'
    write("c.info", f"verdict false  {data}  preprocess.pca.components 4  model ica  evaluate gabor")
    found = result("train c.info --out run")["train"]["gabor"]
    assert min(found["r_squared"]) > 0.98
    assert sorted(found["orientation"]) == pytest.approx(angles, abs=1)


def test_it_needs_pictures_and_filters(bits):
    write("c.info", "data { train bits.npy }  evaluate gabor")
    refused("train c.info --out a", "evaluate.gabor", "data.shape")
    refused("train c.info --out a --set 'data.shape=4 4' --set model.hidden.units=0", "evaluate.gabor", "no filters")
    assert "9 parameters" in run("train c.info --out a --set 'data.shape=4 4' --set train.epochs=1").stderr
