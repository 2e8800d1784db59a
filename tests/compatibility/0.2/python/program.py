"""A user's script. It stores its models in the working folder, with the answers that they gave."""

import pickle
from pathlib import Path
from typing import Any

import harmonium
import numpy as np
import pandas as pd


class Gibbs(harmonium.Sampler):  # type: ignore[misc]
    def start(self, rbm: Any, chains: int, rng: np.random.Generator) -> None:
        self.visible = rbm.sample_base(chains)

    def advance(self, rbm: Any, data: Any, rng: np.random.Generator) -> Any:
        for _ in range(self.steps):
            self.visible = rbm.sample_visible(rbm.sample_hidden(self.visible))
        return self.visible


class Energy(harmonium.Measure):  # type: ignore[misc]
    def measure(self, rbm: Any, rows: Any, rng: np.random.Generator) -> float:
        return float(rbm.free_energy(rows).mean())


random = np.random.default_rng(0)
is_wet = random.random(60) < 0.4
days = pd.DataFrame({"sky": np.where(is_wet, "grey", "clear"), "rain": random.normal(8 * is_wet, 1)})
bits = ((random.random((60, 5)) < 0.1) ^ is_wet[:, None]).astype(float)

table = harmonium.RBM(hidden=2, epochs=200, batch_size=20, learning_rate=0.1, validation_fraction=0, random_state=1)
table.fit(days, sample_weight=1 + is_wet, callback=lambda epoch: False)
assert table.verdict_["value"] > table.verdict_["independent"]
assert table.complete(pd.DataFrame({"rain": [8.0], "sky": [None]}))["sky"].tolist() == ["grey"]
assert list(table.sample(3, steps=5).columns) == ["sky", "rain"]
assert table.evaluate(days, measures=["exact"])["exact"]["value"] < 0
assert "<html" in table.report()
table.save("table.safetensors")
assert np.allclose(harmonium.load("table.safetensors").score_samples(days), table.score_samples(days))

classifier = harmonium.RBMClassifier(hidden=3, epochs=50, config={"verdict": False}).fit(bits, days["sky"])
stream = harmonium.RBM(hidden=2).partial_fit(bits)
drop_in = harmonium.BernoulliRBM(n_components=2, n_iter=3, random_state=0).fit(bits)
assert drop_in.to_rbm().score(bits) < 0

config = {"train": {"epochs": 5, "sampler": Gibbs}, "evaluate": ["exact", Energy], "verdict": False}
assert harmonium.train(config, data=bits).summary_["train"]["exact"]["value"] < 0
study = {"data.train.type": "bars_and_stripes", "train.epochs": 5, "compare": {"seeds": 2}}
assert len(harmonium.compare(study, out="comparison")) > 0

questions = [
    (table, "score_samples", days),
    (classifier, "predict_proba", bits),
    (stream, "transform", bits),
    (drop_in, "transform", bits),
]
for name, (model, method, rows) in zip(["table", "classifier", "stream", "drop_in"], questions, strict=True):
    Path(f"{name}.pickle").write_bytes(pickle.dumps((model, method, rows, getattr(model, method)(rows))))
