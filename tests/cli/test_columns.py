"""A model remembers its training file's columns, later files are matched to them, and outputs keep every row."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from program import random_tensors, read_model, refused, result, run, write, write_model

QUICK = "--set train.epochs=3 --set model.hidden.units=3"
NAMES = ["height, m", "-mass", "pulse"]


def table(name, columns, header=True):
    """Writes the named lists of a dict as columns."""
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([list(columns)] * header + list(zip(*columns.values(), strict=True)))
    return name


def lines(name):
    return list(csv.reader(Path(name).read_text().splitlines()))


def transformed(arguments, model="a"):
    run(f"transform {model} --data {arguments} --out h.npy")
    rows = np.load("h.npy")
    Path("h.npy").unlink()
    return rows


@pytest.fixture
def people():
    """The model a, of a table with an ID, three measurements and a class that is a number."""
    values = np.random.default_rng(0).normal([1.7, 70, 60], [0.1, 9, 5], (40, 3)).round(2)
    columns = {"id": list(range(140, 100, -1))} | dict(zip(NAMES, values.T.tolist(), strict=True)) | {"y": [1, 2] * 20}
    options = "--set data.label=last --set data.ignore=1 --set model.labels=true"
    run(f"train --data {table('train.csv', columns)} --out a {QUICK} {options}")
    return columns


def test_later_files_are_matched_by_name(people):
    assert json.loads(read_model("a/model.safetensors")[1]["columns"]) == NAMES
    np.save("plain.npy", np.array([people[name] for name in NAMES]).T)
    expected = transformed("plain.npy")
    for names in (list(people), list(people)[::-1], NAMES[::-1], ["pulse", "id", *NAMES[:2]], [*NAMES, "y"]):
        assert np.array_equal(transformed(table("new.csv", {name: people[name] for name in names})), expected), names
    assert np.array_equal(transformed(table("new.csv", people, header=False)), expected)
    assert np.array_equal(transformed(table("new.csv", people | {"y": [""] * 40})), expected)
    backward = table("new.csv", dict(reversed(people.items())))
    measures = "--with exact --with accuracy"
    assert result(f"evaluate a --data {backward} {measures}") == result(f"evaluate a --data train.csv {measures}")


def test_an_absent_name_is_refused_and_a_further_column_left_out(people):
    command = "predict a --out p.csv --data"
    without = {name: values for name, values in people.items() if name != "pulse"}
    refused(f"{command} {table('new.csv', without)}", "new.csv", 'lacks the column "pulse"')
    refused(f"{command} {table('new.csv', without | {'beats': people['pulse']})}", '"beats"', '"pulse"', "data.skip")
    for columns in (people | {"age": people["id"]}, without | {"Pulse": people["pulse"]}):
        assert np.array_equal(transformed(table("new.csv", columns)), transformed("train.csv"))
    refused(f"{command} {write('new.csv', Path('train.csv').read_text().replace('id', 'pulse'))}", "more than one")
    renamed = write("new.csv", Path("train.csv").read_text().replace("pulse", "beats"))
    assert np.array_equal(transformed(f"{renamed} --set data.skip=1"), transformed("train.csv"))


def test_splits_and_a_saved_start_are_matched_by_name(people):
    table("new.csv", dict(reversed(people.items())))
    write(
        "c.info",
        'data { train "train.csv" { label y  ignore id }  test "new.csv" }  preprocess standardize\n'
        "model { visible gaussian  labels true }  evaluate exact",
    )
    summary = result(f"train c.info --out b {QUICK}")
    assert summary["test"] == summary["train"]
    for name in ("train", "new"):
        run(f"train --data {name}.csv --out {name} --set model.from=a --set train.epochs=2")
    (first, _), (second, notes) = (read_model(f"{name}/model.safetensors") for name in ("train", "new"))
    assert all(np.array_equal(first[name], second[name]) for name in first) and json.loads(notes["columns"]) == NAMES
    table("new.csv", {name.replace("pulse", "age"): values for name, values in people.items()})
    refused("train c.info --out c", "new.csv", '"age"', "data.test.skip")


def test_samples_have_the_header_and_are_read_back(people):
    run("sample a --count 5 --steps 2 --out s.csv")
    run("sample a --count 5 --steps 2 --out s.npy")
    header, *rows = lines("s.csv")
    assert header == ["height, m", "'-mass", "pulse"] and np.array_equal(np.array(rows, "f4"), np.load("s.npy"))
    assert np.array_equal(transformed("s.csv"), transformed("s.npy"))
    run("sample a --count 5 --steps 2 --model-space --out inner.csv")
    assert len(lines("inner.csv")) == 5


def test_names_that_are_numbers_are_known_again():
    write("t.csv", "3,1,2\n1,0,0\n0,1,1\n")
    run(f"train --data t.csv --set data.header=true --out a {QUICK}")
    assert np.array_equal(transformed(write("new.csv", "1,2,3\n0,0,1\n1,1,0\n")), transformed("t.csv"))
    assert len(transformed("t.csv")) == 2 and len(transformed(write("new.csv", "1,0,0\n0,1,1\n"))) == 2


def test_no_output_loses_or_shifts_a_row(people):
    whole = transformed("train.csv")
    run("predict a --data train.csv --out whole.csv")
    gaps = [0, 5, 6, 17, 39]
    for row in gaps:
        for name in people if row in (0, 6) else ["pulse"]:
            people[name][row] = ""
    people["y"][9] = ""
    arguments = f"{table('gaps.csv', people)} --set data.missing=drop"
    whole[gaps] = np.nan
    assert np.array_equal(transformed(arguments), whole, equal_nan=True)
    assert result(f"transform a --data {arguments} --out h.csv")["rows"] == 40
    assert np.array_equal(np.genfromtxt("h.csv", "f4", delimiter=","), whole, equal_nan=True)
    assert result(f"predict a --data {arguments} --out p.csv")["rows"] == 40
    assert lines("p.csv") == [[""] * 3 if row - 1 in gaps else line for row, line in enumerate(lines("whole.csv"))]


def test_a_blank_line_in_a_single_column_is_a_row():
    write_model("m", random_tensors(1, 1))
    write("t.csv", 'x\n1\n\n""\n0\n\n\n')
    run("transform m --data t.csv --out h.csv")
    assert [line == [""] for line in lines("h.csv")] == [False, True, True, False]


def test_a_model_remembers_where_libsvm_indices_begin():
    write("zero.txt", "1 0:1 2:1\n0 1:1\n")
    write("later.txt", "1 2:1\n")
    np.save("later.npy", [[0, 0, 1]])
    summary = result(f"train --data zero.txt --set data.test=later.txt --out a {QUICK} --set evaluate=exact")
    assert Path("a/config.info").read_text().count("first_index 0") == 2
    assert np.array_equal(transformed("later.txt"), transformed("later.npy"))
    assert summary["test"]["exact"] == result("evaluate a --data later.npy --with exact")["exact"]
    run(f"train --data {write('one.txt', '1 1:1 3:1')} --out b {QUICK}")
    assert "first_index 1" in Path("b/config.info").read_text()
    refused("transform b --data zero.txt --out h.npy", "index 0", "first_index")


def test_a_model_remembers_its_variables_and_its_negative_class(bits):
    np.savez("all.npz", x=bits, other=1 - bits, y=np.arange(203) % 3)
    options = "--set data.train.variable=x --set data.train.label=y --set data.negative_class=0"
    summary = result(f"train --data all.npz {options} --out a {QUICK} --set model.labels=true --set evaluate=accuracy")
    assert result("evaluate a --data all.npz --with accuracy")["accuracy"] == summary["train"]["accuracy"]
    np.savez("new.npz", fresh=bits)
    assert np.array_equal(transformed("new.npz"), transformed("all.npz"))
    refused(f"train --data all.npz {options} --set data.test=all.npz --out b", "data.test.variable")


def test_quoted_classes_keep_their_spelling():
    write("t.csv", 'x,y\n0,"1.1"\n1,"1.10"\n1,"007"\n')
    run(f"train --data t.csv --set data.label=y --set model.labels=true --out a {QUICK}")
    assert json.loads(read_model("a/model.safetensors")[1]["classes"]) == ["1.1", "1.10", "007"]
    write("new.csv", 'x,y\n0,"1.10"\n1,7\n')
    confusion = result("evaluate a --data new.csv --with accuracy")["accuracy"]["confusion"]
    assert np.reshape(confusion, (3, 3)).sum(1).tolist() == [0, 1, 1]
    assert result("data --data t.csv --set data.label=y --set data.negative_class=1.10")["classes"] == {
        "1.10": 1,
        "not 1.10": 2,
    }


def test_quotes_around_labels_change_no_split_and_no_fingerprint():
    runs = []
    for name, label in [("a", "{}"), ("b", '"{:03}"')]:
        write("t.csv", "".join(f"{row / 7},{label.format([2, 10, 1][row % 3])}\n" for row in range(30)))
        run(f"train --data t.csv --set data.label=2 --set data.test_fraction=0.3 --out {name} {QUICK}")
        runs.append(read_model(f"{name}/checkpoint.safetensors")[1]["training.data"])
    assert runs[0] == runs[1]


@pytest.mark.parametrize("note", [{"columns": '["a"]'}, {"columns": "[1, 2]"}, {"columns.others": '[{"number": 9}]'}])
def test_damaged_column_notes_are_refused(note):
    write_model("m", random_tensors(2, 3), **note)
    refused("sample m --count 1 --out s.csv", "m: ", "metadata columns")


def test_a_column_of_names_beside_the_classes_is_left_out():
    write("t.txt", "".join(f"{'ab'[row % 2]} person{row} {row % 2} {row % 3}\n" for row in range(12)))
    done = run("data --data t.txt --set model.labels=true --out rows.npy")
    assert "left out: column 2" in done.stdout + done.stderr
    assert np.load("rows.npy").tolist() == [[row % 2, row % 3] for row in range(12)]
