"""The program with --backend cuda, on the mock of tests/gpu."""

import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest
from pets import NAMES, pets
from program import BUILD, refused, result, run, write
from surveys import write_csv

MOCK = BUILD / "mock-gpu/harmonium/lib/harmonium"
ON_MOCK = f"--backend cuda --plugin-path {MOCK}"
WITHOUT_INFERENCE = "--set verdict=false --set train.balance=false"

pytestmark = pytest.mark.skipif((BUILD / "lib/harmonium/backend.cuda.absent").exists(), reason="built without CUDA")


def reports_of(command: str, devices: int = 1) -> list[dict[str, Any]]:
    """What the mock has counted in each process that has opened a device."""
    report = Path("report.jsonl").resolve()
    report.unlink(missing_ok=True)
    run(f"{command} {ON_MOCK}", env={"MOCK_GPU_REPORT": str(report), "MOCK_GPU_DEVICES": str(devices)})
    return [json.loads(line) for line in report.read_text().splitlines()]


def test_a_run_without_a_config_is_as_good_as_on_the_cpu_and_seldom_waits() -> None:
    write_csv("pets.csv", pets(300), NAMES)
    (report,) = reports_of("train --data pets.csv --out gpu")
    run("train --data pets.csv --out cpu")
    gpu, cpu = (json.loads(Path(name, "summary.json").read_text()) for name in ("gpu", "cpu"))
    assert "mock" in Path("gpu/summary.json").read_text()
    assert gpu["verdict"]["warnings"] == cpu["verdict"]["warnings"]
    # The two runs draw differently, so they agree only as two seeds do.
    gain = cpu["verdict"]["value"] - cpu["verdict"]["independent"]
    assert gpu["verdict"]["value"] == pytest.approx(cpu["verdict"]["value"], abs=gain / 10)
    assert report["waits"] <= 1600

    measure = "evaluate gpu --data pets.csv --with exact --with imputation"
    found, expected = result(f"{measure} {ON_MOCK}"), result(f"{measure} --backend cpu")
    for name in ("exact", "imputation"):
        assert found[name]["value"] == pytest.approx(expected[name]["value"], abs=1e-4)


@pytest.mark.usefixtures("bits")
def test_a_default_update_is_one_graph_of_at_most_20_nodes() -> None:
    write("c.info", 'data { train "bits.npy" }  train { epochs 20 }')
    (report,) = reports_of(f"train c.info --out a {WITHOUT_INFERENCE}")
    assert report["replays"] >= json.loads(Path("a/summary.json").read_text())["timing"]["updates"] - 6
    assert report["replayed_nodes"] <= 20 * report["replays"]


@pytest.mark.usefixtures("bits")
def test_divergence_shows_though_no_monitor_waits_for_the_device() -> None:
    write("c.info", 'data { train "bits.npy" }  train { epochs 20  monitor { every 0 }  optimizer { rate 1e30 } }')
    assert "training diverged" in run(f"train c.info --out a {ON_MOCK}", 1).stderr
    assert not Path("a/model.safetensors").exists()


@pytest.mark.usefixtures("bits")
@pytest.mark.parametrize(
    ("devices", "flags", "used"), [(1, "", {0}), (2, "", {0, 1}), (2, "--set backend.device=1", {1})]
)
def test_a_comparison_runs_one_job_on_each_gpu(devices: int, flags: str, used: set[int]) -> None:
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core runs one job anyway")
    write("c.info", 'data { train "bits.npy" }  train { epochs 30 }  compare { seeds 4 }')
    reports = reports_of(f"compare c.info --out a --threads 2 {WITHOUT_INFERENCE} {flags}", devices)
    assert len(reports) == 4
    assert {report["device"] for report in reports} == used
    for device in used:
        spans = sorted((report["opened"], report["closed"]) for report in reports if report["device"] == device)
        assert all(earlier[1] < later[0] for earlier, later in pairwise(spans))


@pytest.mark.usefixtures("bits")
def test_a_machine_without_a_gpu_plans_a_comparison_and_refuses_to_train() -> None:
    write("c.info", 'data { train "bits.npy" }  compare { seeds 2 }')
    assert len(result(f"compare c.info --dry-run {ON_MOCK}", env={"MOCK_GPU_DEVICES": "0"})) == 2
    refused(f"train c.info --out a {ON_MOCK}", "but no device", env={"MOCK_GPU_DEVICES": "0"})
