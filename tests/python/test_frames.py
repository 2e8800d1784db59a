"""Frames of polars and pyarrow are taken as those of pandas are, and come back as what they were."""

import pickle
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import harmonium
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from harmonium import RBM, BernoulliRBM, RBMClassifier

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")
FORMS = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}
ANSWERS = {"polars": pl.DataFrame, "lazy": pl.DataFrame, "arrow": pa.Table, "batch": pa.Table}


def quick(kind=RBM, **changes):
    return kind(**{"hidden": 4, "epochs": 20, "validation_fraction": 0, "config": {"verdict": False}} | changes)


@pytest.fixture
def table(birds):
    """polars has no categories that are numbers."""
    return birds.assign(ring=birds.ring.cat.rename_categories(lambda ring: f"r{ring}")).reset_index(drop=True)


@pytest.mark.parametrize("form", FORMS)
def test_any_frame_gives_the_model_and_the_answers_of_pandas(table, form):
    convert = FORMS[form]
    plain, model = quick().fit(table), quick().fit(convert(table))
    np.testing.assert_equal(model.parameters_, plain.parameters_)
    assert list(model.feature_names_in_) == list(table.columns)
    swapped = convert(table[table.columns[::-1]])
    for each in (plain, model):
        np.testing.assert_array_equal(each.score_samples(swapped), plain.score_samples(table))
        np.testing.assert_array_equal(each.transform(swapped), plain.transform(table))
    with pytest.raises(ValueError, match='lacks the column "wing"'):
        model.score(convert(table.drop(columns="wing")))

    model.save("model.safetensors")
    expected = plain.sample(20, random_state=1).to_dict("list")
    for each in (model, pickle.loads(pickle.dumps(model)), harmonium.load("model.safetensors")):
        drawn = each.sample(20, random_state=1)
        assert isinstance(drawn, ANSWERS[form]) and drawn.to_pandas().to_dict("list") == expected

    gapped = table.astype({"dives": "boolean", "grams": "Int64"}).mask(np.arange(300)[:, None] % 7 == np.arange(6))
    for options in ({}, {"how": "samples", "count": 2, "random_state": 1}):
        filled = plain.complete(convert(gapped), **options)
        assert isinstance(filled, ANSWERS[form])
        assert filled.to_pandas().to_dict("list") == plain.complete(gapped, **options).to_dict("list")
    assert isinstance(model.complete(gapped), pd.DataFrame)


@pytest.mark.parametrize("form", FORMS)
def test_every_way_in_matches_columns_by_name(table, form):
    convert, numbers = FORMS[form], table[["wing", "grams"]]
    straight, swapped = convert(numbers), convert(numbers[["grams", "wing"]])
    np.testing.assert_equal(
        quick().partial_fit(straight).partial_fit(swapped).parameters_,
        quick().partial_fit(numbers).partial_fit(numbers).parameters_,
    )
    classifier = quick(RBMClassifier).fit(straight, pl.Series(table.species.tolist(), dtype=pl.Categorical))
    expected = quick(RBMClassifier).fit(numbers, table.species).predict_proba(numbers)
    np.testing.assert_array_equal(classifier.predict_proba(swapped), expected)
    config = {"train.epochs": 5, "model": {"hidden.units": 2, "visible": "gaussian"}, "evaluate": ["exact"]}
    trained = harmonium.train(config, straight, test=swapped)
    value = trained.summary_["train"]["exact"]["value"]
    assert trained.summary_["test"]["exact"]["value"] == pytest.approx(value)
    assert trained.evaluate(swapped, measures=["exact"])["exact"]["value"] == pytest.approx(value)
    bits = (numbers > numbers.median()).astype(float)
    drop_in = BernoulliRBM(2, n_iter=1).fit(convert(bits))
    with pytest.raises(ValueError, match="feature names"):
        drop_in.transform(convert(bits[["grams", "wing"]]))
    assert isinstance(drop_in.to_rbm().sample(2), ANSWERS[form])


@pytest.fixture
def typed():
    return pl.DataFrame(
        {
            "size": pl.Series(["small", "large"] * 30, dtype=pl.Enum(["small", "huge", "large"])),
            "town": pl.Series(["Ulm", "Bonn"] * 30, dtype=pl.Categorical),
            "word": ["a", "b"] * 30,
            "open": [True, False] * 30,
            "flag": pl.Series([1, 0] * 30, dtype=pl.UInt8),
            "length": pl.Series(np.linspace(0, 1, 60), dtype=pl.Float32),
            "price": [Decimal(cents) / 100 for cents in range(101, 161)],
        }
    )


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.DataFrame.to_arrow])
def test_complete_keeps_the_types_and_the_given_cells(typed, convert):
    model = quick().fit(convert(typed))
    gapped = convert(typed.select(pl.when(pl.int_range(60) % 7 != n).then(pl.nth(n)) for n in range(7)))
    filled = model.complete(gapped)
    assert filled.schema == gapped.schema
    for before, after in zip(pl.DataFrame(gapped), pl.DataFrame(filled), strict=True):
        assert after.null_count() == 0 < before.null_count()
        assert after.filter(before.is_not_null()).to_list() == before.drop_nulls().to_list()


def test_a_column_widens_for_a_value_that_it_cannot_hold(typed):
    model = quick().fit(typed)
    assert model.sample(3).schema["size"] == pl.Enum(["small", "large"])
    asked = typed.head(2).with_columns(
        size=pl.Series([None, None], dtype=pl.Enum(["other"])), word=None, length=pl.Series([None, 1], dtype=pl.Int8)
    )
    filled = model.complete(asked)
    assert set(filled["size"]) <= {"small", "large"} and set(filled["word"]) <= {"a", "b"}
    assert filled["length"].dtype == pl.Float64 and filled["length"][1] == 1 and filled["length"][0] % 1 > 0
    assert model.complete(typed.with_columns(length=float("nan")))["length"].is_finite().all()
    with pytest.raises(TypeError, match="'tags' holds List"):
        quick().fit(typed.with_columns(tags=[1, 2]))


@pytest.mark.parametrize("form", ["pandas", "polars", "enum", "arrow", "pandas on arrow"])
def test_categories_that_no_training_row_has_are_not_kept(form):
    names = ["cat", "dog"] * 30 + ["ann@example.org"] * 2
    frame = pd.DataFrame({"kind": pd.Categorical(names), "weight": np.linspace(1, 2, 62)})
    frame = {
        "pandas": lambda: frame,
        "polars": lambda: pl.from_pandas(frame),
        "enum": lambda: pl.from_pandas(frame).cast({"kind": pl.Enum(sorted(set(names)))}),
        "arrow": lambda: pa.Table.from_pandas(frame),
        "pandas on arrow": lambda: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    }[form]()
    for model in (quick().fit(frame[:60]), quick(config={"data.only": "1-60", "verdict": False}).fit(frame)):
        model.save("model.safetensors")
        for stored in (pickle.dumps(model), Path("model.safetensors").read_bytes(), pickle.dumps(model.sample(5))):
            assert b"ann@" not in stored
        assert b"dog" in pickle.dumps(model)


def test_polars_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import harmonium, polars as pl
rows = pl.DataFrame({"sky": ["clear", "grey"] * 20, "rain": [0, 1] * 20})
model = harmonium.RBM(2, epochs=500, learning_rate=0.5, validation_fraction=0).fit(rows)
assert model.complete(pl.DataFrame({"rain": [1], "sky": [None]}))["sky"].to_list() == ["grey"]
assert model.sample(3).schema == rows.schema
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
