"""Python and the command line are one engine, and open each other's files."""

import json
import subprocess
from pathlib import Path

import harmonium
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")


def assert_same_parameters(first, second):
    np.testing.assert_equal(first.parameters_, second.parameters_)


def test_it_chooses_as_the_command_does(birds, command):
    table = birds[["species", "coast", "wing"]].head(60).assign(wing=lambda rows: rows.wing.mask(rows.index == 4))
    table.to_csv("birds.csv", index=False)
    summary = json.loads(command("train --data birds.csv --set train.epochs=100 --out run --json"))
    model = harmonium.RBM(epochs=100).fit(table)
    assert model.verdict_ == summary["verdict"] and any("chosen" in note for note in model.notes_)
    assert_same_parameters(model, harmonium.load("run"))


def test_rows_that_repeat_train_as_on_the_command_line(bits, command):
    np.save("bits.npy", bits)
    command("train --data bits.npy --set train.epochs=5 --out run")
    assert_same_parameters(harmonium.RBM(epochs=5).fit(bits), harmonium.load("run"))


def test_train_gives_the_commands_model_from_a_file_a_dict_or_a_folder(bits, command):
    np.save("bits.npy", bits)
    Path("c.info").write_text("seed 7  model { hidden { units 3 } }  train { epochs 9  sampler pt }")
    command("train c.info --data bits.npy --out run")
    theirs = harmonium.load("run")
    nested = {"seed": 7, "model": {"hidden": {"units": 3}}, "train": {"epochs": 9, "sampler": "pt"}}
    for model in (harmonium.train("c.info", bits), harmonium.train(nested, "bits.npy", out="kept")):
        assert_same_parameters(model, theirs)
        assert model.verdict_ == theirs.verdict_ and model.history_.value.equals(theirs.history_.value)
    assert Path("kept/report.html").exists()
    with pytest.raises(ValueError, match="force"):
        harmonium.train(nested, bits, out="kept")


def test_a_saved_table_model_gives_the_same_answers_on_the_command_line(birds, command):
    model = harmonium.RBM(4, epochs=20, validation_fraction=0, random_state=1).fit(birds)
    model.save("model.safetensors")
    birds.to_csv("birds.csv", index=False)
    command("score model.safetensors --data birds.csv --out scores.csv")
    np.testing.assert_allclose(pd.read_csv("scores.csv").log_p, model.score_samples(birds), rtol=1e-5)
    command("sample model.safetensors --count 9 --out samples.csv")
    assert list(pd.read_csv("samples.csv").species) == list(model.sample(9).species)
    loaded = harmonium.load("model.safetensors")
    assert list(loaded.sample(9, random_state=1).ring) == list(model.sample(9).ring)
    assert (
        loaded.complete(birds.assign(species=None)).species.tolist()
        == model.complete(birds.assign(species=None)).species.tolist()
    )


def test_a_classifier_of_the_command_line_predicts_the_same_here(birds, command):
    table = birds[["wing", "grams", "species"]]
    table.to_csv("birds.csv", index=False)
    command("train --data birds.csv --set model.labels=true --set train.epochs=30 --set verdict=false --out run")
    command("predict run --data birds.csv --out predicted.csv")
    model, theirs = harmonium.load("run"), pd.read_csv("predicted.csv")
    assert list(model.predict(table)) == list(theirs.label)
    np.testing.assert_allclose(model.predict_proba(table), theirs[[f"p_{name}" for name in model.classes_]])


@pytest.mark.parametrize(
    "config",
    [
        {"model": {"type": "dbm", "hidden": "4 2"}},
        {"model": {"type": "bm", "hidden": 0}},
        {"model": "mog"},
        {"layers": {"low": {"model.hidden.units": 4}, "high": {"model.hidden.units": 2}}},
    ],
)
def test_any_model_is_reached_by_its_name(bits, config):
    model = harmonium.train(config | {"train.epochs": 2, "verdict": False}, bits)
    assert model.sample(3, steps=5).shape == (3, 10)
    assert model.transform(bits).shape == (200, len(model.get_feature_names_out()))


def test_compare_gives_the_commands_results(command):
    config = {
        "data": {"train": {"type": "bars_and_stripes", "size": 2}},
        "train": {"epochs": 20},
        "evaluate": {"exact": {}},
        "compare": {"seeds": 2, "variants": {"cd": {"train.sampler": "cd"}, "pt": {"train.sampler": "pt"}}},
    }
    Path("c.json").write_text(json.dumps(config))
    command("compare c.json --out theirs")
    results = harmonium.compare(config, out="ours")
    assert len(results) == 4
    pd.testing.assert_frame_equal(results, pd.read_csv("theirs/results.csv"))


def test_a_strangers_plugin_builds_against_the_packages_sdk(bits, command):
    command("new sampler strange")
    prefix = Path(harmonium.__file__).parent
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DHARMONIUM_DEVICE_CODE=OFF"]
    subprocess.run(["cmake", "-S", "strange", "-B", "built", *flags], check=True, capture_output=True)
    subprocess.run(["cmake", "--build", "built"], check=True, capture_output=True)
    harmonium.plugin_path.append("built")
    try:
        model = harmonium.RBM(2, epochs=2, validation_fraction=0, sampler={"type": "strange", "burn_in": 3}).fit(bits)
    finally:
        harmonium.plugin_path.clear()
    assert "sampler strange" in model.config_ and "burn_in 3" in model.config_
