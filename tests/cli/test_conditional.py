"""Conditional machines, against sums in NumPy and against the laws that made their rows."""

import csv
import itertools
from pathlib import Path

import numpy as np
import pytest
from program import all_states, log_joint, read_model, refused, result, run, write

BITS = ["a", "b", "c", "d"]
DAYS = ["mon", "sat", "sun"]


def save(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return name


def read(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def scores(name, model="run"):
    run(f"score {model} --data {name} --out scores.csv --force")
    return np.array([float(row["log_p"]) for row in read("scores.csv")])


def true_law(day, heat):
    """The probabilities of all_states(4): a hidden cause moves all four bits, and the covariates move both."""
    tensors = {
        "weights": np.array([[4.0], [4.0], [-4.0], [3.0]]),
        "visible.bias": np.array([-2, -2, 2, -1.5]) + np.array([1, 0, -1, 0]) * (heat - 20) / 5,
        "hidden.bias": np.array([-3.5 + 1.5 * (DAYS.index(day) - 1)]),
    }
    weights = np.exp(log_joint(tensors, all_states(4))).sum(1)
    return weights / weights.sum()


@pytest.fixture
def shop():
    """shop.csv: four bits, with a word and a number among them."""
    random = np.random.default_rng(0)
    rows = []
    for _ in range(4000):
        day, heat = DAYS[random.integers(3)], round(random.normal(20, 5), 1)
        a, b, c, d = all_states(4)[random.choice(16, p=true_law(day, heat))].astype(int)
        rows.append([a, day, b, c, heat, d])
    return save("shop.csv", ["a", "day", "b", "c", "heat", "d"], rows)


def config(train="", hidden=3):
    return write(
        "run.info",
        f'data {{ train "shop.csv" }}  model {{ given "day, heat"  hidden {{ units {hidden} }} }}\n'
        f"train {{ epochs 60  optimizer.rate 0.2  monitor.every 0  {train} }}",
    )


def all_rows(day, heat):
    return save("all.csv", ["day", "heat", *BITS], [[day, heat, *state] for state in all_states(4).astype(int)])


@pytest.mark.parametrize(
    "train", ["", "estimator pseudo_likelihood", "sampler pt", "sampler cd { steps 10 }", "sampler gwg { steps 8 }"]
)
def test_it_learns_the_law_of_each_covariate(shop, train):
    run(f"train {config(train)} --out run")
    for day, heat in [("mon", 14), ("sat", 20), ("sun", 27)]:
        learned = np.exp(scores(all_rows(day, heat)))
        assert learned.sum() == pytest.approx(1, abs=1e-4)
        assert np.abs(learned - true_law(day, heat)).sum() / 2 < 0.08


def test_the_verdict_compares_with_columns_that_are_given_the_same(shop):
    rows = read(shop)
    save("test.csv", list(rows[0]), [row.values() for row in rows[:1000]])
    verdict = result(f"train {config()} --set data.test=test.csv --out run")["verdict"]
    places = [int("".join(row[bit] for bit in BITS), 2) for row in rows[:1000]]
    laws = np.array([true_law(row["day"], float(row["heat"])) for row in rows[:1000]])
    means, states = laws @ all_states(4), all_states(4)[places]
    assert verdict["quantity"] == "log p(x | given)" and not verdict["warnings"]
    assert verdict["value"] == pytest.approx(scores("test.csv").mean(), abs=1e-4)
    assert verdict["value"] == pytest.approx(np.log(laws[np.arange(1000), places]).mean(), abs=0.03)
    assert verdict["independent"] == pytest.approx(np.log(np.where(states, means, 1 - means)).sum(1).mean(), abs=0.03)


def test_gaps_are_summed_out_and_samples_follow_the_scores(shop):
    run(f"train {config()} --out run")
    law = np.exp(scores(all_rows("sun", 15)))
    is_on = all_states(4).astype(bool)
    save("gaps.csv", ["day", "heat", *BITS], [["sun", 15, 1, "", "", ""]])
    assert np.exp(scores("gaps.csv")) == pytest.approx(law[is_on[:, 0]].sum(), rel=1e-4)
    run("complete run --data gaps.csv --as mean --out means.csv")
    filled = [float(read("means.csv")[0][bit]) for bit in BITS]
    assert filled == pytest.approx(law[is_on[:, 0]] @ is_on[is_on[:, 0]] / law[is_on[:, 0]].sum(), abs=1e-3)

    run(f"sample run --given {save('one.csv', ['heat', 'day'], [[15, 'sun']])} --count 4000 --out new.csv")
    drawn = read("new.csv")
    assert {(row["day"], float(row["heat"])) for row in drawn} == {("sun", 15)}
    counts = np.bincount([int("".join(row[bit] for bit in BITS), 2) for row in drawn], minlength=16)
    assert np.all(np.abs(counts - 4000 * law) < 4.5 * np.sqrt(4000 * law) + 1)


def test_a_model_too_wide_to_enumerate_has_the_scores_of_a_sum():
    """Hidden units without weights change no probability, so NumPy sums over the others."""
    random = np.random.default_rng(1)
    heat, cause = random.normal(size=(600, 1)), random.random((600, 1)) < 0.5
    bits = random.random((600, 16)) < 1 / (1 + np.exp(-(3 * cause - 1.5 + heat * random.normal(size=16))))
    header = ["heat", *(f"x{col}" for col in range(16))]
    save("wide.csv", header, [[f"{one[0]:.3f}", *row.astype(int)] for one, row in zip(heat, bits, strict=True)])
    save("few.csv", header, [list(row.values()) for row in read("wide.csv")[:8]])
    run(
        "train --set data.train=wide.csv --set model.given=heat --set model.hidden.units=14 --set train.epochs=40 "
        "--set train.optimizer.rate=0.2 --set data.test=few.csv --out run"
    )
    own = {name.removeprefix("layers.0."): value for name, value in read_model("run/model.safetensors")[0].items()}
    given = np.array([float(row["heat"]) for row in read("wide.csv")])
    features = ((given - given.mean()) / given.std() - own["given.mean"]) / own["given.scale"] / own["given.factor"]
    hidden, expected = all_states(14), []
    for feature, row in zip(features[:8], bits[:8], strict=True):
        inputs = own["visible.bias"] + feature * own["given.visible"][:, 0] + hidden @ own["weights"].T
        prior = hidden @ (own["hidden.bias"] + feature * own["given.hidden"][0])
        log_z = np.logaddexp.reduce(prior + np.logaddexp(0, inputs).sum(1))
        expected.append(np.logaddexp.reduce(prior + inputs @ row) - log_z)
    assert scores("few.csv") == pytest.approx(expected, abs=0.15)


def test_the_density_of_a_number_integrates_to_one_in_its_own_units():
    random = np.random.default_rng(2)
    size = random.normal(300, 40, 1500)
    price = 1000 + 5 * size + random.normal(0, 30, 1500)
    save("houses.csv", ["size", "price"], np.column_stack([size, price]))
    run("train --set data.train=houses.csv --set model.given=size --set model.visible=gaussian "
        "--set model.hidden.units=2 --set train.epochs=200 --out run")  # fmt: skip
    prices = np.arange(2000.0, 3400, 2)
    density = np.exp(scores(save("grid.csv", ["size", "price"], [[340, one] for one in prices])))
    assert 2 * density.sum() == pytest.approx(1, abs=1e-3)
    assert 2 * density @ prices == pytest.approx(2700, abs=10)
    assert np.sqrt(2 * density @ (prices - 2700) ** 2) == pytest.approx(30, rel=0.2)


def test_a_column_that_its_covariate_nearly_fixes_has_the_likelihood_of_its_noise():
    random = np.random.default_rng(5)
    size, noise = random.normal(300, 40, 1534), random.normal(0, 2, 1534)
    save("houses.csv", ["size", "price"], np.column_stack([size, 5 * size + noise]).round(2))
    verdict = result("train --data houses.csv --set model.given=size --out run")["verdict"]
    expected = -np.log(2 * np.pi * np.e * 2**2) / 2
    assert [verdict["value"], verdict["independent"]] == pytest.approx([expected, expected], abs=0.15)


@pytest.fixture
def series():
    """series.csv: a lamp that moves one place to the right in each step, and is seen wrongly in 2% of the cells."""
    noise = np.random.default_rng(3).random((1500, 6)) < 0.02
    return save("series.csv", [f"p{col}" for col in range(6)], (np.eye(6, dtype=bool)[np.arange(1500) % 6] ^ noise) + 0)


def test_lags_beat_independent_frames_and_continue_the_series(series):
    plain = result(f"train --data {series} --out plain")["verdict"]
    lagged = result(f"train --data {series} --set data.lags=3 --out run")["verdict"]
    noise_alone = 6 * (0.02 * np.log(0.02) + 0.98 * np.log(0.98))
    assert lagged["value"] > plain["value"] + 1 and lagged["value"] > noise_alone - 0.3
    assert len(scores(series)) == 1500

    rows = read(series)[:10]
    rows[8]["p2"] = ""
    run(f"complete run --data {save('gap.csv', list(rows[0]), [row.values() for row in rows])} --out filled.csv")
    assert read("filled.csv") == [*rows[:8], rows[8] | {"p2": "1"}, rows[9]]

    # A noisy frame may shift all that follow, so frames are compared with their neighbours, as the series' own are.
    run(f"sample run --given {series} --count 500 --out next.csv")
    drawn, own = (np.loadtxt(name, delimiter=",", skiprows=1) for name in ("next.csv", series))
    assert drawn.shape == (500, 6)
    moves_on = [(rows[1:] == np.roll(rows[:-1], 1, axis=1)).mean() for rows in (drawn, own)]
    assert moves_on[0] == pytest.approx(moves_on[1], abs=0.03)


def test_a_series_of_words_goes_on_in_words():
    save("steps.csv", ["light"], [[word] for word in itertools.islice(itertools.cycle(["red", "green", "amber"]), 900)])
    run(
        "train --set data.train=steps.csv --set data.lags=1 --set train.epochs=200 "
        "--set train.optimizer.rate=1 --out run"
    )
    run("sample run --given steps.csv --count 4 --out next.csv")
    assert [row["light"] for row in read("next.csv")] == ["red", "green", "amber", "red"]


@pytest.mark.parametrize("train", ["", "estimator pseudo_likelihood"])
def test_it_resumes_to_the_same_bytes(shop, train):
    config(f"schedule constant  {train}")
    run("train run.info --out whole --set train.epochs=4")
    run("train run.info --out parts --set train.epochs=2")
    run("train run.info --out parts --set train.epochs=4 --resume")
    assert Path("parts/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_what_it_cannot_do_is_refused_with_the_cure(shop):
    config()
    refused("train run.info --set model.given=haet --out run", "model.given", "heat")
    refused("train run.info --set model.given=a,b,c,d,day,heat --out run", "some but not all")
    refused("train run.info --set model=bm --out run", "bm")
    refused("train run.info --set train.estimator=exact --out run", "use likelihood or pseudo_likelihood")
    refused("train run.info --set data.lags=5000 --out run", "lower data.lags")
    refused("train run.info --set data.lags=1 --set data.split_by=day --out run", "one series")
    refused("train run.info --set train.sampler=pmcmc --out run", "use pcd")
    run("train run.info --set train.epochs=1 --out run")
    refused("train run.info --set model.from=run --set model.given=day --out next", "given other columns")
    refused("train run.info --set model.from=run --set data.lags=2 --out next", "the model has 0")
    run("train run.info --set model.from=run --set train.epochs=1 --out next")
    refused("score run --data shop.csv --with ais --out scores.csv", "--with")
    refused("sample run --count 5 --out new.csv", "--given")
    refused(f"sample run --given {save('half.csv', ['day'], [['sun']])} --out new.csv", "heat")
    refused("couplings run --data shop.csv --out pairs.csv", "covariates")
    run("train --set data.train=shop.csv --set model.visible=auto --set train.epochs=1 --out plain")
    refused("sample plain --given shop.csv --out new.csv", "no covariates")


def test_without_a_config_it_finds_what_the_covariates_do_not_explain(shop):
    summary = result(f"train --data {shop} --set model.given=day,heat --out run")
    assert len(summary["trials"]) > 2 and not summary["verdict"]["warnings"]
    assert np.abs(np.exp(scores(all_rows("sat", 20))) - true_law("sat", 20)).sum() / 2 < 0.08
    assert {path.name for path in Path("run/pictures").glob("histogram*.svg")} == {
        f"histogram-{n}.svg" for n in (1, 3, 4, 6)
    }


def test_a_comparison_does_not_rank_it_against_a_model_of_all_columns(shop):
    write(
        "c.info",
        'data { train "shop.csv" }  model { visible auto  hidden { units 2 } }  train { epochs 1 }\n'
        'evaluate { exact { } }  compare { seeds 2  variants { all { }  some { model.given "day" } } }',
    )
    done = run("compare c.info --out cmp --jobs 1")
    assert "given different columns" in done.stdout + done.stderr


def train_on(name, given, hidden=1, epochs=100):
    return run(
        f"train --set data.train={name} --set model.given={given} --set model.visible=gaussian "
        f"--set model.hidden.units={hidden} --set train.epochs={epochs} --set data.missing=keep --out run"
    )


def test_a_missing_covariate_is_summed_out_under_its_law_given_the_others():
    """All four columns are jointly normal, so each marginal has a closed form. The size pins the price down."""
    random = np.random.default_rng(4)
    loadings = np.array([[40, 0, 0, 0], [1, 1, 0, 0], [200, 0, 20, 0], [80, 0, 0, 30]])
    centre, covariance = np.array([300, 5, 2500, 900]), loadings @ loadings.T
    header = ["size", "rooms", "price", "tax"]
    rows = (centre + random.normal(size=(3000, 4)) @ loadings.T).round(2).astype(object)
    rows[:600, 0] = ""
    save("houses.csv", header, random.permutation(rows))
    train_on("houses.csv", "size,rooms", hidden=2, epochs=200)

    def log_normal(row, known):
        block, offset = covariance[np.ix_(known, known)], (row - centre)[known]
        return -(offset @ np.linalg.solve(block, offset) + np.linalg.slogdet(2 * np.pi * block)[1]) / 2

    asked = centre + random.normal(size=(60, 4)) @ loadings.T
    for given in ([0, 1], [1], []):
        cells = [[value if col in [*given, 2, 3] else "" for col, value in enumerate(row)] for row in asked]
        errors = scores(save("some.csv", header, cells)) - [
            log_normal(row, [*given, 2, 3]) - log_normal(row, given) for row in asked
        ]
        assert abs(errors.mean()) < 0.15 and errors.std() < 0.3

    # The price tells the size, and so the tax.
    save("gap.csv", header, [["", "", 2900, ""]])
    slope = covariance[2, 3] / covariance[2, 2]
    run("complete run --data gap.csv --as mean --out mean.csv")
    assert float(read("mean.csv")[0]["tax"]) == pytest.approx(900 + 400 * slope, abs=10)
    save("gap.csv", header, [["", 5, "", ""], ["", 7, "", ""]])
    run("complete run --data gap.csv --as samples --count 2000 --out draws.csv")
    prices = np.array([float(row["price"]) for row in read("draws.csv")]).reshape(2, -1)
    assert prices.mean(1) == pytest.approx([2500, 2700], abs=20)
    assert prices.std(1) == pytest.approx([143, 143], rel=0.1)


def test_a_missing_word_among_the_covariates_gives_the_mixture_of_its_laws(shop):
    run(f"train {config()} --out run")
    days = [row["day"] for row in read(shop)]
    mixture = sum(days.count(day) / len(days) * np.exp(scores(all_rows(day, 20))) for day in DAYS)
    assert np.exp(scores(all_rows("", 20))) == pytest.approx(mixture, rel=0.05)


def test_a_covariate_that_most_rows_lack_has_its_estimate_in_training_and_in_answers():
    """Given the rooms alone, the price has a variance of 50² + 20²; given the size too, of 20²."""
    random = np.random.default_rng(6)
    rooms, rest, noise = random.normal(size=(3, 2000))
    rows = np.column_stack([300 + 40 * rooms + 10 * rest, rooms, 200 * rooms + 50 * rest + 20 * noise])
    rows = rows.round(2).astype(object)
    rows[random.random(2000) < 0.7, 0] = ""
    save("houses.csv", ["size", "rooms", "price"], rows)
    done = train_on("houses.csv", "size,rooms")
    assert "too many rows lack" in done.stdout + done.stderr
    prices = np.arange(-200, 601, 2)
    density = np.exp(scores(save("grid.csv", ["size", "rooms", "price"], [["", 1, price] for price in prices])))
    assert 2 * density.sum() == pytest.approx(1, abs=1e-3)
    assert 2 * density @ prices == pytest.approx(200, abs=15)
    assert -np.log(2 * np.pi * np.e * (50**2 + 20**2)) / 2 - 0.1 < scores("houses.csv").mean()


def means_of(header, rows):
    run(f"complete run --data {save('asked.csv', header, rows)} --as mean --out means.csv --force")
    return [float(row[header[-1]]) for row in read("means.csv")]


def test_a_covariate_that_most_rows_lack_keeps_its_effect_and_another_is_still_summed_out():
    random = np.random.default_rng(7)
    b, rest, c, noise = random.normal(size=(4, 2000))
    a = b + 0.3 * rest
    rows = np.column_stack([a, b, c, 10 * a + 30 * c + noise]).round(3).astype(object)
    rows[random.random(2000) < 0.7, 0] = ""
    rows[0, 2] = ""
    header = ["a", "b", "c", "y"]
    train_on(save("rows.csv", header, rows), "a,b,c")
    assert means_of(header, [[0.5, 0, 0, ""], [-0.5, 0, 0, ""], ["", 1, 0, ""]]) == pytest.approx([5, -5, 10], abs=1)
    expected = -np.log(2 * np.pi * 30**2) / 2 - 1 / 2
    assert scores(save("one.csv", header, [[0, 0, "", 30]])) == pytest.approx([expected], abs=0.3)


def test_a_word_whose_rows_all_lack_a_covariate_is_learned_and_a_new_word_is_summed_out():
    random = np.random.default_rng(8)
    levels = {"north": 0, "south": 20, "east": 40}
    words, a = random.choice(list(levels), 1500), random.normal(size=1500).round(3)
    rows = [
        ["" if word == "east" else x, word, levels[word] + random.normal()] for word, x in zip(words, a, strict=True)
    ]
    header = ["a", "side", "y"]
    train_on(save("rows.csv", header, [*rows, [0, "nroth", 0]]), "a,side")
    assert means_of(header, [["", "east", ""], [0, "south", ""]]) == pytest.approx([40, 20], abs=1)
    new, blank = scores(save("new.csv", header, [[0, "west", 20], [0, "", 20]]))
    assert [new, blank] == pytest.approx([np.log(1 / 3) - np.log(2 * np.pi) / 2] * 2, abs=0.3)
