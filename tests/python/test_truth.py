"""The package gives the known truth of a model that it cannot enumerate."""

from pathlib import Path

import harmonium
import numpy as np
import pytest


def test_scores_samples_and_completions_of_a_planted_model(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "cli")
    from planted import Planted
    from program import write_model

    planted = Planted(1)
    write_model("m.safetensors", planted.tensors)
    model = harmonium.load("m.safetensors")
    rows = planted.sample(4).astype(float)
    for row, count in zip(rows, [1, 40, 460, 475], strict=True):
        row[:count] = np.nan
    log_p, means = zip(*map(planted.given, rows), strict=True)
    assert model.score_samples(rows) == pytest.approx(log_p, abs=0.3)
    assert abs(model.complete(rows, how="mean") - means).max() < 0.17
    assert planted.shares_of(model.sample(2000, steps=20, random_state=0)) == pytest.approx(planted.shares, abs=0.05)
