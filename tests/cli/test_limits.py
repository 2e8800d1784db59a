"""Past a limit, the answer is exit 2 and the limit's name, within little memory and little processor time."""

import gzip
import io
import json
import os
import resource
import signal
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, PROGRAM, random_tensors, refused, run, write, write_model

HUGE = 2_000_000_000
needs_mat = pytest.mark.skipif(not (BUILD / "lib/harmonium/source.mat.so").exists(), reason="matio is not installed")


def cap(memory=True):
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    if memory:
        resource.setrlimit(resource.RLIMIT_DATA, (96 << 20, 96 << 20))


def can_cap():
    """The address sanitizer maps terabytes as it starts, and some builds of OpenBLAS more than the cap.

    Those say so, or try again until their processor time is up.
    """
    if b"__asan_init" in PROGRAM.read_bytes():
        return False
    start = subprocess.run([PROGRAM, "--version"], preexec_fn=cap, env=os.environ | ONE_THREAD, capture_output=True)
    return b"OpenBLAS error" not in start.stderr and start.returncode != -signal.SIGKILL


ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
CAN_CAP = can_cap()
CAPPED = {"preexec_fn": lambda: cap(CAN_CAP), "env": ONE_THREAD}
needs_cap = pytest.mark.skipif(not CAN_CAP, reason="without a cap, the machine has room for this")


def limited(command, *phrases):
    refused(f"{command} --threads 1", *phrases, **CAPPED)


def npy_header(*shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def npz(member):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", member)
    return file.getvalue()


def element(kind, body):
    return struct.pack("<2I", kind, len(body)) + body + bytes(-len(body) % 8)


def variable(kind, shape, body):
    head = element(6, struct.pack("<2I", kind, 1)) + element(5, struct.pack("<2i", *shape)) + element(1, b"x")
    return element(14, head + body)


def png(width, height):
    chunks = [b"IHDR" + struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"0"), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(
    ("name", "deep"),
    [
        ("c.info", "a { " * 200_000),
        ("c.json", "[" * 1_000_000),
        ("c.xml", "<a>" * 300_000),
        ("c.ini", "[" + "a." * 400_000 + "a]"),
    ],
    ids=["info", "json", "xml", "ini"],
)
def test_the_size_and_depth_of_a_config(name, deep):
    limited(f"train {write(name, deep)} --out a", name, "32 levels")
    with open(name, "w") as file:
        file.write(" " * 2**21)
    limited(f"train {name} --out a", name, "1 MiB")


def test_exact_stops_at_its_number_of_states():
    np.save("x.npy", np.eye(31))
    write_model("m", random_tensors(31, 31))
    limited("evaluate m --data x.npy --with exact", "2^30")
    limited("train --data x.npy --out a --set model.hidden.units=31 --set train.estimator=exact", "2^30")


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("x.npy", npy_header(HUGE, 1000), "promises"),
        ("x.npz", npz(npy_header(HUGE, 1000)), "promises"),
        ("x.idx", b"\0\0\x08\2" + struct.pack(">2I", HUGE, 1000), "promises"),
        ("x.pgm", b"P5 40000 40000 255\n0", "cut short"),
        ("x.png", png(30_000, 30_000), "claims more"),
        ("x.libsvm", f"1 {HUGE}:1\n".encode() * 1000, "memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_size_that_a_file_claims(name, content, phrase):
    limited(f"train --data {write(name, content)} --out a", name, phrase)


@needs_mat
@pytest.mark.parametrize("compressed", [False, True])
def test_a_size_or_depth_that_a_matlab_file_claims(compressed):
    cell, structure, letters, doubles = 1, 2, 4, 6
    two = element(9, bytes(16))
    deep = pair = variable(doubles, (2, 1), two)
    for _ in range(100):
        deep = variable(cell, (1, 1), deep)
    one_field = element(5, struct.pack("<i", 2)) + element(1, b"a\0")
    for body, phrase in [
        (variable(doubles, (HUGE, 1000), two), "claims more"),
        (variable(doubles, (3, 1), two), "claims more"),
        (variable(cell, (HUGE, 1), pair), "claims more"),
        (variable(cell, (1, 1), variable(letters, (1, HUGE), element(16, b"a"))), "claims more"),
        (variable(structure, (HUGE, 1), one_field + pair), "claims more"),
        (variable(doubles, (2, 1), struct.pack("<2I", 9, HUGE)), "larger than the whole"),
        (deep, "64 levels"),
    ]:
        packed = zlib.compress(body)
        stored = struct.pack("<2I", 15, len(packed)) + packed if compressed else body
        write("x.mat", b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM" + stored)
        limited("data --data x.mat", "x.mat", phrase)


def test_a_size_that_a_model_claims():
    command = "sample m --count 1 --out s.npy"
    header = json.dumps({"w": {"dtype": "F32", "shape": [HUGE], "data_offsets": [0, 4 * HUGE]}}).encode()
    write("m", struct.pack("<Q", len(header)) + header)
    limited(command, "m: ", "promises")
    write("m", struct.pack("<Q", 99_000_000) + header)
    limited(command, "m: ", "promises")
    write_model("m", random_tensors(1, 0) | {"weights": np.zeros((10**8, 0))})
    limited(command, "m: ", "visible.bias is too short")


@needs_cap
@pytest.mark.parametrize(
    ("name", "head", "unit"),
    [
        ("rows.csv.gz", b"", b"0.5,0.5,0.5,0.5\n"),
        ("labels.csv.gz", b"", b"1,yes\n"),
        ("line.csv.gz", b"", b"0,"),
        ("x.libsvm.gz", b"", b"1 1:1\n"),
        ("x.png.gz", b"", b"\0"),
        ("x.idx.gz", b"\0\0\x08\2" + struct.pack(">2I", 2**18, 2**10), b"\0"),
        ("x.npy.gz", npy_header(2**16, 2**10), b"?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_small_gzip_file_that_unfolds_past_the_memory(name, head, unit):
    write(name, gzip.compress(head) + gzip.compress(unit * (2**20 // len(unit))) * 256)
    limited(f"train --data {name} --out a", "memory")


@needs_cap
def test_rows_that_fit_while_what_is_made_of_them_does_not():
    limited(f"data --data {write('wide.csv', '0,' * 2**21)}", "wide.csv", "memory")
    limited(f"data --data {write('wide.libsvm', '1 4000000:1')}", "4000000 columns", "memory")
    limited(f"data --data {write('wide.libsvm', '1 1500000:1')}", "1500000 constant columns", "memory")
    np.save("x.npy", np.zeros(2**22, "u1"))
    limited("data --data x.npy --set data.labels=x.npy", "4194304 labels", "memory")


@needs_cap
@pytest.mark.parametrize(
    "settings",
    [
        f"model.hidden.units={HUGE}",
        f"train.sampler.chains={HUGE}",
        "train.sampler=pt train.sampler.temperatures=1000000",
        f"evaluate.ais.chains={HUGE}",
        f"evaluate.raise.rows={HUGE}",
        f"data.noise.rows={HUGE}",
        f"data.test.type=bars_and_stripes data.test.rows={HUGE}",
        f"data.test.type=laplace_mixture data.test.rows={HUGE}",
        f"data.test.type=patches data.test.images=x.png data.test.rows={HUGE}",
        "data.train=tall.npy model.hidden.units=1000 train.batch=100000 train.sampler.chains=1",
    ],
)
def test_a_job_that_is_too_large_replaces_nothing(bits, settings):
    np.save("tall.npy", np.tile(bits.astype(bool), (500, 1)))
    write("x.png", png(1, 1))
    Path("old").mkdir()
    write("old/model.safetensors", "earlier")
    for out in ("new", "old --force"):
        limited(f"train --data bits.npy --out {out} --set " + " --set ".join(settings.split()), "memory")


def test_too_many_samples():
    write_model("m", random_tensors(1000, 3))
    limited(f"sample m --count {HUGE} --out s.npy", f"{HUGE} samples", "memory")
    limited(f"sample m --count {HUGE} --sampler pcd --out s.npy", f"{HUGE} chains", "memory")


def test_a_batch_past_the_rows_is_all_of_them(bits):
    train = "train --data bits.npy --threads 1 --set tuner=none --set train.epochs=3"
    run(f"{train} --out a --set train.batch={HUGE}", **CAPPED)
    run(f"{train} --out b --set train.batch={len(bits)}")
    assert json.loads(Path("a/summary.json").read_text())["timing"]["updates"] == 3
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()
