"""What users wrote and stored with each release in tests/compatibility still works."""

import csv
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, ROOT, read_model, refused, result, run, write

RELEASES = sorted(path.parent for path in ROOT.glob("tests/compatibility/*/configs"))
CONFIGS = [path for path in sorted(ROOT.glob("tests/compatibility/*/configs/*")) if path.stem not in ("train", "test")]
SINGLE_RUNS = [path for path in CONFIGS if path.stem != "comparison"]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_run = pytest.mark.parametrize("config", SINGLE_RUNS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")


def unpack(release):
    shutil.copytree(release / "configs", ".", dirs_exist_ok=True)
    with tarfile.open(release / "runs.tar.gz") as archive:
        archive.extractall()


def stored_run(config):
    unpack(config.parents[1])
    folder = Path("runs", config.stem)
    return folder, json.loads((folder / "summary.json").read_text())


def fields(tree, path=""):
    if not isinstance(tree, dict):
        return {path}
    return {field for key, value in tree.items() for field in fields(value, f"{path}/{key}")}


def values_in(results):
    return {tuple(row[:5]): float(row[5]) for row in list(csv.reader(results.splitlines()))[1:]}


@each_run
def test_a_config_still_runs_and_gives_every_field(config):
    _, summary = stored_run(config)
    assert fields(summary) <= fields(result(f"train {config.name} --out again"))


@each_run
def test_a_model_still_gives_its_figures(config):
    folder, summary = stored_run(config)
    estimator = "discriminative" if "classes" in summary else "exact"
    rows = "test.fasta" if config.stem == "sequences" else "test.csv --set data.label=last"
    now = result(f"evaluate {folder} --data {rows} --with {estimator}")
    assert now[estimator] == pytest.approx({key: summary["test"][estimator][key] for key in now[estimator]}, rel=1e-4)
    run(f"sample {folder} --count 2 --steps 2 --out samples.npy")
    assert np.load("samples.npy").shape == (2, 4)
    run(f"report {folder}")
    assert estimator in (folder / "report.html").read_text()


@each_run
def test_a_checkpoint_is_restored_whole_and_trains_on(config):
    folder, summary = stored_run(config)
    before, notes = read_model(folder / "checkpoint.safetensors")
    run(f"train {config.name} --out {folder} --resume")
    if "baseline" in notes:
        return  # It is fitted again, which another processor may round otherwise.
    after, _ = read_model(folder / "checkpoint.safetensors")
    for name, tensor in before.items():
        assert np.array_equal(tensor, after[name], equal_nan=True), name
    longer = "layers.classes.train.epochs" if "classes" in summary else "train.epochs"
    done = run(f"train {config.name} --out {folder} --resume --set {longer}=6 --json")
    assert "resuming after update 12" in done.stderr
    assert json.loads(done.stdout)["timing"]["updates"] == summary["timing"]["updates"] + 12


@each_release
def test_a_comparison_is_reported_again_and_takes_more_seeds(release):
    unpack(release)
    stored = Path("runs/comparison/results.csv").read_text()
    run("report runs/comparison")
    assert Path("runs/comparison/results.csv").read_text() == stored
    run("compare comparison.info --out runs/comparison --resume --set compare.seeds=2")
    # The data has moved, so the finished jobs are measured again, and this build may round otherwise.
    before, now = values_in(stored), values_in(Path("runs/comparison/results.csv").read_text())
    assert len(now) == 2 * len(before)
    assert {key: now[key] for key in before} == pytest.approx(before, rel=1e-6)


@pytest.mark.parametrize(
    "release", [path for path in RELEASES if (path / "sources").exists()], ids=lambda path: path.name
)
def test_plugin_sources_still_pass_their_checks(release):
    folder = BUILD / "frozen" / release.name
    names = [f"frozen_{source.stem}" for source in release.glob("sources/*.cpp") if source.stem != "program"]
    assert " 0 failed" in run(f"check {' '.join(names)} --plugin-path {folder}").stdout


def test_the_source_statistics_and_optimizer_of_0_2_train_together():
    write(
        "all.info",
        """data { train { type frozen_source } }
        preprocess { rescale { } }
        model { hidden { units 2 }  init { weights 0.5 } }
        train { epochs 500  sampler { chains 20 }  statistics frozen_statistics
                optimizer frozen_optimizer { rate 0.3 } }
        evaluate { exact { } }""",
    )
    summary = result(f"train all.info --out run --plugin-path {BUILD / 'frozen/0.2'}")
    assert summary["train"]["exact"]["value"] > 2 * np.log(0.5)  # Independent bits give 4 log(1/2), the truth log(1/2).


@pytest.mark.parametrize(
    "parts", ["model frozen_model", "model.hidden frozen_unit { units 2 }  train.sampler frozen_sampler"]
)
def test_the_plugins_of_0_2_train(parts):
    np.save("pairs.npy", np.tile([[0, 0, 0, 0], [3, 3, 3, 3]], (10, 1)))
    shared = "train { epochs 1000  optimizer.rate 0.3 }  preprocess { frozen_preprocessor { } }  evaluate exact"
    write("all.info", f'verdict false  data.train "pairs.npy"  {shared}  {parts}')
    summary = result(f"train all.info --out run --plugin-path {BUILD / 'frozen/0.2'}")
    assert summary["train"]["exact"]["value"] > 2 * np.log(0.5)


def test_a_program_of_0_2_still_loads_and_fits_in_memory():
    unpack(ROOT / "tests/compatibility/0.2")
    features, counts, measured = subprocess.check_output(
        [BUILD / "frozen/0.2/frozen_0.2", "runs/deep"], text=True
    ).split("\n", 2)
    np.save("ones.npy", np.ones((1, 4)))
    run("transform runs/deep --data ones.npy --out means.npy")
    assert [float(word) for word in features.split()] == pytest.approx(np.load("means.npy")[0], rel=1e-4)
    assert counts == "500 3"
    entropy = -0.25 * np.log(0.25) - 0.75 * np.log(0.75)
    assert json.loads(measured)["exact"]["value"] == pytest.approx(-entropy, abs=0.1)


def test_the_program_and_the_tuner_of_0_3_fit_with_its_plugins():
    folder = BUILD / "frozen/0.3"
    measured = json.loads(subprocess.check_output([folder / "frozen_0.3", folder], text=True))["likelihood"]
    assert measured["value"] == pytest.approx(0.25 * np.log(0.25) + 0.75 * np.log(0.75), abs=0.1)
    assert measured["method"] == "frozen_inference"
    random = np.random.default_rng(0)
    np.save("rows.npy", (random.random((300, 6)) < 0.1) ^ (random.random((300, 1)) < 0.5))
    summary = result(f"train --data rows.npy --out run --set tuner=frozen_tuner --plugin-path {folder}")
    assert summary["trials"][0]["settings"]["model.hidden.units"] == "1"
    assert summary["verdict"]["value"] > summary["verdict"]["independent"] + 1


def test_files_of_a_newer_format_are_refused_by_name():
    unpack(RELEASES[0])
    for name in ("model", "checkpoint"):
        file = Path(f"runs/binary/{name}.safetensors")
        file.write_bytes(file.read_bytes().replace(b'"version":"1"', b'"version":"9"'))
    refused("sample runs/binary --count 1 --out s.npy", "model.safetensors", 'version "9"', "newer Harmonium")
    refused("train binary.info --out runs/binary --resume", "checkpoint.safetensors", 'version "9"')
