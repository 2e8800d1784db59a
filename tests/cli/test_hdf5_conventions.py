"""The formats that lie within HDF5, written here by their specifications: AnnData, 10x Genomics, Loom and netCDF-4."""

import struct
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse
from program import BUILD, refused, result, run, write

pytestmark = pytest.mark.skipif(not (BUILD / "lib/harmonium/source.hdf5.so").exists(), reason="hdf5 is not built")
COUNTS = np.random.default_rng(0).poisson(0.3, (30, 5))
GENES = ["CD4", "TBCE", "ACTB", "TBCE", "MT-ND1"]
UNIQUE = ["CD4", "TBCE", "ACTB", "TBCE-1", "MT-ND1"]


def rows_of(name, settings=""):
    run(f"data --data {name} --out rows.npy {settings}")
    return np.load("rows.npy")


def add_sparse(file, name, matrix):
    group = file.create_group(name)
    for member in ("data", "indices", "indptr"):
        group.create_dataset(member, data=getattr(matrix, member), compression="gzip")
    return group


def anndata(name, form, counts=COUNTS, genes=GENES):
    with h5py.File(name, "w") as file:
        file.attrs["encoding-type"] = "anndata"
        if form == "dense":
            file["X"] = counts
        elif form == "old":
            add_sparse(file, "X", scipy.sparse.csr_matrix(counts)).attrs.update(
                h5sparse_format="csr", h5sparse_shape=counts.shape
            )
        elif form:
            matrix = scipy.sparse.coo_matrix(counts).asformat(form)
            add_sparse(file, "X", matrix).attrs.update({"encoding-type": f"{form}_matrix", "shape": counts.shape})
        file["obsm/X_pca"] = np.ones((len(counts), 2))
        file["var/symbol"] = genes
        file["var"].attrs["_index"] = "symbol"
        file["obs/kind/codes"] = (np.arange(len(counts)) % 3 == 0).astype("i1")
        file["obs/kind/categories"] = ["B cell", "T cell"]
        file["obs/kind"].attrs["encoding-type"] = "categorical"
    return name


def tenx(name, group, genes, counts=COUNTS):
    with h5py.File(name, "w") as file:
        matrix = add_sparse(file, group, scipy.sparse.csc_matrix(counts.T))
        matrix["shape"], matrix[genes] = counts.T.shape, np.array(GENES, "S")
        matrix["barcodes"] = np.array([f"AAC{cell}-1" for cell in range(len(counts))], "S")
    return name


def loom(name):
    with h5py.File(name, "w") as file:
        file["matrix"], file["row_attrs/Gene"], file["col_attrs/pca"] = COUNTS.T, GENES, np.ones((30, 2))
    return name


@pytest.mark.parametrize(
    "save",
    [
        *(lambda form=form: anndata("x.h5ad", form) for form in ("csr", "csc", "dense", "old")),
        lambda: tenx("x.h5", "matrix", "features/name"),
        lambda: tenx("x.h5", "GRCh38", "gene_names"),
        lambda: loom("x.loom"),
    ],
)
def test_cells_are_rows_and_genes_name_the_columns(save):
    name = save()
    assert np.array_equal(rows_of(name), COUNTS)
    assert result(f"data --data {name}")["column_names"] == UNIQUE


def test_a_square_matrix_has_cells_as_rows_too():
    for name in (tenx("x.h5", "matrix", "features/name", COUNTS[:5]), anndata("x.h5ad", "csc", COUNTS[:5])):
        assert np.array_equal(rows_of(name), COUNTS[:5])
        assert np.array_equal(rows_of(name, "--set data.transpose=true"), COUNTS[:5].T)


def test_anndata_has_labels_and_other_matrices_and_is_matched_by_gene():
    anndata("x.h5ad", "csr")
    assert result("data --data x.h5ad --set data.label=obs/kind")["classes"] == {"B cell": 20, "T cell": 10}
    assert rows_of("x.h5ad", "--set data.variable=obsm/X_pca").shape == (30, 2)
    refused(f"data --data {anndata('none.h5ad', None)}", 'no variable "X"', "obsm/X_pca")
    run("train --data x.h5ad --out run --set train.epochs=2 --set model.hidden.units=2")
    run("transform run --data x.h5ad --out a.npy")
    run(f"transform run --data {anndata('y.h5ad', 'csc', COUNTS[:, ::-1], UNIQUE[::-1])} --out b.npy")
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))


@pytest.mark.parametrize(("member", "value", "phrase"), [("indices", 5, "outside"), ("indptr", 99, "indptr")])
def test_a_sparse_matrix_is_checked(member, value, phrase):
    with h5py.File(anndata("x.h5ad", "csr"), "a") as file:
        file["X"][member][1] = value
    refused("data --data x.h5ad", '"X"', phrase)


def netcdf(name, stored, **attributes):
    with h5py.File(name, "w") as file:
        file.attrs["_NCProperties"] = np.bytes_("version=2")
        file["time"], file["time_bnds"] = np.arange(len(stored)), np.ones((len(stored), 2))
        file["time"].attrs["bounds"] = np.bytes_("time_bnds")
        file.create_dataset("sst", data=stored).attrs.update(attributes)
    return name


@pytest.mark.parametrize(
    ("kind", "stored", "attributes", "values"),
    [
        ("i2", [-32767, 4, 6], {"_FillValue": np.int16(-32767), "scale_factor": 0.5, "add_offset": 10}, [12, 13]),
        ("i2", [-32767, 4, 6], {}, [4, 6]),
        ("i2", [-9, -32767, 6], {"_FillValue": np.int16(-9)}, [-32767, 6]),
        ("f4", [9.969209968386869e36, 4, 6], {}, [4, 6]),
        ("f4", [1e20, 4, 6], {"missing_value": [-999, 1e20]}, [4, 6]),
        ("i2", [101, 0, 100], {"valid_range": np.int16([0, 100]), "scale_factor": 0.1}, [0, 10]),
        ("i2", [101, 0, 100], {"valid_range": np.float32([0, 10]), "scale_factor": np.float32(0.1)}, [0, 10]),
        ("f8", [-1, 0, 6], {"valid_min": 0.0}, [0, 6]),
        ("i1", [-1, -2, 6], {"_FillValue": np.int8(-1), "_Unsigned": np.bytes_("true")}, [254, 6]),
    ],
)
def test_netcdf_values_are_unpacked_and_their_fills_are_missing(kind, stored, attributes, values):
    netcdf("x.nc", np.array([stored, stored[::-1]], kind), **attributes)
    expected = [np.nan, *values]
    np.testing.assert_allclose(rows_of("x.nc", "--set data.missing=keep"), [expected, expected[::-1]], rtol=1e-6)


def test_places_that_never_have_a_value_are_left_out_of_every_file():
    grid = np.random.default_rng(0).integers(0, 50, (40, 2, 3)).astype("i2")
    netcdf("whole.nc", grid)
    grid[:, 0, 1] = -32767
    netcdf("x.nc", grid)
    assert np.array_equal(rows_of("x.nc", "--set data.test=whole.nc"), np.delete(grid.reshape(40, 6), 1, axis=1))
    run("train --data x.nc --out run --set train.epochs=2 --set model.hidden.units=2")
    run("transform run --data x.nc --out a.npy")
    run("transform run --data whole.nc --out b.npy")
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))


def test_a_file_of_a_later_format_is_not_called_corrupt():
    with h5py.File("x.h5", "w") as file:
        file["x"] = COUNTS
        layout = b"\3\1" + struct.pack("<Q", file["x"].id.get_offset())
    whole = Path("x.h5").read_bytes()
    for later in (whole[:8] + b"\x09" + whole[9:], whole.replace(layout, b"\x09" + layout[1:])):
        said = run(f"data --data {write('later.h5', later)}", 2).stderr
        assert "newer format than HDF5" in said and "corrupt" not in said
    write("later.h5", Path(anndata("x.h5ad", "csr")).read_bytes())
    subprocess.run(said.splitlines()[1].replace("python3", sys.executable, 1), shell=True, check=True)
    assert np.array_equal(rows_of("later.h5.h5"), COUNTS)


def test_a_frame_of_pandas_is_not_read_in_part():
    with h5py.File("x.h5", "w") as file:
        file["df/block0_values"], file["df/block1_values"] = COUNTS, COUNTS[:, :1]
        file["df"].attrs["pandas_type"] = np.bytes_("frame")
    refused("data --data x.h5", "frame of pandas")
