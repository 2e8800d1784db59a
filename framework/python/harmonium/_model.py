"""What any trained model can do."""

import contextlib
import html
import io
import json
import operator
import pathlib
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._calls import Archive, ask
from ._config import ConfigLike, Path, RandomState, seed_of, to_config
from ._frames import as_pandas, foreign_frame
from ._native import core
from ._sequences import Alignment, is_alignment, read_alignment
from ._tables import ARRAY_RULES, Columns, Rows, annotate, hint_at_frames, to_table, unmasked

#: The files of a run folder that a model keeps.
RUN_FILES = ("summary.json", "metrics.csv", "config.info", "report.html")


class Model(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    config: ConfigLike
    threads: int | None
    random_state: RandomState
    verbose: int
    _archive: Archive
    _files: dict[str, str]
    _gives_strings = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_archive")

    def _adopt(
        self, archive: Archive, files: dict[str, str], host: core.Config, rows: Rows = None, labels: Any = None
    ) -> None:
        """Becomes this model. `files` are those of its run, and `rows` those that it was trained on."""
        width, names, words, others, self._classes, notated = ask(core.describe, host, archive)
        self._columns = Columns(width, names, words, others, notated=notated)
        self._columns.remember(rows)
        types = json.loads(archive[0].get("python_types") or "{}")
        self._columns.recall(types.get("columns"))
        self._gives_strings = isinstance(rows, Alignment) or bool(types.get("strings"))
        self._columns.library = str(types.get("library", self._columns.library))
        self._n_features_out = ask(core.count_features, host, archive)
        self._seed = host.seed()
        self.n_features_in_ = width
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(label, str) for label in self._columns.labels):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._name_classes(types.get("classes", labels))
        self.notes_: list[str] = []
        self._replace(archive, files)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A model of release 0.2 does not say itself what it has learned, nor what its verdict was.
        if self.__sklearn_is_fitted__() and self.summary_.get("about", {}).get("version") == "0.2.0":
            texts = (self._files.get(name, "") for name in ("config.info", "summary.json"))
            self._archive = ask(core.recall, to_config(None), self._archive, *texts)

    def _name_classes(self, labels: Any) -> None:
        """For a classifier."""

    def _replace(self, archive: Archive, files: dict[str, str]) -> None:
        self._archive = archive
        self._files = {name: text for name, text in files.items() if text}
        self._known: dict[str, Any] = {}
        self.summary_: dict[str, Any] = json.loads(self._files.get("summary.json", "{}"))
        self.verdict_: dict[str, Any] | None = self.summary_.get("verdict")
        self.config_ = self._files.get("config.info")
        curves = self._files.get("metrics.csv")
        self.history_ = pd.read_csv(io.StringIO(curves)) if curves else pd.DataFrame()

    def _host(self, settings: Mapping[str, Any] | None = None) -> core.Config:
        """The config of a question to the model."""
        check_is_fitted(self)
        config = to_config(self.config if isinstance(self.config, Mapping) else None).only(["threads", "backend"])
        config.overlay(to_config({"seed": self._seed, "threads": self.threads}, settings))
        return config

    def _checked(self, X: Rows) -> Rows:
        check_is_fitted(self)
        if (alphabet := self._archive[0].get("columns.alphabet")) and is_alignment(X):
            return read_alignment(X, alphabet, self.n_features_in_)
        if isinstance(rows := as_pandas(X), pd.DataFrame):
            return rows
        with hint_at_frames():
            return validate_data(self, unmasked(rows), reset=False, **ARRAY_RULES)

    def _seed_of_draws(self, random_state: RandomState) -> int | None:
        is_free = random_state is None and self.random_state is None
        return secrets.randbits(31) if is_free else seed_of(self.random_state if random_state is None else random_state)

    def _table(self, X: Rows) -> core.Table:
        rows = self._checked(X)
        return self._columns.table(rows)

    def _covariates(self, rows: Rows) -> core.Table:
        check_is_fitted(self)
        shape: tuple[int, ...] = getattr(rows, "shape", ())
        return to_table(rows) if len(shape) == 2 and shape[1] < self.n_features_in_ else self._table(rows)

    @property
    def parameters_(self) -> dict[str, NDArray[Any]]:
        """Copies of the model file's entries, such as "layers.0.weights"."""
        check_is_fitted(self)
        return {name: np.array(entry) for name, entry in self._archive[1].items() if not name.startswith("training.")}

    def machine(self, *, random_state: RandomState = None) -> core.Machine:
        """A copy of the model's bipartite machine, as plugins get it; of a stack, the top layer's.

        Its states are in the model's own space: after any preprocessors, and with categories one-hot.
        """
        return ask(core.machine, self._host({"seed": self._seed_of_draws(random_state)}), self._archive)

    def transform(self, X: Rows) -> NDArray[np.float32]:
        """The hidden units' means given each row."""
        return ask(core.transform, self._host(), self._archive, self._table(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """The names of `transform`'s columns. `input_features` may hold those that the model left out, as an ID."""
        check_is_fitted(self)
        if input_features is not None:
            own = self._columns
            input_features = [name for name in input_features if name in own.names or name not in own.others]
        return np.asarray(super().get_feature_names_out(input_features))

    def score_samples(self, X: Rows) -> NDArray[np.float64]:
        """log p of each row; of its other cells, if some are missing. The first call may take a while for log Z."""
        scores, self._known["log_z"] = ask(
            core.score, self._host(), self._archive, self._table(X), self._known.get("log_z"), verbose=self.verbose
        )
        return scores

    def sample(
        self,
        n_samples: int | None = None,
        *,
        given: Rows = None,
        steps: int | None = None,
        sampler: Any = None,
        label: Any = None,
        gaps: bool = False,
        temperature: float = 1,
        random_state: RandomState = None,
    ) -> Rows:
        """Rows from the model, as `harmonium sample` draws them; if its columns have names, as a frame of
        the library that it was fitted on, and if it was fitted on sequences, as strings.

        `label` holds the class of a model that has labels. With `gaps`, cells are missing as they were in training.
        A conditional model needs rows as `given`: their covariates, or the series to continue. By default it draws one
        sample for each of them, and any other model one in all.
        A `temperature` under 1 makes likely rows likelier.
        Without a `random_state` here or in the estimator, each call draws anew.
        """
        count = int(given is None) if n_samples is None else operator.index(n_samples)
        table = None if given is None else self._covariates(as_pandas(given))
        config = self._host({"seed": self._seed_of_draws(random_state), "train.sampler": sampler})
        equal = [known for known in np.asarray(getattr(self, "classes_", [])).tolist() if known == label]
        name = str(equal[0] if equal else label)
        if label is not None and name not in self._classes:
            raise ValueError(f"the model has no class {label!r}; its classes are {self._classes}")
        index = -1 if label is None else self._classes.index(name)
        values = ask(
            core.sample, config, self._archive, count, steps, index, gaps, temperature, table, verbose=self.verbose
        )
        if self._gives_strings:
            letters = np.array([*self._archive[0]["columns.alphabet"], "?"])
            return ["".join(row) for row in letters[np.nan_to_num(values, nan=-1).astype(int)]]
        return self._columns.decode(values, lambda place, cells: ask(core.spell, config, self._archive, place, cells))

    def complete(
        self,
        X: Rows,
        *,
        how: Literal["best", "mean", "samples"] = "best",
        count: int = 1,
        random_state: RandomState = None,
    ) -> Rows:
        """A copy of the rows with missing values imputed. With how="samples", each row comes `count` times."""
        if how not in core.Completion.__members__:
            raise ValueError(f"how is {how!r}; choose from {', '.join(core.Completion.__members__)}")
        if count < 1 or (count > 1 and how != "samples"):
            raise ValueError('count is at least 1, and more only with how="samples"')
        seed = self._seed_of_draws(random_state) if how == "samples" else seed_of(random_state)
        # A lazy frame is collected once, since its rows need not come in the same order again.
        given = X if (frame := foreign_frame(X)) is None else frame.to_native()
        rows, config = self._checked(given), self._host({"seed": seed})
        table = self._columns.table(rows)
        if isinstance(rows, Alignment):
            question = ask(core.complete_lines, config, self._archive, table, core.Completion[how], count)
            return ["".join(letters) for letters in question[1:]]
        words, gaps = ask(
            core.complete, config, self._archive, table, core.Completion[how], count, verbose=self.verbose
        )
        return self._columns.fill(given, rows, words, gaps.astype(bool).repeat(count, axis=0), count)

    def couplings(self, X: Rows) -> pd.DataFrame:
        """The table of `harmonium couplings`: how strongly each two columns are tied, strongest first."""
        return _frame_of(ask(core.couplings, self._host(), self._archive, self._table(X), verbose=self.verbose))

    def mutations(self, X: Rows) -> pd.DataFrame:
        """The table of `harmonium mutations`: how log p changes if one cell of a row takes another value."""
        lines = ask(core.mutations, self._host(), self._archive, self._table(X), verbose=self.verbose)
        return _frame_of(lines)

    def evaluate(
        self, X: Rows, y: Any = None, *, measures: Sequence[Any] | Mapping[Any, Any], sample_weight: Any = None
    ) -> dict[str, Any]:
        """What `harmonium evaluate --json` prints. `measures` is a list of estimators, or a dict of their options."""
        rows = self._checked(X)
        table = annotate(self._columns.table(rows), rows.shape[0], y, sample_weight)
        found = ask(core.evaluate, self._host({"evaluate": measures}), self._archive, table, verbose=self.verbose)
        return dict(json.loads(found))

    def save(self, path: Path) -> None:
        """Writes a model file, which the command line opens too, in the place of any file of that name."""
        config = self._host()
        types = {"columns": self._columns.types(), "classes": np.asarray(getattr(self, "classes_", [])).tolist()}
        known: dict[str, Any] = {key: listed for key, listed in types.items() if listed}
        if self._gives_strings:
            known["strings"] = True
        if self._columns.library != "pandas":
            known["library"] = self._columns.library
        ask(core.save, config, self._archive, path, json.dumps(known, default=str) if known else "")

    def report(self) -> str:
        """The run's report, as a page of HTML. A notebook shows it for the model."""
        config = self._host()
        if "report.html" not in self._files:
            with tempfile.TemporaryDirectory() as scratch:
                folder = pathlib.Path(scratch, type(self).__name__)
                folder.mkdir()
                for name, text in self._files.items():
                    (folder / name).write_text(text, encoding="utf-8")
                ask(core.report, config, self._archive, folder)
                self._files["report.html"] = (folder / "report.html").read_text(encoding="utf-8")
        return self._files["report.html"]

    def _repr_html_inner(self) -> str:
        if not self.__sklearn_is_fitted__():
            return str(super()._repr_html_inner())
        # A frame keeps the page's style from the notebook's.
        page = html.escape(self.report())
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 640px; border: 0"></iframe>'

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)
        return bundle | ({"text/html": self._repr_html_inner()} if "text/html" in bundle else {})


def _frame_of(lines: Sequence[Sequence[str]]) -> pd.DataFrame:
    """A column is numeric if all its cells are, but for names."""
    frame = pd.DataFrame(lines[1:], columns=lines[0]).replace("", None)
    for name in frame.columns.difference(["name"]):
        with contextlib.suppress(ValueError):
            frame[name] = pd.to_numeric(frame[name])
    return frame


def read_run(folder: Path) -> dict[str, str]:
    paths = (pathlib.Path(folder, name) for name in RUN_FILES)
    return {path.name: path.read_text(encoding="utf-8", errors="replace") for path in paths if path.is_file()}
