#!/usr/bin/env python3
"""Trains sound and spoilt models whose truth is known by enumeration, and prints what the verdict makes of each.

HARMONIUM_DATA must hold the standard data sets.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
GENOMES = 'data { train "genomes/805_SNP_1000G_real.hapt.gz"  ignore "1 2"  test_fraction 0.2 }'
DIGITS = (
    'data { train "optdigits/optdigits.tra"  label last  test_fraction %s }  preprocess { rescale { }  binarize { } }'
)
LAPLACE = "data { train { type laplace_mixture  rows 20000 }  test_fraction 0.2 }  preprocess { zca { } }"
LADDER = "sampler ptt  statistics natural"


def standard(name: str) -> str:
    return f'data {{ train "binary-density/{name}.train.data"  test "binary-density/{name}.test.data" }}'


def few_of(name: str, share: float) -> str:
    return f'data {{ train "binary-density/{name}.train.data"  test_fraction {1 - share} }}'


def generated(name: str) -> str:
    return f'data {{ train "{name}.npy"  test_fraction 0.2 }}'


def rbm(hidden: int, train: str = "", visible: str = "bernoulli") -> str:
    train = f"balance false  monitor {{ every 0 }}  {train}"
    # The larger ones are annealed, to test the bracket against enumeration.
    inference = "annealing" if hidden > 20 else "auto"
    return f"model {{ visible {visible}  hidden {{ units {hidden} }} }}  train {{ {train} }}  inference {inference}"


# The warning that a model deserves, and its config.
MODELS = {
    "nltcs, 12": ("", standard("nltcs") + rbm(12)),
    "nltcs, 16": ("", standard("nltcs") + rbm(16, "epochs 50")),
    "nltcs, dbm": ("", standard("nltcs") + 'model dbm { hidden "12 6" }'),
    "nltcs, bm": ("", standard("nltcs") + "model bm"),
    "dna, 12": ("", standard("dna") + rbm(12)),
    "dna, 22": ("", standard("dna") + rbm(22)),
    "dna, 24": ("", standard("dna") + rbm(24)),
    "optdigits, 16": ("", DIGITS % 0.2 + rbm(16, "epochs 200  optimizer { rate 0.2 }")),
    "optdigits, 23": ("", DIGITS % 0.2 + rbm(23, "epochs 200  optimizer { rate 0.2 }")),
    "optdigits, 23, ptt": ("", DIGITS % 0.2 + rbm(23, f"epochs 200  {LADDER}")),
    "genomes, 16, ptt": ("", GENOMES + rbm(16, f"epochs 200  {LADDER}")),
    "genomes, 22, ptt": ("", GENOMES + rbm(22, f"epochs 200  {LADDER}")),
    "planted bits, 22, ptt": ("", generated("planted") + rbm(22, f"epochs 100  {LADDER}")),
    "planted reals, 4, exact": (
        "",
        generated("reals") + rbm(4, "estimator exact  epochs 1000  optimizer { rate 0.2 }", "gaussian"),
    ),
    "planted reals, mog": ("", generated("reals") + "model mog { components 3 }"),
    "Laplace, ica": ("", LAPLACE + "model ica"),
    "genomes, 12, collapsed": ("modes", GENOMES + rbm(12)),
    "genomes, 16, collapsed": ("modes", GENOMES + rbm(16, "epochs 200")),
    "genomes, 22, collapsed": ("modes", GENOMES + rbm(22)),
    "planted bits, 8, collapsed": ("modes", generated("planted") + rbm(8, "sampler cd")),
    "planted bits, 22, collapsed": (
        "modes",
        generated("planted") + rbm(22, "optimizer { rate 0.5 }  schedule constant"),
    ),
    "dna, 16, memorised": ("overfit", few_of("dna", 0.03) + rbm(16)),
    "dna, 22, memorised": ("overfit", few_of("dna", 0.1) + rbm(22)),
    "nips, 16, memorised": ("overfit", few_of("nips", 0.2) + rbm(16)),
    "optdigits, 23, memorised": ("overfit", DIGITS % 0.99 + rbm(23, "optimizer { rate 0.2 }")),
    "nltcs, 12, untrained": ("no_gain", standard("nltcs") + rbm(12, "epochs 0")),
    "dna, 22, untrained": ("no_gain", standard("dna") + rbm(22, "optimizer { rate 1e-5 }")),
    "optdigits, 16, untrained": ("no_gain", DIGITS % 0.2 + rbm(16, "epochs 1")),
    "nltcs, dbm, untrained": ("no_gain", standard("nltcs") + 'model dbm { hidden "12 6" }  train { epochs 0 }'),
    "a constant column": ("degenerate", generated("constant") + rbm(4, "", "gaussian")),
    "bits as reals": ("degenerate", standard("nltcs") + rbm(12, "", "gaussian")),
    "reals under a high floor": (
        "degenerate",
        generated("reals") + rbm(4, "estimator exact", "gaussian { sigma_floor 2 }"),
    ),
}


def write_generated(folder: Path) -> None:
    random = np.random.default_rng(0)
    cluster = random.choice(3, 3000, p=[0.6, 0.3, 0.1])
    np.save(folder / "planted.npy", (random.random((3, 200)) < 0.5)[cluster] ^ (random.random((3000, 200)) < 0.15))
    reals = 3 * np.eye(3, 4)[cluster] + random.normal(size=(3000, 4))
    np.save(folder / "reals.npy", reals)
    np.save(folder / "constant.npy", np.column_stack([reals, np.ones(3000)]))


def train(program: Path, config: Path, *flags: str) -> dict[str, Any]:
    command = [str(program), "train", str(config), "--out", str(config.with_suffix("")), "--json", "--threads", "1"]
    summary: dict[str, Any] = json.loads(subprocess.run([*command, *flags], capture_output=True, check=True).stdout)
    return summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/harmonium")
    parser.add_argument("--seed", default="1")
    parser.add_argument("words", nargs="*", help="only the models whose names hold one of these")
    arguments = parser.parse_args()
    wrong = estimated = held = 0
    with tempfile.TemporaryDirectory() as name:
        write_generated(Path(name))
        config = Path(name, "run.info")
        for title, (deserved, text) in MODELS.items():
            if arguments.words and not any(word in title for word in arguments.words):
                continue
            config.write_text(f"seed {arguments.seed}  {text}  evaluate {{ }}")
            verdict = train(arguments.program, config, "--force")["verdict"]
            codes = [warning["code"] for warning in verdict["warnings"]]
            is_right = deserved in codes if deserved else not codes
            wrong += not is_right
            line = f"{title:<30}{'right' if is_right else 'WRONG':<7}{' '.join(codes):<28}{verdict['value']:10.2f}"
            if verdict["method"] != "exact":
                # The same run again, now measured exactly.
                exact = train(arguments.program, config, "--force", "--set", "evaluate=exact", "--set", "verdict=false")
                truth = exact["test"]["exact"]["value"]
                estimated += 1
                held += verdict["low"] <= truth <= verdict["high"]
                line += f"  {verdict['method']}: {verdict['low']:.2f} to {verdict['high']:.2f}, truth {truth:.2f}"
            print(line, flush=True)
    print(f"{wrong} judged wrongly; the bracket held the truth in {held} of the {estimated} that were estimated")


if __name__ == "__main__":
    main()
