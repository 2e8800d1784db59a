"""A run's numbers mean what they seem to, and a model answers only what it has learned."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, read_model, refused, result, run, write


def log_p(model, rows):
    np.save("asked.npy", rows)
    run(f"score {model} --data asked.npy --out scores.npy --force")
    return np.load("scores.npy")[:, 1]


def independent_bits(training, rows):
    means = (training.sum(0) + 1) / (len(training) + 2)
    return (rows @ np.log(means) + (1 - rows) @ np.log(1 - means)).mean()


@pytest.mark.parametrize(
    "config",
    [
        None,
        "preprocess { log { }  standardize { } }  model { visible gaussian  hidden.units 3 }",
        "preprocess { zca { } }  model mog { components 2 }",
    ],
)
def test_the_verdict_is_in_the_units_of_the_file(config):
    random = np.random.default_rng(0)
    rows = 500 + random.normal(size=(600, 3)) @ [[30, 20, 0], [0, 10, 0.1], [0, 0, 0.2]]
    rows[random.random(rows.shape) < (0 if config else 0.1)] = np.nan
    np.save("train.npy", rows[:400])
    np.save("test.npy", rows[400:])
    named = write("c.info", config) if config else ""
    verdict = result(f"train {named} --data train.npy --set data.test=test.npy --out run")["verdict"]
    assert verdict["space"] == "the input"
    assert verdict["value"] == pytest.approx(
        log_p("run", rows[400:]).mean(), abs=verdict["high"] - verdict["low"] + 0.01
    )
    if not config:
        normals = np.log(2 * np.pi * np.nanvar(rows, 0)) + (rows[400:] - np.nanmean(rows, 0)) ** 2 / np.nanvar(rows, 0)
        assert verdict["independent"] == pytest.approx(-np.nansum(normals, 1).mean() / 2, abs=0.05)


def test_a_verdict_names_a_space_that_does_not_lead_back_to_the_file():
    np.save("grey.npy", np.random.default_rng(0).random((50, 4)))
    done = run(f"train {write('c.info', 'preprocess binarize  train.epochs 1')} --data grey.npy --out run")
    assert "in the space of the output of binarize" in done.stdout


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_independent_columns_are_fitted_and_not_just_matched(gaps):
    """Two half-normals of unequal width, joined at 0, are a drelu unit; their entropy is known."""
    random = np.random.default_rng(0)
    widths = np.where(random.random((4000, 3)) < 0.2, -0.4, 1.6)
    rows = widths * abs(random.normal(size=widths.shape))
    truth = -(rows**2 / (2 * widths**2) + np.log(2 * np.pi) / 2)
    rows[random.random(rows.shape) < gaps] = np.nan
    np.save("rows.npy", rows)
    write("c.info", "data.missing keep  model { visible drelu  hidden.units 0 }  train.epochs 30  evaluate { }")
    verdict = result("train c.info --data rows.npy --out run")["verdict"]
    expected = np.where(np.isnan(rows), 0, truth).sum(1).mean()
    assert expected <= verdict["independent"] < expected + 0.01
    assert [warning["code"] for warning in verdict["warnings"]] == ["no_gain"]


@pytest.mark.parametrize("copies", [(4, 5), (1, 7), (12, 13)])
def test_copies_of_a_row_do_not_flatter_the_verdict(copies):
    random = np.random.default_rng(0)
    rows = (random.random((2100, 40)) < random.uniform(0.3, 0.7, 40)).astype(float)
    distinct, fresh = rows[:100], rows[100:]
    training = random.permutation(np.repeat(distinct, random.integers(*copies, 100), axis=0))
    np.save("rows.npy", training)
    verdict = result("train --data rows.npy --out run")["verdict"]
    found = log_p("run", fresh).mean()
    assert found > independent_bits(training, fresh) - 0.25  # A fifth of the rows was set aside.
    assert verdict["value"] < found + 1


def held_out_share(rows, row):
    """The share of the rows equal to `row` that a split sets aside."""
    np.save("rows.npy", rows)
    run("data --data rows.npy --set data.test_fraction=0.3 --out kept.npy --force")
    return 1 - (np.load("kept.npy") == row).all(1).sum() / (rows == row).all(1).sum()


def test_rows_that_repeat_by_chance_are_split_like_any_others():
    random = np.random.default_rng(0)
    sparse = (random.random((3000, 30)) < 0.05).astype(float)
    assert held_out_share(sparse, np.zeros(30)) == pytest.approx(0.3, abs=0.07)
    patterns = (random.random((40, 30)) < 0.5).astype(float)
    assert held_out_share(patterns[random.integers(0, 40, 8000)], patterns[0]) == pytest.approx(0.3, abs=0.12)
    mixed = np.vstack([sparse, np.repeat(patterns, 20, axis=0)])
    assert {held_out_share(mixed, pattern) for pattern in patterns[:12]} == {0, 1}
    often_empty = (random.random((1000, 30)) < 0.5) * (random.random((1000, 1)) < 0.7).astype(float)
    assert held_out_share(often_empty, np.zeros(30)) == pytest.approx(0.3, abs=0.1)


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    kind = random.integers(0, 2, 200)
    height, weight = 55 + 5 * kind + random.normal(size=(2, 200))
    lines = (f"{row[0]:.2f},{row[1]:.2f},{'ab'[row[2]]}\n" for row in zip(height, weight, kind, strict=True))
    write("people.csv", "height,weight,kind\n" + "".join(lines))
    write("gaps.csv", "height,weight\n,55\n")
    write(
        "c.info",
        """data { train "people.csv"  label kind }  preprocess standardize
        train { epochs 50  estimator discriminative }
        model { labels true  visible gaussian  hidden.units 4 }""",
    )


@pytest.mark.usefixtures("people")
def test_a_model_of_the_labels_alone_answers_only_about_labels():
    run("train c.info --out labels")
    shutil.copy("labels/model.safetensors", "alone.safetensors")
    idle = "--set model.from=alone.safetensors --set train.estimator=likelihood --set train.epochs=0"
    run(f"train c.info --out idle {idle}")
    for model in ("labels", "alone.safetensors", "labels/checkpoint.safetensors", "idle"):
        for command in ("complete", "score", "mutations", "couplings"):
            refused(f"{command} {model} --data gaps.csv --out out.csv", command, "likelihood", "generative")
        refused(f"sample {model} --count 2 --out out.csv", "sample", "likelihood", "generative")
    run("predict labels --data people.csv --out classes.csv")
    run("train c.info --out both --set train.estimator.generative=1 --set train.epochs=1000")
    run("complete both --data gaps.csv --out out.csv")
    assert float(Path("out.csv").read_text().split()[1].split(",")[0]) == pytest.approx(55, abs=2)


def test_a_stored_model_of_the_labels_alone_is_known_by_its_run():
    with tarfile.open(ROOT / "tests/compatibility/0.1/runs.tar.gz") as archive:
        archive.extractall()
    config = Path("runs/stack/config.info")
    config.write_text(config.read_text().replace("generative 0.1", "generative 0"))
    refused("sample runs/stack --count 2 --out out.csv", "generative")


@pytest.mark.usefixtures("bits")
def test_independent_columns_have_no_couplings_to_rank():
    run(f"train {write('c.info', 'model.hidden.units 0')} --data bits.npy --out run")
    refused("couplings run --data bits.npy --out out.csv", "no hidden units", "model.hidden.units")


@pytest.mark.usefixtures("bits")
def test_every_command_repeats_the_warnings_of_the_verdict():
    untrained = write("c.info", "train.epochs 0  model.init.weights 0.01")
    (warning,) = result(f"train {untrained} --data bits.npy --out bad")["verdict"]["warnings"]
    sound = "--set train.epochs=300 --set train.sampler=pt --set train.balance=true"
    run(f"train c.info --data bits.npy --out good {sound}")
    shutil.copy("bad/model.safetensors", "alone.safetensors")
    run("train c.info --data bits.npy --out stored --set verdict=false")
    shutil.copy("bad/summary.json", "stored")
    assert "verdict.warnings" not in read_model("stored/model.safetensors")[1]
    commands = [f"{name} {{}} --data bits.npy --out out.csv --force" for name in ("score", "complete", "transform")]
    for command in [*commands, "sample {} --count 2 --out out.csv --force", "evaluate {} --data bits.npy --with exact"]:
        for model in ("bad", "alone.safetensors", "stored"):
            assert warning["text"] in run(command.format(model)).stderr
        assert "verdict" not in run(command.format("good")).stderr


@pytest.mark.usefixtures("bits")
def test_no_report_holds_an_absolute_path():
    folder = Path("Ada; Quill: old/my data").resolve()
    folder.mkdir(parents=True)
    shutil.copy("bits.npy", folder)
    run(f"train {write('first.info', 'train.epochs 1')} --data '{folder}/bits.npy' --out '{folder}/first'")
    variants = "compare.variants { calm { }  wild { model.visible gaussian  train.optimizer.rate 1e9 } }"
    write("c.info", f'data.train "{folder}/bits.npy"  train.epochs 3  model.hidden.units 4  {variants}')
    run(f"train first.info --data '{folder}/bits.npy' --set 'model.from={folder}/first' --out '{folder}/second'")
    run(f"compare c.info --out '{folder}/both'", 1)
    reports = [path.read_text() for path in folder.rglob("report.html")]
    assert len(reports) == 4 and all("bits.npy" in report for report in reports)
    assert "checkpoint.safetensors" in (folder / "both/report.html").read_text()
    for report in reports:
        assert "Quill" not in report and "my data" not in report and Path.cwd().name not in report
