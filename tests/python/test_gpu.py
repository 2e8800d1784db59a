"""The package with the cuda back end, on the mock of tests/gpu."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("HARMONIUM_BUILD", Path(__file__).resolve().parents[2] / "build"))
MOCK = BUILD / "mock-gpu/harmonium/lib/harmonium"
SCRIPT = """
import sys
import harmonium, numpy as np

rows = (np.random.default_rng(0).random((50, 6)) < 0.3).astype(float)
for _ in range(int(sys.argv[1])):
    model = harmonium.RBM(3, epochs=2, validation_fraction=0, config={"backend": "cuda", "verdict": False}).fit(rows)
    model.transform(rows)
    model.score_samples(rows)
"""


def counts_of(rounds: int) -> dict[str, float]:
    report = Path(f"{rounds}.json").resolve()
    environment = os.environ | {"HARMONIUM_PLUGIN_PATH": str(MOCK), "MOCK_GPU_REPORT": str(report)}
    subprocess.run([sys.executable, "-c", SCRIPT, str(rounds)], env=environment, check=True)
    return dict(json.loads(report.read_text()))


@pytest.mark.skipif(not (MOCK / "backend.cuda.so").exists(), reason="built without CUDA")
def test_calls_share_one_device_and_load_each_kernel_once() -> None:
    once, thrice = counts_of(1), counts_of(3)
    assert thrice["waits"] > 2 * once["waits"]
    assert thrice["cublas_handles"] == 1
    assert thrice["loads"] == once["loads"]
