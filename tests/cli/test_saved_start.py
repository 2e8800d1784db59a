"""Models as other programs save them, and `model.from`."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from program import read_model, refused, result, run, write

QUICK = "--set train.epochs=2 --set model.hidden.units=4"


def converted(name, tensors, notes, kind):
    """Writes every real entry in that type. The values must be exact in it."""
    entries, body = {"__metadata__": notes}, b""
    for key, tensor in tensors.items():
        if kind == "BF16":
            raw = (tensor.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        else:
            raw = tensor.astype({"F16": "<f2", "F64": "<f8"}.get(kind, tensor.dtype)).tobytes()
        own = {"float32": "F32", "float64": "F64"}[tensor.dtype.name]
        entries[key] = {"dtype": kind or own, "shape": tensor.shape, "data_offsets": [len(body), len(body) + len(raw)]}
        body += raw
    header = json.dumps(entries).encode()
    return write(name, struct.pack("<Q", len(header)) + header + body)


@pytest.mark.parametrize("kind", ["F64", "F16", "BF16"])
def test_a_model_loads_in_any_floating_point_type(kind):
    np.save("x.npy", np.random.default_rng(0).normal(size=(50, 3)))
    run(f"train --data x.npy --out a {QUICK} --set model.init.weights=0.5")
    tensors, notes = read_model("a/model.safetensors")
    tensors = {name: np.round(tensor * 32) / 32 for name, tensor in tensors.items()}
    command = "--data x.npy --with exact"
    expected = result(f"evaluate {converted('own', tensors, notes, '')} {command}")
    assert result(f"evaluate {converted('other', tensors, notes, kind)} {command}") == expected
    run("train --data x.npy --out b --set model.from=other --set train.epochs=1")
    tensors["layers.0.weights"] = np.full((3, 4), 1e300)
    refused(f"evaluate {converted('huge', tensors, notes, 'F64')} {command}", "layers.0.weights", "float32")


def test_a_start_may_be_a_run_folder(bits):
    run(f"train --data bits.npy --out a {QUICK}")
    for name, start in [("b", "a"), ("c", "a/model.safetensors")]:
        run(f"train --data bits.npy --out {name} --set model.from={start} --set train.epochs=1")
    assert Path("b/model.safetensors").read_bytes() == Path("c/model.safetensors").read_bytes()
    refused("train --data bits.npy --out a --force --set model.from=a", "starts from")


def test_a_start_takes_no_new_preprocessors(bits):
    run(f"train --data bits.npy --out a {QUICK}")
    refused("train --data bits.npy --out b --set model.from=a --set preprocess=rescale", "without preprocessors")


def test_a_start_keeps_the_states_of_its_units(bits):
    run(f"train --data bits.npy --out a {QUICK} --set model.hidden=softmax --set model.hidden.classes=4")
    start = "train --data bits.npy --out b --set model.from=a --set train.epochs=1"
    refused(f"{start} --set model.hidden.classes=2", "model.hidden", "groups of 2", "groups of 4")
    run(start)


def test_a_start_from_a_stack_names_its_layers(bits):
    stack = "data bits.npy  train { epochs 1 }  layers { low { model { %s } }  high { model { %s } } }"
    run(f"train {write('c.info', stack % ('', ''))} --out a")
    refused("train --data bits.npy --out b --set model.from=a", "stack of 2 layers", "`layers`")
    assert (
        "warning"
        not in run(f"train {write('c.info', stack % ('from a', 'from a'))} --out b --set verdict=false").stderr
    )
    assert "low starts anew" in run(f"train {write('c.info', stack % ('', 'from a'))} --out c").stderr
