"""Each release's script still runs, and the models that it has pickled still answer."""

import pickle
import runpy
from pathlib import Path

import pytest

FROZEN = Path(__file__).parents[1] / "compatibility"


def named(path):
    return f"{path.parents[1].name}-{path.stem}"


@pytest.mark.filterwarnings("ignore::harmonium.VerdictWarning")
@pytest.mark.parametrize("script", sorted(FROZEN.glob("*/python/program.py")), ids=named)
def test_a_script_still_runs(script):
    runpy.run_path(str(script))
    assert {path.name for path in Path().glob("*.pickle")} == {path.name for path in script.parent.glob("*.pickle")}


@pytest.mark.parametrize("file", sorted(FROZEN.glob("*/python/*.pickle")), ids=named)
def test_a_pickle_gives_its_answers_and_trains_on(file):
    model, method, rows, answers = pickle.loads(file.read_bytes())
    assert getattr(model, method)(rows) == pytest.approx(answers, rel=1e-4)
    model.partial_fit(rows, model.predict(rows) if hasattr(model, "predict") else None)
    assert getattr(model, method)(rows) != pytest.approx(answers, rel=1e-6)
