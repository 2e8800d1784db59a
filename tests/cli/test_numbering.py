"""Answers about an alignment in its users' terms, and signed couplings."""

import csv
from pathlib import Path

import numpy as np
import pytest
from program import all_states, random_tensors, run, write, write_model

QUICK = "--set tuner=none --set model.hidden.units=4 --set train.epochs=150 --set train.optimizer.rate=0.3"


def table(command):
    run(f"{command} --out t.csv --force")
    return list(csv.DictReader(Path("t.csv").read_text().splitlines()))


@pytest.fixture
def family():
    """Sites 2 and 5 of six hold opposite charges. Columns 1, 2 and 6 are insertions."""
    random = np.random.default_rng(0)
    lines = [">TARGET/101-108 a kinase", "cvAK-sXEL", ">=other", ".mVKL.AEA"]
    for number in range(300):
        a, b, c, d = random.choice(list("AVLG"), 4)
        plus, minus = random.permutation(["K", "E"])
        lines += [f">s{number}", f"..{a}{plus}{b}.{c}{minus}{d}"]
    write("x.a2m", "\n".join(lines))
    run(f"train --data x.a2m --out a {QUICK}")


def test_a_pair_has_its_columns_in_the_file_and_its_residues_in_the_first_sequence(family):
    pairs = table("couplings a --data x.a2m")
    del pairs[0]["score"]
    assert pairs[0] == {"i": "2", "j": "5", "column_i": "4", "column_j": "8", "residue_i": "104", "residue_j": "107"}
    assert {pair["residue_i"] for pair in pairs if pair["i"] == "3"} == {""}


def test_each_sequence_has_its_name_and_its_own_numbers(family):
    names = [line["name"] for line in table("score a --data x.a2m")]
    assert len(names) == 302 and names[0].startswith("TARGET/101-108") and names[1:3] == ["'=other", "s0"]
    lines = table("mutations a --data x.a2m --set data.only=1-2")
    mutants = {(line["row"], line["column"]): line["mutant"] for line in lines if line["value"] == "G"}
    assert [mutants["1", site] for site in "123456"] == ["A103G", "K104G", "", "", "E107G", "L108G"]
    assert [mutants["2", site] for site in "123456"] == ["V2G", "K3G", "L4G", "A5G", "E6G", "A7G"]
    assert lines[-1]["name"] == "'=other"


def test_a_name_whose_range_the_letters_do_not_fill_is_not_used(family):
    for sequence, warns in [(">a/101-108\ncvAK-sXEL", False), (">a/101-108\nAK-XEL", True), (">a\nAK-XEL", False)]:
        for command in ("mutations", "couplings"):
            said = run(f"{command} a --data {write('one.a2m', sequence)} --out t.csv --force").stderr
            assert ("another number of residues" in said) == warns
        mutants = {line["mutant"] for line in table("mutations a --data one.a2m")}
        assert ("A103G" if "cv" in sequence else "A1G") in mutants


def test_pairs_that_never_break_their_rule_come_first():
    random = np.random.default_rng(0)
    letters = random.choice(list("AVLKDEG"), (1000, 20))
    for site in (1, 3, 5):
        letters[:, [site, 19 - site]] = np.array([["K", "E"], ["E", "K"]])[random.integers(0, 2, 1000)]
    write("x.fasta", "".join(f">s{number}\n{''.join(row)}\n" for number, row in enumerate(letters)))
    run("train --data x.fasta --out a --set model.hidden.units=6 --set train.epochs=100")
    assert {(pair["i"], pair["j"]) for pair in table("couplings a --data x.fasta")[:3]} == {
        ("2", "19"),
        ("4", "17"),
        ("6", "15"),
    }


def test_two_valued_columns_have_a_signed_coupling():
    """With small weights, it is the mixed second difference of log p."""
    tensors = random_tensors(4, 3, 0.2)
    write_model("m.safetensors", tensors)
    np.save("all.npy", all_states(4))
    run("score m.safetensors --data all.npy --out scores.npy")
    log_p = np.load("scores.npy")[:, 1].reshape(2, 2, 2, 2)
    pairs = table("couplings m.safetensors --data all.npy")
    for pair in pairs:
        difference = np.diff(np.diff(log_p, axis=int(pair["i"]) - 1), axis=int(pair["j"]) - 1).mean()
        assert float(pair["value"]) == pytest.approx(difference, abs=3e-4)
    assert {float(pair["value"]) > 0 for pair in pairs} == {False, True}
