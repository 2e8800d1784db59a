"""Computes a model's hidden means with NumPy alone: python3 read_model.py MODEL.safetensors ROWS.npy MEANS.npy

The model has one layer of Bernoulli hidden units over Bernoulli or Gaussian ones, and no labels. The rows are already
preprocessed, as `harmonium data CONFIG --out ROWS.npy` writes them.
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def read_layer(path: str) -> dict[str, NDArray[np.float32]]:
    """A safetensors file is the length of a JSON header in 8 bytes, the header, and then the tensors' bytes."""
    raw = Path(path).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(raw[8:start])
    if header["__metadata__"].get("layers.0.hidden") != "bernoulli" or "layers.0.label.bias" in header:
        sys.exit(f"{path} needs Bernoulli hidden units and no labels; `harmonium transform` takes any model")
    layer = {}
    for name, entry in header.items():
        if name.startswith("layers.0."):
            first, end = entry["data_offsets"]
            values = np.frombuffer(raw[start + first : start + end], "<f4")
            layer[name.removeprefix("layers.0.")] = values.reshape(entry["shape"])
    return layer


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    layer = read_layer(sys.argv[1])
    rows = np.load(sys.argv[2])
    inputs = layer["hidden.bias"] + (rows / layer.get("visible.sigma", 1) ** 2) @ layer["weights"]
    np.save(sys.argv[3], np.exp(-np.logaddexp(0, -inputs)))
