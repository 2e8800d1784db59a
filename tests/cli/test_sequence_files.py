"""Alignments, as the tools write them."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from program import refused, result, run, write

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
CLUSTAL = "CLUSTAL W (1.83) multiple sequence alignment\n\n\nq   MKV-L 4\nh1  MKVAL 5\nh2  -RVAL 4\n     :* *\n\n"
CLUSTAL += "q   AGE 7\nh1  SGD 8\nh2  -GE 6\n       \n"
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
    "consensus.a3m": ">ss_pred\nCCHHHHCC\n>q_consensus\nmkVxLxGe\n" + A3M,
    "consensus.fasta": ">q_consensus\nMKVALAGE\n" + A3M,
    "isolates.a2m": fasta(FAMILY).replace("\n", "_consensus\n", 1).replace("s2", "s2_consensus"),
    "first-isolate.fasta": fasta(FAMILY).replace("s1", "s1_consensus"),
    "clustal.txt": CLUSTAL,
    "web-page.txt": CLUSTAL.replace(" ", "\u00a0"),
    "muscle": CLUSTAL.replace("CLUSTAL W (1.83)", "MUSCLE (3.8)"),
    "cut-names.aln": CLUSTAL.replace("h1", "q ").replace("h2", "q "),
    "no-banner.aln": "q MKV-LAGE\nh1 MKVALSGD\nh2 -RVAL-GE\n",
    "fasta.aln": fasta(FAMILY),
    "relaxed": " 3 8\na_name_of_any_length MKV-LAGE\nh1 MKVA LSGD\n2 -RVAL-GE\n",
    "strict.txt": "3 8\nH. sapiensMKV-LAGE\nE coli    MKVALSGD\nABCDEFGHIK-RVAL-GE\n",
    "interleaved.phy": "3 8 I\nq    MKV-L\nh1   MKVAL\nh2   -RVAL\n\n     AGE\n     SGD\n     -GE\n",
    "strict-interleaved.phy": "3 8\nH. sapiensMKV-L\nE coli    MKVAL\nB         -RVAL\nAGE\nSGD\n-GE\n",
    "named-blocks.phy": "3 8\nq MKV-L\nh1 MKVAL\nh2 -RVAL\n\nq AGE\nh1 SGD\nh2 -GE\n",
    "sequential.phy": "3 8\nq MKV-L\nAGE\nh1 MKVAL\nSGD\nh2 -RVAL\n-GE\n",
    "paml.nuc": "  3  8\nq\nMKV-LAGE\nh1\n...A.S.D\nh2\n-R.A.-..\n",
    "no-names.aln": "\n".join(FAMILY),
    "no-names.txt": "\r\n".join(FAMILY) + "\r\n\r\n",
    "no-names.a3m": "MKV-LAGE\nMKVaaALSGD\n-RVAL-GEqq\n",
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
        "x.clw": "CLUSTAL\n\na ACGU\nb AC-U\n",
        "x.phy": "2 4\na ACGU\nb AC-U\n",
        "x.aln": "ACGU\nAC-U\n",
    }
    for name, content in files.items():
        write(name, content)
    for train in files:
        for test in files:
            said = run(f"data --data {train} --set data.test={test} --set data.train.alphabet=rna").stdout
            assert "train (2), test (2)" in said, (train, test)
    assert read("dna.fasta", files["dna.fasta"], "-ACGU", "--set data.alphabet=rna")[0] == rna
    refused(f"data --data x.sto --set data.test={write('p.fasta', fasta(['MKLE']))}", "p.fasta", "no rna letter")


@pytest.mark.parametrize(
    ("alphabet", "sequences"),
    [("HP", ["HPPH", "PPHH"]), ("-ACGTN", ["ACN-", "NNGT"]), ("012", ["0120", "2210"]), ("(.)*aA", ["(.)*", "aA.*"])],
)
def test_an_alphabet_may_be_any_letters(alphabet, sequences):
    option = f"--set 'data.alphabet={alphabet}'"
    assert read("x.txt", fasta(sequences * 10), alphabet, option)[0] == sequences * 10
    run(f"train --data x.txt --out run {option} --set train.epochs=2 --set model.hidden.units=2")
    run("sample run --count 20 --out new.fasta")
    assert set("".join(Path("new.fasta").read_text().split()[1::2])) <= set(alphabet)
    assert len(run("score run --data new.fasta --out s.csv") and Path("s.csv").read_text().split()) == 21
    refused(f"score run --data {write('odd.fasta', fasta(['HA0Z']))} --out s.csv", f'none of "{alphabet}"')


def test_letters_that_are_no_alphabet_are_refused():
    write("x.fasta", fasta(["hpph"]))
    assert read("x.fasta", fasta(["hp.h"]), "-HP", "--set data.alphabet=-HP")[0] == ["HP-H"]
    for alphabet in ("H", "HPH", "H P", "αβ"):
        refused(f"data --data x.fasta --set 'data.alphabet={alphabet}'", "data.train.alphabet", "is no alphabet")


def test_words_are_no_sequences():
    write("x.csv", "1\n0\n")
    write("y.txt", "POSITIVE\nNEGATIVE\n")
    assert set(result("data --data x.csv --set data.labels=y.txt")["classes"]) == {"POSITIVE", "NEGATIVE"}
    for content in (
        "colour\n" + "yellow\norange\n" * 9,
        "2019 2020\n" + "hot cold\nwet cold\n" * 9,
        "2 12\n7 123456789012\n",
    ):
        assert "alphabet" not in result(f"data --data {write('t.txt', content)} --set model.visible=auto")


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
        ("x.aln", CLUSTAL.replace("h1  SGD 8\n", ""), ['"h1" has 5 sites', "each block"]),
        ("x.aln", CLUSTAL * 2, ["line 13", "second alignment"]),
        ("x.aln", "MKVE\nMKV\nMKLE\n", ["line 2", "3 sites"]),
        ("x.phy", "3 4\na MKVE\nb MKLE\n", ["promises 3 sequences", "there are 2"]),
        ("x.phy", "3 4\na MKVE\nb MKL\nc MKLE\n", ['"b" of line 3 has 3']),
        ("x.phy", "1 4\na MKVE\n" * 2, ["line 3", "second alignment"]),
        ("x.phy", "2 4\nA CD\nE F\nG H\nI KL\n", ["interleaved or sequential"]),
    ],
    ids=range(20),
)
def test_a_faulty_alignment_is_refused_by_name(name, content, phrases):
    refused(f"data --data {write(name, content)}", name, *phrases)


def test_a_table_stays_one_whatever_its_name_and_header():
    for name, content in {"x.csv": ">50,b\n1,0\n0,1\n", "x.fa": "1,0\n0,1\n"}.items():
        run(f"data --data {write(name, content)} --out rows.npy")
        assert np.load("rows.npy").tolist() == [[1, 0], [0, 1]]
