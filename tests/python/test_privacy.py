"""A frame's columns are judged as a file's are, and no name is kept."""

import pickle

import harmonium
import numpy as np
import pandas as pd
import pytest
from harmonium import RBM, RBMClassifier
from sklearn.compose import make_column_transformer

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.VerdictWarning")
QUICK = {"hidden": 2, "epochs": 2, "validation_fraction": 0}


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": np.arange(1001, 1121),
            "email": [f"secret{row}@example.org" for row in range(120)],
            "town": random.choice(["Oslo", "Rome"], 120),
            "kg": random.normal(70, 9, 120).round(1),
        }
    )
    frame.loc[[3, 7], "email"] = None
    frame.loc[:9, "town"] = [f"secret village {row}" for row in range(10)]
    return frame


def fitted(frame, **options):
    with pytest.warns(UserWarning, match="left out of the model"):
        return RBM(**QUICK).fit(frame, **options)


def test_a_frame_gives_the_model_of_its_file(people, tmp_path):
    people.loc[120] = [None, "Total", None, people.kg.sum()]
    people.to_csv(tmp_path / "people.csv", index=False)
    config = {"model.visible": "auto", "data.missing": "keep", "train.epochs": 2, "model.hidden.units": 2}
    with pytest.warns(UserWarning, match="'(id|email)' is left out"):
        model = harmonium.train(config | {"verdict": False}, people)
    other = harmonium.train(config | {"verdict": False}, tmp_path / "people.csv")
    assert list(model.feature_names_in_) == list(other.feature_names_in_) == ["town", "kg"]
    assert all(np.array_equal(entry, other.parameters_[name]) for name, entry in model.parameters_.items())


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_no_name_reaches_a_pickle_a_file_a_report_or_a_sample(people, tmp_path, dtype):
    people.loc[20:22, "town"], people.loc[110:, "town"] = "secret weightless", "secret sliced"
    frame = people.astype({"email": dtype, "town": dtype}).iloc[:110]
    model = fitted(frame, sample_weight=(frame.town != "secret weightless").astype(float))
    model.save(tmp_path / "model.safetensors")
    assert "secret" not in model.report()
    assert b"secret" not in pickle.dumps(model) + (tmp_path / "model.safetensors").read_bytes()
    for own in (model, harmonium.load(tmp_path / "model.safetensors")):
        assert set(own.sample(500, steps=5).town) == {"Oslo", "Rome", "(other)"}


@pytest.mark.filterwarnings("ignore:.*no state of its own")
def test_complete_keeps_ids_and_new_words(people):
    model = fitted(people)
    asked = pd.DataFrame({"id": [7, 8], "email": [None, "x"], "town": ["Lima", None], "kg": [np.nan, 60]})
    filled = model.complete(asked)
    assert filled[["id", "email"]].equals(asked[["id", "email"]])
    assert filled.town[0] == "Lima" and filled.town[1] in ("Oslo", "Rome") and 50 < filled.kg[0] < 90
    plain = RBM(**QUICK).fit(people[["town", "kg"]][10:])
    asked = asked[["town", "kg"]]
    assert plain.complete(asked).town[0] == "Lima" and np.isfinite(plain.score_samples(asked)).all()


def test_a_model_that_left_out_an_id_names_its_features_among_other_steps(people):
    steps = make_column_transformer((RBM(**QUICK), list(people.columns)))
    with pytest.warns(UserWarning, match="left out of the model"):
        steps.fit(people)
    assert list(steps.get_feature_names_out()) == ["rbm__rbm0", "rbm__rbm1"]


def test_whole_weights_hide_no_id(people):
    assert b"@example" not in pickle.dumps(fitted(people[10:40], sample_weight=[2] * 30))


@pytest.mark.parametrize("dtype", [object, str])
def test_a_class_that_occurs_once_is_not_stored(people, dtype):
    labels = people.town.to_numpy().astype(dtype)
    model = RBMClassifier(**QUICK).fit(people[["kg"]], labels)
    model.save("model.safetensors")
    assert b"secret" not in pickle.dumps(model)
    for own in (model, harmonium.load("model.safetensors")):
        assert list(own.classes_) == ["(other)", "Oslo", "Rome"]
        assert own.predict_proba(people[["kg"]]).sum(axis=1) == pytest.approx(1)


def test_partial_fit_keeps_the_classes_that_it_is_told(people):
    classes = ["Lima", "Oslo", "Rome"]
    model = RBMClassifier(**QUICK).partial_fit(people[["kg"]][10:], people.town[10:], classes=classes)
    assert list(model.classes_) == classes


def test_rare_codes_come_back_as_missing():
    frame = pd.DataFrame({"zip": pd.Categorical([10, 20] * 30 + [31, 32, 33, 34]), "bit": [0, 1] * 32})
    drawn = RBM(**QUICK).fit(frame).sample(500, steps=5).zip
    assert set(drawn.dropna()) == {10, 20} and drawn.hasnans


def test_missing_values_are_filled():
    rows = np.random.default_rng(0).choice([0, 1, 9], (60, 3))
    model = RBM(**QUICK, config={"data.missing_values": 9}).fit(rows)
    for given in (rows, pd.DataFrame(rows)):
        filled = np.asarray(model.complete(given))
        assert set(filled.flat) == {0, 1} and (filled == rows)[rows != 9].all()
