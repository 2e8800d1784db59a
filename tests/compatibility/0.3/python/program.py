"""A user's script. It stores its models in the working folder, with the answers that they gave."""

import pickle
from pathlib import Path
from typing import Any

import harmonium
import numpy as np
import pandas as pd


class Contrast(harmonium.Objective):  # type: ignore[misc]
    better = "higher"

    def measure(self, rbm: Any, rows: Any, rng: np.random.Generator) -> float:
        return float(-np.logaddexp(0, rbm.free_energy(rows) - rbm.free_energy(rng.permuted(rows, axis=0))).mean())

    def gradient(self, rbm: Any, rows: Any, rng: np.random.Generator) -> Any:
        noise = rng.permuted(rows, axis=0)
        wrong = 1 / (1 + np.exp(rbm.free_energy(noise) - rbm.free_energy(rows)))
        return rbm.free_energy_gradient(noise, wrong) - rbm.free_energy_gradient(rows, wrong)


random = np.random.default_rng(0)
is_suite = random.random(120) < 0.4
arrival = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, 120), unit="D")
stays = pd.DataFrame(
    {
        "room": np.where(is_suite, "suite", "single"),
        "price": np.exp(random.normal(4 + 2 * is_suite, 0.3)).round(),
        "stars": pd.array(
            np.where(random.random(120) < 0.1, np.nan, 2 + 2 * is_suite + random.integers(0, 2, 120)), "Int64"
        ),
        "arrival": arrival,
        "departure": arrival + pd.to_timedelta(random.integers(1, 8, 120), unit="D"),
    }
)
searched = harmonium.RBM(config={"tuner.effort": 0.2}, random_state=1).fit(stays)
assert searched.verdict_["value"] > searched.verdict_["independent"] and searched.summary_["trials"]
drawn = searched.sample(20)
assert (drawn["departure"] > drawn["arrival"]).all() and (drawn.dtypes == stays.dtypes).all()
assert not searched.complete(stays).isna().any(axis=None)

quick: dict[str, Any] = {"hidden": 2, "epochs": 30, "validation_fraction": 0, "random_state": 1}
factors = harmonium.RBM(**quick, config={"model.factors": 1}).fit(stays)
given = harmonium.RBM(**quick, config={"model.given": "room"}).fit(stays[["room", "price"]])

family = ["".join(random.choice(list("AVLG"), 4)) + pair for pair in random.choice(["KE", "EK"], 100)]
protein = harmonium.RBM(**quick | {"epochs": 300}, learning_rate=0.5).fit(family)
assert protein.couplings(family).loc[0, ["i", "j"]].tolist() == [5, 6]
assert len(protein.mutations(family[:1])) > 100 and len(protein.sample(2, temperature=0.5)) == 2

bits = ((random.random((60, 5)) < 0.1) ^ is_suite[:60, None]).astype(float)
contrast = harmonium.RBM(**quick, config={"train.estimator": Contrast}).fit(bits)
assert contrast.machine().free_energy(bits).shape == (60,)

questions = {"searched": (searched, stays), "factors": (factors, stays), "given": (given, stays[["room", "price"]])}
for name, (model, rows) in (questions | {"protein": (protein, family)}).items():
    Path(f"{name}.pickle").write_bytes(pickle.dumps((model, "score_samples", rows, model.score_samples(rows))))
