"""Conditional models take frames and arrays as the command line takes files."""

import pickle

import numpy as np
import pandas as pd
import pytest
from harmonium import RBM


def test_a_frame_of_covariates_gets_a_sample_for_each_row():
    random = np.random.default_rng(0)
    day = random.choice(["work", "rest"], 1000)
    frame = pd.DataFrame({"late": (day == "rest") ^ (random.random(1000) < 0.1), "day": day})
    model = RBM(2, epochs=100, random_state=1, config={"model.given": "day"}).fit(frame)
    both = pd.DataFrame({"late": [False, True], "day": "rest"})
    assert np.exp(model.score_samples(both)) == pytest.approx([0.1, 0.9], abs=0.04)
    drawn = model.sample(given=frame[["day"]])
    assert list(drawn.day) == list(day) and drawn.late.dtype == bool
    assert (drawn.late == (day == "rest")).mean() == pytest.approx(0.9, abs=0.04)
    with pytest.raises(ValueError, match="given"):
        model.sample(3)


@pytest.mark.parametrize("form", [np.asarray, lambda rows: pd.DataFrame(rows, columns=list("abc"))])
def test_a_series_is_scored_completed_and_continued_in_its_own_columns(form):
    rows = np.eye(3)[np.arange(600) % 3]
    model = RBM(2, epochs=200, learning_rate=0.5, random_state=1, config={"data.lags": 2}).fit(form(rows))
    model = pickle.loads(pickle.dumps(model))
    assert model.n_features_in_ == 3 and model.transform(form(rows)).shape == (600, 2)
    assert model.score_samples(form(rows))[2:].min() > -0.1
    gapped = rows[:6].copy()
    gapped[5, 1:] = np.nan
    assert np.array_equal(model.complete(form(gapped)), rows[:6])
    assert np.array_equal(model.sample(4, given=form(rows)), rows[:4])
