"""Release 0.2 read the files in readings.tar.gz otherwise than they are read now. Its runs on them go on."""

import json
import tarfile
from pathlib import Path

import pytest
from program import BUILD, ROOT, refused, result, run

needs_hdf5 = pytest.mark.skipif(not (BUILD / "lib/harmonium/source.hdf5.so").exists(), reason="hdf5 is not built")
GUESSED = ["western", "japanese", "wide", "labels"]


@pytest.fixture(autouse=True)
def stored(own_folder):
    with tarfile.open(ROOT / "tests/compatibility/0.2/readings.tar.gz") as archive:
        archive.extractall()


@pytest.mark.parametrize(
    "name", [*GUESSED, "family", *(pytest.param(name, marks=needs_hdf5) for name in ("packed", "cells"))]
)
def test_a_run_resumes_again_and_again(name):
    assert "resuming after" in run(f"train {name}.info --out runs/{name} --resume --set train.epochs=3").stderr
    assert "resuming after" in run(f"train --out runs/{name} --resume --set train.epochs=4").stderr
    if name in GUESSED:
        refused(f"train {name}.info --out new --resume", "data.encoding")


def test_a_run_resumes_with_its_encoding_named():
    said = run("train western.info --out runs/western --resume --set train.epochs=3 --set data.encoding=cp1252").stderr
    assert "resuming after" in said


def test_a_comparison_takes_more_seeds():
    run("compare comparison.info --out runs/comparison --resume --set compare.seeds=2")
    assert len(list(Path("runs/comparison").rglob("model.safetensors"))) == 2


@needs_hdf5
def test_a_model_of_packed_numbers_still_gets_them_so():
    stored = json.loads(Path("runs/packed/summary.json").read_text())["train"]["exact"]["value"]
    assert result("evaluate runs/packed --data packed.nc --with exact")["exact"]["value"] == pytest.approx(
        stored, rel=1e-4
    )
