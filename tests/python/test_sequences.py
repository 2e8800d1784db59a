"""Alignments as files and as strings."""

import harmonium
import numpy as np
import pandas as pd
import pytest

QUICK = {"hidden": 4, "epochs": 150, "learning_rate": 0.3, "validation_fraction": 0}


@pytest.fixture(scope="module")
def sequences():
    random = np.random.default_rng(0)
    letters = random.choice(list("AVLG"), (300, 6))
    letters[:, [1, 4]] = [random.permutation(["K", "E"]) for _ in letters]
    return ["".join(row) for row in letters]


@pytest.fixture(scope="module")
def model(sequences):
    return harmonium.RBM(**QUICK).fit(sequences)


def test_a_path_its_text_and_its_strings_give_one_model(sequences, model, tmp_path):
    file = tmp_path / "family.fasta"
    file.write_text("".join(f">s{number}\n{letters}\n" for number, letters in enumerate(sequences)))
    for rows in (file, str(file), file.read_text()):
        np.testing.assert_equal(harmonium.RBM(**QUICK).fit(rows).parameters_, model.parameters_)
        assert model.score_samples(rows) == pytest.approx(model.score_samples(sequences))
    with pytest.raises(ValueError, match=r"nowhere\.fasta"):
        model.score_samples("nowhere.fasta")


def test_couplings_and_mutations_are_frames(sequences, model):
    assert model.couplings(sequences).loc[0, ["i", "j"]].tolist() == [2, 5]
    changes = model.mutations(pd.Series({"wild/11-16": "AKVLEG"})).set_index("mutant")
    before, after = model.score_samples(["AKVLEG", "AEVLEG"])
    assert changes.loc["K12E", "change"] == pytest.approx(after - before, abs=1e-3) and after < before - 1
    assert changes.loc["K12E", "name"] == "wild/11-16"


def test_samples_and_completions_are_strings(model, tmp_path):
    assert model.complete(["AKVL?G", "A?VLKG"]) == ["AKVLEG", "AEVLKG"]
    model.save(tmp_path / "m.safetensors")
    cold, warm = (
        harmonium.load(tmp_path / "m.safetensors").sample(300, temperature=t, random_state=0) for t in (0.5, 2)
    )
    assert len(cold[0]) == 6 and model.score(cold) > model.score(warm) + 1
    with pytest.raises(ValueError, match="temperature"):
        model.sample(temperature=0)
