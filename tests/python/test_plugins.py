"""Samplers and measures that are written in Python."""

import harmonium
import numpy as np
import pytest
from harmonium import RBM

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")


class Gibbs(harmonium.Sampler):
    options = {"heat": 1.0}

    def start(self, rbm, chains, rng):
        self.hidden = rbm.sample_hidden(rbm.sample_base(chains))

    def advance(self, rbm, data, rng):
        visible = rbm.sample_visible(self.hidden * self.heat)
        self.hidden = rbm.sample_hidden(visible)
        return visible


class Likelihood(harmonium.Measure):
    better = "higher"
    is_log_likelihood = True
    options = {"shift": 0.0}

    def require_applicable(self, rbm):
        if set(rbm.visible_types + rbm.hidden_types) != {"bernoulli"}:
            raise ValueError("it needs bits")

    def measure(self, rbm, rows, rng):
        width = len(rbm.visible_bias)
        states = (np.arange(2**width)[:, None] >> np.arange(width)) & 1
        weights = states @ rbm.visible_bias + np.logaddexp(0, states @ rbm.weights + rbm.hidden_bias).sum(1)
        return -rbm.free_energy(rows).mean() - np.logaddexp.reduce(weights) + self.shift


def test_check_tells_right_from_wrong():
    assert set(harmonium.check(Gibbs).verdict) == {"passed"}
    assert harmonium.check(Gibbs, heat=0.5).detail.str.contains("miss the model's distribution").any()
    assert set(harmonium.check(Likelihood).verdict) == {"passed"}
    assert set(harmonium.check(Likelihood, shift=1).verdict) == {"failed"}


def test_they_train_and_are_compared_beside_the_bundled_ones():
    config = {
        "data.train": {"type": "bars_and_stripes", "size": 3},
        "model.hidden.units": 8,
        "train": {"epochs": 1500, "optimizer.rate": 0.5},
        "evaluate": ["exact", Likelihood],
        "compare": {"seeds": 1, "variants": {"mine": {"train.sampler": Gibbs}, "pcd": {"train.sampler": "pcd"}}},
    }
    values = harmonium.compare(config, "out").pivot(index="variant", columns="estimator", values="value")
    np.testing.assert_allclose(values.Likelihood, values.exact, atol=1e-4)
    assert values.exact["mine"] > -4 and values.exact["mine"] == pytest.approx(values.exact["pcd"], abs=0.4)


@pytest.mark.parametrize(
    ("error", "message", "advance"),
    [
        (KeyError, "mine", lambda self, rbm, data, rng: {}["mine"]),
        (ValueError, "each of the 100 chains", lambda self, rbm, data, rng: None),
        (ValueError, "give rows of 10 values", lambda self, rbm, data, rng: data[:, :3]),
        (
            RuntimeError,
            "only during the call",
            lambda self, rbm, data, rng: vars(self).setdefault("old", rbm).weights is None or data,
        ),
    ],
)
def test_a_faulty_sampler_is_an_exception(bits, error, message, advance):
    with pytest.raises(error, match=message):
        RBM(2, epochs=2, validation_fraction=0, sampler=type("Faulty", (Gibbs,), {"advance": advance})).fit(bits)


def test_ctrl_c_inside_a_sampler_leaves_the_model_so_far(bits):
    class Interrupted(Gibbs):
        def advance(self, rbm, data, rng):
            raise KeyboardInterrupt

    model = RBM(2, epochs=100, validation_fraction=0, sampler=Interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(bits)
    assert model.transform(bits).shape == (200, 2)


def test_a_measure_sees_a_mixed_table_with_its_categories_one_hot(birds):
    class Ones(harmonium.Measure):
        def measure(self, rbm, rows, rng):
            return {"value": (rows == 1).sum(1).mean(), "width": rows.shape[1]}

    table = birds[["species", "wing"]]
    model = RBM(2, epochs=1, validation_fraction=0, config={"model.columns.gaussian": "wing"})
    found = model.fit(table).evaluate(table, measures=[Ones])["Ones"]
    assert (found["value"], found["width"]) == (1, 4)
