#!/usr/bin/env python3
"""Times `harmonium data` on generated CSV of MNIST's size and ten times that, beside numpy.loadtxt."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MNIST_ROWS = 60_000
WIDTH = 784
BLOCK_ROWS = 1000
# A child starts with its parent's peak memory, so a small process of its own runs and measures the program.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
"""


def write_table(path: Path, kind: str, rows: int) -> None:
    """A fifth of the pixels have ink, as whole numbers up to 255 or as shares of 1."""
    random = np.random.default_rng(0)
    pixels = random.integers(1, 256, (BLOCK_ROWS, WIDTH)) * (random.random((BLOCK_ROWS, WIDTH)) < 0.2)
    np.savetxt(path, pixels if kind == "bytes" else pixels / 255, "%d" if kind == "bytes" else "%.4f", ",")
    block = path.read_bytes()
    with path.open("ab") as file:
        for _ in range(rows // BLOCK_ROWS - 1):
            file.write(block)


def measure(program: Path, path: Path) -> list[float]:
    """Seconds, CPU seconds, and peak bytes."""
    command = [sys.executable, "-S", "-c", MEASURE, str(program), "data", "--data", str(path)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin", type=Path, help="the folder that holds harmonium")
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[1, 10], help="multiples of MNIST; 10 needs 3.3 GB of disk"
    )
    options = parser.parse_args()
    print(f"{'text':10}{'rows':>8}{'MB':>7}{'MB/s':>7}{'MB/CPU s':>10}{'memory / float32':>18}{'speed / loadtxt':>17}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for kind in ("bytes", "decimals"):
            write_table(path, kind, MNIST_ROWS)
            start = time.perf_counter()
            np.loadtxt(path, np.float32, delimiter=",")
            peer_seconds = time.perf_counter() - start
            for size in options.sizes:
                rows = MNIST_ROWS * size
                write_table(path, kind, rows)
                megabytes = path.stat().st_size / 1e6
                seconds, cpu_seconds, peak = measure(options.bin / "harmonium", path)
                print(
                    f"{kind:10}{rows:8}{megabytes:7.0f}{megabytes / seconds:7.0f}{megabytes / cpu_seconds:10.0f}"
                    f"{peak / (4 * rows * WIDTH):18.2f}{peer_seconds * size / seconds:17.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
