"""Runs the program, and reads and writes its files without it."""

import json
import os
import shlex
import struct
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HARMONIUM_BUILD", ROOT / "build"))
PROGRAM = BUILD / "bin" / "harmonium"
TYPES = {"F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8", "U64": "<u8", "U8": "u1"}


def run(command, status=0, env=None, **options):
    done = subprocess.run(
        [PROGRAM, *shlex.split(command)],
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | (env or {}),
        timeout=300,
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def result(command, **options):
    return json.loads(run(command + " --json", **options).stdout)


def shell(command, prefix, status=0):
    """Runs a command line as a user would who has the install at `prefix` on the PATH, and gives its output."""
    path = f"{prefix}/bin:{os.environ['PATH']}"
    done = subprocess.run(command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def snapshot(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def refused(command, *phrases, **options):
    """The command exits 2 with one message that holds these phrases, and changes no file."""
    before = snapshot()
    done = run(command, 2, **options)
    errors = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    assert len(errors) == 1 and not done.stdout, done.stderr
    for phrase in phrases:
        assert phrase in errors[0]
    assert snapshot() == before


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read_model(path):
    raw = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", raw)[0]
    entries = json.loads(raw[8:start])
    notes = entries.pop("__metadata__")
    tensors = {}
    for name, entry in entries.items():
        first, end = entry["data_offsets"]
        tensors[name] = np.frombuffer(raw[start + first : start + end], TYPES[entry["dtype"]]).reshape(entry["shape"])
    return tensors, notes


def parameters_in(path):
    """A model file's entries, without what the verdict has added."""
    return {name: tensor for name, tensor in read_model(path)[0].items() if not name.startswith("inference.")}


def write_model(path, tensors, **notes):
    """A model file with the required entries alone; `tensors` are those of layer 0."""
    visible = "gaussian" if "visible.sigma" in tensors else "bernoulli"
    required = {"format": "harmonium", "version": "1", "layers.0.visible": visible, "layers.0.hidden": "bernoulli"}
    write_archive(
        path, {f"layers.0.{name}": tensor.astype("<f4") for name, tensor in tensors.items()}, required | notes
    )


def write_archive(path, tensors, notes):
    entries, body = {"__metadata__": notes}, b""
    for name, tensor in tensors.items():
        dtype = next(key for key, code in TYPES.items() if tensor.dtype == code)
        entries[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [len(body), len(body) + tensor.nbytes]}
        body += tensor.tobytes()
    header = json.dumps(entries).encode()
    write(path, struct.pack("<Q", len(header)) + header + body)


def random_tensors(visible, hidden, scale=0.5, seed=0):
    random = np.random.default_rng(seed)
    shapes = {"weights": (visible, hidden), "visible.bias": (visible,), "hidden.bias": (hidden,)}
    return {name: random.normal(0, scale, shape).astype("f4").astype(float) for name, shape in shapes.items()}


def all_states(width):
    return np.array(list(np.ndindex(*[2] * width)), float)


def log_joint(tensors, visible):
    """-E(x, h) of a binary model, with a row for each x and a column for every h."""
    hidden = all_states(tensors["weights"].shape[1])
    own = (visible @ tensors["visible.bias"])[:, None] + hidden @ tensors["hidden.bias"]
    return own + visible @ tensors["weights"] @ hidden.T
