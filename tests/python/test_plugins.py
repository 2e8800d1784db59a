"""Samplers, measures and objectives that are written in Python."""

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
        if set(rbm.visible_types + rbm.hidden_types) != {"bernoulli"} or len(rbm.visible_bias) > 16:
            raise ValueError("it lists the states of up to 16 bits")

    def measure(self, rbm, rows, rng):
        width = len(rbm.visible_bias)
        states = (np.arange(2**width)[:, None] >> np.arange(width)) & 1
        weights = states @ rbm.visible_bias + np.logaddexp(0, states @ rbm.weights + rbm.hidden_bias).sum(1)
        return -rbm.free_energy(rows).mean() - np.logaddexp.reduce(weights) + self.shift


def checks(plugin, verdict):
    findings = harmonium.check(plugin)
    return set(findings.check[findings.verdict == verdict])


def test_check_tells_right_from_wrong():
    assert checks(Gibbs, "failed") == set() and checks(Gibbs, "skipped") == {"held units", "distribution, clamped"}
    assert harmonium.check(Gibbs, heat=0.5).detail.str.contains("miss the model's distribution").any()
    assert set(harmonium.check(Likelihood).verdict) == {"passed", "skipped"}
    assert set(harmonium.check(Likelihood, shift=1).verdict) == {"failed", "skipped"}
    with pytest.raises(ValueError, match="from 1 to 1000"):
        harmonium.check(Gibbs, effort=0)


class Flow(harmonium.Objective):
    """Minimum probability flow, which is also bundled."""

    better = "lower"
    options = {"factor": 1.0}

    def require_applicable(self, rbm):
        if set(rbm.visible_types) != {"bernoulli"}:
            raise ValueError("it flips bits")

    def flows(self, rbm, rows):
        flipped = np.abs(rows[:, None] - np.eye(rows.shape[1])).reshape(-1, rows.shape[1])
        own = rows.repeat(rows.shape[1], axis=0)
        return own, flipped, rows.shape[1] * np.exp((rbm.free_energy(own) - rbm.free_energy(flipped)) / 2)

    def measure(self, rbm, rows, rng):
        return self.flows(rbm, rows)[2].mean()

    def gradient(self, rbm, rows, rng):
        own, flipped, flows = self.flows(rbm, rows)
        return self.factor / 2 * (rbm.free_energy_gradient(flipped, flows) - rbm.free_energy_gradient(own, flows))


def test_an_objective_is_checked_and_trains_as_its_bundled_twin_does():
    assert checks(Flow, "failed") == set() and {"gradient, binary", "save and restore"} <= checks(Flow, "passed")
    assert harmonium.check(Flow, factor=0.8).detail.str.contains("is 0.8 times").any()
    variants = {"mine": {"train.estimator": Flow}, "bundled": {"train.estimator": "probability_flow"}}
    config = {
        "data.train": {"type": "bars_and_stripes", "size": 3},
        "model.hidden.units": 6,
        "train": {"epochs": 300, "optimizer.rate": 0.5},
        "evaluate": ["exact"],
        "compare": {"seeds": 1, "variants": variants},
    }
    mine, bundled = harmonium.compare(config, "out").value
    assert mine > -5.5 and mine == pytest.approx(bundled, abs=0.01)


def test_an_objective_needs_no_value_and_its_mistakes_are_named(bits):
    class Cd(harmonium.Objective):
        def gradient(self, rbm, rows, rng):
            return rbm.free_energy_gradient(rbm.sample_visible(rbm.sample_hidden(rows))) - rbm.free_energy_gradient(
                rows
            )

    assert "gradient, binary" in checks(Cd, "measured")
    for error, message, found in [
        (TypeError, "return harmonium.Gradient", (0, 0, 0)),
        (ValueError, "10 x 2", harmonium.Gradient(np.zeros((2, 10)), np.zeros(10), np.zeros(2))),
    ]:
        wrong = type("Wrong", (Cd,), {"gradient": lambda *_, found=found: found})
        with pytest.raises(error, match=message):
            RBM(2, epochs=1, validation_fraction=0, config={"train.estimator": wrong}).fit(bits)


def test_a_models_machine_outlives_it_and_agrees_with_it(bits):
    model = RBM(3, epochs=20, validation_fraction=0, config={"model.visible": "bernoulli"}).fit(bits)
    scores, means, weights = model.score_samples(bits), model.transform(bits), model.parameters_["layers.0.weights"]
    rbm, twin = model.machine(random_state=1), model.machine(random_state=1)
    del model
    np.testing.assert_array_equal(rbm.weights, weights)
    np.testing.assert_allclose(rbm.hidden_means(bits), means, atol=1e-6)
    assert np.ptp(scores + rbm.free_energy(bits)) < 1e-4
    np.testing.assert_allclose(rbm.free_energy_gradient(bits).weights, -bits.T @ means / len(bits), atol=1e-5)
    first = rbm.sample_hidden(bits)
    assert (first == twin.sample_hidden(bits)).all() and (first != rbm.sample_hidden(bits)).any()
    with pytest.raises(ValueError, match="no bipartite machine"):
        harmonium.train({"model": {"type": "mog", "components": 2}}, data=bits).machine()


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
