import os
import subprocess
from pathlib import Path

import pytest
from program import BUILD, PROGRAM, refused


def shell(command, prefix):
    path = f"{prefix}/bin:{os.environ['PATH']}"
    done = subprocess.run(command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def moved_install(tmp_path_factory):
    if b"__asan_" in PROGRAM.read_bytes():
        pytest.skip("a plugin would need the sanitizers' flags too")
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved here")


@pytest.mark.parametrize("kind", ["unit", "sampler", "estimator", "preprocessor"])
def test_a_new_plugin_builds_against_a_moved_install_and_does_as_it_says(kind, moved_install):
    advice = shell(f"harmonium new {kind} first_try", moved_install)
    assert len(Path("first_try/first_try.cpp").read_text().splitlines()) <= 80
    commands = [line.strip() for line in advice.splitlines() if line.startswith("    ")]
    # nvcc is slow, so one kind stands for all.
    flags = "-B build" if kind == "estimator" else "-B build -DHARMONIUM_DEVICE_CODE=OFF"
    assert " 0 failed" in shell(" && ".join(commands).replace("-B build", flags), moved_install)
    assert "first_try" in Path("first_try/run/config.info").read_text()
    assert str(BUILD) not in Path("first_try/build/CMakeCache.txt").read_text()


def test_wrong_names_are_refused():
    Path("taken").mkdir()
    refused("new sampler taken", "exists")
    refused("new sampler pcd", "already")
    refused("new sampler ../Up", "lower-case")
    refused("new samplr mine", 'did you mean "sampler"?')
