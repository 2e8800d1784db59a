"""Related rows stay in one split."""

from pathlib import Path

import numpy as np
import pytest
from program import refused, result, run, write

AS_THEY_COME = "--set tuner=none --set model.hidden.units=40 --set train.epochs=300 --set train.optimizer.rate=0.3"


def gain_of(flags):
    verdict = result(f"train {flags} {AS_THEY_COME} --out a --force")["verdict"]
    return verdict["value"] - verdict["independent"]


def write_visits(name_of):
    """Forty patients come ten times each, and have nothing in common with each other."""
    random = np.random.default_rng(0)
    bits = (random.random((40, 30)) < 0.5).repeat(10, axis=0) ^ (random.random((400, 30)) < 0.1)
    lines = [f"{name_of(row // 10)}," + ",".join(map(str, cells.astype(int))) for row, cells in enumerate(bits)]
    write("x.csv", "\n".join(["patient," + ",".join(f"b{column}" for column in range(30)), *lines]))


@pytest.mark.parametrize("name_of", ["p{}".format, lambda number: 7 * number], ids=["words", "numbers"])
def test_a_column_keeps_its_groups_together_and_is_not_modelled(name_of):
    write_visits(name_of)
    assert gain_of("--data x.csv --set data.test_fraction=0.25 --set data.ignore=patient") > 0
    assert gain_of("--data x.csv --set data.test_fraction=0.25 --set data.split_by=patient") < 0
    run("score a --data x.csv --out scores.csv")
    run("sample a --count 2 --out s.csv")
    assert Path("s.csv").read_text().startswith("b0,")
    assert result("train a/config.info --out b")["about"]["rows"] == "300 train, 100 test"
    further = "--set model.from=a --set train.epochs=0 --set data.split_by=patient --set data.test_fraction=0.25"
    verdict = result(f"train --data x.csv {further} --out c")["verdict"]
    assert verdict["value"] < verdict["independent"]


def test_the_test_rows_do_not_depend_on_the_validation_rows():
    write_visits("p{}".format)
    flags = "--data x.csv --set data.split_by=patient --set data.test_fraction=0.25 --set tuner=none"
    run(f"train {flags} --set train.epochs=5 --set model.hidden.units=3 --out a")
    command = f"train {flags} --set model.from=a --set train.epochs=0"
    values = [result(f"{command} --set data.validation_fraction={share} --out {share}") for share in (0, 0.2)]
    assert values[0]["verdict"]["value"] == pytest.approx(values[1]["verdict"]["value"], abs=1e-4)


def test_folds_hold_whole_groups():
    write_visits("p{}".format)
    flags = "--data x.csv --set data.split_by=patient --set data.fold=2"
    assert gain_of(f"{flags} --set data.folds=4") < 0
    refused(f"train {flags} --set data.folds=50 --out b", "split_by", "too few")
    refused("train --data x.csv --set data.split_by=person --out b", "split_by", '"person"')


def write_family(ancestors):
    random = np.random.default_rng(0)
    letters = random.integers(0, 4, (ancestors, 40)).repeat(400 // ancestors, axis=0)
    letters = np.where(random.random(letters.shape) < 0.06, random.integers(0, 4, letters.shape), letters)
    write("x.fasta", "".join(f">s{row}\n{''.join('ACGT'[k] for k in own)}\n" for row, own in enumerate(letters)))


def test_an_alignment_is_split_by_identity_unless_told_otherwise():
    write_family(40)
    flags = "--data x.fasta --set data.test_fraction=0.25"
    assert gain_of(flags) < 0 < gain_of(f"{flags} --set data.split_by=rows") - 5


def test_one_close_family_is_split_by_rows_with_a_warning():
    write_family(1)
    command = "train --data x.fasta --set data.test_fraction=0.25 --set tuner=none --set train.epochs=1"
    assert "close relatives" in run(f"{command} --out a").stderr
    refused(f"{command} --set data.split_by=identity --out b", "too large")
