"""Every form of rows, and answers in the same form."""

import itertools
import pickle

import harmonium
import numpy as np
import pandas as pd
import pytest
from harmonium import RBM, RBMClassifier
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")


def quick(kind=RBM, **changes):
    return kind(**{"hidden": 4, "epochs": 5, "validation_fraction": 0, "config": {"verdict": False}} | changes)


def weights_of(model):
    return model.parameters_["layers.0.weights"]


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda rows: rows.astype(bool),
        lambda rows: rows.astype(">i2"),
        lambda rows: rows.astype(np.float16),
        lambda rows: rows.astype(object),
        lambda rows: np.repeat(rows[::-1], 2, axis=1)[::-1, ::2],
        np.ndarray.tolist,
        sparse.csc_matrix,
        sparse.coo_array,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).astype("Int8"),
    ],
)
def test_every_form_gives_the_same_model(bits, form):
    model, plain = quick().fit(form(bits)), quick().fit(bits)
    np.testing.assert_array_equal(weights_of(model), weights_of(plain))
    np.testing.assert_array_equal(model.transform(form(bits)), plain.transform(bits))


def test_scores_and_features_are_those_of_the_formulas(bits):
    model = quick(epochs=100).fit(bits)
    w, b, c = (model.parameters_[f"layers.0.{name}"] for name in ("weights", "visible.bias", "hidden.bias"))
    states = np.array(list(itertools.product([0.0, 1.0], repeat=10)))
    weights = states @ b + np.logaddexp(0, states @ w + c).sum(1)
    log_p = weights - np.logaddexp.reduce(weights)
    np.testing.assert_allclose(model.score_samples(states), log_p, atol=1e-4)
    np.testing.assert_allclose(model.transform(states), 1 / (1 + np.exp(-states @ w - c)), atol=1e-5)
    gapped = np.ma.masked_array(states[:1], [[False] * 9 + [True]])
    assert model.score(gapped) == pytest.approx(np.logaddexp(log_p[0], log_p[1]), abs=1e-4)
    assert model.evaluate(states, measures=["exact"])["exact"]["value"] == pytest.approx(log_p.mean(), abs=1e-4)


def test_a_table_comes_back_in_its_own_types(birds):
    model = quick(hidden=6, epochs=1500, learning_rate=0.1).fit(birds)
    samples = model.sample(300, steps=50)
    assert list(samples.columns) == list(birds.columns)
    assert samples.dtypes.drop(["grams", "coast"]).equals(birds.dtypes.drop(["grams", "coast"]))
    assert list(samples.coast.cat.categories) == ["west", "east"]
    assert set(samples.ring) <= {10, 20, 30} and (samples.dives == (samples.species == "tern")).mean() > 0.9

    gapped = birds.astype({"dives": "boolean", "grams": "Int64"})
    gapped = gapped.mask(np.arange(300)[:, None] % 7 == np.arange(6))[birds.columns[::-1]]
    before = gapped.copy()
    filled = model.complete(gapped)
    pd.testing.assert_frame_equal(gapped, before)
    assert filled.dtypes.drop("grams").equals(gapped.dtypes.drop("grams")) and filled.index.equals(birds.index)
    assert filled.wing[gapped.wing.notna()].equals(gapped.wing.dropna())
    for name in ("species", "coast", "ring", "dives"):
        assert (filled[name] == birds[name]).all()
    assert (filled.wing - birds.wing).abs().max() < 6

    draws = model.complete(gapped.iloc[4:6], how="samples", count=3)
    assert list(draws.index) == [8, 8, 8, 10, 10, 10] and draws.wing.nunique() == 4


def test_columns_are_matched_by_name(birds):
    model = quick().fit(birds)
    np.testing.assert_array_equal(model.transform(birds[birds.columns[::-1]]), model.transform(birds))
    with pytest.raises(ValueError, match='lacks the column "wing"'):
        model.transform(birds.drop(columns="wing"))
    with pytest.warns(harmonium.HarmoniumWarning, match='row 1, column "species": .* no state of its own for "auk"'):
        new = model.transform(birds.assign(species="auk"))
    np.testing.assert_array_equal(new, model.transform(birds.assign(species=None)))


def test_gaps_in_an_array_are_filled_and_the_rest_stays(bits):
    model = quick(epochs=2000, learning_rate=0.3).fit(bits)
    gaps = np.arange(200)[:, None] % 10 == np.arange(10)
    filled = model.complete(np.where(gaps, np.nan, bits))
    assert (filled[~gaps] == bits[~gaps]).all() and (filled[gaps] == bits[gaps]).mean() > 0.85


@pytest.mark.parametrize("weights", [[3, 1], [0.75, 0.25]])
def test_weights_set_the_probabilities(weights):
    model = quick(epochs=3000, learning_rate=0.3, objective="exact").fit([[1, 1, 0], [0, 0, 1]], sample_weight=weights)
    assert np.exp(model.score_samples([[1, 1, 0], [0, 0, 1]])) == pytest.approx([0.75, 0.25], abs=0.06)


def test_partial_fit_learns_as_fit_does(bits):
    """At a constant rate the last model of a run is a draw, so each way is judged by its mean over seeds."""
    scores = []
    for seed in range(4):
        settings = {"learning_rate": 0.5, "batch_size": 20, "random_state": seed}
        model = quick(**settings)
        for _, batch in itertools.product(range(80), np.split(bits, 10)):
            model.partial_fit(batch)
        whole = quick(epochs=80, config={"train.schedule": "constant", "train.balance": False}, **settings).fit(bits)
        scores.append([model.score(bits), whole.score(bits)])
    in_parts, at_once = np.mean(scores, axis=0)
    assert in_parts > at_once - 0.2 > whole.verdict_["independent"] + 0.5


@pytest.mark.parametrize("sampler", ["cd", "pt", "ptt", "fpcd"])
def test_partial_fit_goes_on_from_a_fit_with_batches_of_any_size_and_gaps(bits, sampler):
    bits[0, 0] = np.nan
    model = quick(sampler=sampler, learning_rate=0.3, batch_size=10).fit(bits)
    before = model.score(bits)
    for _, batch in itertools.product(range(25), np.split(bits, [30, 170])):
        model.partial_fit(batch)
    assert model.score(bits) > before + 0.1


def test_a_classifier_learns_classes_that_its_first_batch_lacks(birds):
    rows, labels = birds[["wing", "grams"]], birds.ring.astype(int).astype(str).replace("10", "100")
    model = quick(RBMClassifier).partial_fit(rows[labels != "30"], labels[labels != "30"], classes=labels.unique())
    for _ in range(60):
        model.partial_fit(rows, labels)
    assert list(model.classes_) == ["100", "20", "30"] and model.score(rows, labels) > 0.95


def test_a_discriminative_classifier_answers_only_about_labels(birds):
    rows = birds[["coast", "wing", "grams"]]
    fitted = quick(RBMClassifier, epochs=200).fit(rows, birds.species)
    fitted.save("model.safetensors")
    for model in (fitted, pickle.loads(pickle.dumps(fitted)), harmonium.load("model.safetensors")):
        for question, argument in (("complete", rows), ("sample", 2), ("score_samples", rows)):
            with pytest.raises(ValueError, match='pass objective="likelihood"') as refusal:
                getattr(model, question)(argument)
            assert "iloc" not in str(getattr(refusal.value, "__notes__", ""))
        assert not hasattr(model, "score_samples")
    assert fitted.score(rows.assign(coast=np.nan), birds.species) > 0.95
    hybrid = quick(RBMClassifier, objective={"type": "discriminative", "generative": 0.1}).fit(rows, birds.species)
    assert np.isfinite(hybrid.score_samples(rows)).all()


def test_a_discriminative_classifier_averages_over_a_missing_cell(birds):
    rows = birds[["coast", "wing", "grams"]]
    model = quick(RBMClassifier, epochs=200).fit(rows, birds.species)
    asked = rows[:12].assign(coast=[None, "east", "west"] * 4)
    expected = sum(
        share * model.predict_proba(asked.fillna({"coast": coast}))
        for coast, share in rows.coast.value_counts(normalize=True).items()
        if share > 0
    )
    assert model.predict_proba(asked) == pytest.approx(expected, abs=0.1)
    # Rows like these are told apart beyond doubt. With a cell missing, the model must not be as sure of a wrong class.
    truth = birds.species.to_numpy()[:, None] == model.classes_
    for gap in ("wing", "grams"):
        assert model.predict_proba(rows.assign(**{gap: np.nan}))[truth].min() > 0.1
    unknown = model.predict_proba(rows[:2].assign(coast=np.nan, wing=np.nan, grams=np.nan))
    assert np.array_equal(unknown[0], unknown[1]) and unknown.min() > 0.1


def test_a_classifier_takes_gaps_and_samples_a_class(birds):
    rows = birds.drop(columns="species").assign(wing=birds.wing.mask(birds.index % 10 == 0))
    model = quick(RBMClassifier, epochs=1500).fit(rows, birds.species)
    assert model.score(rows, birds.species) > 0.95
    # Only terns dive, and they are a third of the rows. So small a model learns that roughly.
    diving = {name: model.sample(1000, label=name, sampler="pt").dives.mean() for name in ("tern", "gull")}
    assert diving["gull"] < 1 / 3 and diving["tern"] > 2 / 3


@pytest.mark.parametrize(
    ("error", "message", "action"),
    [
        (ValueError, 'did you mean "pcd"', lambda rows: quick(sampler="pcdd").fit(rows)),
        (ValueError, "train.epochs", lambda rows: quick(epochs=-1).fit(rows)),
        (ValueError, 'did you mean "batch"', lambda rows: quick(config={"train": {"bach": 3}}).fit(rows)),
        (ValueError, "row 201, column 1 is infinite", lambda rows: quick().fit(np.r_[rows, [[1e300] * 10]])),
        (ValueError, "row 1: the weight is -1", lambda rows: quick().fit(rows, sample_weight=-np.ones(200))),
        (ValueError, "units take", lambda rows: quick().fit(rows).transform(rows + 5)),
        (ValueError, "at least 1", lambda rows: quick().fit(rows).sample(0)),
        (ValueError, "values", lambda rows: quick().fit(rows).transform(pd.DataFrame(rows[:, :3]))),
        (ValueError, "at least one row", lambda rows: quick().fit(pd.DataFrame())),
        (ValueError, "absent.safetensors", lambda rows: harmonium.load("absent.safetensors")),
        (TypeError, "'day' holds period", lambda rows: quick().fit(pd.DataFrame({"day": [pd.Period("2024")]}))),
        (TypeError, "a config holds", lambda rows: quick(sampler=object()).fit(rows)),
        (RuntimeError, "diverged", lambda rows: quick(visible="gaussian", learning_rate=1e30).fit(rows)),
    ],
)
def test_bad_input_is_an_exception_with_the_engines_message(bits, error, message, action):
    with pytest.raises(error, match=message):
        action(bits)


def test_a_rows_weight_goes_with_it_into_one_split():
    noise = np.random.default_rng(0).integers(0, 2, (60, 30))
    model = RBM(12, epochs=300, learning_rate=0.2, sampler="pcd", batch_size=20, validation_fraction=0.2)
    assert model.fit(noise, sample_weight=np.full(60, 10)).verdict_["value"] < 30 * np.log(0.5) + 0.5
    with pytest.warns(harmonium.HarmoniumWarning, match="flatters the verdict"):
        model.fit(noise[:10], sample_weight=np.full(10, 10))


def test_a_range_of_rows_is_that_of_the_users_order():
    for order in (1, -1):
        rows = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 20, axis=0)[::order]
        model = quick(config={"data.only": "1-20"}, visible="bernoulli").fit(rows)
        assert list(model.parameters_["layers.0.visible.bias"] > 0) == list(rows[0])


@pytest.mark.parametrize("classes", [[False, True], [0.0, 1.0], ["10", "2"], [10, 2]])
def test_a_saved_classifier_keeps_the_type_of_its_labels(bits, classes):
    model = quick(RBMClassifier, objective="likelihood").fit(bits, np.array(classes)[bits[:, 0].astype(int)])
    model.save("model.safetensors")
    loaded = harmonium.load("model.safetensors")
    assert list(map(repr, loaded.classes_.tolist())) == list(map(repr, sorted(classes)))
    np.testing.assert_array_equal(loaded.predict_proba(bits), model.predict_proba(bits))
    assert loaded.sample(2, label=classes[1]).shape == (2, 10) and loaded.notes_ == []


def test_a_saved_table_keeps_its_types_and_a_later_one_may_have_others():
    days = pd.Categorical([20240101, 20240102, 20240101] * 40)
    table = pd.DataFrame({"zip": ["01234", "02134", "10001"] * 40, "open": [True, False] * 60, "day": days})
    model = quick().fit(table)
    model.save("model.safetensors")
    for each in (model, harmonium.load("model.safetensors")):
        drawn = each.sample(50)
        assert set(drawn.zip) == set(table.zip) and set(drawn.day) == set(days) and drawn.open.dtype == bool
        retyped = table.astype({"day": int, "open": "category"})
        np.testing.assert_array_equal(each.score_samples(retyped), model.score_samples(table))


def test_question_marks_are_gaps_and_sparse_columns_come_back(birds):
    marked = birds[["species", "grams"]].astype(str).mask(birds.wing > 41, "?")
    model = quick().fit(marked)
    gapped = birds[["species", "grams"]].mask(birds.wing > 41)
    np.testing.assert_equal(model.parameters_, quick().fit(gapped).parameters_)
    assert quick().fit(pd.get_dummies(birds.species, sparse=True)).sample(2).shape == (2, 3)


def test_doubtful_columns_and_a_changed_objective_are_told_of(birds):
    for column, message in (
        (birds.index.astype(str) + "th", "as an ID is"),
        (birds.index**2 + 20240101, "more digits"),
    ):
        with pytest.warns(harmonium.HarmoniumWarning, match=f"column 'odd' .*{message}"):
            quick(epochs=1).fit(birds.assign(odd=column))
    with pytest.warns(harmonium.HarmoniumWarning, match="trains on the likelihood"):
        quick(RBMClassifier, epochs=1).fit(birds[["wing", "grams"]].assign(wing=birds.wing.shift()), birds.species)
    with pytest.raises(ValueError, match=r"X\.drop\(columns"):
        quick(epochs=1).fit(birds).score(birds.assign(odd=1))


def test_draws_repeat_only_with_a_seed(bits):
    model = quick().fit(bits)
    assert not np.array_equal(model.sample(20), model.sample(20))
    assert np.array_equal(model.sample(20, random_state=3), model.set_params(random_state=3).sample(20))
