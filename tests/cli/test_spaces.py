"""A comparison ranks no values that are in different spaces, and says where tuning may have missed."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from program import refused, result, run, write

CONFIG = """
data { train "x.csv"  test_fraction 0.2  validation_fraction 0.2 }
model { visible gaussian  hidden { units 2 } }
train { epochs 5  monitor { every 0 } }
evaluate { exact { }  reconstruction { } }
"""


@pytest.fixture(autouse=True)
def rows(own_folder):
    values = np.random.default_rng(0).normal(0, 3, (200, 4))
    np.savetxt("x.csv", values, "%.4f", ",")
    np.savetxt("few.csv", values[:50], "%.4f", ",")


def compare(section, flags="", config=CONFIG):
    write("c.info", f"{config} compare {{ seeds 3  {section} }}")
    return run(f"compare c.info --out a {flags}")


def differences(done, variant):
    lines = done.stdout.partition("Paired")[2].splitlines()
    cells = [re.split(r"  +", line) for line in lines if line.startswith(("variant", f"{variant} less"))]
    return dict(zip(*cells, strict=True))


def values(variant, field):
    lines = csv.DictReader(Path("a/results.csv").read_text().splitlines())
    wanted = (variant, "test", "exact")
    return np.array([float(row[field]) for row in lines if (row["variant"], row["split"], row["estimator"]) == wanted])


def test_raw_and_standardised_rows_are_compared_in_the_space_of_the_input():
    done = compare("variants { raw { }  scaled { preprocess standardize } }")
    found = differences(done, "scaled")
    assert found["exact"] == found["reconstruction"] == "other space"
    expected = (values("scaled", "value_input_space") - values("raw", "value")).mean()
    assert float(found["exact in input space"].split()[0]) == pytest.approx(expected, abs=0.06)
    assert 'compare "exact in input space"' in done.stderr and "cannot rank" in Path("a/report.html").read_text()


@pytest.mark.parametrize(
    ("variant", "why"),
    [
        ("data.ignore 1", "different rows or columns"),
        ("preprocess { pca { components 2 } }", "preprocessed differently"),
        ("preprocess { remove_row_mean { }  zca { } }", "preprocessed differently"),
        ("preprocess binarize  model.visible bernoulli", "a probability"),
    ],
)
def test_spaces_that_share_no_input_have_no_difference(variant, why):
    done = compare(f"variants {{ raw {{ }}  other {{ {variant} }} }}")
    assert set(differences(done, "other").values()) == {"other less raw", "other space"} and why in done.stderr


def test_other_training_rows_leave_the_test_rows_in_their_space_unless_steps_are_fitted():
    config = CONFIG.replace("test_fraction 0.2", 'test "x.csv"')
    section = "variants { all { }  few { data.train few.csv } }"
    assert "other space" not in compare(section, config=config).stdout
    found = differences(compare(section, "--force --set preprocess=standardize", config), "few")
    assert found["exact"] == "other space" != found["exact in input space"]


def test_an_upper_layer_is_in_the_space_of_the_layers_below():
    stack = "layers { low { model { visible gaussian  hidden { units 2 } } }  top { model { hidden { units 2 } } } }"
    config = CONFIG.replace("model { visible gaussian  hidden { units 2 } }", stack)
    section = "variants { a { }  wide { layers.low.model.hidden.units 3 }  tall { layers.top.model.hidden.units 3 } }"
    done = compare(section, "--set evaluate.exact=false", config)
    assert differences(done, "wide")["top.reconstruction"] == "other space"
    assert differences(done, "tall")["top.reconstruction"] != "other space"


def test_tuning_across_spaces_is_refused_unless_it_judges_labels():
    write("c.info", CONFIG + 'compare { tune { data.ignore "1 2" }  tune_by exact }')
    refused("compare c.info --out a", "cannot rank", "different rows or columns")
    write("y.csv", "a\nb\n" * 100)
    labels = "--set data.train.labels=y.csv --set model.labels=true --set compare.tune_by=accuracy"
    run(f"compare c.info --dry-run {labels}")


def test_tuning_judges_in_the_space_of_the_input_where_only_that_is_shared():
    fixed = "--set model.visible.sigma=1 --set train.freeze=visible.sigma"  # which flatters rows that are shrunk
    compare('tune { preprocess.zca.epsilon "0.01 10000" }  tune_by exact', fixed)
    jobs = list(csv.DictReader(Path("a/jobs.csv").read_text().splitlines()))
    found = [json.loads(Path("a", job["folder"], "summary.json").read_text())["validation"]["exact"] for job in jobs]
    own, carried = (np.reshape([each[field] for each in found], (2, 3)) for field in ("value", "value_input_space"))
    chosen = np.reshape([job["chosen"] == "true" for job in jobs], (2, 3)).argmax(0)
    assert [float(job["tuning_value"]) for job in jobs] == carried.ravel().tolist()
    assert chosen.tolist() == carried.argmax(0).tolist() != own.argmax(0).tolist()


def test_tuning_warns_at_the_edge_of_its_values(bits):
    config = 'data { train "bits.npy"  validation_fraction 0.3 }  model { hidden { units 4 } }  train { epochs 100 }'
    done = compare('tune { train.optimizer.rate "0.001 0.01 0.5" }  tune_by exact', config=config)
    assert "train.optimizer.rate 0.5 in 3 of 3 runs, which is the edge of its values; try a larger" in done.stderr
    assert "edge" in result("report a")["warnings"][0]
    done = compare('tune { train.optimizer.rate "0.001 0.5 1000" }  tune_by exact', "--force", config)
    assert "edge" not in done.stderr


def test_a_crossed_bracket_is_not_shown_as_a_bracket(bits):
    measures = "--set evaluate.ais.steps=2 --set evaluate.raise.steps=2"
    run(f"train --data bits.npy --out a --set data.validation_fraction=0 --set train.epochs=1 {measures}")
    summary = json.loads(Path("a/summary.json").read_text())
    for low, high, phrase in [
        (-7, -5, "bracket the log-likelihood: [-7"),
        (-5, -7, "have crossed, and give no bracket"),
    ]:
        summary["train"]["raise"]["value"], summary["train"]["ais"]["value"] = low, high
        write("a/summary.json", json.dumps(summary))
        run("report a")
        page = Path("a/report.html").read_text()
        assert phrase in page and ("nats wide" in page) == (low < high)


def test_a_line_along_the_grid_joins_only_cells_of_one_space():
    compare('grid { preprocess.binarize.threshold "0 1"  model.hidden.units "1 2" }', "--set model.visible=bernoulli")

    def lines_along(path):
        points = csv.DictReader(Path(f"a/figures/exact-on-test-by-grid-{path}.csv").read_text().splitlines())
        return [point["series"] for point in points]

    assert len(set(lines_along("preprocess.binarize.threshold"))) == 4
    assert lines_along("model.hidden.units") == 2 * ["threshold 0, space 1"] + 2 * ["threshold 1, space 2"]


def test_fresh_draws_share_the_space_of_one_draw_but_not_of_a_threshold():
    np.savetxt("x.csv", np.random.default_rng(0).random((200, 4)), "%.4f", ",")
    variants = " ".join(f"{mode} {{ preprocess.binarize.mode {mode} }}" for mode in ("sample", "fresh", "threshold"))
    done = compare(f"variants {{ {variants} }}", "--set model.visible=bernoulli --set train.epochs=0")
    assert float(differences(done, "fresh")["exact"].split()[0]) == 0
    assert differences(done, "threshold")["exact"] == "other space"
