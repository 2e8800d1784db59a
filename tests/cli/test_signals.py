"""Whatever announces the end, every run saves and stops, and resumes to the bytes of an unbroken one.

HARMONIUM_TEST_TRIALS repeats each comparison that many times.
"""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from launching import in_own_session, mpirun, needs_mpi, wait_until
from program import BUILD, parameters_in, read_model, result, run, write

# A job's first checkpoint is written when it begins, and the next is not due for an hour.
CONFIG = """
data { train "bits.npy" }
model { hidden { units 16 } }
train { epochs 1500  schedule constant  monitor { every 0 }  checkpoint_seconds 3600 }
compare { seeds 2 }
"""
ENDLESS = "--set train.epochs=100000000"
TRIALS = range(int(os.environ.get("HARMONIUM_TEST_TRIALS", "1")))
FAULTY = f"--plugin-path {BUILD}/test-plugins --set train.sampler=faulty"


@pytest.fixture(autouse=True)
def config(own_folder, bits):
    write("c.info", CONFIG)


def saved(folder, entry="update"):
    return int(read_model(f"{folder}/checkpoint.safetensors")[0][f"training.{entry}"])


def has_begun(folder):
    return Path(folder, "metrics.csv").exists()


def shorten(folder, epochs):
    """A resume takes no fewer epochs, so the checkpoint is told of an end that its constant rate has not yet felt."""
    for name, digits in [("checkpoint.safetensors", b"%9d"), ("config.info", b"%d")]:
        file = Path(folder, name)
        file.write_bytes(file.read_bytes().replace(b"epochs 100000000", b"epochs " + digits % epochs))


@pytest.mark.parametrize("trial", TRIALS)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1], ids=lambda number: number.name)
@pytest.mark.parametrize("launcher", [[], pytest.param(mpirun(2), marks=needs_mpi)], ids=["local", "mpirun"])
def test_a_signal_to_the_group_of_a_comparison_saves_every_running_job(launcher, number, trial):
    jobs = ["jobs/base-seed1", "jobs/base-seed2"]
    with in_own_session(f"compare c.info --out a {ENDLESS}", launcher, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: has_begun(f"a/{jobs[0]}"), process)
        if launcher or "at most 1" not in run("compare c.info --dry-run --jobs 2").stderr:
            wait_until(lambda: has_begun(f"a/{jobs[1]}"), process)
        time.sleep(np.random.default_rng(trial).uniform(0, 0.05))
        os.killpg(process.pid, number)
    assert process.returncode == 130 or (launcher and process.returncode != 0)
    running = [f"a/{job}" for job in jobs if has_begun(f"a/{job}")]
    assert all(saved(job) > 0 for job in running) and not list(Path("a").rglob("failure.txt"))
    epochs = max(saved(job, "epoch") for job in running) + 5
    for job in running:
        shorten(job, epochs)
    run(f"compare c.info --out a --resume --set train.epochs={epochs}")
    run(f"compare c.info --out whole --set train.epochs={epochs}")
    for file in ["results.csv", *(f"{job}/model.safetensors" for job in jobs)]:
        assert Path("a", file).read_bytes() == Path("whole", file).read_bytes()


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGHUP"])
def test_a_signal_may_come_any_number_of_times(name):
    def heed_hangups():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with in_own_session(f"train c.info --out a {ENDLESS}", preexec_fn=heed_hangups) as process:
        wait_until(lambda: has_begun("a"), process)
        while process.poll() is None:
            process.send_signal(signal.Signals[name])
    assert process.returncode == 130 and saved("a") > 0


def test_a_second_ctrl_c_ends_it_at_once():
    """An update of this many sweeps never ends, so the first cannot be answered."""
    with in_own_session("train c.info --out a --set train.sampler.steps=2000000000") as process:
        wait_until(lambda: has_begun("a"), process)
        process.send_signal(signal.SIGINT)
        time.sleep(0.2)
        assert process.poll() is None
        while process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.2)
    assert process.returncode == -signal.SIGINT


def test_ctrl_c_is_answered_inside_an_exact_update():
    np.save("wide.npy", np.random.default_rng(0).random((20, 40)) < 0.5)
    command = "train c.info --data wide.npy --set train.estimator=exact --set train.batch=10"
    with in_own_session(f"{command} --out huge --set model.hidden.units=30") as process:
        wait_until(lambda: has_begun("huge"), process)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and saved("huge") == 0

    with in_own_session(f"{command} --out a {ENDLESS}") as process:
        wait_until(lambda: has_begun("a"), process)
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
    epochs = saved("a", "epoch") + 2
    shorten("a", epochs)
    run(f"{command} --out a --resume --set train.epochs={epochs}")
    run(f"{command} --out whole --set train.epochs={epochs}")
    assert Path("a/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_a_crash_is_seen_where_sigchld_is_ignored():
    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    crash = {"HARMONIUM_TEST_FAULT_AT": "3", "ASAN_OPTIONS": "handle_segv=0"}
    done = run(f"compare c.info --out a {FAULTY} --set train.sampler.signal=11", 1, crash, preexec_fn=ignore_children)
    assert done.stderr.count("Segmentation") == 2 and "2 failed" in done.stdout


def test_a_failed_run_keeps_what_early_stopping_found_best():
    command = f"train c.info {FAULTY} --set data.validation_fraction=0.3 --set model.hidden.units=4"
    command += " --set train.monitor.every=1 --set train.early_stopping=exact --set train.early_stopping.patience=0"
    command += " --set train.batch=1000 --set train.optimizer.rate=20"
    best = result(f"{command} --out whole --set train.epochs=20")["early_stopping"]["exact"]["best_epoch"]
    done = run(f"{command} --out a", 1, {"HARMONIUM_TEST_FAULT_AT": "21"})
    assert best < 20 and f"a/best.safetensors, from epoch {best:.0f}," in done.stderr
    np.testing.assert_equal(read_model("a/best.safetensors")[0], parameters_in("whole/model.safetensors"))
    assert saved("a") == 16
    run(f"{command} --out a --resume")
    assert not Path("a/best.safetensors").exists()
    mine = write("a/best.safetensors", Path("whole/model.safetensors").read_bytes())
    run(f"{command} --out a --resume")
    assert Path(mine).exists()


def test_a_divergence_never_offers_the_untrained_model():
    wild = "train c.info --set model.visible=gaussian --set train.weight_decay=1"
    done = run(f"{wild} --out a --set train.optimizer.rate=3", 1)
    assert "diverged" in done.stderr and f"a/checkpoint.safetensors, from update {saved('a')}" in done.stderr
    done = run(f"{wild} --out b --set train.optimizer.rate=1e20", 1)
    assert "Nothing of this training is saved" in done.stderr and "good model" not in done.stderr
