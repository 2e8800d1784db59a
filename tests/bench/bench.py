#!/usr/bin/env python3
"""Times Harmonium's workloads beside the peers, where they are installed, and prints the ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path


@dataclass
class Case:
    """A workload of harmonium_bench, and either the peers' function for it or the case that it is a cost of."""

    workload: str
    peer: str = ""
    arguments: dict[str, int] = field(default_factory=dict)
    rows: str = "bits"
    against: str = ""
    threads: int | None = None
    #: The hidden units of the trained model that it starts from, if any.
    trained: int = 0


def pcd_case(settings: str, rows: str = "bits", **arguments: int) -> Case:
    steps = f"+steps={arguments['steps']}" if "steps" in arguments else ""
    return Case(f"pcd+{settings}{steps}", "pcd", arguments, rows)


SITES, CLASSES = 53, 21
TEN_SWEEPS = "pcd+train.sampler.steps=10+steps=20"
AIS = "ais+evaluate.ais.base=matched+evaluate.ais.steps=300+steps=300"
POTTS = f"{TEN_SWEEPS}+model.visible=softmax+model.visible.classes={CLASSES}+model.hidden.units=100"
CENTERED = "train.statistics=centered+train.weight_decay=0.0001"
MAIN = {
    "pcd": Case("pcd", "pcd"),
    "centered": Case(f"pcd+{CENTERED}", "pcd", trained=500),
    "centered10": Case(f"{TEN_SWEEPS}+{CENTERED}", "pcd", {"sweeps": 10, "steps": 5}, trained=500),
    "ais": Case(AIS, "ais", trained=500),
    "ais-128": Case(f"{AIS}+model.hidden.units=128", trained=128),
    "gaussian": Case("gaussian", "gaussian"),
    "potts": Case(POTTS, "potts", {"classes": CLASSES}, "one-hot"),
    "conv": Case("conv", "conv"),
    **{name: Case(name, name) for name in ("exact", "pseudo_likelihood")},
}
MORE = {
    "inverted": pcd_case("preprocess.rescale.low=1+preprocess.rescale.high=0", "inverted"),
    "dense": pcd_case("preprocess.rescale.low=0.1+preprocess.rescale.high=0.9+preprocess.binarize=false", "dense"),
    "batch-1": pcd_case("train.batch=1", batch=1, steps=500),
    "batch-10": pcd_case("train.batch=10", batch=10, steps=300),
    "batch-1000": pcd_case("train.batch=1000", batch=1000, steps=20),
    "hidden-16": pcd_case("model.hidden.units=16", hidden=16, steps=500),
    "hidden-100": pcd_case("model.hidden.units=100", hidden=100, steps=300),
    "hidden-6400": pcd_case("model.hidden.units=6400", hidden=6400, steps=10),
    "defaults": Case("pcd+train.statistics=centered+train.optimizer.momentum=0.5", against="pcd"),
    "out-of-tree-unit": Case("pcd+model.hidden=binomial", against="pcd"),
    "one-thread": Case("pcd", against="pcd", threads=1),
    **{name: Case(f"pcd+train.sampler={name}", against="pcd") for name in ("cd", "fpcd", "pmcmc", "cast")},
    "ptt": Case("pcd+train.sampler=ptt+steps=20", against="pcd"),
    "natural": Case("pcd+train.statistics=natural", against="pcd"),
    "dbm": Case("pcd+model=dbm+steps=20", against="pcd"),
    "pcd-1000-chains": Case("pcd+train.sampler.chains=1000+steps=20", against="pcd"),
    "pt-1000-chains": Case("pcd+train.sampler=pt+train.sampler.temperatures=10+steps=20", against="pcd-1000-chains"),
}
CASES = MAIN | MORE
# With HARMONIUM_CPU=avx2, the peers too run as on a processor without AVX-512.
PEERS_ON_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "OPENBLAS_CORETYPE": "Haswell"}
PEERS = ("torch", "numpy", "sklearn")
OWN_ENVIRONMENT = dict(os.environ)


def find_images() -> Path:
    """MNIST if a folder of HARMONIUM_DATA has it, and otherwise any pictures in its layout."""
    folders = [Path(folder) for folder in os.environ.get("HARMONIUM_DATA", "").split(":") if folder]
    name = "train-images-idx3-ubyte.gz"
    for file in [folder / "mnist" / name for folder in folders] + [folder / name for folder in folders]:
        if file.exists():
            return file
    sys.exit(f"error: no folder of HARMONIUM_DATA holds mnist/{name}")


def write_one_hot(file: Path) -> None:
    import numpy as np

    chosen = np.random.default_rng(0).integers(CLASSES, size=(10_000, SITES))
    np.save(file, np.eye(CLASSES, dtype=np.float32)[chosen].reshape(len(chosen), -1))


def train(folder: Path, images: Path, hidden: int, out: Path) -> None:
    """How long a sweep takes depends on how many units flip, and in a trained model few do."""
    config = out.with_suffix(".info")
    config.write_text(
        f'data {{ train "{images}" }}  preprocess {{ rescale {{ }} binarize {{ }} }}  verdict false\n'
        f"model {{ hidden bernoulli {{ units {hidden} }} }}  evaluate {{ }}\n"
        "train { epochs 10  sampler pcd  optimizer sgd { rate 0.1 }  monitor { every 0 } }\n"
    )
    subprocess.run([folder / "harmonium", "train", config, "--out", out, "--quiet"], check=True, capture_output=True)


def time_harmonium(folder: Path, case: Case, data: Path) -> float:
    flags = ["--data", str(data), "--plugin-path", str(folder.parent / "example-plugins")]
    threads = ["--threads", str(case.threads)] if case.threads else []
    command = [str(folder / "harmonium_bench"), *flags, *threads, case.workload]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=OWN_ENVIRONMENT)
    return float(json.loads(done.stdout)[case.workload])


def time_peers(case: Case, data: Path) -> dict[str, float]:
    if not case.peer or not all(map(find_spec, PEERS)):
        return {}
    import numpy as np
    import peers
    import torch
    import torch_steps

    grey = torch.from_numpy(np.load(data)) if case.rows == "one-hot" else torch_steps.grey_images(data)
    rows = 0.1 + 0.8 * grey if case.rows == "dense" else ((grey > 0.5) != (case.rows == "inverted")).float()
    return dict(getattr(peers, case.peer)(rows, **case.arguments))


def describe_machine(folder: Path, images: Path) -> None:
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    print(f"{models[0].partition(': ')[2] if models else 'unknown processor'}, {len(os.sched_getaffinity(0))} cores")
    print(
        subprocess.run([folder / "harmonium", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    )
    for module in PEERS:
        print(module, __import__(module).__version__ if find_spec(module) else "is not installed")
    peak = json.loads(subprocess.run([folder / "harmonium_peak"], capture_output=True, check=True).stdout)
    print(f"peak: {peak['fma']:.0f}e9 multiply-adds, or {peak['load']:.0f}e9 additions from the first cache, a second")
    print(f"pictures: {images}\n")


def measure(folder: Path, earlier: Path | None, case: Case, data: Path, turns: int) -> dict[str, float]:
    """Each side's best turn. They take turns, so that a busy spell on the machine slows all."""
    best: dict[str, float] = {}
    for _ in range(turns):
        times = {"harmonium": time_harmonium(folder, case, data)}
        if case.against:
            times[case.against] = time_harmonium(folder, CASES[case.against], data)
        if earlier:
            times["earlier"] = time_harmonium(earlier, case, data)
        times["again"] = time_harmonium(folder, case, data)
        for side, time in (times | time_peers(case, data)).items():
            best[side] = min(time, best.get(side, time))
    return best


def describe(case: Case, best: dict[str, float]) -> str:
    """The control is the same build's second series over its first, and shows what noise alone does to a ratio."""
    own = best["harmonium"]
    others = {
        "the fastest float32 peer": min((best[peer] for peer in PEERS if peer in best), default=None),
        "the earlier build": best.get("earlier"),
    }
    lines = [", ".join(f"{side} {time:.3f}" for side, time in best.items() if side != "again") + " ms"]
    for other, time in others.items():
        if time is not None:
            lines.append(f"{time / own:.2f} times the speed of {other}")
    if case.against:
        lines.append(f"{own / best[case.against]:.2f} times the time of {case.against}")
    return f"\n{'':20}".join([*lines, f"control {best['again'] / own:.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin_dir", type=Path)
    parser.add_argument("cases", nargs="*", metavar="WORKLOAD", help=f"from {', '.join(CASES)}")
    parser.add_argument("--all", action="store_true", help="every workload, not only the main ones")
    parser.add_argument("--turns", type=int, default=5, help="how often each side is timed (default 5)")
    parser.add_argument("--earlier", type=Path, help="time this bin folder of another build too")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no workload {', '.join(unknown)}; choose from {', '.join(CASES)}")
    # Where these are set for the sake of an old OpenBLAS, they slow NumPy's own.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if os.environ.get("HARMONIUM_CPU") == "avx2":
        os.environ.update(PEERS_ON_AVX2)
    images = find_images()
    describe_machine(arguments.bin_dir, images)

    with tempfile.TemporaryDirectory() as scratch:
        one_hot = Path(scratch, "one-hot.npy")
        write_one_hot(one_hot)
        for name in arguments.cases or (CASES if arguments.all else MAIN):
            case = CASES[name]
            if case.trained:
                model = Path(scratch, f"trained-{case.trained}")
                if not model.exists():
                    train(arguments.bin_dir, images, case.trained, model)
                case = replace(case, workload=f"{case.workload}+model.from={model}")
            data = one_hot if case.rows == "one-hot" else images
            best = measure(arguments.bin_dir, arguments.earlier, case, data, arguments.turns)
            print(f"{name:<20}{describe(case, best)}", flush=True)


if __name__ == "__main__":
    main()
