#!/usr/bin/env python3
"""Trains on the standard data sets without a config, and prints each run's end beside its best trial.

HARMONIUM_DATA must hold the data sets. Runs that the folder has already are read, and not made again.
"""

import argparse
import gzip
import json
import os
import resource
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
CALTECH = "caltech101-silhouettes/caltech101_silhouettes_28_split1.mat"
LATTICE = "alignments/Lattice_Proteins_MSA.fasta.gz"
STATIC = "mnist-static/binarized_mnist"


def density(name: str, end: str = "") -> tuple[list[str], list[str]]:
    train, valid, test = (f"binary-density/{name}.{split}.data{end}" for split in ("train", "valid", "test"))
    return [train, f"validation={valid}"], [test]


# The training file and the test file, each with its options under `data`. The test rows are scored afterwards, so that
# the verdict is of the rows that the trials were judged by.
SETS = {
    **{name: density(name) for name in ("nltcs", "mushrooms", "dna", "nips")},
    **{name: density(name, ".gz") for name in ("plants", "pumsb_star", "accidents", "baudio")},
    "caltech": (
        [CALTECH, f"validation={CALTECH}", "train.variable=train_data", "validation.variable=val_data", "shape=28 28"],
        [CALTECH, "variable=test_data"],
    ),
    "static": ([f"{STATIC}_train.mat", f"validation={STATIC}_valid.mat", "shape=28 28"], [f"{STATIC}_test.mat"]),
    "zeros-ones": (["zeros-ones-train.npy", "shape=28 28"], ["zeros-ones-t10k.npy"]),
    "genomes": (["genomes-train.npy"], ["genomes-test.npy"]),
    "mnist": (["mnist/train-images-idx3-ubyte.gz"], ["mnist/t10k-images-idx3-ubyte.gz"]),
    "patches": (["natural-images", "type=patches", "size=8"], []),
    "optdigits": (["optdigits/optdigits.tra", "ignore=65"], ["optdigits/optdigits.tes"]),
    "usps": (["usps/zip.train.gz", "ignore=1"], ["usps/zip.test.gz"]),
    "20news": (["20news/20news_w100.mat", "variable=documents", "transpose=true"], []),
    "pdz": (["pdz/train.fasta.gz"], ["pdz/test.fasta.gz"]),
    "lattice": ([LATTICE, "only=1-36265"], [LATTICE, "only=36266-"]),
    "kunitz": (["alignments/Kunitz_domain_MSA.fasta"], []),
    "ww": (["alignments/WW_domain_MSA.fasta.gz"], []),
    "mutases": (["alignments/CM_130530_MC.fasta"], []),
    "rna": (["alignments/RF00379.fasta"], []),
    "adult": (["tables/adult-train.csv.gz"], ["tables/adult-test.csv.gz"]),
    "bfi": (["tables/bfi-train.csv.gz"], ["tables/bfi-test.csv.gz"]),
    "planets": (["tables/planets.csv"], []),
    "penguins": (["penguins/penguins.csv"], []),
    "bupa": (["uci/bupa.data"], []),
    "glass": (["uci/glass.data", "ignore=1"], []),
    "pima": (["uci/pima-indians-diabetes.data"], []),
    "sonar": (["uci/sonar.all-data"], []),
    "heart": (["uci/processed.cleveland.data"], []),
    "ionosphere": (["uci/ionosphere.data"], []),
    "breast": (["uci/breast-cancer-wisconsin.data", "ignore=1"], []),
}


def bytes_of(file: Path, header: int) -> Any:
    return np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=header)


def write_derived(data: Path) -> None:
    for split in ("train", "t10k"):
        images = bytes_of(data / f"mnist/{split}-images-idx3-ubyte.gz", 16)
        labels = bytes_of(data / f"mnist/{split}-labels-idx1-ubyte.gz", 8)
        np.save(f"zeros-ones-{split}.npy", images.reshape(-1, 784)[labels < 2] > 127)
    genomes = np.loadtxt(data / "genomes/805_SNP_1000G_real.hapt.gz", np.uint8, usecols=range(2, 807))
    genomes = np.random.default_rng(0).permutation(genomes)
    np.save("genomes-train.npy", genomes[:4000])
    np.save("genomes-test.npy", genomes[4000:])


def call(program: Path, words: list[str], rows: list[str]) -> Any:
    file, *options = rows
    flags = ["--data", file, "--json", "--threads", "1", *(f"--set=data.{option}" for option in options)]
    return json.loads(subprocess.run([program, *words, *flags], stdout=subprocess.PIPE, check=True).stdout)


def record_of(program: Path, name: str, seed: int) -> Any:
    folder = Path(f"{name}-{seed}")
    stored = folder / "record.json"
    if not stored.exists():
        train, test = SETS[name]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        summary = call(program, ["train", "--out", str(folder), "--force", "--set", f"seed={seed}"], train)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        record = summary["verdict"]
        record["seconds"] = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        record["best"] = max(trial["value"] for trial in summary["trials"] if trial["value"] is not None)
        if test:
            record["test"] = call(program, ["evaluate", str(folder), "--with", "likelihood"], test)["likelihood"][
                "value"
            ]
        stored.write_text(json.dumps(record))
    return json.loads(stored.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/harmonium")
    parser.add_argument("--out", type=Path, default=ROOT / "runs/search-record")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS), metavar="NAME")
    arguments = parser.parse_args()
    program, data = arguments.program.resolve(), Path(os.environ["HARMONIUM_DATA"]).resolve()
    os.environ["HARMONIUM_DATA"] = str(data)
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.out)
    if not Path("genomes-test.npy").exists():
        write_derived(data)
    print("set         seed      test validation best trial independent  seconds  warnings")
    for seed in arguments.seeds:
        for name in arguments.sets:
            record = record_of(program, name, seed)
            values = (record.get(key, np.nan) for key in ("test", "value", "best", "independent"))
            codes = (warning["code"] for warning in record["warnings"])
            print(
                f"{name:<12}{seed:4}",
                *(f"{value:10.2f}" for value in values),
                f"{record['seconds']:8.0f} ",
                *codes,
                flush=True,
            )


if __name__ == "__main__":
    main()
