"""A column that another bounds or nearly tells is modelled by its difference, and every answer is about its cells."""

import datetime
import json

import numpy as np
import pytest
from pets import completed, lines_of
from program import read_model, refused, result, run, write_archive
from scipy.special import logsumexp
from surveys import log_p, write_csv

FIT = (
    "--set model.hidden.units=4 --set train.epochs=150 --set train.optimizer.rate=0.5 --set data.validation_fraction=0"
)
FIT += " --set train.monitor.every=0 --set evaluate=free_energy --set verdict=false"
NAMES = ["arrive", "leave", "room"]


def stays(count=500, seed=0):
    """Suites are taken late in the year, and for long."""
    random = np.random.default_rng(seed)
    arrive = random.integers(0, 400, count)
    suite = random.random(count) < arrive / 400
    nights = random.integers(1, 4, count) + suite * random.integers(0, 9, count)
    return [[int(a), int(a + n), "suite" if s else "single"] for a, n, s in zip(arrive, nights, suite, strict=True)]


def bases_of(model):
    coding = json.loads(read_model(f"{model}/model.safetensors")[1]["coding"])
    return {entry["column"]: entry["base"] for entry in coding.get("differences", [])}


def sampled(model, count=2000):
    run(f"sample {model} --count {count} --out s.csv --force")
    return lines_of("s.csv")[1:]


def test_nobody_leaves_before_they_arrive():
    """The medians of the dates lie in different months, from which each column counts."""
    random = np.random.default_rng(0)
    days = np.cumsum([random.integers(0, 900, 400), random.integers(1, 60, 400), random.geometric(0.3, 400) - 1], 0)
    dates = [[str(datetime.date(2021, 1, 1) + datetime.timedelta(int(day))) for day in row] for row in days.T]
    names = ["book", "arrive", "leave"]
    gapped = [[cell if random.random() > 0.1 else "?" for cell in row] for row in dates]
    assert "by its difference" in run(f"train --data {write_csv('x.csv', gapped, names)} --out a {FIT}").stderr
    assert bases_of("a") == {1: 0, 2: 1}
    asked = [[cell if kept >> place & 1 else "?" for place, cell in enumerate(dates[kept])] for kept in range(7)]
    asked = write_csv("new.csv", [*asked, ["?", "2019-01-01", "?"]], names)
    for lines in (sampled("a"), completed("a", asked)[1:], completed("a", asked, "--as samples --count 50")[1:]):
        assert all(book <= arrive <= leave for book, arrive, leave in lines)
    nights = np.diff(np.array(sampled("a"), "datetime64[D]")).astype(int)
    assert nights.mean(0) == pytest.approx(np.diff(days.T).mean(0), rel=0.15)


@pytest.mark.parametrize("labels", ["", "--set model.labels=true --set data.label=room"])
def test_a_missing_base_is_summed_out(labels):
    run(f"train --data {write_csv('x.csv', stays(), NAMES)} --out a {FIT} {labels}")
    assert bases_of("a") == {1: 0}
    arrivals = np.arange(-300, 700)
    for leave in (3, 190, 371):
        rows = [[arrive, leave, room] for room in ("single", "suite") for arrive in arrivals]
        whole = log_p("a", rows, header=NAMES).reshape(2, -1)
        asked = [["", leave, "suite"], ["", leave, ""]]
        assert log_p("a", asked, header=NAMES) == pytest.approx([logsumexp(whole[1]), logsumexp(whole)], abs=2e-3)

    # Fills leave out the tails, which samples never have.
    chances = np.exp(whole) * (leave - arrivals >= 1) * (leave - arrivals <= 11)
    chances /= chances.sum()
    asked = write_csv("new.csv", asked, NAMES)
    means = [float(line[0]) for line in completed("a", asked, "--as mean")[1:]]
    assert means == pytest.approx([chances[1] @ arrivals / chances[1].sum(), chances.sum(0) @ arrivals], abs=0.02)
    states = completed("a", asked, "--as probabilities")[1:]
    assert [float(line[3]) for line in states] == pytest.approx(chances.sum(1), abs=2e-3)
    draws = completed("a", asked, "--as samples --count 4000")[4001:]
    seen = np.zeros_like(chances)
    np.add.at(seen, ([int(line[2] == "suite") for line in draws], [int(line[0]) - arrivals[0] for line in draws]), 1)
    assert np.abs(seen / 4000 - chances).sum() / 2 < 0.05


def test_a_missing_difference_is_summed_out_and_all_cells_sum_to_one():
    run(f"train --data {write_csv('x.csv', stays(), NAMES)} --out a {FIT}")
    leaves = np.arange(100, 300)
    whole = log_p("a", [[200, leave, "suite"] for leave in leaves], header=NAMES)
    assert log_p("a", [[200, "", "suite"]], header=NAMES) == pytest.approx([logsumexp(whole)], abs=1e-3)
    states = completed("a", write_csv("new.csv", [[200, "", "suite"]], NAMES), "--as probabilities")[1:]
    chances = np.exp(whole - logsumexp(whole))
    assert [float(line[3]) for line in states] == pytest.approx(
        [chances[int(line[2]) - 100] for line in states], abs=5e-3
    )
    assert abs(logsumexp(log_p("a", [["", leave, ""] for leave in range(-200, 600)], header=NAMES))) < 1e-3

    # A measure only approximates a missing base.
    rows = [["", *row[1:]] for row in stays(200, seed=1)]
    measured = result(f"evaluate a --data {write_csv('t.csv', rows, NAMES)} --with likelihood")["likelihood"]["value"]
    assert measured == pytest.approx(log_p("a", rows, header=NAMES).mean(), abs=0.03)


def test_two_missing_bases_are_summed_out_nearly():
    """In one chain of differences, and in two pairs."""
    random = np.random.default_rng(0)
    start, other = random.integers(0, 400, (2, 500))
    first, second, third = random.integers(1, 4, (3, 500))
    rows = np.transpose([start, start + first, start + first + second, other, other + third]).tolist()
    names = list("abcde")
    run(f"train --data {write_csv('x.csv', rows, names)} --out a {FIT} --set train.epochs=30")
    assert len(bases_of("a")) == 3 and bases_of("a")[4] == 3
    near = range(-8, 9)
    chain = log_p("a", [[200 + i, 200 + j, 200, 50, 52] for i in near for j in near], header=names)
    pairs = log_p("a", [[200 + i, 200, 202, 50 + j, 50] for i in near for j in near], header=names)
    asked = log_p("a", [["", "", 200, 50, 52], ["", 200, 202, "", 50]], header=names)
    assert asked == pytest.approx([logsumexp(chain), logsumexp(pairs)], abs=0.03)


def test_columns_that_neither_bound_nor_tell_each_other_stay_apart():
    random = np.random.default_rng(0)
    size = random.gamma(2, 50, 500)
    rows = np.round([size, size * random.lognormal(0, 0.5, 500), 5000 + 3 * random.gamma(2, 50, 500)], 1).T
    run(f"train --data {write_csv('y.csv', rows.tolist(), ['a', 'b', 'c'])} --out a {FIT} --set train.epochs=1")
    assert bases_of("a") == {}


def test_the_preprocessor_may_be_named_and_must_be_the_last():
    flags = f"--data {write_csv('x.csv', stays(), NAMES)} {FIT} --set train.epochs=1"
    run(f"train {flags} --out a --set preprocess.columns.differences=false")
    run("train a/config.info --out b")
    assert bases_of("a") == bases_of("b") == {}
    refused(f"train {flags} --out c --set 'preprocess=columns log'", "preprocess.columns", "last")


def test_a_file_with_a_circle_of_bases_is_refused():
    run(f"train --data {write_csv('x.csv', stays(), NAMES)} --out a {FIT} --set train.epochs=1")
    tensors, notes = read_model("a/model.safetensors")
    coding = json.loads(notes["coding"])
    coding["differences"].append({"column": 0, "base": 1, "lead": 0})
    write_archive("m.safetensors", tensors, notes | {"coding": json.dumps(coding)})
    refused("score m.safetensors --data x.csv --out s.csv", "coding")


def test_a_model_whose_differences_are_all_there_is_to_learn_gets_no_warning():
    random = np.random.default_rng(0)
    starts = random.integers(0, 900, 300)
    write_csv("x.csv", np.c_[starts, starts + random.integers(0, 10, 300)].tolist(), ["start", "end"])
    done = run("train --data x.csv --out a --set tuner.effort=0.1")
    assert "difference" in done.stderr and "No warning" in done.stdout


def test_a_difference_that_would_pile_samples_up_at_zero_is_not_taken():
    """The lower column has the finer steps, so it cannot be the base."""
    random = np.random.default_rng(0)
    worst = random.gamma(2, 5, 600).round(1) + 0.1
    write_csv("x.csv", np.c_[(worst * random.uniform(0.3, 0.7, 600)).round(3), worst.round(1)].tolist(), ["a", "b"])
    run("train --data x.csv --out a --set tuner.effort=0.1")
    run("sample a --count 1000 --out s.csv")
    assert np.mean([float(line[0]) < 0.01 for line in lines_of("s.csv")[1:]]) < 0.01
