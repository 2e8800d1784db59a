"""The estimators, which turn their parameters into a config."""

import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from ._calls import LEARN_ROWS, Callback, Listener, ask, warn
from ._config import ConfigLike, RandomState, offer, seed_of, to_config
from ._model import Model
from ._native import core
from ._tables import OTHER, Rows, annotate, checked, to_table
from ._training import conclude, run

#: With so many rows, alike or not, the engine pools no class.
_SURE_CLASS = 5


class Estimator(Model):
    def __init__(
        self,
        hidden: int | str | Mapping[str, Any] | None = None,
        *,
        visible: str | Mapping[str, Any] | None = None,
        objective: str | Mapping[str, Any] | None = None,
        sampler: Any = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        validation_fraction: float | None = None,
        config: ConfigLike = None,
        threads: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self.hidden = hidden
        self.visible = visible
        self.objective = objective
        self.sampler = sampler
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.config = config
        self.threads = threads
        self.random_state = random_state
        self.verbose = verbose

    def _config(self) -> core.Config:
        return to_config(
            self.config,
            {
                "model.hidden" if isinstance(self.hidden, str | Mapping) else "model.hidden.units": self.hidden,
                "model.visible": self.visible,
                "train.estimator": self.objective,
                "train.sampler": self.sampler,
                "train.epochs": self.epochs,
                "train.batch": self.batch_size,
                "train.optimizer.rate": self.learning_rate,
                "train.weight_decay": self.weight_decay,
                "data.validation_fraction": self.validation_fraction,
                "threads": self.threads,
                "seed": seed_of(self.random_state),
            },
        )

    def _run(self, config: core.Config, rows: Rows, labels: Any, weights: Any, listener: Listener) -> None:
        table = annotate(to_table(rows), rows.shape[0], labels, weights)
        chooses = self.config is None or isinstance(self.config, Mapping)
        archive, files = run(config, rows, {"train": table}, listener, chooses=chooses, takes_copies=True)
        self._adopt(archive, files, config, rows, labels)
        self.notes_ = listener.notes

    def _fit(self, config: core.Config, rows: Rows, labels: Any, weights: Any, callback: Callback | None) -> Self:
        listener = Listener(self.verbose, callback)
        self._run(config, rows, labels, weights, listener)
        conclude(listener, self.verdict_)
        return self

    def _begin(self, config: core.Config, rows: Rows, labels: Any, weights: Any) -> None:
        """An untrained model, whose units and preprocessors are settled by these rows."""
        config.erase("train", "early_stopping")
        config.erase("train", "seconds")
        config.overlay(to_config({"train.epochs": 0, "data.validation_fraction": 0, "verdict": False, "evaluate": {}}))
        listener = Listener(self.verbose)
        self._run(config, rows, labels, weights, listener)
        listener.finish()

    def _pass_over(self, X: Rows, labels: Any, weights: Any) -> Self:
        rows = self._checked(X)
        config = core.Config.from_info(self.config_ or "").only(["train"])
        config.overlay(self._config().only(["train", "threads", "backend"]))
        for key in ("seconds", "schedule", "average", "monitor", "early_stopping"):
            config.erase("train", key)
        passes = self._known.get("passes", 0) + 1
        settings = {"epochs": 1, "schedule": "constant", "monitor.every": 0}
        config.overlay(to_config({"seed": (self._seed + passes) % 2**64, "train": settings}))
        table = annotate(self._columns.table(rows), rows.shape[0], labels, weights)
        listener = Listener(self.verbose)
        try:
            archive = listener.run(core.train_on, config, self._archive, table, False)
        except ValueError as error:
            error.add_note(
                "The first rows have settled each column's type and values. Begin with rows that show them all, or "
                'name the types, as in visible="gaussian" or config={"model.columns.gaussian": "year"}.'
            )
            raise
        self._replace(archive, {"config.info": self.config_ or ""})
        self._known["passes"] = passes
        listener.finish()
        return self


class RBM(Estimator):
    """A restricted Boltzmann machine, as a density model and a transformer.

    What is left at None is chosen from the rows, as `harmonium train --data` chooses it.

    Parameters
    ----------
    hidden : the number of hidden units; or their type, or a dict such as {"type": "drelu", "units": 50}
    visible : one type of unit for all columns; in a table with words, "bernoulli" gives way to a type for each
    objective, sampler : a plugin's name, or a dict of its "type" and options. A sampler may be a Python class.
    epochs, batch_size, learning_rate, weight_decay : as under `train` in a config
    validation_fraction : the share of the rows to choose and judge the model by. With 0, the choice trains on all.
    config : a dict of any further settings, as from --set; or a config file, with which nothing is chosen
    threads : by default OMP_NUM_THREADS, or else every core
    random_state : the seed; by default the config's, so that a fit repeats
    verbose : whether to show notes and a progress bar

    Attributes
    ----------
    verdict_ : how good the model is, as in summary.json; None if the run was stopped, and after `partial_fit`
    history_ : the curves of metrics.csv, as a DataFrame
    summary_, config_, notes_ : summary.json as a dict, the config with every value spelled out, and what was decided

    Examples
    --------
    >>> import pandas as pd
    >>> from harmonium import RBM
    >>> days = pd.DataFrame({"sky": ["clear", "grey"] * 20, "ground": ["dry", "wet"] * 20})
    >>> model = RBM(hidden=2, epochs=500, learning_rate=0.5, validation_fraction=0).fit(days)
    >>> model.complete(pd.DataFrame({"ground": ["wet"], "sky": [None]}))
      ground   sky
    0    wet  grey
    >>> model.score(days) > model.verdict_["independent"]
    True
    """

    def fit(self, X: Rows, y: Any = None, sample_weight: Any = None, *, callback: Callback | None = None) -> Self:
        """Trains a new model. After Ctrl-C, or if `callback` returns True after an epoch, it is the model so far."""
        return self._fit(self._config(), checked(X), None, sample_weight, callback)

    def partial_fit(self, X: Rows, y: Any = None, sample_weight: Any = None) -> Self:
        """One pass over the rows at a constant rate. The first call settles the units, and the chains last."""
        if not self.__sklearn_is_fitted__():
            self._begin(self._config(), checked(X), None, sample_weight)
        return self._pass_over(X, None, sample_weight)

    def score(self, X: Rows, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of log p over the rows."""
        return float(np.average(self.score_samples(X), weights=sample_weight))


class _UnlearnedError(ValueError, AttributeError):
    """scikit-learn asks `hasattr` whether an estimator can score rows."""


class RBMClassifier(ClassifierMixin, Estimator):
    """An RBM with label units, which gives p(y | x) exactly. It has the parameters and the methods of `RBM`.

    Its `objective` is by default "discriminative", and "likelihood" for rows with gaps. The first learns no p(x), so
    such a model refuses `complete` and `sample`, and has no `score_samples`.

    >>> from harmonium import RBMClassifier
    >>> model = RBMClassifier(hidden=4, epochs=200).fit([[1, 0], [0, 1]] * 10, ["left", "right"] * 10)
    >>> model.predict([[0, 1]]).tolist()
    ['right']
    """

    def _labels(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError("RBMClassifier requires y to be passed, but the target y is None")
        labels: NDArray[Any] = column_or_1d(y, warn=True)
        if (unknown := np.flatnonzero(pd.isna(labels))).size > 0:
            raise ValueError(f"Input y contains NaN, first at position {unknown[0]}; drop the rows without a label")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        return labels

    def _config_for(self, rows: Rows) -> core.Config:
        config = self._config()
        values = rows.data if sparse.issparse(rows) else rows
        has_gaps = np.asarray(pd.isna(values)).any()
        if has_gaps and not config.has("train.estimator"):
            warn(
                "values are missing, so the classifier trains on the likelihood, which takes more epochs to tell "
                'classes apart, and its verdict is on log p(x); check its score, and pass objective="likelihood"'
            )
        offer(config, {"model.labels": True, "train.estimator": None if has_gaps else "discriminative"})
        return config

    def _name_classes(self, labels: Any) -> None:
        """The engine knows a class by its text, and has an order of its own."""
        if not self._classes:
            raise ValueError("a classifier needs model.labels; remove that setting, or use RBM")
        if labels is None:
            whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in self._classes)
            labels = np.array(self._classes).astype(int if whole else str)
        known = np.unique(np.asarray(labels))
        if OTHER in self._classes:
            known = np.union1d(known, [OTHER])
        names = [str(label) for label in known.tolist()]
        self.classes_ = known[[name in self._classes for name in names]]
        self._class_order = [self._classes.index(name) for name in names if name in self._classes]

    def fit(self, X: Rows, y: Any, sample_weight: Any = None, *, callback: Callback | None = None) -> Self:
        """Trains a new model. After Ctrl-C, or if `callback` returns True after an epoch, it is the model so far."""
        rows, labels = checked(X), self._labels(y)
        if len(np.unique(labels)) == 1:
            raise ValueError("y holds only one class, which cannot be told from any other; check the labels")
        return self._fit(self._config_for(rows), rows, labels, sample_weight, callback)

    def partial_fit(self, X: Rows, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over the rows at a constant rate. The first call must name all `classes` that its rows lack."""
        labels = self._labels(y)
        if not self.__sklearn_is_fitted__():
            rows = checked(X)
            check_consistent_length(rows, labels)
            # The model starts as if each absent class had one row. Later rows may bring more of a rare word, so that
            # gets enough rows to be a class of its own.
            absent = np.setdiff1d(labels if classes is None else classes, labels)
            names, counts = np.unique(np.concatenate([labels, absent]), return_counts=True)
            if isinstance(names[0], str):
                absent = np.concatenate([absent, names.repeat(np.maximum(_SURE_CLASS - counts, 0))])
            places = np.r_[: len(labels), np.zeros(len(absent), int)]
            start = rows.iloc[places] if isinstance(rows, pd.DataFrame) else rows[places]
            self._begin(self._config_for(rows), start, np.concatenate([labels, absent]), None)
        return self._pass_over(X, labels, sample_weight)

    def __getattribute__(self, name: str) -> Any:
        if name == "score_samples" and self.__sklearn_is_fitted__() and "learned" in self._archive[0]:
            raise _UnlearnedError(
                "score_samples needs the probability of a row, and this model has learned only that of the label "
                f"given the row; {LEARN_ROWS}"
            )
        return super().__getattribute__(name)

    def predict_log_proba(self, X: Rows) -> NDArray[np.float64]:
        """log p(y | x), with a column for each of `classes_`."""
        return ask(core.classify, self._host(), self._archive, self._table(X))[:, self._class_order]

    def predict_proba(self, X: Rows) -> NDArray[np.float64]:
        """p(y | x), with a column for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Rows) -> NDArray[Any]:
        """Each row's likeliest class."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
