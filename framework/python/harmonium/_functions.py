"""The commands train, compare and check, and the opening of a model."""

import operator
import os
from typing import Any

import pandas as pd

from ._calls import Archive, Callback, Listener, ask
from ._config import ConfigLike, Path, existing_policy, to_config
from ._estimators import RBM, RBMClassifier
from ._model import read_run
from ._native import core
from ._plugins import Plugin, name_of, register
from ._tables import Rows, annotate, checked, to_table
from ._training import conclude, run


def _estimator_for(archive: Archive, config: ConfigLike = None) -> RBM | RBMClassifier:
    return (RBMClassifier if "classes" in archive[0] else RBM)(config=config)


def train(
    config: ConfigLike = None,
    data: Rows = None,
    out: Path | None = None,
    *,
    y: Any = None,
    sample_weight: Any = None,
    validation: Rows = None,
    test: Rows = None,
    callback: Callback | None = None,
    verbose: int = 0,
    resume: bool = False,
    force: bool = False,
) -> RBM | RBMClassifier:
    """Does what `harmonium train` does, for any model, and gives the same bytes. Without a config, it chooses.

    `data`, `validation` and `test` are rows, a tuple of rows and labels, or a file; or else the config names them.
    With `out`, the run is also kept in that folder. After Ctrl-C, the exception's `model` is the model so far.

    >>> import harmonium
    >>> bars = {"data.train": {"type": "bars_and_stripes", "size": 2}, "model.hidden.units": 3, "train.epochs": 10}
    >>> harmonium.train(bars | {"verdict": False}).sample(5).shape
    (5, 4)
    """
    given = {"train": data if y is None else (data, y), "validation": validation, "test": test}
    files = {f"data.{split}": rows for split, rows in given.items() if isinstance(rows, str | os.PathLike)}
    splits, training, training_labels = {}, None, None
    for split, pair in given.items():
        if pair is not None and f"data.{split}" not in files:
            rows, labels = pair if isinstance(pair, tuple) and len(pair) == 2 else (pair, None)
            rows = checked(rows)
            splits[split] = annotate(to_table(rows), rows.shape[0], labels, sample_weight if split == "train" else None)
            if split == "train":
                training, training_labels = rows, labels
    if sample_weight is not None and training is None:
        raise ValueError("sample_weight belongs to rows in memory; for a file, set data.weight or data.weights")
    tree, listener = to_config(config, files), Listener(verbose, callback)
    existing = existing_policy(resume, force)
    archive, kept = run(tree, training, splits, listener, chooses=config is None, out=out, existing=existing)
    model = _estimator_for(archive, config)
    model._adopt(archive, kept, tree, training, training_labels)
    model.notes_ = listener.notes
    if listener.failure is not None:
        vars(listener.failure)["model"] = model
    conclude(listener, model.verdict_)
    return model


def load(path: Path) -> RBM | RBMClassifier:
    """Opens a model file, a checkpoint or a run folder. A model with labels comes as an RBMClassifier.

    >>> import harmonium
    >>> harmonium.RBM(hidden=2).partial_fit([[0, 1, 1], [1, 0, 0]]).save("model.safetensors")
    >>> harmonium.load("model.safetensors").transform([[0, 1, 1]]).shape
    (1, 2)
    """
    config = to_config(None)
    archive = ask(core.load, config, path)
    model = _estimator_for(archive)
    model._adopt(archive, read_run(path), config)
    return model


def compare(
    config: ConfigLike, out: Path, *, verbose: int = 0, resume: bool = False, force: bool = False
) -> pd.DataFrame:
    """Does what `harmonium compare` does, and gives results.csv. The jobs run in this process, one after another.

    >>> import harmonium
    >>> variants = {"cd": {"train.sampler": "cd"}, "pcd": {"train.sampler": "pcd"}}
    >>> config = {"data.train": {"type": "bars_and_stripes", "size": 2}, "train.epochs": 10, "evaluate": ["exact"]}
    >>> results = harmonium.compare(config | {"compare": {"seeds": 2, "variants": variants}}, out="comparison")
    >>> results.groupby("variant").size().to_dict()
    {'cd': 2, 'pcd': 2}
    """
    ask(core.compare, to_config(config), out, existing_policy(resume, force), verbose=verbose)
    return pd.read_csv(os.path.join(out, "results.csv"), dtype={"variant": str}, keep_default_na=False, na_values=[""])


def check(plugin: str | type[Plugin], **options: Any) -> pd.DataFrame:
    """Does what `harmonium check` does, for a plugin's name or a Python class. It gives `check, verdict, detail`.

    The keywords are the plugin's options and, unless it has one of that name, `effort`.

    >>> import harmonium
    >>> set(harmonium.check("sgd", momentum=0.5).verdict)
    {'passed'}
    """
    name = plugin if isinstance(plugin, str) else name_of(register(plugin))
    effort = 1 if "effort" in getattr(plugin, "options", {}) else operator.index(options.pop("effort", 1))
    if not 1 <= effort <= 1000:
        raise ValueError(f"effort is {effort}; give a whole number from 1 to 1000")
    findings = ask(core.check, to_config(None), name, to_config(options), effort)
    return pd.DataFrame(findings, columns=["check", "verdict", "detail"])
