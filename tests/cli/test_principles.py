"""Held-out weights, the adaptive rate, fresh draws, tap, probability_flow and coupled, as users meet them."""

import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, read_model, refused, result, run, write

HELD_OUT = "--set train.sampler=pmcmc"
PUBLISHED = f"{HELD_OUT} --set train.sampler.weights=model --set train.sampler.resampling=multinomial"
ADAPTIVE = "--set train.schedule=adaptive"
FRESH = "--set data.train=grey.npy --set preprocess.binarize.mode=fresh"


@pytest.fixture(autouse=True)
def config(own_folder, bits):
    np.save("grey.npy", 0.1 + 0.8 * bits)
    train = "epochs 300  balance false  monitor { every 0 }"
    write(
        "c.info",
        f'verdict false  data {{ train "bits.npy" }}  model.hidden.units 5  train {{ {train} }}  evaluate exact',
    )


def trained(flags, out="a"):
    return result(f"train c.info --out {out} --force --threads 1 {flags}")


def likelihood(flags):
    return trained(flags)["train"]["exact"]["value"]


def model(folder):
    return Path(folder, "model.safetensors").read_bytes()


@pytest.mark.parametrize("method", ["estimator=probability_flow", "estimator=tap", "sampler=coupled"])
def test_a_principle_learns_at_its_defaults(method, bits):
    means = bits.mean(axis=0)
    independent = np.sum(means * np.log(means) + (1 - means) * np.log(1 - means))
    assert likelihood(f"--set train.{method}") > independent + 1.5


def on_wide_rows(flags):
    random = np.random.default_rng(1)
    np.save(
        "wide.npy", (random.random((30, 200)) < 0.3)[random.integers(0, 30, 500)] ^ (random.random((500, 200)) < 0.1)
    )
    wide = "--set data.train=wide.npy --set model.hidden.units=100 --set train.epochs=200 --set train.sampler.chains=50"
    wide += " --set evaluate.exact=false --set evaluate=pseudo_likelihood --set train.optimizer.rate=0.4"
    return trained(f"{wide} {flags}")


def test_the_published_weights_are_reported_where_they_degenerate():
    assert "weights held_out" in on_wide_rows(PUBLISHED)["sampler"]["pmcmc"]["warnings"][0]
    assert "warnings" not in trained(PUBLISHED)["sampler"]["pmcmc"]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--set train.clip=0.03",
        "--set train.optimizer.momentum=0.9 --set train.optimizer.rate=0.1",
        # Centering then loses its visible offsets, and pcd itself would swing at the higher rate.
        "--set train.freeze=visible.bias --set train.optimizer.rate=0.2",
        "--set train.optimizer=adam --set train.optimizer.rate=0.02",
        "--set train.statistics=natural --set train.optimizer.rate=0.1",
    ],
)
def test_pmcmc_keeps_near_pcd_where_its_published_weights_collapse(flags):
    pcd, default, published = (
        on_wide_rows(f"{sampler} {flags}")["train"]["pseudo_likelihood"]["value"]
        for sampler in ("", HELD_OUT, PUBLISHED)
    )
    assert published < pcd - 10
    assert pcd - default < (pcd - published) / 4


def test_pmcmc_runs_under_statistics_that_do_not_show_its_push():
    frozen = f"--plugin-path {BUILD}/frozen/0.2 --set train.statistics=frozen_statistics"
    assert "pmcmc does not resample" in run(f"train c.info --out b {frozen} {HELD_OUT}").stderr
    assert likelihood(f"{frozen} {HELD_OUT}") > likelihood(frozen) - 0.3


def test_an_adaptive_rate_forgets_its_start_and_keeps_its_cap():
    # Between far patterns a run ends half a nat up or down by chance, at any rate; so these lie near each other.
    random = np.random.default_rng(0)
    np.save("near.npy", (random.random((4, 16)) < 0.4)[random.integers(0, 4, 203)] ^ (random.random((203, 16)) < 0.15))
    # Of only three batches, each is the opposite of the others, which holds the rate down; so there are seven.
    longer = "--set data.train=near.npy --set train.epochs=600 --set train.batch=29"
    tuned = max(likelihood(f"{longer} --set train.optimizer.rate={rate}") for rate in (0.1, 0.3, 1))
    low, high = (trained(f"{ADAPTIVE} {longer} --set train.optimizer.rate={rate}") for rate in (1e-4, 1))
    assert min(low["train"]["exact"]["value"], high["train"]["exact"]["value"]) > tuned - 0.2
    assert 0.5 < low["schedule"]["adaptive"]["rate"] / high["schedule"]["adaptive"]["rate"] < 2
    # The last batch has three rows, whose noise must not pass for a runaway.
    assert trained(f"{ADAPTIVE} --set train.optimizer.rate=1e-4")["schedule"]["adaptive"]["rate"] > 5e-4
    trained(
        f"{ADAPTIVE} --set train.schedule.max_rate=0.02 --set train.optimizer.rate=0.001 --set train.monitor.every=5"
    )
    rates = [
        float(line.split(",")[-1]) for line in Path("a/metrics.csv").read_text().split() if "adaptive.rate" in line
    ]
    assert rates[0] < 0.002 and max(rates) == pytest.approx(0.02)


def test_an_adaptive_rate_comes_down_before_gaussian_units_diverge():
    random = np.random.default_rng(0)
    np.save("real.npy", random.normal(size=(500, 3)) @ random.normal(size=(3, 200)) + random.normal(size=(500, 200)))
    real = "--set data.train=real.npy --set model.visible=gaussian --set model.hidden.units=10 --set train.epochs=60"
    assert "diverged" in run(f"train c.info --out b {real} --set train.optimizer.rate=1", 1).stderr
    assert (
        likelihood(f"{real} {ADAPTIVE} --set train.optimizer.rate=1") > likelihood(f"{real} --set train.epochs=0") + 30
    )


@pytest.mark.parametrize("flags", [ADAPTIVE, FRESH])
def test_a_run_that_stops_within_an_epoch_resumes_to_the_same_bytes(flags):
    faulty = f"--plugin-path {BUILD}/test-plugins --set train.sampler=faulty"
    command = f"train c.info {flags} {faulty} --set train.sampler.signal={int(signal.SIGINT)} --set train.epochs=8"
    run(f"{command} --out whole --threads 1")
    run(f"{command} --out broken --threads 2", 130, {"HARMONIUM_TEST_FAULT_AT": "11"})
    assert "resuming after update 11" in run(f"{command} --out broken --resume --threads 3").stderr
    assert model("broken") == model("whole")


def test_the_measured_gains_of_pmcmc_survive_a_resume():
    command = f"train c.info {HELD_OUT} --set train.optimizer=adam --set train.schedule=constant"
    run(f"{command} --out whole --set train.epochs=8")
    run(f"{command} --out broken --set train.epochs=4")
    run(f"{command} --out broken --set train.epochs=8 --resume")
    assert model("broken") == model("whole")


def test_published_weights_and_lasting_mean_fields_pass_the_checks():
    assert result("check pmcmc tap --set pmcmc.weights=model --set tap.persistent=true")


def test_fresh_draws_teach_the_grey_values_and_one_draw_only_itself():
    """Independent units end at the means of all the rows that they have seen."""
    grey = np.tile(np.linspace(0.2, 0.8, 16), (20, 1))
    np.save("grey.npy", grey)
    flags = f"{FRESH} --set model.hidden.units=0 --set train.estimator=exact --set train.optimizer.rate=0.5"

    def biases(more):
        trained(f"{flags} {more}")
        return read_model("a/model.safetensors")[0]["layers.0.visible.bias"]

    once = "--set preprocess.binarize.mode=sample"
    assert abs(1 / (1 + np.exp(-biases(""))) - grey[0]).max() < 0.04
    assert abs(1 / (1 + np.exp(-biases(once))) - grey[0]).max() > 0.1
    assert np.array_equal(biases("--set train.epochs=1"), biases(f"{once} --set train.epochs=1"))


def test_what_does_not_go_together_is_refused():
    train = "train c.info --out a"
    refused(f"{train} {ADAPTIVE} --set train.estimator=tap", "train.schedule", "tap", "linear")
    refused(f"{train} {ADAPTIVE} --set train.sampler=coupled", "train.schedule", "coupled")
    refused(f"{train} {ADAPTIVE} --set train.sampler=ptt", "train.schedule", "ptt")
    refused(f"{train} {ADAPTIVE} --set model.hidden.units=false --set model=bm", "train.schedule")
    refused(f"{train} {ADAPTIVE} --set train.optimizer.rate=0", "train.schedule", "from 0")
    refused(f"{train} --set train.estimator=tap --set model.hidden=gaussian", "two-valued", "gaussian")
    refused(f"{train} --set train.sampler=coupled --set train.sampler.steps=100", "train.sampler.max_steps")


def test_a_warning_from_training_reaches_the_verdict_and_a_comparison():
    config = "data.train bits.npy  model.hidden.units 8  evaluate exact  train { epochs 30  optimizer.rate 1 }\n"
    write("capped.info", config + "train.sampler coupled { max_steps 2 }")
    assert re.search("(1 warning|and 1) from training or measuring", run("train capped.info --out one").stdout)
    write("both.info", config + "compare.variants { pcd { }  capped { train.sampler coupled { max_steps 2 } } }")
    done = run("compare both.info --out both --json")
    assert "from 1 of the jobs" in done.stderr
    (warning,) = json.loads(done.stdout)["warnings"]
    assert warning.startswith("capped") and "had not met" in warning
    assert "had not met" in Path("both/report.html").read_text()


@pytest.mark.parametrize(
    ("setting", "idle_with", "used_with"),
    [
        ("train.sampler=cd", "--set train.estimator=tap", ""),
        ("train.sampler.chains=25", "--set train.estimator=tap", ""),
        ("train.sampler.effective_share=0.5", PUBLISHED, HELD_OUT),
        ("preprocess.binarize.threshold=0.95", FRESH, "--set data.train=grey.npy"),
    ],
)
def test_a_setting_without_effect_is_noted(setting, idle_with, used_with):
    def outcome(flags):
        done = run(f"train c.info --out a --force --set train.epochs=5 {flags}")
        is_noted = re.search("note: .*(does not apply|applies only)", done.stderr) is not None
        return is_noted, read_model("a/model.safetensors")[0]["layers.0.weights"].tobytes()

    is_noted, weights = outcome(idle_with)
    assert not is_noted and outcome(f"{idle_with} --set {setting}") == (True, weights)
    assert not outcome(f"{used_with} --set {setting}")[0]


def test_the_config_that_a_run_writes_has_no_setting_to_note():
    run("train c.info --out a --set train.epochs=5 --set train.estimator=tap")
    assert "does not apply" not in run("train a/config.info --out b").stderr
