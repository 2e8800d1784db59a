"""HDF5 files and sparse matrices, as h5py and SciPy write them."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from program import BUILD, PROGRAM, read_model, refused, result, run, write


def needs(name):
    return pytest.mark.skipif(not (BUILD / f"lib/harmonium/source.{name}.so").exists(), reason=f"{name} is not built")


def rows_of(name, *settings):
    done = run(f"data --data {name} --out rows.npy " + " ".join(f"--set data.{setting}" for setting in settings))
    assert "HDF5-DIAG" not in done.stderr
    return np.load("rows.npy")


def save_h5(name, arrays, **options):
    with h5py.File(name, "w") as file:
        for key, array in arrays.items():
            file.create_dataset(key, data=array, **options)
    return name


NUMBERS = np.random.default_rng(0).integers(0, 100, (12, 6))


@needs("hdf5")
@pytest.mark.parametrize("kind", ["?", "u1", ">i2", "<i8", ">u8", "f2", ">f4", "f8", "longdouble"])
def test_hdf5_of_any_number_type(kind):
    array = (NUMBERS / 4 - (0 if "u" in kind[:2] else 5)).astype(kind)
    assert np.array_equal(rows_of(save_h5("x.h5", {"deep/in/x": array})), array.astype("f4"))


@needs("hdf5")
@pytest.mark.parametrize("options", [{}, {"chunks": (700, 9, 77), "compression": "gzip", "shuffle": True}])
def test_hdf5_larger_than_a_slab_along_either_axis(options):
    array = np.random.default_rng(0).integers(0, 256, (1100, 20, 110), "u1")
    save_h5("x", {"x": array}, **options)
    assert np.array_equal(rows_of("x"), array.reshape(1100, -1))
    assert np.array_equal(rows_of("x", "transpose=true"), np.moveaxis(array, -1, 0).reshape(110, -1))


@needs("hdf5")
@pytest.mark.parametrize("kind", [h5py.string_dtype(), "S5", h5py.string_dtype(length=9)])
def test_hdf5_labels_are_words_or_numbers(kind):
    words = np.array(["café".encode(), b"no", b"1.10"] * 4, kind)
    save_h5("x.h5", {"train/x": NUMBERS, "train/y": words, "codes": np.arange(12)[:, None] % 2})
    assert set(result("data --data x.h5 --set data.label=/train/y")["classes"]) == {"café", "no", "1.10"}
    assert set(result("data --data x.h5 --set data.label=codes")["classes"]) == {"0", "1"}
    save_h5("y.h5", {"y": words})
    assert len(result("data --data x.h5 --set data.labels=y.h5")["classes"]) == 3


@needs("hdf5")
def test_a_model_remembers_the_hdf5_dataset_and_its_axis():
    save_h5("x.h5", {"a": NUMBERS.T % 2, "b": NUMBERS[:3] % 2})
    run("train --data x.h5 --out run --set data.variable=a --set data.transpose=true --set train.epochs=1")
    run("transform run --data x.h5 --out h.npy")
    assert len(np.load("h.npy")) == 12


@needs("hdf5")
def test_hdf5_that_cannot_be_rows_is_refused_quietly():
    save_h5("x.h5", {"g/a": NUMBERS, "b": NUMBERS, "one": 1.0, "words": [b"a"], "pairs": NUMBERS * 1j})
    with h5py.File("x.h5", "a") as file:
        file.create_dataset("empty", (0, 3), "f4")
        file.create_dataset("lzf", data=np.zeros((99, 99)), compression="lzf")
        file.create_dataset("outside", (2, 2), "u1", external=[(write("raw", "abcd"), 0, 4)])
        file.create_dataset("huge", (2**31, 2**31), "u1", chunks=(1, 1))
        file["link"] = h5py.ExternalLink("gone.h5", "x")
    refused("data --data x.h5", "data.train.variable", '"g/a" (12 x 6)')
    for variable, phrase in {
        "g": "has no variable",
        "link": "has no variable",
        "one": "single number",
        "words": "only be labels",
        "pairs": "no array of real numbers",
        "empty": "is empty",
        "lzf": 'filter "lzf"',
        "outside": "other files",
        "huge": "memory",
    }.items():
        refused(f"data --data x.h5 --set data.variable={variable}", "x.h5", phrase)
    whole = Path("x.h5").read_bytes()
    refused(f"data --data {write('x.h5.gz', gzip.compress(whole))}", "gunzip")
    complaint = run(f"data --data {write('cut.h5', whole[:3000])}", 2).stderr
    assert complaint.count("\n") == 1 and "cut.h5: the HDF5 data is cut short" in complaint


@needs("hdf5")
@needs("mat")
def test_hdf5_behind_a_matlab_header_is_a_mat_file():
    with h5py.File("x", "w", userblock_size=512) as file:
        file["x"] = NUMBERS.T.astype(float)
        file["x"].attrs["MATLAB_class"] = np.array("double", "S7")
    assert np.array_equal(rows_of("x"), NUMBERS.T)
    write("x", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + Path("x").read_bytes()[128:])
    assert np.array_equal(rows_of("x"), NUMBERS)


def scattered(count, width, entries, values=(1,)):
    random = np.random.default_rng(1)
    places = np.repeat(np.arange(count), entries), random.integers(0, width, count * entries)
    matrix = scipy.sparse.csr_matrix((np.ones(count * entries), places), (count, width))
    matrix.data = random.choice(values, matrix.nnz).astype(float)
    return matrix


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("kind", ["?", "i2", "f8"])
def test_scipy_npz_in_every_format(form, kind):
    matrix = scattered(12, 30, 2, (-3, 0.5, 7)).astype(kind)
    scipy.sparse.save_npz("x.npz", matrix.tobsr((2, 3)) if form == "bsr" else matrix.asformat(form), kind != "?")
    assert np.array_equal(rows_of("x.npz"), matrix.toarray())


def test_sparse_npz_entries_add_up_and_must_fit():
    good = {"format": "csr", "shape": (2, 3), "data": [1, 2, 4], "indices": [2, 0, 2], "indptr": [0, 3, 3]}
    np.savez("x.npz", **good, y=["a", "b"])
    assert rows_of("x.npz", "label=y").tolist() == [[2, 0, 5], [0, 0, 0]]
    assert rows_of("x.npz", "variable=data").tolist() == [[1], [2], [4]]
    for change, phrase in [
        ({"indices": [3, 0, 2]}, "outside"),
        ({"indices": [-1, 0, 2]}, "outside"),
        ({"indices": [0.5, 0, 2]}, "whole numbers"),
        ({"indptr": [0, 3, 4]}, "indptr"),
        ({"indptr": [0, 3, 2]}, "indptr"),
        ({"indptr": [0, 3]}, "indptr"),
        ({"shape": (3,)}, "two axes"),
        ({"shape": (2, 2**40)}, "memory"),
        ({"shape": (2 * 10**6, 10**6)}, "10^12 cells"),
        ({"format": "coo"}, "lacks `row`"),
        ({"format": "lil"}, "tocsr"),
        ({"data": [1j, 2, 3]}, "no plain number"),
        ({"data": [1, np.nan, 3]}, "row 1, column 1 is NaN"),
    ]:
        np.savez("x.npz", **good | change)
        refused("data --data x.npz --set data.missing=error", "x.npz", phrase)


def save_sparse(name, matrix):
    if name.endswith(".libsvm"):
        pairs = (zip(row.indices, row.data, strict=True) for row in matrix)
        write(name, "".join(" ".join(f"{col + 1}:{value}" for col, value in row) + "\n" for row in pairs))
    elif name.endswith(".mat"):
        scipy.io.savemat(name, {"x": matrix})
    else:
        (scipy.io.mmwrite if name.endswith(".mtx") else scipy.sparse.save_npz)(name, matrix)
    return f"{name} --set data.width={matrix.shape[1]}" if name.endswith(".libsvm") else name


SPARSE_FILES = ["x.npz", "x.mtx", "x.libsvm", pytest.param("x.mat", marks=needs("mat"))]


@pytest.mark.parametrize("name", SPARSE_FILES)
@pytest.mark.parametrize(
    ("values", "settings"),
    [
        ((1,), ""),
        ((2, 300), "preprocess { log { offset 2 }  rescale { } }"),
        ((-0.5, 3), "preprocess { standardize { } }  model { visible gaussian }"),
    ],
    ids=["bits", "counts", "reals"],
)
def test_sparse_and_dense_files_give_the_same_model_and_checksum(name, values, settings):
    matrix = scattered(60, 90, 3, values)
    np.save("x.npy", matrix.toarray())
    write("c.info", f"verdict false\ndata {{ test_fraction 0.2 }}\ntrain {{ epochs 2  batch 7 }}\n{settings}")
    run("train c.info --data x.npy --out dense")
    run(f"train c.info --data {save_sparse(name, matrix)} --out sparse")
    dense, sparse = (read_model(f"{out}/model.safetensors")[0] for out in ("dense", "sparse"))
    assert {key: value.tobytes() for key, value in dense.items()} == {k: v.tobytes() for k, v in sparse.items()}
    notes, same = (read_model(f"{out}/checkpoint.safetensors")[1] for out in ("dense", "sparse"))
    checksums = [value for value in notes.values() if "train:48x90:" in value]
    assert checksums and all(value in same.values() for value in checksums)


def peak_megabytes(command):
    """Through a small parent, since a child's peak starts at that of the process that forks it."""
    report = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    report += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    arguments = [sys.executable, "-c", report, PROGRAM, *command.split()]
    return int(subprocess.check_output(arguments, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})) / 1000


@pytest.mark.skipif(b"__asan_init" in PROGRAM.read_bytes(), reason="the sanitizer's memory is not the program's")
@pytest.mark.parametrize("name", SPARSE_FILES)
def test_sparse_rows_stay_sparse(name):
    write("c.info", "verdict false\nmodel { hidden { units 4 } }\ntrain { epochs 1  batch 10 }")
    data = save_sparse(name, scattered(2000, 100_000, 50))
    # As bytes, the rows alone would take 200 MB. All readers give the same rows, so one trains for all.
    assert peak_megabytes(f"train c.info --data {data} --out run" if name == "x.npz" else f"data --data {data}") < 100
