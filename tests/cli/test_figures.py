"""Figures for papers: each is a file with labelled axes, and has its numbers beside it."""

import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from program import refused, run, write

SVG = "{http://www.w3.org/2000/svg}"
CONFIG = """
data { train "bits.npy"  test_fraction 0.3 }
model.hidden.units 3
train { epochs 4  sampler pt { temperatures 3 }  monitor { exact { }  reconstruction { } } }
evaluate exact
compare {
    seeds 2
    variants { one { }  "two, =2" { train.sampler.steps 2 } }
    grid { train.optimizer.rate "1 0.01 0.1"  train.statistics "plain centered" }
}
"""


@pytest.fixture(autouse=True)
def config(own_folder, bits):
    write("c.info", CONFIG)


def lines(file):
    return list(csv.reader(Path(file).read_text().splitlines()))


def test_every_chart_of_a_run_has_two_labels_and_its_numbers():
    run("train c.info --out a")
    charts = list(Path("a").glob("*/*.svg"))
    assert len(charts) == len(re.findall(r"<svg |image/svg", Path("a/report.html").read_text())) > 10
    for chart in charts:
        header, *rest = lines(chart.with_suffix(".csv"))
        words = [element.text for element in ElementTree.parse(chart).iter(SVG + "text")]
        assert rest and header[1][3:] in words and header[2][3:] in words, chart
    header, *rest = lines("a/figures/exact-by-epoch.csv")
    assert header == ["series", "x: training (epochs)", "y: log-likelihood (nats per row)"]
    curve = [float(line[6]) for line in lines("a/metrics.csv") if line[4:6] == ["test", "exact"]]
    assert [float(line[2]) for line in rest if line[0] == "test"] == pytest.approx(curve)
    assert lines("a/figures/pt.swap_rate-by-epoch.csv")[0][2] == "y: accepted swaps (fraction)"
    run("train c.info --out a --force --set train.sampler=pcd")
    assert not list(Path("a/figures").glob("pt*"))


def test_a_comparison_plots_each_measure_against_each_grid_path():
    run("compare c.info --out a --set train.monitor.every=0")
    results = [row for row in csv.DictReader(Path("a/results.csv").read_text().splitlines()) if row["split"] == "test"]
    stem = "a/figures/exact-on-test-by-grid-train.optimizer.rate"
    points = lines(f"{stem}.csv")[1:]
    assert len(points) == 12 and [point[1] for point in points[:3]] == ["0.01", "0.1", "1"]
    for name, rate, mean, error in points:
        values = [
            float(row["value"])
            for row in results
            if (f"{row['variant']}, statistics {row['train.statistics']}", row["train.optimizer.rate"]) == (name, rate)
        ]
        assert (float(mean), float(error)) == pytest.approx((np.mean(values), np.std(values, ddof=1) / 2**0.5))
    assert {line[1] for line in lines("a/figures/exact-on-test-by-grid-train.statistics.csv")[1:]} == {
        "plain",
        "centered",
    }

    chart = ElementTree.parse(f"{stem}.svg")
    texts = {element.text: element for element in chart.iter(SVG + "text")}
    low, middle, high = (float(texts[rate].get("x")) for rate in ("0.01", "0.1", "1"))
    assert middle - low == pytest.approx(high - middle, abs=0.2)
    assert all(float(texts[point[0]].get("y")) > float(texts["0.1"].get("y")) + 30 for point in points)
    # Without their colours, the four lines still differ.
    joined = [
        path for path in chart.iter(SVG + "path") if path.get("stroke-dasharray") and path.get("d").count("L") == 2
    ]
    assert len({path.get("stroke-dasharray") for path in joined}) == len(joined) == 4


def test_a_variant_keeps_its_colour_and_many_curves_come_in_several_charts_with_the_same_axes():
    variants = " ".join(f"v{steps} {{ train.sampler.steps {steps} }}" for steps in range(1, 5))
    compare = f'compare {{ seeds 1  variants {{ {variants} }}  grid {{ train.optimizer.rate "0.01 1" }} }}'
    write("c.info", CONFIG.partition("compare")[0] + compare)
    run("compare c.info --out a")
    colours, ticks = {}, []
    for file in Path("a/figures").glob("exact-on-test*.svg"):
        elements = list(ElementTree.parse(file).getroot())
        names = [(at, element.text[:2]) for at, element in enumerate(elements) if re.match(r"v\d", element.text or "")]
        assert len(names) == 4, file
        for at, name in names:
            colours.setdefault(name, set()).add(elements[at - 1].get("stroke"))
        if file.stem.endswith("updates"):
            ticks.append(
                [(element.text, element.get("y")) for element in elements if element.get("text-anchor") == "end"]
            )
    assert [len(found) for found in colours.values()] == [1] * 4 and len(set.union(*colours.values())) == 4
    assert len(ticks) == 2 and ticks[0] == ticks[1]
    assert {line[0] for line in lines("a/figures/exact-on-test-part-2-of-2-by-updates.csv")[1:]} == {
        f"v{steps}, rate 1" for steps in range(1, 5)
    }


def test_further_numbers_of_a_measure_reach_the_tables_and_charts():
    done = run("compare c.info --out a --set train.monitor.every=0 --set 'compare.also=exact.log_z exact.log_y'")
    assert 'no job has the number "exact.log_y"' in done.stderr and 'number "exact.log_z"' not in done.stderr
    stored = [json.loads(file.read_text())["test"]["exact"]["log_z"] for file in Path("a").glob("jobs/*/summary.json")]
    shown = [float(line[5]) for line in lines("a/results.csv") if line[3:5] == ["test", "exact.log_z"]]
    assert sorted(shown) == pytest.approx(sorted(stored)) and len(shown) == 24
    points = lines("a/figures/exact.log_z-on-test-by-grid-train.statistics.csv")[1:]
    assert np.mean([float(point[2]) for point in points]) == pytest.approx(np.mean(stored))
    assert r"exact.log\_z" in Path("a/table.md").read_text()


def test_a_sweep_from_zero_has_a_logarithmic_axis_and_differences_from_its_first_value():
    base = CONFIG.partition("compare")[0]
    write("c.info", base + 'compare { seeds 2  grid { train.log_penalty "0 1e-4 1e-3 0.01" } }')
    assert "log_penalty 0.01 less log_penalty 0 " in run("compare c.info --out a --set train.monitor.every=0").stdout
    stem = "a/figures/exact-on-test-by-grid-train.log_penalty"
    values = [point[1] for point in lines(f"{stem}.csv")[1:]]
    assert values == ["0", "1e-4", "1e-3", "0.01"]
    places = {element.text: element.get("x") for element in ElementTree.parse(f"{stem}.svg").iter(SVG + "text")}
    steps = np.diff([float(places[value]) for value in values])
    assert steps / steps[1] == pytest.approx([1.5, 1, 1], abs=0.01)
    write("c.info", base + "compare { grid { train.log_penalty 0 1e-4 1e-3 } }")
    refused("compare c.info --out b", "in quotes")
