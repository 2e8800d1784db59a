from pathlib import Path

import pytest
from program import refused, shell


@pytest.mark.parametrize("kind", ["model", "unit", "sampler", "estimator", "preprocessor", "inference"])
def test_a_new_plugin_builds_against_a_moved_install_and_does_as_it_says(kind, moved_install):
    advice = shell(f"harmonium new {kind} first_try", moved_install)
    assert len(Path("first_try/first_try.cpp").read_text().splitlines()) <= (110 if kind == "model" else 80)
    commands = [line.strip() for line in advice.splitlines() if line.startswith("    ")]
    # nvcc is slow, so one kind stands for all.
    flags = "-B build" if kind == "estimator" else "-B build -DHARMONIUM_DEVICE_CODE=OFF"
    assert " 0 failed" in shell(" && ".join(commands).replace("-B build", flags), moved_install)
    assert "first_try" in Path("first_try/run/config.info").read_text()
    assert f"Harmonium_DIR:PATH={moved_install}/" in Path("first_try/build/CMakeCache.txt").read_text()


def test_wrong_names_are_refused():
    Path("taken").mkdir()
    refused("new sampler taken", "exists")
    refused("new sampler pcd", "already")
    refused("new sampler ../Up", "lower-case")
    refused("new samplr mine", 'did you mean "sampler"?')
