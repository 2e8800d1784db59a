"""Aligned sequences, as a file or as strings."""

import os
import pathlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ._calls import ask
from ._config import to_config
from ._native import core


@dataclass
class Alignment:
    table: core.Table
    shape: tuple[int, int]


def is_alignment(rows: object) -> bool:
    """A path, the text of a file, or a list of sequences."""
    if isinstance(rows, str | os.PathLike):
        return True
    if isinstance(rows, list | tuple) or (isinstance(rows, pd.Series | np.ndarray) and rows.ndim == 1):
        return len(rows) > 0 and all(isinstance(row, str) for row in rows)
    return False


def read_alignment(rows: "str | os.PathLike[str] | Sequence[str]", alphabet: str = "", sites: int = 0) -> Alignment:
    """A model's own `alphabet` and `sites` settle what the letters alone leave open."""
    if isinstance(rows, os.PathLike) or (isinstance(rows, str) and "\n" not in rows):
        return Alignment(*ask(core.read_alignment, to_config(None), rows, alphabet, sites))
    if not isinstance(rows, str):
        names = rows.index if isinstance(rows, pd.Series) else range(1, len(rows) + 1)
        rows = "".join(f">{name}\n{letters}\n" for name, letters in zip(names, rows, strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        file = pathlib.Path(scratch, "X")
        file.write_text(rows, encoding="utf-8")
        return read_alignment(file, alphabet, sites)
