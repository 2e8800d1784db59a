#!/usr/bin/env python3
"""Times the cuda back end beside the cpu back end and, where it is installed, PyTorch on the same card."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or find_spec("torch"):
    import torch
    import torch_steps

ROWS = 2000
SIZES = (50, 100, 400, 800, 1600, 6400)
WORKLOADS = ["pcd", "ais", *(f"{kind}:{size}" for kind in ("binary", "gaussian") for size in SIZES)]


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


def torch_step(workload: str, data: Path | None) -> torch_steps.Step:
    kind, _, size = workload.partition(":")
    if kind == "gaussian":
        return torch_steps.gaussian(int(size), ROWS)
    if size or data is None:
        rows = torch_steps.draw(torch.full((ROWS, int(size or 784)), 0.15))
    else:
        rows = (torch_steps.grey_images(data) > 0.5).float()
    return torch_steps.ais(rows) if kind == "ais" else torch_steps.pcd(rows, int(size or 500))


def time_torch(data: Path | None) -> dict[str, float]:
    if not find_spec("torch") or not torch.cuda.is_available():
        print("PyTorch with CUDA is not installed, so its columns are empty.", file=sys.stderr)
        return {}
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}; float32 without TF32")
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("highest")
    return {name: torch_steps.milliseconds(torch_step(name, data), 200, torch.cuda.synchronize) for name in WORKLOADS}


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
