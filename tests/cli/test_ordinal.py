"""Ordinal columns: a proper density, samples that could be real, and no training value in either."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from pets import completed, lines_of
from program import read_model, refused, result, run
from scipy import stats
from scipy.special import logsumexp
from surveys import log_p, write_csv

FIT = "--set model.hidden.units=6 --set train.epochs=60 --set train.optimizer.rate=0.3 --set data.validation_fraction=0"
FIT += " --set train.monitor.every=0 --set evaluate=free_energy --set verdict=false"
NAMES = ["stars", "visits", "coat", "sick"]


def clinic(count, seed=0):
    random = np.random.default_rng(seed)
    health = random.normal(size=count)
    stars = np.clip(np.round(3 + health + random.normal(0, 0.7, count)), 1, 5)
    visits = random.poisson(np.exp(1.5 - health))
    coat = np.where(random.random(count) < 0.3, "grey", np.where(health > 0, "red", "blue"))
    return [[int(a), int(b), str(c), int(d)] for a, b, c, d in zip(stars, visits, coat, health < -0.5, strict=True)]


def types_of(model):
    coding = json.loads(read_model(f"{model}/model.safetensors")[1]["coding"])
    return [coding["groups"][group]["type"] for group in coding["group"]]


def sampled(model, count=4000):
    run(f"sample {model} --count {count} --steps 5 --out s.csv --force")
    return lines_of("s.csv")[1:]


def test_all_cells_sum_to_one_and_missing_cells_are_sums():
    run(f"train --data {write_csv('x.csv', clinic(400), NAMES)} --out a {FIT}")
    assert types_of("a") == ["ordinal", "ordinal", "categorical", "bernoulli"]
    values = [range(-60, 70), range(-30, 3000), ["blue", "grey", "red"], [0, 1]]
    # The tails beyond these ranges hold under a millionth.
    for free in (0, 1):
        rows = [[value if place == free else "" for place in range(4)] for value in values[free]]
        assert abs(logsumexp(log_p("a", rows, header=NAMES))) < 1e-4
    states = list(itertools.product(range(-4, 11), range(-2, 250), *values[2:]))
    whole = log_p("a", states, header=NAMES).reshape(15, 252, 3, 2)
    assert abs(logsumexp(whole)) < 1e-3
    asked = log_p("a", [[2, "", "red", ""], ["", 7, "", 1]], header=NAMES)
    assert asked == pytest.approx([logsumexp(whole[6, :, 2]), logsumexp(whole[:, 9, :, 1])], abs=2e-3)
    assert np.isfinite(log_p("a", [[1e9, -1e30, "red", 0], [2.5, 0.1, "red", 0]], header=NAMES)).all()


def test_samples_follow_the_scores():
    run(f"train --data {write_csv('x.csv', clinic(2000), NAMES)} --out a {FIT} --set train.epochs=10")
    visits = np.array([int(row[1]) for row in sampled("a", 20000)])
    chances = np.exp(log_p("a", [["", count, "", ""] for count in range(20)], header=NAMES))
    seen = np.bincount(np.minimum(visits, 20), minlength=21)
    assert stats.chisquare(seen, 20000 * np.append(chances, 1 - chances.sum())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("setting", "rate"), [("optimizer=sgd", 0.5), ("optimizer=adam", 0.02), ("statistics=natural", 0.05)]
)
def test_weights_stay_sums_of_the_normal_score_and_its_square(setting, rate):
    rows = clinic(400)
    flags = f"--set train.l1b=0.01 --set train.{setting} --set train.optimizer.rate={rate}"
    run(f"train --data {write_csv('x.csv', rows, NAMES)} --out a {FIT} {flags}")
    weights = read_model("a/model.safetensors")[0]["layers.0.weights"].astype(float)
    shares = np.bincount([row[0] for row in rows])[1:] / len(rows)
    score = stats.norm.ppf(np.cumsum(shares) - shares / 2)
    basis = np.stack([score**0, score, score**2, np.arange(5) == shares.argmax()], 1)
    assert shares.max() > 0.25 and np.abs(weights).max() > 0.1
    assert np.abs(basis @ np.linalg.lstsq(basis, weights, rcond=None)[0] - weights).max() < 1e-4


@pytest.mark.parametrize("estimator", ["likelihood", "pseudo_likelihood"])
def test_a_filled_price_rises_with_the_size(estimator):
    random = np.random.default_rng(0)
    size = np.exp(random.normal(4, 1, 600))
    rows = np.round([size, size**1.5 * np.exp(random.normal(0, 0.3, 600))], 1).T
    flags = f"{FIT} --set train.estimator={estimator} --set train.epochs=400 --set train.optimizer.rate=1"
    run(f"train --data {write_csv('x.csv', rows.tolist(), ['size', 'price'])} --out a {flags}")
    asked = write_csv("new.csv", [[size, ""] for size in (15, 35, 80, 200)], ["size", "price"])
    prices = np.array([float(line[1]) for line in completed("a", asked)[1:]])
    assert (np.diff(prices) > 0).all() and np.abs(np.log(prices / np.array([15, 35, 80, 200]) ** 1.5)).max() < 0.8


def mixed(count, seed=0):
    """Columns whose values are normal, skewed, mostly 0, even within bounds, and codes."""
    random = np.random.default_rng(seed)
    return {
        "height": random.normal(170, 8, count).round(1),
        "income": np.exp(random.normal(8, 1, count)).round(2),
        "claim": np.where(random.random(count) < 0.85, 0, random.exponential(900, count)).round(2),
        "share": random.random(count).round(4),
        "vet": random.choice([1, 2, 9], count),
    }


def table(name, columns):
    return write_csv(name, zip(*(column.tolist() for column in columns.values()), strict=True), list(columns))


def test_each_column_gets_its_type_and_values_that_it_could_hold():
    rows = mixed(1000)
    run(f"train --data {table('x.csv', rows)} --out a {FIT} --set train.epochs=10")
    assert types_of("a") == ["gaussian", "ordinal", "ordinal", "ordinal", "ordinal"]
    gaps = write_csv("new.csv", [["?"] * 5], list(rows))
    for lines in (sampled("a"), completed("a", gaps, "--as samples --count 4000")[1:], completed("a", gaps)[1:]):
        height, income, claim, share, vet = values = np.array(lines, float).T
        for column, decimals in zip(values, (1, 2, 2, 4, 0), strict=True):
            assert np.array_equal(column, column.round(decimals))
        assert income.min() > 0 and claim.min() >= 0 and 0 <= share.min() <= share.max() <= 1
        assert set(vet) <= {1, 2, 9}
        if len(lines) > 1:
            assert (claim == 0).mean() == pytest.approx((rows["claim"] == 0).mean(), abs=0.03)
            assert all(stats.ks_2samp(own, rows[name]).statistic < 0.05 for own, name in zip(values, rows, strict=True))


def test_no_sample_gives_a_value_away():
    """Exactly, from the scores of all training values, and over 24 columns, since one column's figure is 1% off."""
    random = np.random.default_rng(0)
    truths = [stats.uniform(), stats.gamma(3, scale=0.2), stats.lognorm(1)] * 8
    rows = {f"x{place}": truth.rvs(1000, random).round(4) for place, truth in enumerate(truths)}
    run(f"train --data {table('x.csv', rows)} --out a {FIT} --set model.hidden.units=0 --set train.epochs=0")
    assert set(types_of("a")) == {"ordinal"}
    values = [np.unique(column) for column in rows.values()]
    asked = [[""] * place + [value] + [""] * (23 - place) for place, own in enumerate(values) for value in own]
    scores = np.split(log_p("a", asked, header=list(rows)), np.cumsum([len(own) for own in values])[:-1])
    ratios = [np.exp(own).sum() / truth.pdf(at).sum() for own, truth, at in zip(scores, truths, values, strict=True)]
    # Each number that is fitted to 1,000 rows adds 0.1% at those rows: 31 bins of equal mass alone would give 1.03.
    assert np.mean(ratios) < 1.02


def test_no_model_file_gives_a_value_away():
    rows = mixed(1000)
    run(f"train --data {table('x.csv', rows)} --out a {FIT} --set train.epochs=2")
    bins = json.loads(read_model("a/model.safetensors")[1]["coding"])["bins"][0]
    edges = np.array([piece[0] for piece in bins["pieces"][1:]]) * bins["step"] + bins["origin"]
    distances = np.abs(edges[:, None] - rows["income"])
    assert distances[:, [rows["income"].argmin(), rows["income"].argmax()]].min() > 0.02
    assert (distances.min(1) < 0.005).mean() < 0.1


def test_a_change_of_units_changes_log_p_by_its_jacobian():
    rows, asked = mixed(500), mixed(50, seed=1)
    scores = []
    for factor in (1, 1000):
        scale = {"income": factor, "claim": factor}
        train, new = ({name: (own[name] * scale.get(name, 1)).round(4) for name in own} for own in (rows, asked))
        run(f"train --data {table('x.csv', train)} --out m{factor} {FIT} --set train.epochs=5")
        scores.append(log_p(f"m{factor}", list(zip(*new.values(), strict=True)), header=list(new)))
    assert scores[0] - scores[1] == pytest.approx(2 * np.log(1000), abs=1e-4)


def test_independent_columns_are_a_yardstick_worth_beating():
    rows, fresh = ({"income": mixed(3000, seed)["income"], "claim": mixed(3000, seed + 1)["income"]} for seed in (0, 5))
    flags = f"--set data.test={table('t.csv', fresh)} --set model.hidden.units=0 --set train.epochs=1"
    verdict = result(f"train --data {table('x.csv', rows)} --out a {flags}")["verdict"]
    truth = sum(stats.lognorm(1, scale=np.exp(8)).logpdf(column).mean() for column in fresh.values())
    assert truth - 0.1 < verdict["independent"] < truth + 0.01


def test_the_test_rows_have_no_say_in_the_bins():
    rows = mixed(300)
    flags = f"{FIT} --set train.epochs=1 --set data.test_fraction=0.3"
    run(f"data --data {table('x.csv', rows)} --set data.test_fraction=0.3 --out kept.npy")
    kept = np.load("kept.npy")
    run(f"train --data x.csv --out a {flags}")
    rows["income"] = np.where(np.isin(rows["income"].astype("f4"), kept[:, 1]), rows["income"], rows["income"] + 0.001)
    run(f"train --data {table('x.csv', rows)} --out b {flags}")
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()


def test_listed_columns_and_the_states_of_their_answers():
    flags = f"{FIT} --set train.epochs=2"
    run(f"train --data {table('x.csv', mixed(300))} --out a {flags} --set model.columns.ordinal=height")
    assert types_of("a")[0] == "ordinal"
    asked = write_csv("new.csv", [["", 900, 0, 0.5, 2]], list(mixed(1)))
    states = completed("a", asked, "--as probabilities")[1:]
    assert all(" to " in line[2] for line in states) and sum(float(line[3]) for line in states) == pytest.approx(1)
    row = [170, 900, 0, 0.5, 2]
    run(f"mutations a --data {write_csv('new.csv', [row], list(mixed(1)))} --out m.csv")
    changes = lines_of("m.csv")[1:]
    scores = log_p("a", [[*row[:4], vet] for vet in (1, 2, 9)], header=list(mixed(1)))
    assert [line[1:3] for line in changes] == [["vet", "1"], ["vet", "2"], ["vet", "9"]]
    assert [float(line[3]) for line in changes] == pytest.approx(scores - scores[1], abs=1e-4)
    words = write_csv("w.csv", clinic(50), NAMES)
    refused(f"train --data {words} --out b --set model.columns.ordinal=coat", '"coat"', "take numbers", "categorical")


def test_preprocessors_take_the_real_columns_of_a_table():
    rows = mixed(500)
    columns = {"income": rows["income"], "coat": np.array([row[2] for row in clinic(500)])}
    flags = f"{FIT} --set model.hidden.units=0 --set train.epochs=0 --set preprocess=log"
    run(f"train --data {table('x.csv', columns)} --out a {flags}")
    logs = np.log(rows["income"])
    truth = stats.lognorm(logs.std(), scale=np.exp(logs.mean()))
    assert log_p("a", [[50, ""], [3000, ""]], header=list(columns)) == pytest.approx(truth.logpdf([50, 3000]), abs=1e-3)
    assert stats.kstest([float(line[0]) for line in sampled("a")], truth.cdf).statistic < 0.03
    run(f"train --data {table('y.csv', {'income': rows['income']})} --out b {flags}")
    assert read_model("b/model.safetensors")[1]["layers.0.visible"] == "gaussian"
    refused(f"train --data x.csv --out c {FIT} --set model.visible=auto --set preprocess=binarize", "preprocess")


def test_a_number_that_a_word_tells_has_free_weights_and_stays_a_number():
    years = {"school": 9, "college": 12, "master": 17, "doctor": 21}
    degrees = np.random.default_rng(0).choice(list(years), 300)
    columns = {"degree": degrees, "years": np.array([years[degree] for degree in degrees]), "vet": mixed(300)["vet"]}
    run(f"train --data {table('x.csv', columns)} --out a {FIT} --set train.epochs=400 --set train.optimizer.rate=1")
    assert types_of("a") == ["categorical", "categorical", "ordinal"]
    asked = write_csv("new.csv", [*([degree, "", 1] for degree in years), ["school", 10, 1]], list(columns))
    assert [int(line[1]) for line in completed("a", asked)[1:]] == [*years.values(), 10]


def test_couplings_do_not_favour_columns_with_many_states():
    """Two bits agree in nine rows of ten. Two columns of 12 words agree in one row of ten, beyond chance."""
    random = np.random.default_rng(0)
    bit, word = random.integers(0, 2, 2000), random.integers(0, 12, 2000)
    other = np.where(random.random(2000) < 0.1, word, random.integers(0, 12, 2000))
    words = {"c": word, "d": other, "e": random.integers(0, 12, 2000)}
    columns = {"a": bit, "b": bit ^ (random.random(2000) < 0.1), "f": random.integers(0, 2, 2000)}
    columns |= {name: np.char.add("w", own.astype(str)) for name, own in words.items()}
    flags = f"{FIT} --set model.hidden.units=32 --set train.epochs=200 --set train.optimizer.rate=1"
    run(f"train --data {table('x.csv', columns)} --out a {flags}")
    run("couplings a --data x.csv --out pairs.csv")
    assert [line[3:5] for line in lines_of("pairs.csv")[1:3]] == [["a", "b"], ["c", "d"]]
