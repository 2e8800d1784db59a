"""Cats of about 4.5 kg and dogs of about 20, and a model's answers about them."""

import csv

import numpy as np
from program import result, run
from surveys import write_csv

NAMES = ["kind", "coat", "kg", "cm"]
#: Enough to tell the two kinds apart, with no search.
FIT = (
    "--set model.hidden.units=4 --set train.epochs=400 --set train.sampler=ptt --set train.statistics=natural "
    "--set train.optimizer.rate=0.15 --set data.validation_fraction=0 --set train.monitor.every=0 --set verdict=false"
)
QUICK = "--set model.hidden.units=2 --set train.epochs=2"


def pets(count=300, seed=0):
    random = np.random.default_rng(seed)
    rows = []
    for dog in random.random(count) < 0.4:
        coat = random.choice(["black", "brown", "white"], p=[0.1, 0.7, 0.2] if dog else [0.4, 0.1, 0.5])
        kg, cm = random.normal((20, 55), (3, 5)) if dog else random.normal((4.5, 25), (0.8, 3))
        rows.append(["dog" if dog else "cat", str(coat), f"{kg:.1f}", f"{cm:.1f}"])
    return rows


def beside(name, cells, file="x.csv", first=True):
    """Pets with one more column."""
    rows = [[cell, *row] if first else [*row, cell] for cell, row in zip(cells, pets(len(cells)), strict=True)]
    return write_csv(file, rows, [name, *NAMES] if first else [*NAMES, name])


def facts(file, flags=""):
    return result(f"data --data {file} {flags}")


def lines_of(file, delimiter=","):
    with open(file, newline="", encoding="utf-8-sig") as stream:
        return list(csv.reader(stream, delimiter=delimiter))


def completed(model, file, flags="", delimiter=","):
    run(f"complete {model} --data {file} --out filled.csv --force {flags}")
    return lines_of("filled.csv", delimiter)
