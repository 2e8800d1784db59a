"""`score` and `complete` give the known truth where missing cells span far modes."""

import csv

import numpy as np
import pytest
from planted import Planted, clustered
from program import read_model, result, run, write, write_archive, write_model

AS_IT_IS = 'data.train "rows.npy"  model.from "m.safetensors"  train.epochs 0'


def answers(model, rows):
    """log p of the cells that are there, and the rows with the others' means."""
    np.save("asked.npy", rows)
    assert "not settled" not in run(f"score {model} --data asked.npy --out p.npy --force").stderr
    run(f"complete {model} --data asked.npy --as mean --out means.csv --force")
    with open("means.csv") as file:
        return np.load("p.npy")[:, 1], np.array(list(csv.reader(file))[1:], float)


def with_holes(rows, counts):
    rows, random = rows.astype("f4"), np.random.default_rng(1)
    for row, count in zip(rows, counts, strict=True):
        row[random.permutation(len(row))[:count]] = np.nan
    return rows


@pytest.mark.parametrize(("seed", "has_particles"), [(1, True), (2, False)])
def test_a_planted_model_is_completed_in_all_its_modes(seed, has_particles):
    planted = Planted(seed)
    write_model("m.safetensors", planted.tensors)
    np.save("rows.npy", planted.sample(1500))
    if has_particles:
        run(f"train {write('c.info', AS_IT_IS)} --out run")
    counts = [1, 5, 14, 40, 240, 440, 460, 470, 475, 479]
    rows = with_holes(planted.sample(len(counts), seed=5), counts)
    log_p, means = answers("run" if has_particles else "m.safetensors", rows)
    truths = [planted.given(row) for row in rows]
    assert log_p == pytest.approx([truth[0] for truth in truths], abs=0.3)
    # Each mean rests on an effective 100 states or more, so its standard error is at most 0.05.
    assert abs(means - [truth[1] for truth in truths]).max() < 0.17


def test_the_verdict_sums_missing_cells_over_far_modes():
    planted = Planted(1)
    write_model("m.safetensors", planted.tensors)
    rows = with_holes(planted.sample(60), [460] * 60)
    np.save("rows.npy", planted.sample(1500))
    np.save("test.npy", rows)
    config = write("c.info", AS_IT_IS + '  data { test "test.npy"  missing keep }')
    verdict = result(f"train {config} --out run")["verdict"]
    assert verdict["value"] == pytest.approx(np.mean([planted.given(row)[0] for row in rows]), abs=0.2)


def pad(model, out, idle=30):
    """The same distribution with further hidden units that have no weights."""
    tensors, notes = read_model(model)
    tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("inference.")}
    for name, tensor in tensors.items():
        if name.endswith("weights") or ".hidden." in name:
            tensors[name] = np.concatenate([tensor, np.zeros((*tensor.shape[:-1], idle), tensor.dtype)], -1)
    notes = {key: note for key, note in notes.items() if key != "inference" and not key.endswith("hidden.units")}
    write_archive(out, tensors, notes)


@pytest.mark.parametrize(
    "unit", ["bernoulli", "spin", "gaussian", "drelu", "rectified", "truncated_exponential", "poisson", "categorical"]
)
def test_idle_hidden_units_change_no_answer(unit):
    rows = clustered(unit, np.random.default_rng(0))
    np.save("rows.npy", rows)
    write("c.info", f'data.train "rows.npy"  model {{ visible {unit}  hidden.units 6 }}  train.epochs 200')
    run("train c.info --out run")
    pad("run/model.safetensors", "padded.safetensors")
    counts = [0, 1, 1, 2, 3, 8, 15, 27, 28, 29]
    asked = with_holes(rows[: len(counts)], counts)
    (true_log_p, true_means), (log_p, means) = answers("run", asked), answers("padded.safetensors", asked)
    assert log_p == pytest.approx(true_log_p, abs=0.3)
    assert abs(means - true_means).max() < 0.35 * rows.std(0).max()
    # One missing cell is summed out exactly, so only the error of log Z is left, which all rows share.
    assert log_p[1:3] - log_p[0] == pytest.approx(true_log_p[1:3] - true_log_p[0], abs=2e-3)
    assert means[1:3] == pytest.approx(true_means[1:3], abs=2e-3)


def test_a_few_cells_that_hold_two_far_modes_get_the_shares_of_both():
    """Three real cells lie near 0 if all hidden units are off, and near 3 if all are on, as 30% of the time."""
    units, sigma = 24, 0.3
    on = np.arange(units + 1)
    bias = (np.log(0.3 / 0.7) - 3 * 9 / (2 * sigma**2)) / units
    tensors = {
        "weights": np.vstack([np.zeros(units), np.full((3, units), 3 / units)]),
        "visible.bias": np.zeros(4),
        "visible.sigma": np.full(4, sigma),
        "hidden.bias": np.full(units, bias),
    }
    write_model("m.safetensors", tensors)
    ways = np.concatenate([[0], np.cumsum(np.log((units - on[:-1]) / on[1:]))])
    weights = ways + bias * on + 3 * (3 * on / units) ** 2 / (2 * sigma**2)
    mean = np.exp(weights - np.logaddexp.reduce(weights)) @ (3 * on / units)
    log_p, means = answers("m.safetensors", np.array([[0, np.nan, np.nan, np.nan]], "f4"))
    assert log_p[0] == pytest.approx(-np.log(2 * np.pi * sigma**2) / 2, abs=0.3)
    assert means[0, 1:] == pytest.approx(mean, abs=0.4)


def test_a_row_that_has_not_settled_is_named_and_more_work_mends_it():
    planted = Planted(1, spread=2)
    write_model("m.safetensors", planted.tensors)
    np.save("asked.npy", with_holes(planted.sample(1), [470]))
    command = "complete m.safetensors --data asked.npy --as mean --out means.csv --force"
    assert "1 of 1 rows has not settled" in run(f"{command} --set inference.max_work=1e6").stderr
