"""The measure `imputation`, and the report of a table."""

import re
from pathlib import Path

import numpy as np
import pytest
from pets import FIT, NAMES, completed, lines_of, pets
from program import result, run
from surveys import blanked, write_csv


def test_it_agrees_with_complete_on_cells_that_a_user_masks():
    summary = result(f"train --data {write_csv('x.csv', pets(), NAMES)} --out a {FIT}")
    assert summary["train"]["imputation"]["value"] < 0.7
    fresh = np.array(pets(3000, seed=1))
    flags = "--with imputation --set evaluate.imputation.share=0.3"
    found = result(f"evaluate a --data {write_csv('fresh.csv', fresh.tolist(), NAMES)} {flags}")["imputation"]
    gaps = np.array(blanked(fresh.tolist(), 0.3))
    gaps = np.where(gaps == "", "?", gaps)
    filled = np.array(completed("a", write_csv("gaps.csv", gaps.tolist(), NAMES), "--as mean")[1:])
    training = np.array(pets())
    for place, name in enumerate(NAMES):
        truth, guess = (rows[gaps[:, place] == "?", place] for rows in (fresh, filled))
        if place < 2:
            mode = max(set(training[:, place]), key=list(training[:, place]).count)
            assert found[f"accuracy.{name}"] == pytest.approx(
                [(truth == guess).mean(), (truth == mode).mean()], abs=0.06
            )
        else:
            truth = truth.astype(float)
            errors = [
                np.sqrt(np.mean((own - truth) ** 2))
                for own in (guess.astype(float), training[:, place].astype(float).mean())
            ]
            assert found[f"rmse.{name}"] == pytest.approx(errors / truth.std(), abs=0.06)
    assert found["rmse"] == pytest.approx((found["rmse.kg"][0] + found["rmse.cm"][0]) / 2)
    assert found["accuracy_baseline"] == pytest.approx((found["accuracy.kind"][1] + found["accuracy.coat"][1]) / 2)


def test_the_error_within_a_bin_counts():
    values = np.random.default_rng(0).pareto(4.5, (4000, 2)).round(4)
    write_csv("x.csv", values.tolist(), ["a", "b"])
    flags = "--set model.hidden.units=0 --set train.epochs=0 --set data.validation_fraction=0 --set verdict=false"
    found = result(f"train --data x.csv --out a {flags} --set evaluate.imputation.share=0.99")["train"]["imputation"]
    assert [found["rmse"], found["rmse_baseline"], found["value"]] == pytest.approx([1, 1, 1], abs=0.02)


def test_a_tables_report_opens_with_likelihood_imputation_and_histograms():
    rows = pets()
    run(f"train --data {write_csv('x.csv', rows, NAMES)} --out a {FIT} --set verdict=true --set train.epochs=50")
    assert re.findall("<h2>(.*?)</h2>", Path("a/report.html").read_text())[:4] == [
        "Verdict",
        "Imputation",
        "Columns",
        "The run",
    ]
    shares = [
        float(line[1]) for line in lines_of("a/pictures/histogram-1.csv") if line[0] == "rows" and line[2] == "cat"
    ]
    assert max(shares) == pytest.approx(100 * np.mean([row[0] == "cat" for row in rows]))
    for series in ("rows", "samples"):
        heights = [float(line[2]) for line in lines_of("a/pictures/histogram-3.csv") if line[0] == series]
        assert sum(heights) / 2 == pytest.approx(100, abs=0.01)
