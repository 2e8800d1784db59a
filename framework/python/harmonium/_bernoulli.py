"""scikit-learn's BernoulliRBM, trained by the engine."""

import json
import time
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import neural_network
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._calls import Archive, Listener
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

    That is the same persistent contrastive divergence from the same start, in float32 and on shuffled rows.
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

    def _checked(self, X: Rows, dtype: Any, *, reset: bool) -> Rows:
        rows = as_pandas(X)
        if reset:
            self._library = library_of(rows)
        return validate_data(self, rows, accept_sparse="csr", dtype=dtype, reset=reset)

    def _start(self, rows: Rows, random: np.random.RandomState) -> None:
        """Gives scikit-learn's first values to the attributes that have none."""
        width = rows.shape[1]
        if not hasattr(self, "components_"):
            self.components_ = random.normal(0, 0.01, (self.n_components, width)).astype(rows.dtype, order="F")
        self._n_features_out = len(self.components_)
        shapes = (width, self.n_components, (self.batch_size, self.n_components))
        for name, shape in zip(list(_ENTRIES)[1:], shapes, strict=True):
            self.__dict__.setdefault(name, np.zeros(shape, rows.dtype))

    def _archive(self) -> Archive:
        values = {name: getattr(self, name) for name in _ENTRIES if hasattr(self, name)}
        values["components_"] = self.components_.T
        return _METADATA, {_ENTRIES[name]: np.ascontiguousarray(value, np.float32) for name, value in values.items()}

    def _take(self, archive: Archive) -> None:
        dtype = self.components_.dtype
        for name, entry in _ENTRIES.items():
            setattr(self, name, archive[1][entry].astype(dtype))
        self.components_ = self.components_.T

    def _train(self, rows: Rows, epochs: int, batch: int, random: np.random.RandomState, listener: Listener) -> Self:
        self._start(rows, random)
        train = {
            "epochs": epochs,
            "batch": batch,
            "sampler": {"type": "pcd", "steps": 1, "chains": len(self.h_samples_)},
            "statistics": "plain",
            "optimizer": {"type": "sgd", "rate": self.learning_rate, "momentum": 0},
            "schedule": "constant",
            "monitor.every": int(isinstance(listener, _Printer)),
        }
        config = to_config({"seed": random.randint(2**31), "train": train})
        self._take(listener.run(core.train_on, config, self._archive(), to_table(rows), True))
        listener.finish()
        return self

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Trains a new model. After Ctrl-C, it is the model so far."""
        self._validate_params()
        rows = self._checked(X, (np.float64, np.float32), reset=True)
        for name in _ENTRIES:
            self.__dict__.pop(name, None)
        listener = _Printer(self, rows) if self.verbose else Listener()
        return self._train(rows, self.n_iter, self.batch_size, check_random_state(self.random_state), listener)

    def partial_fit(self, X: Rows, y: Any = None) -> Self:
        """One update, with all of these rows as its minibatch.

        Each phase is a mean over its own rows. scikit-learn divides the sum over its `batch_size` chains by the number
        of rows too, so the two differ where those numbers do.
        """
        self._validate_params()
        rows = self._checked(X, np.float64, reset=not hasattr(self, "components_"))
        if not hasattr(self, "random_state_"):
            self.random_state_ = check_random_state(self.random_state)
        return self._train(rows, 1, rows.shape[0], self.random_state_, Listener())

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
