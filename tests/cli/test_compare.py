import csv
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from launching import MPI_HERE, mpirun, needs_mpi
from program import BUILD, PROGRAM, read_model, refused, result, run, snapshot, write

CONFIG = """
data { train "bits.npy"  test_fraction 0.2  validation_fraction 0.2 }
model { hidden { units 4 } }
train { epochs 30  optimizer { rate 0.5 }  monitor { every 10  on test  exact { } } }
evaluate exact
compare { seeds 3  variants { cd { train.sampler cd }  pcd { } } }
"""
TUNE = "--set 'compare.tune.train.optimizer.rate=0.001 0.5' --set compare.tune_by=exact"


@pytest.fixture(autouse=True)
def config(own_folder, bits):
    write("c.info", CONFIG)


def rows(file, **wanted):
    return [row for row in csv.DictReader(Path(file).read_text().splitlines()) if wanted.items() <= row.items()]


def results(folder):
    return Path(folder, "results.csv").read_text()


def test_the_table_holds_the_means_and_paired_intervals_of_single_runs():
    table = run("compare c.info --out a").stdout
    assert results("a").startswith("variant,seed,fold,split,estimator,value")
    cd, pcd = (
        np.array([float(row["value"]) for row in rows("a/results.csv", variant=name, split="test")])
        for name in ("cd", "pcd")
    )
    assert cd[1] == result("train c.info --out single --seed 2 --set train.sampler=cd")["test"]["exact"]["value"]
    mean, error = map(float, re.search(r"^cd +(\S+) ± (\S+)", table, re.M).groups())
    assert (mean, error) == pytest.approx((cd.mean(), cd.std(ddof=1) / 3**0.5), abs=0.051 * error)
    reach = 4.302653 * (pcd - cd).std(ddof=1) / 3**0.5
    shown = [float(part) for part in re.search(r"pcd less cd +(\S+) \[(\S+), (\S+)\]", table).groups()]
    assert shown == pytest.approx((pcd - cd).mean() + np.array([0, -reach, reach]), abs=0.051 * reach)
    assert {path.name for path in Path("a/figures").iterdir()} == {
        f"exact-on-test-by-{axis}.{kind}" for axis in ("updates", "seconds") for kind in ("svg", "csv")
    }


def test_variants_share_their_splits_and_starting_weights():
    run("compare c.info --out a --set train.epochs=0")
    first, second, other = (
        Path(f"a/jobs/{job}/model.safetensors").read_bytes() for job in ("cd-seed1", "pcd-seed1", "cd-seed2")
    )
    assert first == second != other


def test_the_numbers_do_not_depend_on_how_jobs_are_run():
    run(f"compare c.info --out one --jobs 1 {TUNE}")
    run(f"compare c.info --out two --jobs 2 {TUNE}")
    for shard in (3, 1, 2):
        run(f"compare c.info --out shards --shard {shard}/3 {TUNE}")
    Path("shards/results.csv").unlink()
    run("report shards")
    assert results("one") == results("two") == results("shards")
    refused(f"compare c.info --out shards --shard 1/3 {TUNE}", "--resume")


@needs_mpi
def test_three_mpi_ranks_give_the_same_numbers():
    command = [*mpirun(3), PROGRAM, "compare", "c.info", "--out", "ranks"]
    done = subprocess.run(command, env=os.environ | MPI_HERE, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and done.stdout.count("pcd less cd") == 1, done.stderr
    run("compare c.info --out local")
    assert results("ranks") == results("local")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_resume_runs_only_what_is_missing(number):
    command = "compare c.info --jobs 1 --set train.epochs=1000 --set train.monitor.every=500 --out"
    run(f"{command} whole")
    with subprocess.Popen([PROGRAM, *command.split(), "broken"]) as process:
        while not Path("broken/jobs/cd-seed2/checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(number)
    assert process.returncode == (130 if number == signal.SIGINT else -9)
    finished = snapshot("broken/jobs/cd-seed1")
    run(f"{command} broken --resume")
    assert results("broken") == results("whole") and snapshot("broken/jobs/cd-seed1") == finished
    refused(f"{command} broken", "--resume")
    refused(f"{command} broken --resume --set train.batch=7", "train.batch")
    assert "Running 2 of 8" in run(f"{command} broken --resume --set compare.seeds=4").stderr
    np.save("bits.npy", ~np.load("bits.npy"))
    refused(f"{command} broken --resume", "data has changed")


def test_tuning_picks_by_validation_rows_even_against_the_test_rows():
    np.save("unlike.npy", np.random.default_rng(1).random((200, 16)) < 0.5)
    run(f"compare c.info --out a {TUNE} --set data.test_fraction=0 --set data.test=unlike.npy")
    assert {row["train.optimizer.rate"] for row in rows("a/results.csv")} == {"0.5"}
    scores = [result(f"train --out a/jobs/cd-{rate}-seed1 --resume")["test"]["exact"]["value"] for rate in (0.001, 0.5)]
    assert scores[0] > scores[1]
    assert len(rows("a/jobs.csv")) == 12 and len(rows("a/jobs.csv", chosen="true")) == 6


def test_folds_cover_every_row_once_and_fit_their_own_preprocessors():
    np.save("numbers.npy", np.arange(50.0)[:, None])
    write(
        "f.info",
        """data numbers.npy  preprocess standardize  model { visible gaussian }  train { epochs 1 }
        compare { folds 10  grid { model.hidden.units "1 2" } }""",
    )
    assert len(result("compare f.info --dry-run")) == 20
    run("compare f.info --out a")
    assert {(row["fold"], row["model.hidden.units"]) for row in rows("a/results.csv")} == {
        (str(fold), units) for fold in range(1, 11) for units in "12"
    }
    trained_on = []
    for fold in range(1, 11):
        run(
            f"data a/jobs/cell-1-seed1-fold{fold}/config.info --set preprocess.standardize=false --force --out part.npy"
        )
        trained_on += np.load("part.npy").ravel().tolist()
        fitted = read_model(f"a/jobs/cell-1-seed1-fold{fold}/model.safetensors")[0]["preprocess.0.mean"]
        assert fitted == pytest.approx(np.load("part.npy").mean())
    assert np.bincount(np.array(trained_on, int)).tolist() == [8] * 50


def test_timed_runs_stop_on_time_and_not_on_epochs():
    run("compare c.info --out a --set train.seconds=0.05 --set train.epochs=0 --set compare.seeds=1")
    assert all(float(row["training_seconds"]) >= 0.05 and int(row["updates"]) > 0 for row in rows("a/jobs.csv"))


def test_a_crash_and_a_divergence_are_failed_rows():
    wild = "wild { model.visible gaussian  train.optimizer.rate 1e6 }"
    write("c.info", CONFIG.replace("pcd { }", f"crash {{ train.sampler faulty {{ signal 11 }} }}  {wild}  pcd {{ }}"))
    faults = {"HARMONIUM_TEST_FAULT_AT": "3", "ASAN_OPTIONS": "handle_segv=0"}
    run(f"compare c.info --out a --plugin-path {BUILD}/test-plugins", 1, faults)
    assert ["Segmentation" in row["failure"] for row in rows("a/results.csv", variant="crash")] == [True] * 3
    assert ["diverged" in row["failure"] for row in rows("a/results.csv", variant="wild")] == [True] * 3
    assert len(rows("a/results.csv", variant="pcd", split="test", failure="")) == 3
    assert "3 failed" in Path("a/report.html").read_text()


def test_every_job_is_checked_before_the_first_starts():
    start = "compare c.info --out a --set compare."
    refused(start + "variants.pcd.train.sampler.step=2", '"pcd"', 'did you mean "steps"?')
    refused(start + "grid.train.batch=10,0", "batch 0", "at least 1")
    refused(start + "variants.late.model.hidden=gaussian --set model.visible=gaussian", "infinite")
    refused(start + "tune.train.batch=10,20", "tune_by")
    refused(start + "tune.train.batch=10,20 --set compare.tune_by=free_energy", "better")
    refused(f"compare c.info --out a {TUNE} --set data.validation_fraction=0", "validation rows")
    refused("compare c.info --out a --shard 4/3", "--shard")


def test_every_fold_is_checked_before_the_first_starts():
    write("x.csv", "".join(f"{row % 2},{row // 2 % 2},{'ab'[row % 2]}\n" for row in range(22)) + "1,1,rare\n")
    write("f.info", "data { train x.csv }  model { labels true }  train { epochs 1 }  compare { folds 5 }")
    refused("compare f.info --out a --set data.identifiers=keep", "rare", ", fold ")


@pytest.mark.parametrize(
    "setting", ["grid.backend.precision=float32,fixed16", "tune.threads=1,2", "variants.pcd.backend.precision=fixed16"]
)
def test_what_all_jobs_share_cannot_be_varied(setting):
    refused(f"compare c.info --out a --set compare.{setting}", "all jobs share this")


def test_settings_that_would_mislead_are_refused():
    preprocessed = "--set compare.tune.preprocess.binarize.threshold=0.3,0.6 --set compare.tune_by=exact"
    refused(f"compare c.info --out a {preprocessed}", "cannot rank", "grid")
    stack = "layers { low { train { sampler cd } }  top { train { sampler { type pcd } } } }"
    write("s.info", CONFIG.replace("model { hidden { units 4 } }", stack))
    refused("compare s.info --out a", "no effect", "layers.top.train.sampler")


def test_a_shard_with_new_settings_is_not_mixed_with_old_runs():
    run("compare c.info --out a")
    run("compare c.info --out a --force --shard 1/2 --set train.epochs=60")
    assert {row["updates"] for row in rows("a/jobs.csv")} == {"120", ""}


def test_a_folder_with_the_users_own_table_is_left_alone():
    Path("paper").mkdir()
    write("paper/table.tex", "mine")
    refused("compare c.info --out paper", "table.tex", "--force")


def test_names_stay_text_everywhere_and_the_page_works_in_a_browser():
    name = "=<img src=x onerror=alert(1)> & 5.0% a_b|../c"
    write("c.info", CONFIG.replace("pcd { }", f'"{name}" {{ }}'))
    run("compare c.info --out a")
    assert rows("a/results.csv", variant="'" + name) and len(list(Path("a/jobs").iterdir())) == 6
    assert r"\textgreater{} \& 5.0\% a\_b\textbar{}" in Path("a/table.tex").read_text()
    assert r"=\<img src=x onerror=alert(1)\> \& 5.0% a\_b\|" in Path("a/table.md").read_text()
    assert name in ElementTree.parse("a/figures/exact-on-test-by-updates.svg").getroot().itertext()
    if (shutil.which("chromium") or "/snap/").startswith("/snap/"):
        pytest.skip("Chromium is not installed, or is a snap, which cannot read this folder")
    probe = """<script>onload = () => document.title = JSON.stringify([
        [...document.images].filter(image => image.naturalWidth > 0).length, document.images.length,
        document.querySelectorAll("figure svg").length, document.body.scrollWidth <= innerWidth])</script>"""
    write("page.html", Path("a/report.html").read_text() + probe)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = [
        "chromium",
        *flags,
        f"--user-data-dir={Path.cwd()}/profile",
        "--dump-dom",
        Path("page.html").absolute().as_uri(),
    ]
    assert "<title>[4,4,2,true]</title>" in subprocess.run(browser, capture_output=True, text=True, timeout=120).stdout
