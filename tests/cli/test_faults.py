"""Accidents: after each, what was there is still there, and a resume gives the bytes of an unbroken run."""

import ctypes
import os
import resource
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, PROGRAM, read_model, refused, run, snapshot, write

CONFIG = """
data { train "bits.npy" { labels "labels.npy" } }
model { hidden { units 4 }  labels true }
train { epochs 3  batch 50  sampler faulty  monitor { every 0 }  checkpoint_seconds 0 }
"""
TRAIN = "train c.info --out"
COMPARE = "compare c.info --set compare.seeds=1 --out"
OUTPUTS = [
    "sample whole --count 50 --steps 2 --out out/x.npy",
    "sample whole --count 50 --steps 2 --out out/x.png",
    "transform whole --data bits.npy --out out/x.csv",
    "predict whole --data bits.npy --out out/x.csv",
    "data c.info --out out/x.npy",
]


@pytest.fixture(autouse=True)
def whole(own_folder, bits, monkeypatch):
    monkeypatch.setenv("HARMONIUM_PLUGIN_PATH", str(BUILD / "test-plugins"))
    np.save("labels.npy", bits[:, 0])
    write("c.info", CONFIG)
    run(f"{TRAIN} whole")


def fault(at, room=None):
    return {"HARMONIUM_TEST_FAULT_AT": str(at)} | ({} if room is None else {"HARMONIUM_TEST_ROOM": str(room)})


def saved_update(folder):
    return read_model(f"{folder}/checkpoint.safetensors")[0]["training.update"]


def partials(folder):
    return list(Path(folder).rglob("*.partial"))


def assert_resumes(command):
    run(f"{command} --resume")
    assert Path("a/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert Path("a/report.html").exists() and not partials("a")


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def obey_permissions():
    """Root ignores permissions, unless a program starts without that ability."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)


@contextmanager
def stopped(command, folder):
    """A run that has stopped itself in its fifth update, and goes on to its end afterwards."""
    arguments = [PROGRAM, *command.split(), folder, "--set", f"train.sampler.signal={int(signal.SIGSTOP)}"]
    with subprocess.Popen(arguments, env=os.environ | fault(5), stdout=subprocess.DEVNULL) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        try:
            yield process
        finally:
            process.send_signal(signal.SIGCONT)


def test_a_kill_inside_a_checkpoint_keeps_the_one_before():
    command = f"{TRAIN} a --set train.sampler.signal=9"
    size = Path("whole/checkpoint.safetensors").stat().st_size
    run(command, -9, fault(5, room=size // 2))
    assert [file.stat().st_size for file in partials("a")] == [size // 2]
    for room in (0, 7, size - 200):
        run(f"{command} --resume", -9, fault("constructor", room))
        assert [(file.name[:10], file.stat().st_size) for file in partials("a")] == [("checkpoint", room)]
        assert saved_update("a") == 4
    partials("a")[0].rename("a/checkpoint.safetensors.another-machine.1.partial")
    assert_resumes(command)


def test_a_kill_inside_an_output_keeps_the_one_before():
    command = "sample whole --count 50 --steps 2 --sampler faulty --set sampler.signal=9 --force --out x.npy"
    write("x.npy", "earlier")
    for room in (200, 300):
        run(command, -9, fault(1, room))
        assert Path("x.npy").read_text() == "earlier" and [file.stat().st_size for file in partials(".")] == [room]
    run(command)
    assert np.load("x.npy").shape == (50, 16) and not partials(".")


@pytest.mark.parametrize("file", ["model.safetensors", "report.html"])
def test_a_disk_that_fills_after_training_costs_no_update(file):
    done = run(
        f"{TRAIN} a", 1, fault("diagnostics", room=Path("whole", file).stat().st_size - 100 if "html" in file else 100)
    )
    assert f"{file}: cannot be written" in done.stderr and "a/checkpoint.safetensors" in done.stderr
    assert not Path("a", file).exists() and not partials("a") and saved_update("a") == saved_update("whole")
    assert_resumes(f"{TRAIN} a")


@pytest.mark.parametrize(
    "command", [*(f"{output} --force" for output in OUTPUTS), "report whole", f"{TRAIN} whole --force --seed 2"]
)
def test_a_full_disk_keeps_what_would_be_replaced(command):
    Path("out").mkdir()
    for extension in ("npy", "png", "csv"):
        write(f"out/x.{extension}", "earlier")
    before = snapshot()
    assert "free some space" in run(command, 1, preexec_fn=fill_disk).stderr
    assert snapshot() == before


def test_a_result_that_cannot_be_printed_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, *TRAIN.split(), "a"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "standard output" in done.stderr and Path("a/summary.json").exists()


def test_an_unwritable_folder_is_refused_before_any_work():
    Path("out").mkdir(0o555)
    Path("whole").chmod(0o555)
    if subprocess.run(["test", "-w", "out"], preexec_fn=obey_permissions).returncode == 0:
        pytest.skip("this user can write everywhere, and cannot give that up")
    runs = [f"{TRAIN} out", f"{TRAIN} out/a", f"{COMPARE} out", f"{TRAIN} whole --resume", "report whole"]
    for command in OUTPUTS + runs:
        refused(command, "Permission denied", preexec_fn=obey_permissions)


def test_a_folder_in_use_is_left_to_its_run():
    with stopped(TRAIN, "a") as process:
        for command in (TRAIN, COMPARE):
            for flag in ("--resume", "--force"):
                refused(f"{command} a {flag}", "another run is using")
    assert process.returncode == 0
    assert Path("a/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


@pytest.mark.parametrize("flag", ["", "--resume", "--force"])
def test_a_run_and_a_comparison_never_mix(flag):
    refused(f"{COMPARE} whole {flag}", "holds a single run")
    run(f"{COMPARE} a")
    Path("a/report.html").unlink()  # as while its jobs run
    refused(f"{TRAIN} a {flag}", "holds a comparison")


@pytest.mark.parametrize(("standard", "phrase"), [("true", "the planted fault"), ("false", "no std::exception")])
def test_a_plugin_that_throws(standard, phrase):
    option = f"--set train.sampler.standard={standard}"
    before = snapshot()
    for command in (f"{TRAIN} a", f"{TRAIN} whole --force", f"{COMPARE} a"):
        message = run(f"{command} {option}", 1, fault("constructor")).stderr
        assert phrase in message and "sampler.faulty.so" in message and snapshot() == before
    message = run(f"{TRAIN} a {option}", 1, fault(5)).stderr
    assert phrase in message and "a/checkpoint.safetensors" in message and saved_update("a") == 4
    assert_resumes(f"{TRAIN} a {option}")
