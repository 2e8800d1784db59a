"""Bits that exclude each other are one categorical variable, and every answer is still about the bits."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from program import all_states, parameters_in, read_model, refused, run, write_archive

QUICK = "--set model.hidden.units=3 --set train.epochs=150 --set train.optimizer.rate=0.5 --set tuner=none"
#: A group that always has a bit on, one that need not, and a free bit; none is in one piece.
ORDER = [0, 3, 5, 1, 4, 2, 6]
STATES = all_states(7)


def groups_in(folder):
    coding = json.loads(read_model(f"{folder}/model.safetensors")[1].get("coding", "{}"))
    return sorted(group["columns"] for group in coding.get("exclusive", []))


def scores(rows):
    np.save("asked.npy", rows)
    run("score a --data asked.npy --out scores.npy --force")
    return np.load("scores.npy")[:, 1].astype(float)


def table(command):
    run(f"{command} --out t.csv --force")
    return list(csv.DictReader(Path("t.csv").read_text().splitlines()))


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    first = random.integers(0, 3, 2000)
    second = np.where(random.random(2000) < 0.7, first, random.integers(0, 4, 2000))
    free = random.random(2000) < 0.2 + 0.3 * first
    values = np.column_stack([np.eye(3)[first], np.eye(4)[second][:, :3], free])[:, ORDER]
    np.save("x.npy", values)
    assert "exclude each other" in run(f"train --data x.npy --out a {QUICK}").stderr
    return values


def test_all_rows_of_bits_have_a_probability_and_those_sum_to_at_most_one(rows):
    assert groups_in("a") == [[0, 3, 5], [1, 2, 4]]
    log_p = scores(STATES)
    assert np.isfinite(log_p).all() and 0.998 < np.exp(log_p).sum() <= 1 + 1e-5
    shares = (rows[:, None] == STATES).all(2).mean(0)
    assert abs(np.exp(log_p) - shares).sum() / 2 < 0.1
    run("sample a --count 4000 --out s.npy")
    assert abs((np.load("s.npy")[:, None] == STATES).all(2).mean(0) - np.exp(log_p)).sum() / 2 < 0.05
    run("train a/config.info --out b")
    np.testing.assert_equal(parameters_in("a/model.safetensors"), parameters_in("b/model.safetensors"))


def test_a_group_may_be_missing_in_part(rows):
    chances = np.exp(scores(STATES))
    asked = np.where(np.random.default_rng(1).random((40, 7)) < 0.4, np.nan, rows[:40])
    weights = ((asked[:, None] == STATES) | np.isnan(asked)[:, None]).all(2) * chances
    assert scores(asked) == pytest.approx(np.log(weights.sum(1)), abs=0.01)
    means = weights @ STATES / weights.sum(1, keepdims=True)

    def filled(flags):
        return np.array([list(line.values()) for line in table(f"complete a --data asked.npy {flags}")], float)

    assert filled("--as mean") == pytest.approx(means, abs=0.01)
    assert filled("--as samples --count 400").reshape(40, 400, 7).mean(1) == pytest.approx(means, abs=0.1)
    best = filled("")
    assert (best[~np.isnan(asked)] == asked[~np.isnan(asked)]).all() and best[:, [0, 3, 5]].sum(1).max() == 1
    lines = [line for line in table("complete a --data asked.npy --as probabilities") if line["value"] == "1"]
    assert len(lines) == np.isnan(asked).sum()
    for line in lines:
        assert float(line["probability"]) == pytest.approx(
            means[int(line["row"]) - 1, int(line["column"]) - 1], abs=0.01
        )


def test_a_mutation_turns_the_other_bits_of_a_group_off(rows):
    np.save("one.npy", rows[:1])
    lines = table("mutations a --data one.npy")
    mutants = rows[:1].repeat(len(lines), axis=0)
    for mutant, line in zip(mutants, lines, strict=True):
        column, value = int(line["column"]) - 1, int(line["value"])
        for group in groups_in("a"):
            mutant[group] *= not (value and column in group)
        mutant[column] = value
    assert len(lines) == 14
    assert [float(line["change"]) for line in lines] == pytest.approx(scores(mutants) - scores(rows[:1]), abs=1e-3)


def test_groups_are_left_alone_where_chance_explains_them_or_the_units_are_named(rows):
    run(f"train --data x.npy --out named {QUICK} --set model.visible=bernoulli")
    np.save("rare.npy", np.random.default_rng(0).random((300, 40)) < 0.02)
    run(f"train --data rare.npy --out rare {QUICK}")
    assert groups_in("named") == groups_in("rare") == []


def test_a_file_with_a_wrong_group_is_refused(rows):
    tensors, notes = read_model("a/model.safetensors")
    coding = json.loads(notes["coding"])
    coding["exclusive"][0]["columns"][-1] = 7
    write_archive("m.safetensors", tensors, notes | {"coding": json.dumps(coding)})
    refused("score m.safetensors --data x.npy --out s.npy", "coding")


def test_a_test_row_cannot_keep_a_group_apart():
    random = np.random.default_rng(0)
    values = np.column_stack([np.eye(3)[random.integers(0, 3, 300)], random.random((300, 5)) < 0.5])
    flags = "--set data.test_fraction=0.2 --set model.hidden.units=2 --set train.epochs=1 --set tuner=none"
    np.save("x.npy", values)
    np.save("numbers.npy", np.arange(300)[:, None])
    # Rows of few bits are no copies of each other, so they are dealt as these numbers are.
    run("data --data numbers.npy --set data.test_fraction=0.2 --out kept.npy")
    run(f"train --data x.npy --out a {flags} --set verdict=false")
    values[np.setdiff1d(np.arange(300), np.load("kept.npy")), :3] = 1
    np.save("x.npy", values)
    run(f"train --data x.npy --out b {flags} --set verdict=false")
    assert groups_in("a") == groups_in("b") == [[0, 1, 2]]
    np.testing.assert_equal(parameters_in("a/model.safetensors"), parameters_in("b/model.safetensors"))
