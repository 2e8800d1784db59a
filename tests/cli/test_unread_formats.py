"""A file of a known kind is never taken for a table."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest
import scipy.io
from program import refused, result, run, write

TABLE = b"a,b\n1,0\n0,1\n"


def zipped(member):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(member, TABLE)
    return packed.getvalue()


FILES = {
    "Nexus": "#NEXUS\nbegin data;\nmatrix\na ACGT\nb ACGA\n;\nend;\n",
    "MSF": "PileUp\n\n MSF: 4 Type: P Check: 1 ..\n\n Name: a Len: 4\n Name: b Len: 4\n\n//\n\na MKVE\nb MKLE\n",
    "PIR": ">P1;a\nfirst\nMKVE*\n>P1;b\nother\nMKLE*\n",
    "MEGA": "#MEGA\n!Title x;\n#a\nACGT\n#b\nACGA\n",
    "VCF": "#CHROM\tPOS\tID\tREF\tALT\n1\t10\t.\tA\tG\n1\t20\t.\tC\tT\n",
    "FASTQ": "@a\nACGT\n+\nIIII\n@b\nACGA\n+\nIIII\n",
    "SAM": "@HD\tVN:1.6\nr\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\tIIII\n",
    "BAM": gzip.compress(b"BAM\1\0\0\0\0"),
    "GenBank": "LOCUS       A   4 bp\nDEFINITION  A.\nORIGIN\n        1 acgt\n//\n",
    "PDB": "ATOM      1  N   MET A   1       1.000   2.000   3.000\nEND\n",
    "mmCIF": "data_1ABC\nloop_\n_atom_site.id\n1\n2\n",
    "ARFF": "% note\n@RELATION r\n@ATTRIBUTE a REAL\n@ATTRIBUTE b REAL\n@DATA\n1,0\n0,1\n",
    "JSON file": "[\n  [1, 0],\n  [0, 1]\n]\n",
    "a JSON file": '{\n  "a": [1, 0]\n}',
    "JSON Lines": '{"a": 1, "b": 0}\n{"a": 0, "b": 1}\n',
    "a JSON Lines": "[1, 0]\n[0, 1]\n".encode("utf-16"),
    "XML": "<data>\n<row><a>1</a></row>\n<row><a>0</a></row>\n</data>\n",
    "HTML": "<!DOCTYPE html>\n<html><table><tr><td>1</td></tr></table></html>\n",
    "RTF": "{\\rtf1\\ansi\na,b\\\n1,0}",
    "Git LFS": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "Excel": zipped("xl/worksheets/sheet1.xml"),
    "Parquet": b"PAR1\x15\4\x15\x10",
    "Feather": b"ARROW1\0\0\xff\xff",
    "pickle": pickle.dumps([[1, 0]]),
    "Python pickle": pickle.dumps([[1, 0]], 0),
    "RDS": gzip.compress(b"X\n\0\0\0\3\0\4"),
    "zip": zipped("rows.csv"),
    "zstd": b"\x28\xb5\x2f\xfd\x24\x0c\x61" + TABLE,
}


@pytest.mark.parametrize("kind", FILES)
def test_a_format_is_named_whatever_the_file_is_called(kind):
    for name in ("x.txt", "x.aln"):
        refused(f"data --data {write(name, FILES[kind])}", f"{name}: this is", kind, "convert it")
    assert ("git lfs" if "LFS" in kind else "x.txt") in run("train --data x.txt --out run", 2).stderr.splitlines()[1]


def test_formats_as_their_libraries_write_them():
    with scipy.io.netcdf_file("x.nc", "w") as file:
        file.createDimension("time", 2)
    refused("data --data x.nc", "classic netCDF")
    sqlite3.connect("x.db").executescript("create table t (a)").connection.close()
    refused("data --data x.db", "SQLite")


def test_an_extension_tells_where_the_start_does_not():
    refused(f"data --data {write('x.arff', '% note' * 1000 + FILES['ARFF'])}", "ARFF")
    refused(f"data --data {write('x.rds', lzma.compress(b'X'))}", "RDS")
    assert "gzip -dk" in run(f"data --data {write('x.vcf.gz', gzip.compress(FILES['VCF'].encode()))}", 2).stderr


@pytest.mark.parametrize("ending", [".xz", ".bz2", ".tar", ".gz.gz"])
def test_the_line_that_converts_a_file_runs_as_it_stands(ending):
    name = "it's $OUT.csv"
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as packer:
        packer.add(write(name, TABLE))
    Path(name).unlink()
    packed = {".xz": lzma.compress(TABLE), ".bz2": bz2.compress(TABLE), ".tar": archive.getvalue()}
    write(name + ending, packed.get(ending) or gzip.compress(gzip.compress(TABLE)))
    subprocess.run(run(f'data --data "{name}{ending}"', 2).stderr.splitlines()[1], shell=True, check=True)
    (made,) = set(Path().iterdir()) - {Path(name + ending)}
    assert result(f'data --data "{made}"')["column_names"] == ["a", "b"]


@pytest.mark.parametrize(
    "header", ["PAR1,ORC", "[m],[kg]", "<5,>=5", "@id,b", "{x},y", "data_a,_b.c", "BZh,CDF", "ID   ,b", "<b>a</b>,b"]
)
def test_a_table_stays_one_whatever_its_header(header):
    assert len(result(f"data --data {write('x.xls', header.encode() + TABLE[3:])}")["column_names"]) == 2


def test_a_header_with_semicolons_is_no_pir():
    assert result(f"data --data {write('x.csv', b'>50;b' + TABLE[3:].replace(b',', b';'))}")["column_names"] == [
        ">50",
        "b",
    ]


def test_type_reads_any_text_as_a_table():
    assert "data.train.type to table" in run(f"data --data {write('x.json', TABLE)}", 2).stderr
    assert result("data --data x.json --set data.train.type=table")["column_names"] == ["a", "b"]
