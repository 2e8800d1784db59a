"""What a table's columns are taken for: IDs, labels, and words that are rare or new."""

import json
from pathlib import Path

import numpy as np
import pytest
from pets import FIT, NAMES, QUICK, beside, completed, facts, lines_of, pets
from program import read_model, refused, result, run, snapshot, write
from surveys import log_p, read_csv, write_csv

RANDOM = np.random.default_rng(0)
LOTS = np.random.default_rng(1)
PEOPLE = [f"Secret{first} Name{last}" for first in "abcdefghijklmnopqrst" for last in "abcdefghijklmno"]
IDS = {
    "counter": ("entry", range(1001, 1301)),
    "shuffled": ("tag", RANDOM.permutation(300)),
    "with holes": ("tag", np.sort(RANDOM.choice(500, 300, replace=False))),
    "sparse": ("PassengerId", RANDOM.choice(10**6, 300, replace=False)),
    "joined name": ("customerid", range(0, 30000, 100)),
    "beyond float32": ("tag", range(10**9, 10**9 + 300)),
    "few rows each": ("patient_id", np.arange(300) // 3),
    "people twice": ("Full name", [f"person {row // 2}" for row in range(300)]),
    "blanks": ("owner", ["" if row in (5, 9) else f"person {row}" for row in range(300)]),
    "some twice": ("owner", [f"person {row % 260}" for row in range(300)]),
    "addresses": ("contact", [f"p{row // 3}@example.org" for row in range(300)]),
    "mixed": ("fare class", [f"PC {row}" if row % 4 == 0 else 1000 + row for row in range(300)]),
    "mixed late": ("bill", [f"C{row}" if row > 280 else 1000 + row for row in range(300)]),
    "sparse notes": ("memo", [f"note {row}" if row % 70 == 0 else "" for row in range(300)]),
    "six digits by lot": ("dossier", LOTS.integers(10**5, 10**6, 300)),
    "nine digits by lot": ("Fall", LOTS.integers(0, 10**9, 300)),
    "by lot, over visits": ("dossier", LOTS.integers(10**6, 10**7, 75).repeat(4)),
    "dialled": ("Ruf", [f"0{LOTS.choice([151, 160, 171])}{LOTS.integers(10**6, 10**7)}" for _ in range(300)]),
    "dialled, over visits": ("Ruf", [f"+49 171 555{row // 4:04}" for row in range(300)]),
    "names over visits": ("asiakas", [PEOPLE[row // 4] for row in range(300)]),
    "few patients": ("patient", [PEOPLE[row // 30] for row in range(300)]),
    "few patients' codes": ("patient_id", [f"P{row // 30}" for row in range(300)]),
}
VALUES = {
    "measured": ("v", RANDOM.normal(3000, 500, 300).round().astype(int)),
    "wide": ("v", RANDOM.choice(10**6, 300, replace=False)),
    "counts": ("v", RANDOM.poisson(200, 300)),
    "uniform": ("v", RANDOM.integers(0, 300, 300)),
    "sorted whole": ("v", RANDOM.integers(1, 20, 300).cumsum()),
    "sorted real": ("v", np.arange(300) + RANDOM.random(300)),
    "even steps": ("v", range(400, 1000, 2)),
    "years": ("year", range(1700, 2000)),
    "few sites": ("site_id", np.arange(300) % 5),
    "panel": ("country", [f"C{row % 210}" for row in range(840)]),
    "grades": ("rooms", ["1", "2", "3+"] * 100),
    "late words": ("mood", [""] * 250 + ["calm", "wild"] * 25),
    "long and normal": ("v", LOTS.normal(5e6, 5e5, 300).astype(int)),
    "long and skewed": ("v", LOTS.lognormal(15, 1, 300).astype(int)),
    "long and round": ("v", LOTS.integers(1000, 9000, 300) * 1000),
    "long and telling": ("v", np.argsort(np.argsort([float(row[2]) for row in pets()])) * 29_989 + 10**6),
    "dates as numbers": ("v", 20230000 + LOTS.integers(1, 13, 300) * 100 + LOTS.integers(1, 29, 300)),
    "dates": ("v", [f"2023-01-{row % 28 + 1:02}" for row in range(300)]),
    "ranges": ("v", ["10000-19999", "20000-29999", "30000-39999"] * 100),
    "students": ("student", ["yes", "no"] * 150),
    "few places": ("v", ["New York", "San Diego", "El Paso", "Las Vegas", "San Jose"] * 60),
}


def words_of(folder):
    notes = read_model(f"{folder}/model.safetensors")[1]
    return dict(zip(json.loads(notes["columns"]), json.loads(notes["columns.words"]), strict=True))


@pytest.mark.parametrize("kind", IDS)
def test_an_id_is_left_out(kind):
    for first in (True, False)[: 1 if kind == "with holes" else 2]:
        assert facts(beside(*IDS[kind], first=first))["column_names"] == NAMES


@pytest.mark.parametrize("kind", VALUES)
def test_values_are_no_id(kind):
    assert facts(beside(*VALUES[kind]))["column_names"] == [VALUES[kind][0], *NAMES]


@pytest.mark.parametrize("copies", [120, 300, 600])
def test_copies_of_rows_hide_no_id_and_make_none(copies):
    rows = [[f"person {place}", *row] for place, row in enumerate(pets())]
    assert facts(write_csv("x.csv", (rows * 3)[: 300 + copies], ["owner", *NAMES]))["column_names"] == NAMES
    towns = [[f"town {place % 100}", f"land {place % 10}"] for place in range(300 + copies)]
    assert facts(write_csv("y.csv", towns, ["town", "land"]))["column_names"] == ["town", "land"]


def test_an_id_changes_no_answer_and_can_be_kept():
    rows = [[1001 + place, *row] for place, row in enumerate(sorted(pets()))]
    for header in (["id", *NAMES], None):
        run(f"train --data {write_csv('x.csv', rows, header)} --out a --force {FIT}")
        asked = write_csv("new.csv", [[number, "cat", "white", "", ""] for number in (1100, 2000)], header)
        near, far = completed("a", asked)[1:]
        assert (near[0], far[0]) == ("1100", "2000") and near[1:] == far[1:]
        assert float(far[3]) == pytest.approx(4.5, abs=1)
    for flags in ("data.identifiers=keep", "model.columns.gaussian=1"):
        assert facts("x.csv", f"--set {flags}")["columns"] == 5


def test_a_stray_word_among_numbers_is_named_wherever_it_stands():
    rows = pets()
    rows[280][2] = "about 5"
    refused(f"data --data {write_csv('x.csv', rows, NAMES)}", "row 282", '"kg"', "about 5")


def test_no_name_reaches_any_file():
    rows = [[f"secret{place}@example.org", *row, 1] for place, row in enumerate(pets())]
    rows[3][0] = rows[7][0] = ""
    rows[0][2], rows[1][2], rows[2][2] = "secret once", "secret weightless", "secret weightless"
    rows[1][5] = rows[2][5] = 0
    rows[298][2] = rows[299][2] = "secret cut"
    write_csv("x.csv", rows, ["email", *NAMES, "n"])
    write_csv("y.csv", [["x", "cat", "secret tested", 4, 20, 1]] * 3, ["email", *NAMES, "n"])
    run(f"train --data x.csv --set data.weight=n --set data.train.only=1-298 --set data.test=y.csv --out a {QUICK}")
    run("sample a --count 2000 --steps 5 --out a/samples.csv")
    assert not [path for path, content in snapshot("a").items() if content and b"secret" in content]
    assert words_of("a")["coat"] == ["black", "brown", "white", "(other)"]


def leaks(folder):
    return [path for path, content in snapshot(folder).items() if content and b"secret" in content.lower()]


@pytest.mark.parametrize("copied", [200, 300])
def test_copied_rows_hide_no_id(copied):
    rows = [[f"secret{place}", *row, 7000 + place] for place, row in enumerate(pets())]
    assert facts(write_csv("x.csv", rows + rows[:copied], ["who", *NAMES, "tag"]))["column_names"] == NAMES


@pytest.mark.parametrize("as_weights", [False, True])
def test_a_word_of_one_copied_row_and_an_address_are_not_stored(as_weights):
    rows = [[*row, 1] for row in pets()]
    rows[0][1], rows[1][1], rows[2][1] = "secret copied", "tabby", "tabby"
    for place in range(3, 9):
        rows[place][1] = "secret@example.org" if place % 2 else "(555) 010-9999"
    rows[0][4] = 3 if as_weights else 1
    write_csv("x.csv", rows + rows[:1] * (0 if as_weights else 2), [*NAMES, "n"])
    run(f"train --data x.csv --out a {QUICK} --set data.weight=n --set data.validation_fraction=0")
    assert words_of("a")["coat"] == ["black", "brown", "tabby", "white", "(other)"] and not leaks("a")


def test_rows_that_are_equal_by_chance_keep_their_words():
    rows = [[f"C{row // 3}", "ab"[row // 3 % 2]] for row in range(120)]
    assert facts(write_csv("x.csv", rows, ["country", "bloc"]))["categories"]["country"] == 40


@pytest.mark.parametrize("held_out", [0, 0.3])
def test_a_class_that_occurs_once_is_not_stored(held_out):
    rows = [[row[0], *row[2:]] for row in pets()]
    for place in range(6):
        rows[place][0] = f"secret {place}"
    write_csv("x.csv", rows + rows[:1], ["kind", "kg", "cm"])
    flags = f"--set model.labels=true --set data.validation_fraction={held_out}"
    run(f"train --data x.csv --out a {QUICK} {flags}")
    run("predict a --data x.csv --out a/classes.csv")
    assert lines_of("a/classes.csv")[0] == ["label", "p_(other)", "p_cat", "p_dog"] and not leaks("a")
    assert list(facts("x.csv", flags)["classes"]) == ["(other)", "cat", "dog"]
    assert np.sum(result("evaluate a --data x.csv --with accuracy")["accuracy"]["confusion"]) == 301
    assert len(facts("x.csv", "--set model.labels=true --set data.identifiers=keep")["classes"]) == 8


def test_a_class_of_the_test_rows_alone_stops_nothing():
    rows = [[row[0], *row[2:]] for row in pets(60)]
    write_csv("x.csv", rows, ["kind", "kg", "cm"])
    write_csv("y.csv", [*rows[:5], ["secret", 30, 70]], ["kind", "kg", "cm"])
    run(f"train --data x.csv --set data.test=y.csv --set model.labels=true --out a {QUICK}")
    assert not leaks("a")


def test_labels_that_never_repeat_are_refused():
    write_csv("x.csv", [[name, *row[2:]] for name, row in zip(PEOPLE, pets(), strict=True)], ["who", "kg", "cm"])
    refused("train --data x.csv --set model.labels=true --set data.label=who --out a", "no class", "identifiers")


def test_words_are_counted_in_the_rows_that_train():
    beside("town", [f"town{row // 2}" for row in range(200)])
    flags = "--set data.validation_fraction=0.3"
    run(f"data --data x.csv {flags} --out kept.csv")
    run(f"train --data x.csv {flags} --out a {QUICK}")
    towns = [line["town"] for line in read_csv("kept.csv")]
    assert set(words_of("a")["town"]) == set(towns) and 30 < len(set(towns)) < 70
    assert {towns.count(town) for town in set(towns) - {"(other)"}} == {2}


def test_rare_and_new_words_share_one_state():
    rows = pets()
    for place in range(120):
        rows[place][1] = f"shade {place}"
    run(f"train --data {write_csv('x.csv', rows, NAMES)} --out a {FIT}")
    coats = ["black", "brown", "white", "(other)", "shade 3", "never seen"]
    p = np.exp(log_p("a", [["", coat, "", ""] for coat in coats], header=NAMES))
    assert p[:4].sum() == pytest.approx(1, abs=1e-4) and p[3] == p[4] == p[5] == pytest.approx(0.4, abs=0.05)
    write_csv("new.csv", [["cat", "", 4, 25], ["", "never seen", 20, 55]], NAMES)
    cat, dog = completed("a", "new.csv")[1:]
    assert cat[1] in coats[:3] and dog == ["dog", "never seen", "20", "55"]
    listed = [line for line in completed("a", "new.csv", "--as probabilities") if line[1] == "coat"]
    assert [line[2] for line in listed] == coats[:4] and sum(float(line[3]) for line in listed) == pytest.approx(1)
    run("sample a --count 2000 --out s.csv")
    assert np.mean([line["coat"] == "(other)" for line in read_csv("s.csv")]) == pytest.approx(p[3], abs=0.05)


def test_a_model_without_that_state_answers_every_row():
    run(f"train --data {write_csv('x.csv', pets(), NAMES)} --out a {FIT}")
    rows = [
        ["dog", "brown", "20", "55"],
        ["dog", "grey", "20", "55"],
        ["dog", "", "20", "55"],
        ["Cat", "white", "4", ""],
    ]
    known, new, absent, _ = log_p("a", rows, header=NAMES)
    assert new == pytest.approx(absent - np.log(301), abs=1e-4) and new < known
    filled = completed("a", "asked.csv")[1:]
    assert filled[1] == rows[1] and filled[3][0] == "Cat" and float(filled[3][3]) == pytest.approx(25, abs=3)
    write_csv("new.csv", rows[:2], NAMES)
    mean = result("evaluate a --data new.csv --with exact")["exact"]["value"]
    assert mean == pytest.approx((known + new) / 2, abs=1e-4)
    assert "only the 1 of 2 rows" in run("evaluate a --data new.csv --with exact --with activity").stderr
    for command in ("transform a --data", "mutations a --data", "couplings a --data", "sample a --from"):
        assert '"grey"' in run(f"{command} new.csv --out out.csv --force").stderr
    run("train --data new.csv --set model.from=a --set train.epochs=1 --out b")


@pytest.mark.parametrize("model", ["visible auto", "visible auto  columns { bernoulli kind }"])
def test_a_new_word_stops_no_split(model):
    write_csv("x.csv", pets(60), NAMES)
    write_csv("y.csv", [*pets(5), ["wolf", "grey", 30, 70]], NAMES)
    write("a.info", f'data {{ train "x.csv"  test "y.csv" }}  model {{ {model} }}  evaluate exact')
    assert np.isfinite(result(f"train a.info --out a {QUICK}")["test"]["exact"]["value"])
    assert words_of("a")["coat"] == ["black", "brown", "white", "(other)"]


@pytest.mark.parametrize("flags", ["", "--set model.labels=true"])
def test_a_lone_column_of_words_counts_and_is_filled(flags):
    names = ["kind", "kg", "cm"]
    run(f"train --data {write_csv('x.csv', [[row[0], *row[2:]] for row in pets()], names)} --out a {FIT} {flags}")
    assert ("classes" in read_model("a/model.safetensors")[1]) == ("labels" in flags)
    rows = [["dog", "", ""], ["cat", "", ""], ["", 20, 55], ["cat", 20, 55], ["dog", 20, 55]]
    scores = log_p("a", rows, header=names)
    assert scores[3] < scores[4] - 2 and scores[2] == pytest.approx(np.logaddexp(*scores[3:]), abs=1e-3)
    assert np.exp(scores[:2]).sum() == pytest.approx(1, abs=0.15)
    filled = completed("a", "asked.csv")[1:]
    assert [row[0] for row in filled] == ["dog", "cat", "dog", "cat", "dog"]
    assert [float(row[1]) for row in filled[:2]] == pytest.approx([20, 4.5], abs=2.5)


def test_a_lone_column_stays_the_label_of_a_model_that_takes_no_words():
    write_csv("x.csv", [[f"person {place}", row[0], *row[2:]] for place, row in enumerate(pets())], None)
    for flags in ("model.visible=gaussian", "model=mog", "model.labels=true"):
        found = facts("x.csv", f"--set {flags}")
        assert found["columns"] == 2 and list(found["classes"]) == ["cat", "dog"]


def test_data_shows_the_columns_that_train_takes():
    rows = [[place, *row] for place, row in enumerate(pets())]
    rows[4][3], rows[9][2] = "", "tabby"
    found = facts(write_csv("x.csv", rows, ["id", *NAMES]))
    run(f"train --data x.csv --out a {QUICK} --set data.validation_fraction=0")
    assert found["column_names"] == list(words_of("a")) and found["rows_with_missing_values"] == 1
    assert found["categories"] == {name: len(words) for name, words in words_of("a").items() if words}
    run("data --data x.csv --out rows.csv")
    assert [row[0] for row in lines_of("rows.csv")] == ["kind", *(row[1] for row in rows)]


def test_the_long_layout_is_named():
    random = np.random.default_rng(0)
    cells = np.argwhere(random.random((100, 30)) < 0.3) + 1
    np.savetxt("x.tsv", np.column_stack([cells, random.integers(1, 6, len(cells))]), "%d", "\t")
    said = run(f"train --data x.tsv --out a {QUICK}").stderr
    assert "long layout" in said and "100 x 30" in said and "pivot" in said
    np.savetxt("y.tsv", random.integers(1, 40, (900, 3)), "%d", "\t")
    assert "long" not in run("data --data y.tsv").stderr.replace(str(Path.cwd()), "")


def test_a_run_that_began_under_the_rules_of_0_2_resumes_by_them():
    rows = [[f"#{place}" if place % 9 == 8 else place, row[0], *row[2:]] for place, row in enumerate(pets())]
    write_csv("x.csv", rows, ["id", "kind", "kg", "cm"])
    write("a.info", 'data "x.csv"  model { visible auto }  train { schedule constant }')
    run(f"train a.info --out a {QUICK} --set data.rules=0.2")
    stored = Path("a/checkpoint.safetensors").read_bytes()
    assert b"rules 0.2" in stored
    write("a/checkpoint.safetensors", stored.replace(b"rules 0.2", b" " * 9))  # That release had no such option.
    assert "resuming" in run(f"train a.info --out a {QUICK} --set train.epochs=4 --resume").stderr
    assert json.loads(read_model("a/model.safetensors")[1]["columns"]) == ["id", "kg", "cm"]
