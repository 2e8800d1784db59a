import base64
import csv
import gzip
import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, all_states, log_joint, random_tensors, read_model, refused, result, run, write, write_model

QUICK = "--set train.epochs=3 --set model.hidden.units=5"


def test_a_run_leaves_its_files_and_its_config_repeats_it(bits):
    summary = result(f"train --data bits.npy --out a {QUICK} --set data.test_fraction=0.25")
    assert summary == json.loads(Path("a/summary.json").read_text())
    assert {"train", "test", "timing"} <= set(summary)
    assert summary["timing"]["updates"] == 3 * 2
    tensors, notes = read_model("a/model.safetensors")
    assert tensors["layers.0.weights"].shape == (16, 5)
    assert notes["format"] == "harmonium" and notes["version"] == "1"
    assert str(Path.cwd()).encode() not in Path("a/model.safetensors").read_bytes()
    curves = list(csv.DictReader(Path("a/metrics.csv").read_text().splitlines()))
    assert [row["epoch"] for row in curves if row["split"] == "test"] == ["1", "2", "3"]

    run("train a/config.info --out b")
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()
    assert Path("a/config.info").read_text() == Path("b/config.info").read_text()


def test_training_nears_the_entropy_of_bars_and_stripes():
    write("c.info", "data { train { type bars_and_stripes size 3 } }\ntrain { epochs 5000 optimizer { rate 0.3 } }")
    summary = result("train c.info --out a --set evaluate=exact --set train.monitor.every=0 --set train.sampler=pt")
    best = (12 * np.log(1 / 16) + 4 * np.log(2 / 16)) / 16
    assert best - 0.3 < summary["train"]["exact"]["value"] <= best


@pytest.mark.parametrize(("visible", "hidden", "scale"), [(7, 5, 1), (5, 9, 1), (7, 3, 200)])
def test_evaluate_and_transform_agree_with_enumeration(visible, hidden, scale):
    tensors = random_tensors(visible, hidden, scale)
    write_model("m.safetensors", tensors)
    rows = all_states(visible)[::3]
    np.save("x.npy", rows)
    joint = log_joint(tensors, rows)
    energies = -np.logaddexp.reduce(joint, 1)
    log_z = np.logaddexp.reduce(log_joint(tensors, all_states(visible)).ravel())
    means = np.exp(joint + energies[:, None]) @ all_states(hidden)
    recalled = np.exp(-np.logaddexp(0, -(tensors["visible.bias"] + means @ tensors["weights"].T)))

    found = result("evaluate m.safetensors --data x.npy --with exact --with free_energy --with reconstruction")
    assert found["exact"] == pytest.approx({"value": -energies.mean() - log_z, "log_z": log_z}, rel=1e-5)
    assert found["free_energy"]["value"] == pytest.approx(energies.mean(), rel=1e-5)
    assert found["reconstruction"]["value"] == pytest.approx(((rows - recalled) ** 2).sum(1).mean(), rel=1e-4)
    run("transform m.safetensors --data x.npy --out h.npy")
    run("transform m.safetensors --data x.npy --out h.csv")
    assert np.load("h.npy") == pytest.approx(means, abs=1e-5)
    assert np.array_equal(np.loadtxt("h.csv", "f4", delimiter=","), np.load("h.npy"))


def test_samples_follow_the_model():
    tensors = random_tensors(3, 2, 1)
    write_model("m.safetensors", tensors)
    run("sample m.safetensors --count 40000 --steps 30 --out s.npy")
    expected = np.exp(log_joint(tensors, all_states(3))).sum(1)
    expected *= 40000 / expected.sum()
    counts = np.bincount((np.load("s.npy") @ [4, 2, 1]).astype(int), minlength=8)
    assert ((counts - expected) ** 2 / expected).sum() < 30  # chi-square with 7 degrees: p = 1e-4
    run("sample m.safetensors --count 9 --steps 3 --out s.png")
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")


def test_a_model_applies_and_inverts_its_preprocessors(bits):
    np.save("grey.npy", 10 + 200 * bits)
    settings = f"{QUICK} --set evaluate=exact --set data.validation_fraction=0"
    grey = result(f"train --data grey.npy --out a {settings} --set preprocess.rescale= --set preprocess.binarize=")
    plain = result(f"train --data bits.npy --out b {settings}")
    assert grey["train"] == plain["train"] == result("evaluate a/model.safetensors --data grey.npy --with exact")
    run("sample a --count 20 --steps 2 --out s.npy")
    assert set(np.load("s.npy").ravel()) == {10, 210}


def test_sampled_binarization_keeps_the_means():
    np.save("x.npy", np.tile([0, 0.1, 0.7, 1], (20000, 1)))
    run("data --data x.npy --set preprocess.binarize.mode=sample --out y.npy")
    assert np.load("y.npy").mean(0) == pytest.approx([0, 0.1, 0.7, 1], abs=4 * 0.5 / 20000**0.5)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "g"])
def test_npy_of_every_plain_type(kind, order):
    values = np.random.default_rng(1).normal(0 if kind[0] in "ifg" else 60, 14, (5, 2, 3))
    for ending in "<>":
        array = np.asarray(values > 60 if kind == "?" else values, np.dtype(kind).newbyteorder(ending), order)
        np.save("x.npy", array)
        write("x.npy.gz", gzip.compress(Path("x.npy").read_bytes()))
        assert result("data --data x.npy.gz --force --out y.npy")["image"] == [2, 3]
        assert np.array_equal(np.load("y.npy"), array.reshape(5, 6).astype("f4"))


@pytest.mark.parametrize(("code", "kind"), [(8, "u1"), (9, "i1"), (11, "i2"), (12, "i4"), (13, "f4"), (14, "f8")])
def test_idx_of_every_type_is_known_by_its_content(code, kind):
    array = (np.arange(24).reshape(2, 3, 4) - (5 if code > 8 else 0)).astype(">" + kind)
    write("anything", bytes([0, 0, code, 3]) + struct.pack(">3I", 2, 3, 4) + array.tobytes())
    run("data --data anything --out y.npy")
    assert np.array_equal(np.load("y.npy"), array.reshape(2, 12))


def test_idx_divides_its_rows_and_not_their_labels():
    write("x.idx", b"\0\0\x08\2" + struct.pack(">2I", 2, 2) + bytes([0, 51, 255, 102]))
    write("y.idx", b"\0\0\x08\1" + struct.pack(">I", 2) + bytes([3, 7]))
    facts = result("data --data x.idx --set data.divide=255 --set data.labels=y.idx --out x.npy")
    assert np.load("x.npy").ravel() == pytest.approx([0, 0.2, 1, 0.4]) and facts["classes"] == {"3": 1, "7": 1}


def test_later_idx_files_are_divided_as_the_training_file_was():
    pixels = np.random.default_rng(0).integers(0, 256, (50, 3), dtype="u1")
    header = b"\0\0\x08\2" + struct.pack(">2I", *pixels.shape)
    write("x.idx", header + pixels.tobytes())
    write("bits.idx", header + (pixels > 127).tobytes())
    np.save("shares.npy", pixels / 255)
    rest = 'data.test "x.idx"  train.epochs 2  evaluate exact'
    write("grey.info", f'data.train "x.idx" {{ divide 255 }}  model {{ visible gaussian  hidden.units 2 }}  {rest}')
    write("further.info", f'data.train "x.idx"  model.from "grey"  {rest}')
    for name in ("grey", "further"):
        summary = result(f"train {name}.info --out {name}")
        trained = summary["train"]["exact"]["value"]
        assert trained > -10 and summary["test"]["exact"]["value"] == pytest.approx(trained, rel=1e-5)
        measure = f"evaluate {name} --with exact --data"
        for file in ("x.idx", "shares.npy"):
            assert result(f"{measure} {file}")["exact"]["value"] == pytest.approx(trained, rel=1e-5)
    assert result(f"{measure} x.idx --set data.divide=1")["exact"]["value"] < trained - 1000
    refused(f"{measure} bits.idx", "no value exceeds 1", "set data.divide to 1")
    run(f"{measure} bits.idx --set data.divide=1")
    refused(f"{measure} x.idx --set data.divide=0", "data.divide", "from 1 to")


def test_splits_are_disjoint_seeded_and_stratified():
    np.save("x.npy", np.arange(200)[:, None])
    np.save("y.npy", np.repeat([0, 1, 2], [100, 80, 20]))
    command = (
        "data --data x.npy --set data.labels=y.npy --set data.test_fraction=0.2 --set data.validation_fraction=0.1"
    )
    facts = result(f"{command} --out a.npy")
    assert facts["splits"] == {"train": 140, "validation": 20, "test": 40}
    assert facts["classes"] == {"0": 70, "1": 56, "2": 14}
    run(f"{command} --out b.npy")
    run(f"{command} --out c.npy --seed 2")
    assert len(set(np.load("a.npy").ravel())) == 140
    assert np.array_equal(np.load("a.npy"), np.load("b.npy")) and not np.array_equal(np.load("a.npy"), np.load("c.npy"))


def test_without_a_config_the_data_chooses_the_units(bits):
    assert "bernoulli" in run(f"train --data bits.npy --out a {QUICK}").stderr
    rows = np.random.default_rng(0).normal(300, [5, 20, 50], (4000, 3))
    np.save("reals.npy", rows)
    done = run(f"train --data reals.npy --out b {QUICK} --set evaluate=exact --json")
    assert "standardize" in done.stderr and "gaussian" in done.stderr
    normal_density = -np.log(2 * np.pi * np.e * rows.var(0)).sum() / 2
    assert json.loads(done.stdout)["train"]["exact"]["value_input_space"] == pytest.approx(normal_density, abs=0.02)


def test_the_noise_gap_is_test_less_noise(bits):
    splits = "--set data.test=bits.npy --set data.noise.rows=4000 --set evaluate=exact"
    summary = result(f"train --data bits.npy --out a --set model.hidden.units=0 --set train.epochs=0 {splits}")
    shares = (bits.sum(0) + 1) / (len(bits) + 2)
    assert summary["noise"]["exact"]["value"] == pytest.approx(np.log(shares * (1 - shares)).sum() / 2, abs=0.3)
    test = summary["test"]["exact"]
    assert test["noise_gap"] == test["value"] - summary["noise"]["exact"]["value"]
    assert "noise gap" in Path("a/report.html").read_text()


def test_early_stopping_keeps_the_best_model(bits):
    np.save("few.npy", bits[:10])
    np.save("rest.npy", bits[10:])
    write(
        "c.info",
        """data { train few.npy  validation rest.npy }  evaluate exact
        train { epochs 5000  optimizer { rate 0.3 }  early_stopping exact { patience 3 }  monitor { every 10 } }""",
    )
    summary = result("train c.info --out a")
    rows = [
        row for row in csv.DictReader(Path("a/metrics.csv").read_text().splitlines()) if row["estimator"] == "exact"
    ]
    curve = [float(row["value"]) for row in rows if row["split"] == "validation"]
    assert len(curve) == np.argmax(curve) + 1 + 3 < 500
    assert summary["validation"]["exact"]["value"] == max(curve)


def test_a_run_starts_from_a_saved_model(bits):
    run(f"train --data bits.npy --out a {QUICK}")
    start = "train --data bits.npy --set model.from=a/model.safetensors"
    run(f"{start} --out b --set train.epochs=2 --set 'train.freeze=weights hidden.bias'")
    before, after = read_model("a/model.safetensors")[0], read_model("b/model.safetensors")[0]
    for name, frozen in [("weights", True), ("hidden.bias", True), ("visible.bias", False)]:
        assert np.array_equal(before[f"layers.0.{name}"], after[f"layers.0.{name}"]) == frozen


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_centered_training_mirrors_on_inverted_rows(bits, optimizer):
    start = random_tensors(16, 4)
    weights = start["weights"]
    mirrored = {
        "weights": -weights,
        "visible.bias": -start["visible.bias"],
        "hidden.bias": start["hidden.bias"] + weights.sum(0),
    }
    settings, trained = f"--set train.epochs=20 --set train.optimizer={optimizer}", []
    for name, tensors, rows in [("a", start, bits), ("b", mirrored, 1 - bits)]:
        write_model("m", tensors)
        np.save("x.npy", rows)
        run(f"train --data x.npy --out {name} --set model.from=m --set train.estimator=exact {settings}")
        trained.append(read_model(f"{name}/model.safetensors")[0]["layers.0.weights"])
    assert abs(trained[0] - weights).max() > 0.05
    assert trained[0] == pytest.approx(-trained[1], abs=1e-3)


def test_the_report_stands_alone_and_keeps_text_as_text(bits):
    folder = "<b>&'x"
    run(f'train --data bits.npy --out "{folder}" {QUICK}')
    page = Path(folder, "report.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;&amp;" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert base64.b64encode(Path(folder, "pictures/filters.svg").read_bytes()).decode() in page
    Path(folder, "report.html").unlink()
    run(f'report "{folder}"')
    assert Path(folder, "report.html").read_text() == page


def test_plugins_lists_every_library_with_its_options():
    listed = {entry["name"]: entry for entry in result("plugins")}
    optional = {"cuda", "hdf5", "mat", "mpi"}
    assert set(listed) - optional == {path.parent.name for path in ROOT.glob("plugins/*/*/CMakeLists.txt")} - optional
    assert listed["pcd"]["kind"] == "sampler" and Path(listed["pcd"]["path"]).exists()
    assert {option["name"]: option["default"] for option in listed["sgd"]["options"]} == {"rate": 0.05, "momentum": 0}
    assert "momentum" in run("plugins sgd").stdout
    assert "OpenBLAS" in run("--version").stdout
    assert "--resume" in run("train --help").stdout
