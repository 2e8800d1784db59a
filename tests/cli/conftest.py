"""Each test runs in a folder of its own, with the program of the build in HARMONIUM_BUILD."""

import subprocess

import numpy as np
import pytest
from program import BUILD, PROGRAM


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HARMONIUM_DATA", "HARMONIUM_PLUGIN_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def bits():
    """bits.npy: 203 noisy copies of four patterns of 16 bits."""
    random = np.random.default_rng(0)
    rows = (random.random((4, 16)) < 0.4)[random.integers(0, 4, 203)] ^ (random.random((203, 16)) < 0.05)
    np.save("bits.npy", rows)
    return rows.astype(float)


@pytest.fixture(scope="session")
def moved_install(tmp_path_factory):
    """The prefix of an install of the build, which has been moved since."""
    if b"__asan_" in PROGRAM.read_bytes():
        pytest.skip("a plugin would need the sanitizers' flags too")
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved here")
