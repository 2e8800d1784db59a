"""The docstrings' examples and the manual's run as they are written."""

import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import harmonium
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")
ROOT = Path(__file__).parents[2]


def test_docstrings():
    names = [module.name for module in pkgutil.iter_modules(harmonium.__path__, "harmonium.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in ["harmonium", *names]]
    assert sum(result.attempted for result in results) > 20 and not any(result.failed for result in results)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/rbm.md"])
def test_the_manual(page):
    blocks = re.findall(r"^```python\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec("\n".join(blocks), {"__name__": "manual"})
