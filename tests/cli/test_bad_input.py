import gzip
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, random_tensors, refused, result, run, write, write_model


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        ("train { sampler pcd { step 2 } }", ["train.sampler.step", 'did you mean "steps"?']),
        ("train { sampler pdc }", ["train.sampler", 'did you mean "pcd"?']),
        ("train { sampler sgd }", ["train.sampler", "optimizer"]),
        ("trian { }", ['did you mean "train"?']),
        ("train { epochs 1.5 }", ["train.epochs", "whole number"]),
        ("train { epochs 10x }", ["train.epochs", "10x"]),
        ("train { batch 0 }", ["train.batch", "at least 1"]),
        ("train { batch 99999999999 }", ["train.batch", "limit"]),
        ("train { optimizer { rate nan } }", ["train.optimizer.rate"]),
        ("train { optimizer { rate 0,1 } }", ["point for decimals"]),
        ("train { optimizer { momentum 1 } }", ["below 1"]),
        ("train { log_penalty { knee 0.2 } }", ["train.log_penalty.weight", "such as"]),
        ("train { log_penalty 0.1 { knee 0 } }", ["train.log_penalty.knee", "at least"]),
        ("train { schedule linaer }", ['did you mean "linear"?']),
        ("train { freeze wieghts }", ["train.freeze", 'did you mean "weights"?']),
        ("train { monitor { on test } }", ["train.monitor.on", "no split"]),
        ("train { estimator free_energy }", ["no gradient", "likelihood"]),
        ("train { early_stopping exact }", ["validation"]),
        ("evaluate { tap { } }", ["no value", "exact"]),
        ("evaluate { exact free_energy }", ["exact { }  free_energy { }"]),
        ("model { visible { units 3 } }", ["model.visible.units"]),
        ("model { visible gaussian  hidden gaussian }", ["infinite"]),
        ("seed -1", ["seed"]),
        ("train { optimizer { rate = 0.1 } }", ["line 2", '"="']),
        ("train { epochs 1  epochs 2 }", ["train.epochs", "twice"]),
        ('#include "other.info"', ["line 2", "#include"]),
        ("train { epochs 1", ["line 2", "never closed"]),
        ("a { " * 40 + "} " * 40, ["32 levels"]),
        ("; " + "x" * 2**20, ["1 MiB"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_wrong_config_names_file_place_and_cure(bits, line, phrases):
    write("c.info", 'data { train "bits.npy" }\n' + line)
    refused("train c.info --out a", "c.info", *phrases)


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("trian", 'did you mean "train"?'),
        ("train --data bits.npy", "--out DIR"),
        ("train --out a", "--data FILE"),
        ("train --data bits.npy --out a --resum", 'did you mean "--resume"?'),
        ("train --data bits.npy --out --resume", "--out needs a value"),
        ("train --data bits.npy --out a --set epochs", "PATH=VALUE"),
        ("train --data bits.npy --out a --threads many", "--threads"),
        ("train --data bits.npy --out a --backend gpu", "no backend"),
        ("train --data nothing.npy --out a", "HARMONIUM_DATA"),
        ("train --data bits.npy --out a --set model.hidden.units=2000000000", "memory"),
        ("train --data bits.npy --out a --set train.sampler.chains=2000000000", "memory"),
        ("evaluate m --data bits.npy --with exact --set train.epochs=1", "no use for"),
        ("sample m --count 0 --out s.npy", "--count"),
        ("sample m --count 1 --out s.txt", ".npy"),
        ("transform m --data bits.npy --out bits.npy", "input"),
        ("plugins pdc", 'did you mean "pcd"?'),
        ("check mine", "--plugin-path"),
        ("check pcd --effort 0", "at least 1"),
        ("check pcd --only nothing", "leave the flag out"),
        ("train --data bits.npy --out a --set train.sampler=mine", "--plugin-path"),
        ("check pt --set temperatures=3", "--set pt.temperatures="),
        ("report .", "no run folder"),
    ],
)
def test_wrong_usage(bits, command, phrase):
    write_model("m", random_tensors(16, 3))
    refused(command, phrase)


def test_an_xml_doctype_is_refused():
    write("c.xml", "<!DOCTYPE harmonium [<!ENTITY one '1'>]>\n<seed>&one;</seed>")
    refused("train c.xml --out a", "c.xml", "DOCTYPE", "remove")


def test_values_that_the_model_cannot_take(bits):
    write("c.info", 'data { train "x.npy" }')
    for value, phrases in [(np.nan, ["NaN"]), (1e300, ["float32"]), (255, ["255", "[0, 1]", "rescale"])]:
        bits[2, 11] = value
        np.save("x.npy", bits)
        refused("train c.info --out a", "x.npy", "row 3, column 12", *phrases)
    bits[2, 11] = 0.5
    np.save("x.npy", bits)
    refused("train c.info --out a --set evaluate=exact", "row 3, column 12", "binarize")
    np.save("x.npy", np.eye(40))
    refused("train c.info --out a --set evaluate=exact", "2^30", "ais")
    refused("train c.info --out a --set data.test=bits.npy", "bits.npy", "16", "40")
    write_model("m", random_tensors(16, 3))
    refused("evaluate m --data x.npy --with exact", "x.npy", "40", "16")


def test_missing_values_are_dropped_or_filled_on_request():
    np.save("x.npy", [[1, 2], [np.nan, 4], [5, 6]])
    assert "dropped 1 of 3" in run("data --data x.npy --set data.missing=drop --out y.npy").stderr
    assert np.load("y.npy").tolist() == [[1, 2], [5, 6]]
    assert "replaced 1" in run("data --data x.npy --set data.missing=mean --force --out y.npy").stderr
    assert np.load("y.npy").tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_model_fills_missing_values_with_its_training_means():
    np.save("x.npy", [[1, 2], [np.nan, 4], [5, 9]])
    np.save("new.npy", [[np.nan, 1], [3, 1], [100, 1]])
    run("train --data x.npy --set data.missing=mean --set train.epochs=1 --out a")
    run("transform a --data new.npy --set data.missing=mean --out h.npy")
    assert np.array_equal(*np.load("h.npy")[:2])
    write_model("m", random_tensors(2, 3))
    refused("transform m --data new.npy --set data.missing=mean --force --out h.npy", "no means", "drop")


def test_a_command_never_replaces_its_own_input(bits):
    write("c.info", "data { train bits.npy }  train { epochs 1 }")
    refused("data c.info --out bits.npy", "data.train")
    run("train c.info --out a")
    refused("train c.info --out a --force --set model.from=a/model.safetensors", "starts from")


def test_cut_and_corrupt_data(bits):
    whole = Path("bits.npy").read_bytes()
    zipped = gzip.compress(whole)
    huge = bytes([0, 0, 8, 3]) + struct.pack(">3I", *[2**32 - 1] * 3)
    for content, phrase in [
        (b"", "empty"),
        (whole[:20], "cut short"),
        (whole[:-1], "cut short"),
        (whole + b"more", "more follows"),
        (zipped[:-40], "cut short"),
        (zipped[:-3], "cut short"),
        (zipped[:-6] + bytes([zipped[-6] ^ 1]) + zipped[-5:], "corrupt"),
        (huge, "promises"),
        (gzip.compress(huge), "promises"),
    ]:
        refused(f"train --data {write('bad.npy', content)} --out a", "bad.npy", phrase)
    for array in (np.zeros((0, 4)), np.ones((2, 2), complex), np.array([["a"]]), np.float32(1)):
        np.save("bad.npy", array)
        refused("train --data bad.npy --out a", "bad.npy")


def test_cut_and_corrupt_models(bits):
    good = random_tensors(16, 3)
    command = "evaluate m --data bits.npy --with free_energy"
    for tensors, notes, phrase in [
        (good, {"version": "4"}, 'version "4"'),
        (good, {"format": "pt"}, "no Harmonium model"),
        (good, {"layers.0.hidden": "bernouli"}, 'did you mean "bernoulli"?'),
        (good | {"hidden.bias": np.zeros(4)}, {}, "layers.0.hidden.bias"),
        (good | {"visible.bias": np.full(16, np.nan)}, {}, "NaN"),
        (good | {"visible.sigma": np.zeros(16)}, {}, "not positive"),
        ({"weights": good["weights"]}, {}, "layers.0.visible.bias is missing"),
    ]:
        write_model("m", tensors, **notes)
        refused(command, "m: ", phrase)
    write_model("m", good)
    whole = Path("m").read_bytes()
    for length in (0, 5, 40, len(whole) - 1):
        write("m", whole[:length])
        refused(command, "m: ", "cut short")
    refused("evaluate bits.npy --data bits.npy --with exact", "no safetensors file")


def test_bad_libraries_do_not_stop_the_others(bits):
    Path("more").mkdir()
    real = (BUILD / "lib/harmonium/sampler.cd.so").read_bytes()
    shutil.copy(BUILD / "test-plugins/unit.other_abi.so", "more")
    write("more/text.so", "no library")
    write("more/cut.so", real[: len(real) // 2])
    write("more/nameless.so", real.replace(b"harmonium_plugin", b"something_else__"))
    done = run("plugins --plugin-path more")
    for phrase in ("ABI number 9999", "text.so", "cut short", "no Harmonium plugin"):
        assert phrase in done.stderr
    assert "pcd" in done.stdout
    run("train --data bits.npy --out a --set train.epochs=1", env={"HARMONIUM_PLUGIN_PATH": "more"})
    refused("train --data bits.npy --out b --plugin-path more --set model.hidden=other_abi", "ABI", "build it again")


def test_the_working_directory_is_never_searched():
    shutil.copy(BUILD / "test-plugins/sampler.faulty.so", ".")
    assert "faulty" not in [entry["name"] for entry in result("plugins", env={"HARMONIUM_PLUGIN_PATH": ":"})]
    assert "faulty" in [entry["name"] for entry in result("plugins --plugin-path .")]
