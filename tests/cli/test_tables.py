"""Columns with types of their own, gaps, and weights."""

from pathlib import Path

import numpy as np
import pytest
from program import read_model, refused, result, run, write
from surveys import NAMES, STATES, blanked, log_p, read_csv, survey, write_csv

QUICK = "--set train.epochs=3 --set model.hidden.units=3"
HEADER = ["id", "kind", "age", "smokes", "visits", "grade", "side"]


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    rows = [
        [f"p{row}", random.choice(list("abc")), round(random.normal(50, 9), 1), random.choice(["no", "yes"])]
        + [random.poisson(3), random.integers(1, 5), random.choice([-1, 1])]
        for row in range(120)
    ]
    write_csv("people.csv", rows, HEADER)
    return rows


def model_bytes(folder):
    return Path(folder, "model.safetensors").read_bytes()


def parameters(folder):
    tensors = read_model(f"{folder}/model.safetensors")[0]
    return np.concatenate([value.ravel() for name, value in sorted(tensors.items()) if ".base." not in name])


def test_each_column_gets_its_type_with_a_note_and_the_config_repeats_the_run(people):
    write_csv("people.csv", [row[:2] + [""] + row[3:] for row in people[:5]] + people[5:], HEADER)
    said = run(f"train --data people.csv --out a {QUICK}").stderr
    for words in ['categorical: column "kind"', 'bernoulli: column "smokes"', 'spin: column "side"', "an ID"]:
        assert words in said
    assert 'may be categories, in "visits", "grade"' in said and "5 rows have missing values" in said
    run("train a/config.info --out b")
    assert model_bytes("a") == model_bytes("b") and read_model("a/model.safetensors")[1]["version"] == "3"
    assert "kind: a" in Path("a/pictures/filters.svg").read_text()


def test_exceptions_are_listed_as_ignore_lists_columns(people):
    columns = 'columns { categorical "grade, 2"  poisson visits  gaussian { of "3"  sigma_floor 0.1 } }'
    write("a.info", f'data "people.csv"  model {{ visible auto  {columns} }}')
    about = result(f"train a.info --out a {QUICK}")["about"]["model"]
    assert about.startswith("1 bernoulli, 2 categorical, 1 gaussian, 1 poisson, 1 spin x 3")
    run("sample a --count 300 --steps 20 --out s.csv")
    lines = read_csv("s.csv")
    assert list(lines[0]) == HEADER[1:] and {line["grade"] for line in lines} == set("1234")
    assert np.mean([float(line["age"]) for line in lines]) == pytest.approx(50, abs=3)
    assert np.mean([int(line["visits"]) for line in lines]) == pytest.approx(3, abs=0.6)
    run("train a/config.info --out b")
    assert model_bytes("a") == model_bytes("b")
    run("train a.info --out c --set model.from=a --set train.epochs=0")
    assert parameters("c") == pytest.approx(parameters("a"))

    write_csv("bad.csv", [people[0], ["x", "a", 1, "no", 2.5, 1, 1]], HEADER)
    refused("score a --data bad.csv --out x.csv", 'row 2, column "visits" is 2.5', "whole numbers")
    refused("train a.info --out x --set model.columns.spin=kind", "listed twice")
    refused("train a.info --out x --set model.columns.spin=agee", 'did you mean "age"')
    refused("train a.info --out x --set preprocess=remove_row_mean", "keep all that the real columns hold")


def test_a_table_of_words_alone_is_read_with_or_without_a_header():
    rows = [[row[0], row[2], row[4]] for row in survey(60)]
    write("a.info", "model { visible auto  hidden { units 2 } }  train { epochs 2 }")
    for name, header in [("named", ["x", "y", "z"]), ("bare", None)]:
        run(f"train a.info --data {write_csv(name + '.csv', rows, header)} --out {name}")
    assert (parameters("named") == parameters("bare")).all()
    assert log_p("named", [["", "mid", ""]], header=list("xyz")) == log_p("bare", [["", "mid", ""]], header=None)
    assert log_p("named", [row[::-1] for row in rows], header=list("zyx")) == pytest.approx(
        log_p("bare", rows, header=None)
    )


@pytest.mark.parametrize("top", ["Survey 2024\n\n", "Survey export,,\n,,\n", "about,you,too\n"])
def test_words_keep_their_spelling_below_a_title(top):
    cells = [['"NA"', '"x, 1 m"', "-"], ["01234", "02139", "90210"], ["TRUE", "FALSE", "FALSE"]]
    write(
        "x.csv",
        top + "land,zip,smokes\n" + "".join(",".join(own[row % 3] for own in cells) + "\n" for row in range(30)),
    )
    run(f"train --data x.csv --set data.label=none --set model.columns.categorical=zip --out a {QUICK}")
    run("sample a --count 100 --steps 5 --out s.csv")
    lines = read_csv("s.csv")
    assert [{line[name] for line in lines} for name in lines[0]] == [{cell.strip('"') for cell in own} for own in cells]
    run("complete a --data s.csv --out again.csv")
    assert Path("again.csv").read_text() == Path("s.csv").read_text()


@pytest.mark.parametrize("top", ["Survey 2024\n\n", "Survey export,,\n,,\n"])
def test_a_title_above_words_alone_is_skipped(top):
    rows = [[row[0], row[2], row[4]] for row in survey(60)]
    write("x.csv", top + Path(write_csv("x.csv", rows, list("xyz"))).read_text())
    facts = result("data --data x.csv --set model.visible=auto")
    assert (facts["rows"], facts["categories"]) == (60, {"x": 3, "y": 4, "z": 2})


def test_bits_alone_keep_the_first_format(bits):
    write("a.info", 'data "bits.npy"  model { visible auto }')
    run(f"train a.info --out a {QUICK}")
    run(f"train a.info --out b {QUICK} --set model.visible=bernoulli")
    assert model_bytes("a") == model_bytes("b")


def test_a_column_without_any_value_is_left_out(people):
    write_csv("empty.csv", [[row[0], "", *row[1:]] for row in people], [HEADER[0], "notes", *HEADER[1:]])
    assert '"notes", which has no value' in run(f"train --data empty.csv --out a {QUICK}").stderr
    run(f"train --data people.csv --out b {QUICK}")
    write_csv("later.csv", [[row[0], "late", *row[1:]] for row in people], [HEADER[0], "notes", *HEADER[1:]])
    for model, file in (("a", "later"), ("b", "people")):
        run(f"score {model} --data {file}.csv --out {model}.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_errors_name_row_column_and_cure(people):
    run(f"train --data people.csv --out a {QUICK}")
    write_csv("new.csv", [people[0], ["x", "a", "old", "no", 2, 1, 1]], HEADER)
    refused("score a --data new.csv --out x.csv", 'row 3, column 3 ("age")', "not a number", "data.missing_values")
    write_csv("new.csv", [row[:2] + ["NA"] + row[3:] for row in people], HEADER)
    refused(
        "train --data new.csv --out x --set model.columns.ordinal=age", '"age" has no value in any row', "data.ignore"
    )
    refused("train --data people.csv --out x --set data.weight=side", "row ", 'column "side"', "-1", "at least 0")
    refused("train --data people.csv --out x --set data.only=100-200", "data.train.only", "120 rows")


@pytest.mark.parametrize("settings", ["train.sampler=ptt", "train.statistics=natural", "model=dbm"])
def test_a_run_with_gaps_and_weights_resumes_to_the_same_bytes(settings):
    write_csv("x.csv", [[*row, 1 + len(row[0]) % 3] for row in blanked(survey(250), 0.2)], [*NAMES, "n"])
    write("a.info", 'data "x.csv" { missing keep  weight n }  model { visible auto }  train { schedule constant }')
    command = f"train a.info --set {settings} --set train.epochs"
    run(f"{command}=4 --out a --threads 1")
    run(f"{command}=2 --out b")
    run(f"{command}=4 --out b --resume")
    assert model_bytes("a") == model_bytes("b")


def test_a_weight_of_two_is_two_copies_and_of_zero_no_row():
    rows = survey(60)
    counts = np.random.default_rng(0).integers(0, 4, 60)
    write_csv("copies.csv", [row for row, count in zip(rows, counts, strict=True) for _ in range(count)])
    unseen = [0, "pink", "0", "mid", "1", "no"]
    write_csv("counted.csv", [unseen] + [[count, *row] for row, count in zip(rows, counts, strict=True)], ["n", *NAMES])
    write_csv("plain.csv", rows)
    np.savetxt("weights.txt", counts)
    train = "train { estimator exact  batch 1000  epochs 50  optimizer { rate 0.5 } }  evaluate { exact { } }"
    write("a.info", f"model {{ visible auto  hidden {{ units 3 }} }}  {train}")
    runs = {"a": "copies.csv", "b": "counted.csv --set data.weight=n", "c": "plain.csv --set data.weights=weights.txt"}
    found = {name: result(f"train a.info --out {name} --data {data}") for name, data in runs.items()}
    for name in "bc":
        assert log_p(name, STATES) == pytest.approx(log_p("a", STATES), abs=1e-3)
        for key in ("value", "independent"):
            assert found[name]["verdict"][key] == pytest.approx(found["a"]["verdict"][key], abs=1e-4)
    later = result("evaluate b --data counted.csv --with exact")["exact"]["value"]
    assert later == pytest.approx(found["a"]["train"]["exact"]["value"], abs=1e-4)
    run("score b --data counted.csv --set data.only=2- --out s.csv")
    assert len(read_csv("s.csv")) == 60


@pytest.mark.parametrize(
    "config",
    [
        "preprocess { log { }  standardize { } }  model { visible gaussian  hidden { units 2 } }",
        "preprocess { pca { whiten true } }  model { visible gaussian  hidden { units 2 } }",
        "model mog { components 2 }",
    ],
)
def test_weights_count_in_preprocessors_and_in_models_that_take_none(config):
    random = np.random.default_rng(0)
    rows, counts = random.lognormal(size=(50, 3)), random.integers(0, 4, 50)
    np.save("copies.npy", np.repeat(rows, counts, 0))
    np.save("counted.npy", np.column_stack([rows, counts]))
    write("a.info", f"{config}  train {{ estimator exact  batch 1000  epochs 20 }}  evaluate {{ exact {{ }} }}")
    copies = result("train a.info --out a --data copies.npy")["train"]["exact"]
    counted = result("train a.info --out b --data counted.npy --set data.weight=4")["train"]["exact"]
    assert counted == pytest.approx(copies, abs=1e-4)


def test_later_files_without_names_keep_their_rows_and_columns():
    rows = [["ab"[row % 2], 1 + row % 3, *own] for row, own in enumerate(survey(60))]
    write("a.info", 'data "x.csv" { label 1  weight 2 }  model { visible auto }')
    write_csv("x.csv", rows, None)
    run(f"train a.info --out a {QUICK}")
    whole = log_p("a", rows, header=None)
    assert log_p("a", [row[1:] for row in rows], header=None) == pytest.approx(whole)
    assert log_p("a", [["?"] * 5] + [row[2:] for row in rows], header=None) == pytest.approx([0, *whole], abs=1e-5)
    assert log_p("a", [["", "", "mid", "", ""], rows[0][2:]], header=None)[1] == pytest.approx(whole[0])


def test_indices_in_npy_samples_are_not_taken_for_words_that_are_numbers():
    write_csv("x.csv", [[["1", "2", "3+"][row % 3], row % 2] for row in range(30)], ["rooms", "bit"])
    run(f"train --data x.csv --set model.columns.categorical=rooms --out a {QUICK}")
    for kind in ("csv", "npy"):
        run(f"sample a --count 20 --steps 5 --out s.{kind}")
        run(f"score a --data s.{kind} --out {kind}.csv")
    assert read_csv("csv.csv") == read_csv("npy.csv")


def test_reweighting_counts_near_rows_once():
    write("x.fasta", "".join(f">s\n{own}\n" for own in ["ACGUACGUAC", "ACGUACGUAA", "ACGUACGUAC", "UUUUGGGGCC"]))
    assert result("data --data x.fasta --set data.reweight=true")["sum_of_weights"] == pytest.approx(2)
    assert result("data --data x.fasta --set data.reweight.identity=1")["sum_of_weights"] == pytest.approx(3)
    assert "rows count as 2" in run(f"train --data x.fasta --out a {QUICK}").stderr


def test_a_classifier_sums_out_gaps():
    write_csv("x.csv", survey(200))
    model = "model { visible auto  labels true  hidden { units 4 } }"
    write("a.info", f'data "x.csv" {{ label answer }}  {model}  train {{ epochs 50  optimizer {{ rate 0.3 }} }}')
    run("train a.info --out a")
    rows = [[colour, "1", "mid", "1"] for colour in ("blue", "green, dark", "red", "")]
    p = np.exp(log_p("a", rows, header=NAMES[:4]))
    run("predict a --data asked.csv --set data.missing=keep --out p.csv")
    yes = np.array([float(line["p_yes"]) for line in read_csv("p.csv")])
    assert yes[3] == pytest.approx(p[:3] @ yes[:3] / p[3], abs=1e-4)
    run("transform a --data asked.csv --set data.missing=keep --out h.npy")
    assert np.load("h.npy")[3] == pytest.approx(p[:3] @ np.load("h.npy")[:3] / p[3], abs=1e-4)


def test_what_cannot_take_gaps_is_refused_by_name():
    write("x.csv", "0,1\n1,\n1,1\n0,0\n")
    for settings, name in [("train.estimator=ratio_matching",) * 2, ("model=bm",) * 2, ("preprocess=pca",) * 2]:
        refused(
            f"train --data x.csv --out a --set data.missing=keep --set {settings}", name.split("=")[1], "missing values"
        )
