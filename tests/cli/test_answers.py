"""score, complete, mutations, couplings and followed chains, against sums over all states."""

import csv
import os
from collections import Counter
from math import comb
from pathlib import Path

import numpy as np
import pytest
from program import all_states, log_joint, random_tensors, refused, result, run, write, write_model
from surveys import NAMES, STATES, VALUES, blanked, fits, log_p, read_csv, survey, write_csv

GAPS = [["red", "", "", "1", ""], ["", "1", "mid", "-1", "no"], ["", "", "", "", ""], ["blue", "0", "tiny", "1", "no"]]
#: A line of commas alone would be no row.
MARKED = [row if any(row) else ["?", *row[1:]] for row in GAPS]
MODELS = {
    "few hidden": "model { visible auto  hidden { units 2 } }",
    "many hidden": "model { visible auto  hidden drelu { units 9 } }",
    "deep": 'model dbm { visible auto  hidden "4 3" }',
}


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    os.chdir(folder := tmp_path_factory.mktemp("model"))
    write_csv("rows.csv", survey(400))
    train = "train { epochs 100  optimizer { rate 0.3 }  monitor { every 0 } }"
    write("a.info", f'data "rows.csv"  {MODELS[request.param]}  {train}')
    run("train a.info --out a")
    return folder / "a"


def test_scores_sum_to_one_and_gaps_sum_over_completions(model):
    p = np.exp(log_p(model, STATES, "--with exact"))
    assert p.sum() == pytest.approx(1, abs=1e-5) and p.max() > 10 * p.min()
    sums = [sum(own for own, state in zip(p, STATES, strict=True) if fits(row, state)) for row in GAPS]
    assert log_p(model, MARKED) == pytest.approx(np.log(sums), abs=1e-4)
    mean = result(f"evaluate {model} --data {write_csv('x.csv', GAPS[:2])} --with exact --set data.missing=keep")
    assert mean["exact"]["value"] == pytest.approx(np.log(sums[:2]).mean(), abs=1e-4)


def test_completions_agree_with_the_scores(model):
    p = dict(zip(STATES, np.exp(log_p(model, STATES)), strict=True))

    def mass(row):
        return sum(own for state, own in p.items() if fits(row, state))

    def with_cell(line):
        row = list(GAPS[int(line["row"]) - 1])
        row[NAMES.index(line["column"])] = line["value"]
        return mass(row) / mass(GAPS[int(line["row"]) - 1])

    write_csv("x.csv", MARKED)
    run(f"complete {model} --data x.csv --as probabilities --out p.csv")
    lines = read_csv("p.csv")
    assert len(lines) == sum(len(VALUES[col]) for row in GAPS for col, cell in enumerate(row) if not cell)
    assert [float(line["probability"]) for line in lines] == pytest.approx(list(map(with_cell, lines)), abs=1e-4)

    run(f"complete {model} --data x.csv --out best.csv")
    for number, (row, line) in enumerate(zip(GAPS, read_csv("best.csv"), strict=True), 1):
        for name, cell in zip(NAMES, row, strict=True):
            own = [other for other in lines if (other["row"], other["column"]) == (str(number), name)]
            assert line[name] == (cell or max(own, key=with_cell)["value"])

    run(f"complete {model} --data x.csv --as samples --count 4000 --out s.csv")
    drawn = Counter(tuple(line.values()) for line in read_csv("s.csv")[:4000])
    assert all(fits(GAPS[0], state) for state in drawn)
    assert sum(abs(count / 4000 - p[state] / mass(GAPS[0])) for state, count in drawn.items()) / 2 < 0.04

    run(f"mutations {model} --data x.csv --out m.csv")
    lines = read_csv("m.csv")
    assert len(lines) == len(GAPS) * sum(map(len, VALUES))
    assert [float(line["change"]) for line in lines] == pytest.approx(np.log(list(map(with_cell, lines))), abs=1e-4)


def test_samples_come_in_the_tables_words_and_read_back(model):
    run(f"sample {model} --count 4000 --steps 100 --out s.csv")
    drawn = Counter(tuple(line.values()) for line in read_csv("s.csv"))
    p = np.exp(log_p(model, STATES))
    assert sum(abs(drawn[state] / 4000 - own) for state, own in zip(STATES, p, strict=True)) / 2 < 0.09
    run(f"score {model} --data s.csv --out scores.npy")
    assert np.load("scores.npy").shape == (4000, 2)


def test_learning_through_gaps_finds_the_full_tables_distribution():
    rows = survey(4000)
    full = Counter(map(tuple, rows))
    write_csv("x.csv", blanked(rows, 0.3))
    model = "model { visible auto  hidden { units 8 } }"
    write("a.info", f'data "x.csv" {{ missing keep }}  {model}  train {{ epochs 100  optimizer {{ rate 0.3 }} }}')
    assert not result("train a.info --out a --set train.monitor.every=0")["verdict"]["warnings"]
    p = np.exp(log_p("a", STATES))
    assert sum(abs(full[state] / 4000 - own) for state, own in zip(STATES, p, strict=True)) / 2 < 0.08


def test_many_gaps_are_annealed():
    tensors = random_tensors(20, 18, 0.3)
    write_model("m.safetensors", tensors)
    write("x.csv", "1,0," + "," * 17 + "\n")
    run("score m.safetensors --data x.csv --out s.csv --with exact")
    hidden = all_states(18)
    inputs = hidden @ tensors["weights"].T + tensors["visible.bias"]
    weights = hidden @ tensors["hidden.bias"] + np.logaddexp(0, inputs).sum(1)
    share = np.exp(weights - np.logaddexp.reduce(weights))
    on = 1 / (1 + np.exp(-inputs))
    given = share * on[:, 0] * (1 - on[:, 1])
    assert float(read_csv("s.csv")[0]["log_p"]) == pytest.approx(np.log(given.sum()), abs=0.05)
    run("complete m.safetensors --data x.csv --as mean --out c.csv")
    means = np.array(list(read_csv("c.csv")[0].values()), float)
    assert means[2:] == pytest.approx(given @ on[:, 2:] / given.sum(), abs=0.06)


def test_a_gap_finds_a_mode_that_annealing_misses():
    """A real cell lies near -0.5 if all hidden units are off, and near 1.5 if all are on, which is likelier."""
    sigma, units = 0.1, 18
    tensors = {
        "weights": np.outer([0, 2 / units], np.ones(units)),
        "visible.bias": np.array([0, -0.5]),
        "visible.sigma": np.array([1, sigma]),
        "hidden.bias": np.full(units, (4 - 1 / sigma**2) / units),
        "visible.base.bias": np.zeros(2),
        "visible.base.sigma": np.ones(2),
        "hidden.base.bias": np.zeros(units),
    }
    write_model("m.safetensors", tensors)
    on = np.arange(units + 1)
    means = 2 * on / units - 0.5
    weights = np.log([comb(units, count) for count in on]) + on * tensors["hidden.bias"][0] + means**2 / (2 * sigma**2)
    write("x.csv", "0,\n")
    run("complete m.safetensors --data x.csv --out c.csv")
    expected = np.exp(weights - np.logaddexp.reduce(weights)) @ means
    assert float(read_csv("c.csv")[0]["column_2"]) == pytest.approx(expected, abs=0.1)


def test_real_columns_are_scored_and_filled_in_their_own_units():
    random = np.random.default_rng(0)
    tall = random.random(600) < 0.4
    rows = zip(random.normal(1500 + 400 * tall, 60).round(1), np.where(tall, "tall", "short"), tall * 1, strict=True)
    names = ["height", "kind", "flag"]
    write_csv("x.csv", list(rows), names)
    write(
        "a.info", 'data "x.csv" { label none }  model { visible auto  columns { gaussian height }  hidden { units 3 } }'
    )
    run("train a.info --out a --set train.optimizer.rate=0.2 --set train.monitor.every=0")
    grid = np.arange(500, 3000, 5)
    density = np.exp(log_p("a", [[height, "tall", ""] for height in grid], header=names))
    assert 5 * density.sum() == pytest.approx(np.exp(log_p("a", [["", "tall", ""]], header=names)[0]), rel=1e-3)
    write("y.csv", "id;height;kind;flag\nx7;;tall;\nx8;1512,123456789;;0\n")
    run("complete a --data y.csv --set data.ignore=id --out c.csv")
    first, second = csv.DictReader(Path("c.csv").read_text().splitlines(), delimiter=";")
    assert float(first["height"].replace(",", ".")) == pytest.approx(grid @ density / density.sum(), abs=0.5)
    assert second == {"id": "x8", "height": "1512,123456789", "kind": "short", "flag": "0"}
    run(f"score a --data {write_csv('z.csv', [[1500, 'short', 0], [1900, 'tall', 1]], names)} --out s.npy")
    assert np.load("s.npy")[:, 1].mean() == pytest.approx(
        result("evaluate a --data z.csv --with exact")["exact"]["value"]
    )


def test_couplings_equal_the_second_differences_under_gaussian_hidden_units():
    write_csv("x.csv", rows := survey(300))
    shares = [(np.array(rows)[:, [i]] == values).mean(0) for i, values in enumerate(VALUES)]
    write("a.info", 'data "x.csv"  model { visible auto  hidden gaussian { units 3 } }  train { epochs 30 }')
    run("train a.info --out a")
    table = log_p("a", STATES).reshape([len(values) for values in VALUES])
    norms = np.zeros((5, 5))
    for i, j in zip(*np.triu_indices(5, 1), strict=True):
        block = table.mean(tuple(set(range(5)) - {i, j}))
        term = block - shares[i] @ block - (block @ shares[j])[:, None] + shares[i] @ block @ shares[j]
        norms[i, j] = norms[j, i] = np.sqrt(shares[i] @ term**2 @ shares[j])
    scores = norms - np.outer(norms.sum(0), norms.sum(0)) / norms.sum()
    run("couplings a --data x.csv --out c.csv")
    lines = read_csv("c.csv")
    found = [float(line["score"]) for line in lines]
    assert len(lines) == 10 and found == sorted(found, reverse=True)
    assert found == pytest.approx([scores[int(line["i"]) - 1, int(line["j"]) - 1] for line in lines], abs=1e-4)
    assert all(int(line["i"]) < int(line["j"]) and line["column_j"] == NAMES[int(line["j"]) - 1] for line in lines)


def test_a_general_machine_answers_too():
    random = np.random.default_rng(0)
    rows = random.random((500, 5)) < 0.5
    rows[:, 3] = rows[:, 1] ^ (random.random(500) < 0.1)
    np.save("x.npy", rows)
    run("train --data x.npy --set model=bm --set train.epochs=100 --out a")
    p = np.exp(log_p("a", all_states(5), header=None)).reshape([2] * 5)
    assert p.sum() == pytest.approx(1, abs=1e-5)
    assert np.exp(log_p("a", [[1, 1, 0, "", ""]], header=None)[0]) == pytest.approx(p[1, 1, 0].sum(), rel=1e-4)
    run("complete a --data asked.csv --as mean --out c.csv")
    assert float(read_csv("c.csv")[0]["column_4"]) == pytest.approx(p[1, 1, 0, 1].sum() / p[1, 1, 0].sum(), abs=1e-4)
    run("couplings a --data x.npy --out j.csv")
    assert [read_csv("j.csv")[0][key] for key in "ij"] == ["2", "4"]


def test_models_that_cannot_answer_say_why(bits):
    np.save("reals.npy", np.random.default_rng(0).normal(size=(50, 2)))
    run("train --data reals.npy --set model=mog --out mog")
    run("score mog --data reals.npy --out s.csv")
    write("gap.csv", "0.5,\n,1\n")
    refused("complete mog --data gap.csv --out c.csv", "mog cannot sum out", "rbm")
    refused("mutations mog --data reals.npy --out c.csv", "score")
    refused("couplings mog --data reals.npy --out c.csv", "two values")
    refused("sample mog --from reals.npy --out c.csv", "its own samples")
    write("s.info", 'data "bits.npy"  train { epochs 1 }  layers { a { }  b { } }')
    run("train s.info --out stack")
    refused("score stack --data bits.npy --out c.csv", "a stack has none")
    run("train --data bits.npy --set train.epochs=1 --set model.hidden.units=2 --out a")
    refused("score a --data bits.npy --with reconstruction --out c.csv", "no log-likelihood")


def test_chains_start_at_given_rows_and_are_written_on_their_way():
    tensors = random_tensors(3, 2, 1.5)
    write_model("m.safetensors", tensors)
    write("x.csv", "1,0,1\n")
    run("sample m.safetensors --from x.csv --count 20000 --steps 5 --every 2 --out s.npy")
    joint = np.exp(log_joint(tensors, all_states(3)))
    sweep = (joint / joint.sum(1)[:, None]) @ (joint / joint.sum(0)).T
    states = np.load("s.npy").reshape(2, 20000, 3) @ [4, 2, 1]
    for drawn, sweeps in zip(states, (2, 4), strict=True):
        shares = np.bincount(drawn.astype(int), minlength=8) / 20000
        assert shares == pytest.approx(np.linalg.matrix_power(sweep, sweeps)[5], abs=0.012)
    run("sample m.safetensors --from x.csv --steps 1 --out one.csv")
    assert len(Path("one.csv").read_text().splitlines()) == 1


def test_pairs_planted_in_rna_come_first_and_samples_are_fasta():
    random = np.random.default_rng(0)
    sites = random.integers(0, 4, (800, 20))
    for i, j in [(1, 17), (2, 16), (5, 12)]:
        sites[:, j] = np.where(random.random(800) < 0.9, 3 - sites[:, i], sites[:, j])
    write("x.fasta", "".join(f">s\n{''.join('ACGU'[base] for base in row)}\n" for row in sites))
    write("a.info", 'data "x.fasta"  model { hidden { units 20 } }  train { epochs 300  optimizer { rate 0.3 } }')
    run("train a.info --out a")
    run("couplings a --data x.fasta --out c.csv")
    assert {(line["i"], line["j"]) for line in read_csv("c.csv")[:3]} == {("2", "18"), ("3", "17"), ("6", "13")}
    assert "unit 1<" in Path("a/pictures/logos.svg").read_text() and Path("a/pictures/contacts.svg").exists()
    run("sample a --count 300 --steps 200 --out s.fasta")
    sequences = Path("s.fasta").read_text().splitlines()[1::2]
    assert np.mean([own[1] + own[17] in ("AU", "UA", "CG", "GC") for own in sequences]) > 0.7
    run("score a --data s.fasta --out s.csv")
    assert len(read_csv("s.csv")) == 300
