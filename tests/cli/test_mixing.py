"""`mixing` and `entropy` against the exact transition matrix and the exact distribution of tiny models."""

import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from planted import Planted
from program import PROGRAM, all_states, log_joint, random_tensors, refused, result, run, write, write_model


class Chain:
    """Block Gibbs sampling of a binary machine, as a matrix over its visible states."""

    def __init__(self, tensors):
        self.tensors = tensors
        self.states = all_states(len(tensors["visible.bias"]))
        self.energies = -log_joint(tensors, self.states)
        self.z = np.exp(-self.energies).sum()
        self.joint = np.exp(-self.energies) / self.z
        self.p = self.joint.sum(1)
        means = 1 / (1 + np.exp(-self.states @ tensors["weights"] - tensors["hidden.bias"]))
        products = (self.states[:, :, None] * means[:, None]).reshape(len(means), -1)
        self.statistics = np.hstack([products, self.states, means])

    @property
    def sweep(self):
        return self.joint / self.p[:, None] @ (self.joint / self.joint.sum(0)).T

    def time_of(self, values, sweeps=1):
        """Σ w (1 + λ) / (1 - λ) over the spectrum, where w is the share of the variance along each eigenvector."""
        root = np.sqrt(self.p)
        eigenvalues, vectors = np.linalg.eigh(root[:, None] * self.sweep / root)
        shares = (vectors.T @ (root * (values - self.p @ values)))[:-1] ** 2
        decays = eigenvalues[:-1] ** sweeps
        return shares @ ((1 + decays) / (1 - decays)) / shares.sum()

    def leading_axis(self):
        return self.states @ np.linalg.eigh(np.cov(self.states.T, aweights=self.p))[1][:, -1]

    def variance_under(self, p):
        return p @ ((self.statistics - p @ self.statistics) ** 2).sum(1)


def two_wells(strength, width=6, tilt=0.5):
    """One hidden unit switches all bits, and two more stir them."""
    tensors = random_tensors(width, 3, scale=0.4)
    tensors["weights"][:, 0] = strength
    tensors["visible.bias"] -= strength / 2
    tensors["hidden.bias"][0] = tilt - width * strength / 2
    return tensors


def measure(name, tensors, rows=None, **options):
    write_model("m.safetensors", tensors)
    np.save("rows.npy", np.eye(len(tensors["visible.bias"])) if rows is None else rows)
    flags = " ".join(f"--set evaluate.{name}.{key.replace('__', '.')}={value}" for key, value in options.items())
    return result(f"evaluate m.safetensors --data rows.npy --with {name} {flags} --threads 1")[name]


@pytest.mark.parametrize(("strength", "sweeps", "steps"), [(1.5, 1, 2000), (3, 1, 5000), (3, 4, 2000), (4, 1, 12000)])
def test_autocorrelation_times_are_those_of_the_exact_spectrum(strength, sweeps, steps):
    chain = Chain(two_wells(strength))
    found = measure("mixing", chain.tensors, steps=steps, sampler__steps=sweeps, sampler__chains=200)
    slowest = chain.time_of(chain.leading_axis(), sweeps)
    # With a window of about 5 τ, the estimate's relative variance is 20 τ over the samples. This is four errors.
    error = 4 * np.sqrt(20 * slowest / (200 * steps))
    assert error < 0.1 and not found.get("warnings")
    assert found["value"] == found["autocorrelation_time"] == pytest.approx(slowest, rel=error)
    assert found["energy_autocorrelation_time"] == pytest.approx(chain.time_of(np.log(chain.p), sweeps), rel=error)
    assert found["effective_per_second"] * found["seconds_per_step"] == pytest.approx(200 / found["value"])


def test_jumps_come_at_the_exact_rate():
    """The two states of a single bit are its modes."""
    tensors = {"weights": np.array([[7.0]]), "visible.bias": np.array([-3.5]), "hidden.bias": np.array([-3.0])}
    chain = Chain(tensors)
    found = measure("mixing", tensors, steps=2000)
    assert found["modes"] == 2 and found["mode_share_error"] < 0.04
    assert found["mode_jumps"] == pytest.approx(1000 * chain.p @ (1 - np.diag(chain.sweep)), rel=0.04)
    flickering = measure("mixing", tensors | {"weights": np.array([[1.0]])}, steps=100)
    assert (flickering["modes"], flickering["mode_jumps"]) == (1, 0)


def test_the_gradients_bias_and_variance_are_those_of_one_sweep_from_the_rows():
    chain = Chain(two_wells(3))
    found = measure("mixing", chain.tensors, np.zeros((100, 6)), sampler="cd")
    after = chain.sweep[0]
    assert found["gradient_bias"] == pytest.approx(np.linalg.norm((after - chain.p) @ chain.statistics), rel=0.02)
    assert found["gradient_variance"] == pytest.approx(chain.variance_under(after) / 100, rel=0.15)
    assert found["gradient_variance_floor"] == pytest.approx(chain.variance_under(chain.p) / 100, rel=0.4)
    assert found["value"] == pytest.approx(1, abs=0.05) and "miss a mode's share" in found["warnings"][0]
    for sampler in ("pcd", "coupled"):
        unbiased = measure("mixing", chain.tensors, np.zeros((100, 6)), sampler=sampler, steps=500)
        assert unbiased["gradient_bias"] < 0.1 * found["gradient_bias"]


def test_chains_that_stay_in_far_modes_are_warned_of_and_tempered_ones_cross():
    tensors = two_wells(7, width=12, tilt=0)
    on = Chain(tensors).joint[:, 4:].sum()
    tensors["hidden.bias"][0] += np.log(0.8 / 0.2) - np.log(on / (1 - on))
    stuck = measure("mixing", tensors, steps=400)
    assert stuck["mode_jumps"] == 0 and stuck["value"] > 300 and "lower bound" in stuck["warnings"][0]
    tempered = measure("mixing", tensors, steps=400, sampler="pt", sampler__temperatures=6)
    assert tempered["mode_jumps"] > 10 and tempered["value"] < 40 and not tempered.get("warnings")
    assert len(tempered["swap_rates"]) == 5 and tempered["gradient_bias"] < 0.2 * stuck["gradient_bias"]


def test_chains_that_copy_each_other_are_worth_fewer():
    """Resampling shuffles the chains, so that each row looks as if it had mixed."""
    options = {"sampler__max_temperature": 1, "sampler__weights": "model", "sampler__resampling": "multinomial"}
    chain = Chain(two_wells(3))
    found = measure("mixing", chain.tensors, sampler="pmcmc", steps=4000, **options)
    assert found["value"] > chain.time_of(chain.leading_axis())


def test_a_sampler_that_does_not_suit_is_refused_before_training():
    np.save("reals.npy", np.random.default_rng(0).normal(size=(20, 3)))
    train = "train --data reals.npy --out run --set model.visible=gaussian"
    refused(f"{train} --set evaluate.mixing.sampler=gwg", "evaluate.mixing", "gaussian", "pcd")
    refused(f"{train} --set evaluate.mixing.sampler.temperatures=3", "evaluate.mixing.sampler.temperatures", "pcd")


def test_entropy_energy_and_heat_capacity_are_those_of_the_enumerated_model():
    chain = Chain(two_wells(3))
    found = measure("entropy", chain.tensors)
    energy = (chain.joint * chain.energies).sum()
    capacity = (chain.joint * (chain.energies - energy) ** 2).sum()
    assert found["stderr"] < 0.02 and found["heat_capacity_stderr"] < 0.03 * capacity
    assert found["value"] == pytest.approx(-chain.p @ np.log(chain.p), abs=4 * found["stderr"])
    assert found["mean_energy"] == pytest.approx(energy, abs=4 * found["mean_energy_stderr"])
    assert found["joint_entropy"] == pytest.approx(energy + np.log(chain.z), abs=4 * found["mean_energy_stderr"])
    assert found["heat_capacity"] == pytest.approx(capacity, abs=4 * found["heat_capacity_stderr"])


def test_the_entropy_of_gaussian_units_and_of_a_model_too_large_to_enumerate():
    sigma = np.array([0.5, 2.0])
    alone = {
        "weights": np.zeros((2, 1)),
        "visible.bias": np.ones(2),
        "hidden.bias": np.zeros(1),
        "visible.sigma": sigma,
    }
    found = measure("entropy", alone)
    assert found["value"] == pytest.approx(np.log(2 * np.pi * np.e * sigma.prod()), abs=4 * found["stderr"])
    assert found["heat_capacity"] == pytest.approx(1, abs=4 * found["heat_capacity_stderr"])
    planted = Planted(0, blocks=4, width=12)
    rows = planted.sample(20_000)
    found = measure("entropy", planted.tensors, rows[:500])
    log_p = planted.log_p(rows)
    error = np.hypot(found["stderr"], log_p.std() / np.sqrt(len(rows)))
    assert error < 0.2 and found["value"] == pytest.approx(-log_p.mean(), abs=4 * error)


def test_processor_time_leaves_out_the_time_that_a_run_is_stopped(bits):
    write(
        "c.info", "data.train bits.npy  verdict false  train { seconds 0.5  clock processor  checkpoint_seconds 0.1 }"
    )
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with subprocess.Popen([PROGRAM, "train", "c.info", "--out", "run", "--threads", "1", "--quiet"]) as process:
        while process.poll() is None and not list(Path("run").glob("checkpoint*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1)
        process.send_signal(signal.SIGCONT)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    counted = json.loads(Path("run/summary.json").read_text())["timing"]["training_seconds"]
    assert process.returncode == 0 and 0.5 <= counted <= used


def test_a_comparison_of_samplers_on_one_model(bits):
    write(
        "c.info",
        """data.train bits.npy  model.hidden.units 3  train.epochs 0  evaluate.mixing.steps 50
        compare { seeds 1  also mixing.mode_jumps
                  variants { pcd { }  pt { evaluate.mixing.sampler pt { temperatures 3 } } } }""",
    )
    assert "mixing.mode_jumps" in run("compare c.info --out out").stdout
    assert sum("temperatures 3" in file.read_text() for file in Path("out").glob("jobs/*/config.info")) == 1
