"""Which pictures a run gets, and what its charts show."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from program import run, write

CHARTS = {"axes.svg", "axes-2.svg", "covariances.svg", "activity.svg"}


def pictures(data, model="{ hidden { units 5 } }", epochs=30):
    write("c.info", f"data {{ train {data} }}  model {model}  train {{ epochs {epochs} }}")
    run("train c.info --out run")
    files = {path.name for path in Path("run/pictures").iterdir()}
    numbers = {name.replace(".svg", ".csv") for name in files if name.endswith(".svg")}
    assert {name for name in files if name.endswith(".csv")} == numbers | {"captions.csv"}
    return files - numbers - {"captions.csv"}


def elements(name, tag):
    return ElementTree.parse(f"run/pictures/{name}").findall("{http://www.w3.org/2000/svg}" + tag)


def words(name):
    return [element.text for element in elements(name, "text")]


def clouds(name):
    """The dots or crosses of each series, in pixels."""
    paths = [path.get("d") for path in elements(name, "path") if path.get("d").endswith("h0") or path.get("style")]
    points = [np.array(re.findall(r"(-?[\d.]+) (-?[\d.]+)", path), float) for path in paths]
    return [cloud for cloud in points if len(cloud) > 1]


def test_rows_with_a_shape_get_tiles(bits):
    tiles = {"filters.png", "samples.png", "reconstructions.png"}
    assert pictures('"bits.npy" { shape "4 4" }') == CHARTS | tiles | {"means.svg"}


def test_other_rows_get_charts_with_their_names_as_text(bits):
    names = ["<b>&x", "größe", *(f"bit {number}" for number in range(14))]
    np.savetxt("named.csv", bits, "%d", ",", header=",".join(names), comments="", encoding="utf-8")
    assert pictures('"named.csv"') == CHARTS | {"filters.svg", "means.svg", "columns.svg"}
    for chart in ("filters.svg", "columns.svg"):
        assert [word for word in words(chart) if word in names] == names


def test_a_wide_table_shows_the_columns_that_stand_out():
    random = np.random.default_rng(0)
    rows = random.random((300, 100)) < 0.5
    rows[:, 70:80] = rows[:, 70:71]
    np.save("wide.npy", rows)
    pictures('"wide.npy"', epochs=200)
    shown = [word for word in words("filters.svg") if word.startswith("column")]
    assert len(shown) == 32 and {f"column {number}" for number in range(71, 81)} <= set(shown)


def test_the_dots_are_the_rows_on_their_principal_axes_and_their_covariances():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 3)) @ np.array([[3, 1, 0], [0, 1.5, -1], [0, 0, 0.5]]) + 10
    np.save("real.npy", rows)
    assert {"filters.svg", "filters-2.svg", "columns.svg"} < pictures('"real.npy"', "mog { components 1 }")
    values, vectors = np.linalg.eigh(np.corrcoef(rows.T))
    data, samples = clouds("axes.svg")
    for axis in (0, 1):
        assert abs(np.corrcoef(data[:, axis], rows / rows.std(0) @ vectors[:, 2 - axis])[0, 1]) > 0.9999
    assert f"principal axis 1 ({100 * values[2] / values.sum():.1f}% of the variance)" in words("axes.svg")
    assert samples.std(0) == pytest.approx(data.std(0), rel=0.15)
    (pairs,) = clouds("covariances.svg")
    correlations = np.corrcoef(rows.T)[np.tril_indices(3)]
    assert (
        np.corrcoef(pairs[:, 0], correlations)[0, 1] > 0.9999 and np.corrcoef(-pairs[:, 1], correlations)[0, 1] > 0.98
    )


def test_rows_that_are_all_alike_have_a_report():
    np.save("same.npy", np.ones((5, 3)))
    assert "columns.svg" in pictures('"same.npy"')


def test_standardised_columns_of_a_table_are_not_said_to_be_in_their_own_unit():
    random = np.random.default_rng(0)
    write("days.csv", "sky,rain\n" + "".join(f"{sky},{random.normal(8)}\n" for sky in ["grey", "clear"] * 50))
    pictures('"days.csv"', "{ visible auto }")
    header = Path("run/pictures/means.csv").read_text().splitlines()[0]
    assert "model's unit" in header and "data's unit" not in header
