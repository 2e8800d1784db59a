"""Alignments, as the tools write them."""

import gzip

import numpy as np
import pytest
from program import refused, run, write

PROTEIN = "-ACDEFGHIKLMNPQRSTVWY"
FAMILY = ["MKV-LAGE", "MKVALSGD", "-RVAL-GE"]


def fasta(sequences):
    return "".join(f">s{number}\n{letters}\n" for number, letters in enumerate(sequences, 1))


def read(name, content, alphabet=PROTEIN, settings=""):
    """The sequences as the program has them, and what it said."""
    done = run(f"data --data {write(name, content)} --out rows.npy {settings}")
    rows = ["".join("?" if np.isnan(code) else alphabet[int(code)] for code in row) for row in np.load("rows.npy")]
    return rows, done.stdout + done.stderr


A3M = ">q\nMKV-LAGE\n>h1\nMKVaaALSGD\n>h2\n-RVAL\n-GEqq\n"
STOCKHOLM = "# STOCKHOLM 1.0\n#=GF ID toy\n\n"
STOCKHOLM += "q  MKV..-L\nh1 MKVaaAL\n#=GR h1 PP 99*..**\nh2 -RV..AL\n{}\nq  AGE\nh1 SGD\nh2 -GE\n{}//\n"
FORMS = {
    "plain.fasta": fasta(FAMILY),
    "no-extension": fasta(FAMILY).rstrip(),
    "wrapped.fa": ";old comment\n>>a 1:2 3:4\nMKV-\nLAGE\n\n> b\nMKVA LSGD  \n>\n.RVAL\n~GE\n",
    "windows.txt": ("\ufeff" + fasta(FAMILY).replace("\n", "\r\n")).encode("utf-16-le"),
    "lower.fasta": fasta(FAMILY).lower(),
    "masked.fasta": fasta(["mkV-LAGE", "MKVALSgd", "-RVAL-GE"]),
    "stops.faa": fasta([FAMILY[0] + "*", FAMILY[1], FAMILY[2] + "*"]),
    "packed.fasta.gz": gzip.compress(fasta(FAMILY).encode()),
    "dots.a2m": fasta(["MKV..-LAGE.", "MKVaaALSGD.", "-RV..AL-GEq"]),
    "dotless.a2m": A3M,
    "hhsuite.a3m": "#A3M#\n>ss_pred\nCCHHHHCC\n>ss_conf\n99887766\n>aa_dssp\nMKVALAGE\n" + A3M,
    "mmseqs.a3m": "#8\t1\n" + A3M.replace(">h2", "\0>h2") + "\0",
    "UPPER.A3M.gz": gzip.compress(A3M.encode()),
    "really-a3m.fasta": A3M,
    "hmmer.sto": STOCKHOLM.format("#=GC RF xxx..xx\n", "#=GC RF xxx\n"),
    "infernal.txt": STOCKHOLM.format("#=GC RF mkv~~al\n", "#=GC RF agg\n").upper(),
    "by-case.sto": STOCKHOLM.format("", "#=GC SS_cons <.>\n"),
    "pfam-seed.stk": "# STOCKHOLM 1.0\n"
    + "".join(f"s{n} {s.replace('-', '.')}\n" for n, s in enumerate(FAMILY))
    + "//",
    "lower.sto": "".join(f"s{n}\t{s.lower()}\n" for n, s in enumerate(FAMILY)) + "//\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_family_gives_the_same_rows(name):
    assert read(name, FORMS[name])[0] == FAMILY


def test_ambiguous_letters_are_gaps_and_are_counted():
    rows, said = read("x.fasta", fasta(["MXVBLxGE", "MZJUO*GD"]))
    assert rows == ["M-V-L-GE", "M-----GD"]
    assert "1 B, 1 J, 1 O, 1 U, 2 X, 1 Z, 1 *" in said


def test_a_stop_that_was_aligned_is_a_gap():
    assert read("x.fasta", fasta(["MKE*", "MKE-", "MKEL"]))[0] == ["MKE-", "MKE-", "MKEL"]


def test_only_hhsuites_own_names_are_annotation_in_fasta():
    assert read("x.fasta", ">ss_pred\nCCH\n>sa_1\nMKE\n>ss_2\nMKL\n")[0] == ["MKE", "MKL"]


def test_columns_of_lower_case_in_fasta_are_kept_with_a_hint():
    content = fasta(["MK.E", "MKlE"])
    rows, said = read("x.fasta", content)
    assert rows == ["MK-E", "MKLE"] and "data.train.format to a2m" in said
    assert read("x.fasta", content, settings="--set data.format=a2m")[0] == ["MKE", "MKE"]


def test_the_alphabet_follows_from_the_letters_or_the_option():
    rows, said = read("x.fasta", fasta(["ACGUN-", "acguRT"]), "-ACGU")
    assert rows == ["ACGU--", "ACGU-U"] and "alphabet: rna" in said
    rows, said = read("x.fasta", fasta(["ACGTNNNN", "ACGTYNNN"]), "-ACGT")
    assert rows == ["ACGT----"] * 2 and "alphabet: dna" in said
    assert read("x.fasta", fasta(["ACGTN"]), settings="--set data.alphabet=protein")[0] == ["ACGTN"]
    refused(
        f"data --data {write('x.fasta', fasta(FAMILY))} --set data.alphabet=rna", '"s1"', '"L" at site 5', "alphabet"
    )


def test_a_later_file_has_the_training_alphabet_in_any_format():
    rna = ["ACGU", "AC-U"]
    files = {
        "dna.fasta": fasta(["acgt", "ac-t"]),
        "x.a3m": fasta(["ACaaGU", "AC-U"]),
        "x.a2m": fasta(["ACaGU", "AC.-U"]),
        "x.sto": "# STOCKHOLM 1.0\na ACaGU\nb AC.-U\n//\n",
    }
    for name, content in files.items():
        write(name, content)
    for train in files:
        for test in files:
            said = run(f"data --data {train} --set data.test={test} --set data.train.alphabet=rna").stdout
            assert "train (2), test (2)" in said, (train, test)
    assert read("dna.fasta", files["dna.fasta"], "-ACGU", "--set data.alphabet=rna")[0] == rna
    refused(f"data --data x.sto --set data.test={write('p.fasta', fasta(['MKLE']))}", "p.fasta", "no rna letter")


def test_a_question_mark_is_a_missing_letter():
    content = fasta(["MKVE", "M?LE", "MKLE"])
    strict = f"data --data {write('x.fasta', content)} --set data.missing=error"
    refused(strict, "line 3", '"s2"', "site 2", "missing")
    assert read("x.fasta", content, settings="--set data.missing=drop")[0] == ["MKVE", "MKLE"]


@pytest.mark.parametrize(
    ("name", "content", "phrases"),
    [
        ("x.fasta", fasta(["MKVE", "MKV", "MKLE"]), ['line 3: the sequence "s2" has 3 sites', '"s1" has 4']),
        ("x.fasta", fasta(["MKV", "MKVE", "MKLE"]), ['line 1: the sequence "s1" has 3 sites', '"s2" has 4']),
        ("x.fasta", fasta(["MKVE", "", "MKLE"]), ['"s2" has 0 sites']),
        ("x.fasta", fasta(["mkve", "mkv"]), ['"s2" has 3 sites']),
        ("x.fasta", ">a\n", ['"a" has no sites']),
        ("x.fasta", fasta(["MKVE", "MK7E"]), ['"s2" has "7" at site 3']),
        ("x.a3m", A3M + ">h3\nMKVaa\n", ['"h3" has 3 sites beside its insertions']),
        ("x.a2m", fasta(["MK.E", "MKLE"]), ["format to fasta"]),
        ("x.sto", "# STOCKHOLM 1.0\na MK\nb MK\nc MK\n\na E\nc E\n//\n", ['"b" has 2 sites', "each block"]),
        ("x.sto", "# STOCKHOLM 1.0\na MKE\nb MKE\n", ["cut short"]),
        ("x.sto", "# STOCKHOLM 1.0\na MKE\n//\n" * 2, ["line 4", "second alignment"]),
        ("x.sto", "# STOCKHOLM 1.0\na MKE\n#=GC RF xx\n//\n", ["2 marks for 3 columns"]),
        ("x.sto", "# STOCKHOLM 1.0\n//\n", ["no sequence"]),
    ],
    ids=range(13),
)
def test_a_faulty_alignment_is_refused_by_name(name, content, phrases):
    refused(f"data --data {write(name, content)}", name, *phrases)


def test_a_table_stays_one_whatever_its_name_and_header():
    for name, content in {"x.csv": ">50,b\n1,0\n0,1\n", "x.fa": "1,0\n0,1\n"}.items():
        run(f"data --data {write(name, content)} --out rows.npy")
        assert np.load("rows.npy").tolist() == [[1, 0], [0, 1]]
