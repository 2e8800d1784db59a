"""A library leaves the settings of its host's process alone."""

import os
import subprocess
import sys

# The wheels of NumPy and SciPy have an OpenBLAS of their own, so the script looks for the one that the plugins load.
SCRIPT = """
import concurrent.futures, locale, os, warnings
import harmonium, numpy as np, threadpoolctl

warnings.simplefilter("ignore")
rows = np.random.default_rng(0).normal(size=(600, 300))

def fit(_=None):
    config = {"backend.dense": "openblas", "preprocess.pca.components": 200, "verdict": False}
    model = harmonium.RBM(64, visible="gaussian", epochs=2, validation_fraction=0, threads=2, config=config).fit(rows)
    return b"".join(entry.tobytes() for entry in model.parameters_.values())

def settings():
    signals = [line for line in open("/proc/self/status") if line.startswith(("SigIgn", "Umask"))]
    return signals, dict(os.environb), locale.setlocale(locale.LC_ALL), os.getcwd(), np.float32(1e-38) / 10 > 0

def counts():
    return [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]

before = settings()
model = fit()
for threads in (3, 1):
    with threadpoolctl.threadpool_limits(threads, "blas"), concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert set(pool.map(fit, range(6))) == {model}
        assert set(counts()) == {threads}
assert len(set(counts())) == 1 and settings() == before
"""


def test_openblas_keeps_its_threads_and_a_seed_its_bytes():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
