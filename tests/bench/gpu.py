#!/usr/bin/env python3
"""Times the cuda back end beside the cpu back end and, where it is installed, PyTorch on the same card."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or find_spec("torch"):
    import torch

BATCH = 100
RATE = 0.05
SIZES = (50, 100, 400, 800, 1600, 6400)
WORKLOADS = ["pcd", "ais", *(f"{kind}:{size}" for kind in ("binary", "gaussian") for size in SIZES)]
Step = Callable[[], None]


def time_harmonium(arguments: argparse.Namespace, backend: str) -> dict[str, float]:
    command = [arguments.bin_dir / "harmonium_bench", "--backend", backend]
    if arguments.data:
        command += ["--data", arguments.data]
    environment = dict(os.environ)
    if arguments.libraries:
        folders = [arguments.libraries, environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    run = subprocess.run([*command, *WORKLOADS], env=environment, stdout=subprocess.PIPE, check=False)
    if run.returncode != 0:
        sys.exit(run.returncode)
    return {name: float(value) for name, value in json.loads(run.stdout).items()}


def draw(probabilities: torch.Tensor) -> torch.Tensor:
    return torch.rand_like(probabilities).lt_(probabilities)


def pcd_update(rows: torch.Tensor, hidden: int) -> Step:
    """PCD-1 with binary units, the plain gradient, and both phases in one product."""
    weights = 0.01 * torch.randn(rows.shape[1], hidden)
    visible_bias, hidden_bias = torch.zeros(rows.shape[1]), torch.zeros(hidden)
    batches, chains = cycle(rows.split(BATCH)), torch.zeros(BATCH, hidden)

    def update() -> None:
        batch = next(batches)
        samples = draw(torch.addmm(visible_bias, chains, weights.T).sigmoid_())
        phases = torch.cat([batch, samples])
        means = torch.addmm(hidden_bias, phases, weights).sigmoid_()
        chains.copy_(draw(means[BATCH:]))
        means[BATCH:].neg_()
        weights.addmm_(phases.T, means, alpha=RATE / BATCH)
        visible_bias.add_((batch - samples).sum(0), alpha=RATE / BATCH)
        hidden_bias.add_(means.sum(0), alpha=RATE / BATCH)

    return update


def gaussian_update(size: int) -> Step:
    """CD-1 with Gaussian visible units of fixed unit variance."""
    weights, visible_bias, hidden_bias = 0.01 * torch.randn(size, size), torch.zeros(size), torch.full((size,), -4.6)
    batches = cycle(torch.randn(20 * BATCH, size).split(BATCH))

    def update() -> None:
        batch = next(batches)
        data_means = torch.addmm(hidden_bias, batch, weights).sigmoid_()
        samples = torch.addmm(visible_bias, draw(data_means), weights.T).add_(torch.randn_like(batch))
        model_means = torch.addmm(hidden_bias, samples, weights).sigmoid_()
        weights.addmm_(batch.T, data_means, alpha=RATE / BATCH).addmm_(samples.T, model_means, alpha=-RATE / BATCH)
        visible_bias.add_((batch - samples).sum(0), alpha=RATE / BATCH)
        hidden_bias.add_((data_means - model_means).sum(0), alpha=RATE / BATCH)

    return update


def ais_step(rows: torch.Tensor, hidden: int) -> Step:
    """One annealing step of 100 chains, halfway along the path."""
    weights = 0.01 * torch.randn(rows.shape[1], hidden)
    visible_bias, hidden_bias = torch.zeros(rows.shape[1]), torch.zeros(hidden)
    base, chains = rows.mean(0).logit(1e-3), rows[:BATCH].clone()
    log_weights = torch.zeros(BATCH, dtype=torch.float64)
    before, beta = 0.5, 0.5001
    softplus = torch.nn.functional.softplus

    def step() -> None:
        inputs = torch.addmm(hidden_bias, chains, weights)
        hidden_gain = (softplus(beta * inputs) - softplus(before * inputs)).sum(1)
        log_weights.add_(hidden_gain + (beta - before) * (chains @ (visible_bias - base)))
        states = draw(inputs.mul_(beta).sigmoid_())
        chains.copy_(draw(torch.addmm(torch.lerp(base, visible_bias, beta), states, weights.T, alpha=beta).sigmoid_()))

    return step


def binary_rows(width: int, data: Path | None = None) -> torch.Tensor:
    if data is None:
        return draw(torch.full((20 * BATCH, width), 0.15))
    pixels = torch.frombuffer(bytearray(gzip.decompress(data.read_bytes())), dtype=torch.uint8, offset=16)
    rows = (pixels.reshape(-1, width) > 127).float()
    return rows[: len(rows) // BATCH * BATCH].to(torch.get_default_device())


def torch_step(workload: str, data: Path | None) -> Step:
    kind, _, size = workload.partition(":")
    if kind == "gaussian":
        return gaussian_update(int(size))
    if kind == "binary":
        return pcd_update(binary_rows(int(size)), int(size))
    return (pcd_update if kind == "pcd" else ais_step)(binary_rows(784, data), 500)


def milliseconds(step: Step, wait: Callable[[], object], repeats: int = 200) -> float:
    """The median of five rounds after a warm-up. A round ends when the device has finished."""
    rounds = []
    for _ in range(6):
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            step()
        wait()
        rounds.append((time.perf_counter() - start) * 1e3 / repeats)
    return statistics.median(rounds[1:])


def time_torch(data: Path | None) -> dict[str, float]:
    if not find_spec("torch") or not torch.cuda.is_available():
        print("PyTorch with CUDA is not installed, so its columns are empty.", file=sys.stderr)
        return {}
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}; float32 without TF32")
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("highest")
    return {name: milliseconds(torch_step(name, data), torch.cuda.synchronize) for name in WORKLOADS}


def print_table(cuda: dict[str, float], others: dict[str, dict[str, float]]) -> None:
    lines = [["workload", "cuda ms", *(title for name in others for title in (f"{name} ms", f"{name} / cuda"))]]
    for workload, own in cuda.items():
        lines.append([workload, f"{own:.3f}"])
        for times in others.values():
            other = times.get(workload)
            lines[-1] += ["-", "-"] if other is None else [f"{other:.3f}", f"{other / own:.2f}"]
    for first, *rest in lines:
        print(first.ljust(14), *(cell.rjust(14) for cell in rest))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin_dir", type=Path, help="the folder that holds harmonium_bench")
    parser.add_argument("--data", type=Path, help="gzipped images in MNIST's format; by default generated rows")
    parser.add_argument("--libraries", help="a folder of shared libraries for harmonium_bench alone")
    arguments = parser.parse_args()
    if not (arguments.bin_dir / "harmonium_bench").is_file():
        parser.error(f"{arguments.bin_dir} has no harmonium_bench; run ./dev build")
    cuda = time_harmonium(arguments, "cuda")
    print_table(cuda, {"cpu": time_harmonium(arguments, "cpu"), "torch": time_torch(arguments.data)})


if __name__ == "__main__":
    main()
