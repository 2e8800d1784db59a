"""scikit-learn's BernoulliRBM, trained by the engine."""

import json
import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn import neural_network
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._calls import Archive, Listener, warn
from ._config import to_config
from ._estimators import RBM
from ._frames import as_pandas, library_of
from ._native import core
from ._tables import Rows, to_table

_METADATA = {"format": "harmonium", "version": "1", "layers.0.visible": "bernoulli", "layers.0.hidden": "bernoulli"}
#: The entries that hold the attributes. The file's weights are the transpose of `components_`.
_ENTRIES = {
    "components_": "layers.0.weights",
    "intercept_visible_": "layers.0.visible.bias",
    "intercept_hidden_": "layers.0.hidden.bias",
    "h_samples_": "training.learner.sampler.chains.hidden",
}
#: How far a scaler's arithmetic may take a value beyond 0 or 1.
_ROUNDING = 1e-4


def _range_of(rows: Rows) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """The low end and the span that take each column into [0, 1]; or None, if all lie there."""
    ends = (rows.min(axis=0), rows.max(axis=0))
    low, high = (np.ravel(end.toarray() if sparse.issparse(end) else end).astype(float) for end in ends)
    is_outside = (low < -_ROUNDING) | (high > 1 + _ROUNDING)
    if not is_outside.any():
        return None
    warn(
        f"BernoulliRBM models values from 0 to 1, and these go from {low.min():g} to {high.max():g}. It learns from "
        "columns that are scaled to that range, so transform is of use, but gibbs and score_samples are not; scale the "
        "rows first, as MinMaxScaler does, or use harmonium.RBM, which chooses units that suit them"
    )
    if sparse.issparse(rows):  # Zeros stay zeros.
        low, high = np.maximum(low, 0), np.maximum(high, -low)
    return np.where(is_outside, low, 0), np.where(is_outside & (high > low), high - low, 1)


def _log_odds(rows: Rows) -> NDArray[np.float64]:
    """The first visible biases. At 0 the chains would have half of the columns on, and each hidden unit would spend
    itself on switching them off, and stay on for every row."""
    count, width = rows.shape
    sums = np.ravel(rows.sum(axis=0, dtype=float)).clip(0, count)
    overall = (sums.sum() + 1) / (count * width + 2)
    # Each column leans towards the overall mean, by as many rows as show the rarer value once.
    prior = 1 / min(overall, 1 - overall)
    return np.asarray(np.log((sums + prior * overall) / (count - sums + prior * (1 - overall))))


@dataclass
class _Offsets:
    """Running means of the two layers. The engine's centring would take a minibatch's own, which biases the step."""

    visible: NDArray[Any]
    hidden: NDArray[Any]
    rows: int = 0

    def centre(self, before: Archive, after: Archive) -> None:
        """Turns the plain step between these models into the centred one (Melchior, Fischer, Wiskott 2016)."""
        names = list(_ENTRIES.values())[:3]
        weights, visible, hidden = (after[1][name] - before[1][name] for name in names)
        weights -= np.c_[self.visible, visible].astype(np.float32) @ np.c_[hidden, self.hidden].astype(np.float32).T
        steps = (weights, visible - weights @ self.hidden, hidden - self.visible @ weights)
        after[1].update({name: before[1][name] + step for name, step in zip(names, steps, strict=True)})

    def follow(self, rows: Rows, model: Archive) -> None:
        weights, _, bias = (model[1][name] for name in list(_ENTRIES.values())[:3])
        self.rows += rows.shape[0]
        rate = max(rows.shape[0] / self.rows, 0.01)
        self.visible += rate * (np.ravel(rows.mean(axis=0)) - self.visible)
        some = rows[:: max(rows.shape[0] // 500, 1)]
        self.hidden += rate * (special.expit(some @ weights + bias).mean(axis=0) - self.hidden)


class _Printer(Listener):
    """Prints scikit-learn's line after each epoch."""

    def __init__(self, rbm: "BernoulliRBM", rows: Rows) -> None:
        super().__init__()
        self.rbm, self.rows, self.begin = rbm, rows, time.time()

    def on_epoch(
        self, layer: str, epoch: int, update: int, seconds: float, values: dict[str, float], model: Archive | None
    ) -> bool:
        assert model is not None
        self.rbm._take(model)
        end = time.time()
        score = self.rbm.score_samples(self.rows).mean()
        name = type(self.rbm).__name__
        print(f"[{name}] Iteration {epoch}, pseudo-likelihood = {score:.2f}, time = {end - self.begin:.2f}s")
        self.begin = end
        return False


class BernoulliRBM(neural_network.BernoulliRBM):
    """scikit-learn's class of this name, with its arguments, attributes and methods. Only the training is Harmonium's.

    That is persistent contrastive divergence too, in float32 and on shuffled rows. It starts from the columns' means,
    and centres the gradient, without which wide sparse rows drive every feature to 1.
    `to_rbm` gives the model its likelihood, samples and file.

    >>> from harmonium import BernoulliRBM
    >>> rows = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]]
    >>> model = BernoulliRBM(n_components=2, random_state=0).fit(rows)
    >>> model.components_.shape
    (2, 3)
    >>> model.to_rbm().score(rows) < 0
    True
    """

    _library = "pandas"
    #: As `_range_of` the first rows. The attributes are for the rows as given, and the engine's model for scaled ones.
    _range: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
    #: None for a model whose attributes the user has set, which goes on with scikit-learn's plain steps.
    _offsets: _Offsets | None = None

    def _checked(self, X: Rows, dtype: Any, *, reset: bool) -> Rows:
        rows = as_pandas(X)
        if reset:
            self._library = library_of(rows)
        rows = validate_data(self, rows, accept_sparse="csr", dtype=dtype, reset=reset)
        if reset:
            self._range = _range_of(rows)
        elif self._range is None and not -_ROUNDING <= rows.min() <= rows.max() <= 1 + _ROUNDING:
            warn(
                f"BernoulliRBM models values from 0 to 1, and these go from {rows.min():g} to {rows.max():g}; "
                "scale them as the first rows were"
            )
        return rows

    def _scaled(self, rows: Rows) -> Rows:
        if self._range is None:
            return rows
        low, span = self._range
        if sparse.issparse(rows):
            shift = sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(low[None])
            return (sparse.csr_array(rows) - shift).multiply(1 / span).tocsr().astype(rows.dtype)
        return ((rows - low) / span).astype(rows.dtype)

    def _start(self, rows: Rows, random: np.random.RandomState) -> None:
        """Gives first values to the attributes that have none. The rows are scaled."""
        width = rows.shape[1]
        if not hasattr(self, "components_"):
            self.components_ = random.normal(0, 0.01, (self.n_components, width)).astype(rows.dtype, order="F")
            self.intercept_visible_ = _log_odds(rows).astype(rows.dtype)
            self.intercept_hidden_ = np.zeros(self.n_components, rows.dtype)
            self._unscale()
            hidden = np.full(self.n_components, 0.5, np.float32)
            self._offsets = _Offsets(special.expit(self.intercept_visible_).astype(np.float32), hidden)
        self._n_features_out = len(self.components_)
        shapes = (width, self.n_components, (self.batch_size, self.n_components))
        for name, shape in zip(list(_ENTRIES)[1:], shapes, strict=True):
            self.__dict__.setdefault(name, np.zeros(shape, rows.dtype))

    def _archive(self) -> Archive:
        values = {name: getattr(self, name) for name in _ENTRIES if hasattr(self, name)}
        values["components_"] = self.components_.T
        if self._range is not None:
            low, span = self._range
            values["intercept_hidden_"] = self.intercept_hidden_ + self.components_ @ low
            values["components_"] = (self.components_ * span).T
        return _METADATA, {_ENTRIES[name]: np.ascontiguousarray(value, np.float32) for name, value in values.items()}

    def _take(self, archive: Archive) -> None:
        dtype = self.components_.dtype
        for name, entry in _ENTRIES.items():
            setattr(self, name, archive[1][entry].astype(dtype))
        self.components_ = self.components_.T
        self._unscale()

    def _unscale(self) -> None:
        if self._range is not None:
            low, span = self._range
            self.components_ /= span
            self.intercept_hidden_ -= self.components_ @ low

    def _train(self, rows: Rows, settings: dict[str, Any], random: np.random.RandomState, listener: Listener) -> Self:
        rows = self._scaled(rows)
        self._start(rows, random)
        train = settings | {
            "sampler": {"type": "pcd", "steps": 1, "chains": len(self.h_samples_)},
            "optimizer": {"type": "sgd", "rate": self.learning_rate, "momentum": 0},
            "schedule": "constant",
            "monitor.every": int(isinstance(listener, _Printer)),
        }
        config = to_config({"seed": random.randint(2**31), "train": train})
        before = self._archive()
        after = listener.run(core.train_on, config, before, to_table(rows), True)
        if self._offsets is not None:
            if settings["statistics"] == "plain":
                self._offsets.centre(before, after)
            self._offsets.follow(rows, after)
        self._take(after)
        listener.finish()
        return self

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Trains a new model. After Ctrl-C, it is the model so far."""
        self._validate_params()
        rows = self._checked(X, (np.float64, np.float32), reset=True)
        for name in _ENTRIES:
            self.__dict__.pop(name, None)
        listener = _Printer(self, rows) if self.verbose else Listener()
        settings = {"epochs": self.n_iter, "batch": self.batch_size, "statistics": "centered"}
        return self._train(rows, settings, check_random_state(self.random_state), listener)

    def partial_fit(self, X: Rows, y: Any = None) -> Self:
        """One update, with all of these rows as its minibatch.

        Each phase is a mean over its own rows. scikit-learn divides the sum over its `batch_size` chains by the number
        of rows too, so the two differ where those numbers do.
        """
        self._validate_params()
        rows = self._checked(X, np.float64, reset=not hasattr(self, "components_"))
        if not hasattr(self, "random_state_"):
            self.random_state_ = check_random_state(self.random_state)
        settings = {"epochs": 1, "batch": rows.shape[0], "statistics": "plain"}
        return self._train(rows, settings, self.random_state_, Listener())

    def transform(self, X: Rows) -> Any:
        """The hidden units' means given each row."""
        return super().transform(as_pandas(X))

    def score_samples(self, X: Rows) -> NDArray[Any]:
        """Each row's pseudo-likelihood, from one column that is drawn at random."""
        return np.asarray(super().score_samples(as_pandas(X)))

    def to_rbm(self) -> RBM:
        """The same model as a `harmonium.RBM`."""
        check_is_fitted(self)
        metadata, entries = self._archive()
        if hasattr(self, "feature_names_in_"):
            metadata = metadata | {"columns": json.dumps(self.feature_names_in_.tolist())}
        model = RBM(hidden=len(self.components_), visible="bernoulli")
        parameters = {name: entry.copy() for name, entry in entries.items() if name.startswith("layers.")}
        model._adopt((metadata, parameters), {}, to_config(None))
        model._columns.library = self._library
        return model
