"""Arrays, sparse matrices and DataFrames as the engine's rows, and its answers in their form again."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from ._calls import warn
from ._frames import Filling, as_pandas, fill_foreign, foreign_frame, in_library, library_of
from ._native import core
from ._sequences import Alignment, is_alignment, read_alignment
from ._times import as_times, is_time_type, time_type, without_times

#: An array, a sparse matrix, a data frame or an alignment. Once `checked`, a frame is one of pandas.
Rows: TypeAlias = Any
#: How scikit-learn is to check all but DataFrames. Values that are not finite are the engine's to judge.
ARRAY_RULES = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}
_BLOCK_VALUES = 1 << 18
#: The state of the words that training saw once or never. Among numbers it comes back as NaN.
OTHER = "(other)"


def unmasked(rows: Rows) -> Rows:
    return np.ma.filled(rows.astype(float), np.nan) if isinstance(rows, np.ma.MaskedArray) else rows


def checked(rows: Rows) -> Rows:
    if is_alignment(rows):
        return read_alignment(rows)
    if isinstance(rows := as_pandas(rows), pd.DataFrame):
        return rows
    with hint_at_frames():
        return check_array(unmasked(rows), **ARRAY_RULES)


@contextmanager
def hint_at_frames() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "string" in str(error):
            error.add_note("Rows with words must be a DataFrame; a single one is X.iloc[[n]].")
        raise


def _are_numbers(words: Sequence[str]) -> bool:
    spelled = [word for word in words if word != OTHER or len(words) == 1]
    return bool(pd.to_numeric(pd.Series(spelled, dtype=object), errors="coerce").notna().all())


def _encode(column: pd.Series) -> tuple[NDArray[np.float32], list[Any]]:
    """A column's numbers and no categories, or else its categories and the index of each cell's."""
    column = without_times(column)
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "index_type"):
        column = column.astype(object).astype("category")
    kind = "categorical" if isinstance(column.dtype, pd.CategoricalDtype) else pd.api.types.infer_dtype(column)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return column.to_numpy(dtype=np.float32, na_value=np.nan), []
    if kind not in ("categorical", "string", "mixed", "mixed-integer"):
        raise TypeError(f"column {column.name!r} holds {kind} values; turn them into numbers or words, or drop it")
    codes, categories = pd.factorize(column.mask(column.isin(["", "?"])), sort=True)
    # pandas reads a column of numbers as words if a gap in it is a question mark.
    if kind != "categorical" and column.isin(["?"]).any() and _are_numbers(list(categories)):
        return pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float32, na_value=np.nan), []
    return np.where(codes < 0, np.nan, codes).astype(np.float32), list(categories)


def _frame_table(frame: pd.DataFrame) -> core.Table:
    if frame.empty:
        raise ValueError(f"the DataFrame has the shape {frame.shape}; give at least one row and one column")
    values, categories = zip(*(_encode(column) for _, column in frame.items()), strict=True)
    table = to_table(np.stack(values).T)
    words = [[str(category) for category in listed] for listed in categories]
    table.name_columns([str(name) for name in frame.columns], words if any(words) else [])
    return table


@np.errstate(over="ignore")
def to_table(rows: Rows) -> core.Table:
    """The rows have been `checked`."""
    if isinstance(rows, Alignment):
        return rows.table
    if isinstance(rows, pd.DataFrame):
        return _frame_table(rows)
    count, width = rows.shape
    table = core.Table(count, width, sparse.issparse(rows))
    if sparse.issparse(rows):
        rows = rows.astype(np.float32)
        rows.sum_duplicates()
        table.append_compressed(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)
        return table
    step = max(1, _BLOCK_VALUES // width)
    for first in range(0, count, step):
        table.append(np.ascontiguousarray(rows[first : first + step], dtype=np.float32))
    return table


def annotate(table: core.Table, count: int, labels: Any = None, weights: Any = None) -> core.Table:
    """Gives a table of `count` rows its labels and weights."""
    for name, values in (("y", labels), ("sample_weight", weights)):
        if values is not None and np.asarray(values).shape != (count,):
            raise ValueError(f"{name} has the shape {np.asarray(values).shape}; give one for each of the {count} rows")
    if labels is not None:
        table.labels = ["" if pd.isna(label) else str(label) for label in np.asarray(labels).tolist()]
    if weights is not None:
        if not np.any(weights := np.asarray(weights, dtype=float)):
            raise ValueError("every sample_weight is zero; give at least one row a weight")
        table.weights = weights.tolist()
    return table


def warn_of_losses(rows: Rows, left_out: Sequence[str]) -> None:
    """Of a DataFrame's columns that its model lacks, or cannot keep."""
    for name, column in rows.items() if isinstance(rows, pd.DataFrame) else ():
        if str(name) in left_out:
            cure = 'config={"data.identifiers": "keep"}'
            warn(f"column {name!r} is left out of the model, as an ID is; drop it, or keep it with {cure}")
        elif pd.api.types.is_integer_dtype(column) and (np.abs(_encode(column)[0]) > 2**24).any():
            warn(f"column {name!r} has more digits than float32 keeps; subtract an offset, or make it a category")


def coded_columns(rows: Rows) -> list[int]:
    """The columns, counted from 1, that are categories by their type, though a file of them would show numbers.

    One whose values hardly repeat is left to the engine, since it may be an ID.
    """
    columns = rows.items() if isinstance(rows, pd.DataFrame) else ()
    categories = (_encode(column)[1] for _, column in columns)
    return [
        place
        for place, listed in enumerate(categories, 1)
        if 0 < len(listed) <= max(10, len(rows) / 2) and _are_numbers(list(map(str, listed)))
    ]


def _from_words(words: Sequence[str], dtype: Any, categories: Sequence[Any]) -> pd.Series:
    """Cells as the engine spells them, as values of a column with this type and these categories."""
    if is_time_type(dtype):
        return as_times(words, dtype)
    if categories:
        known = {OTHER: np.nan} | {str(category): category for category in categories}
        cells = pd.Series([known.get(word, word) for word in words], dtype=object)
        holds_no_gap = isinstance(dtype, np.dtype) and dtype.kind in "iub"
        return cells.infer_objects() if holds_no_gap and cells.hasnans else cells.astype(dtype)
    return _narrowed(pd.Series(np.array([np.nan if word == OTHER else word for word in words], dtype=float)), dtype)


def _are_codes(words: Sequence[str]) -> bool:
    return any(len(word) > 1 and word.isdigit() and word.startswith("0") for word in words)


def _spelled(words: Sequence[str], dtype: Any) -> pd.Series:
    """The cells of a column of dates or amounts."""
    if is_time_type(dtype):
        return as_times(words, dtype)
    return pd.Series(words, dtype="category" if isinstance(dtype, pd.CategoricalDtype) else dtype)


def _narrowed(numbers: pd.Series, dtype: Any) -> pd.Series:
    """In that type, if it holds them. Draws and means of whole numbers need not be whole."""
    if is_time_type(dtype):
        return as_times(numbers.tolist(), dtype)
    if dtype is None or not pd.api.types.is_numeric_dtype(dtype):
        return numbers
    if pd.api.types.is_float_dtype(dtype):
        # By way of its shortest digits, 4.3 stays 4.3 in a wider type.
        return pd.Series(numbers.to_numpy().astype(str).astype(float)).astype(dtype)
    plain = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
    with np.errstate(invalid="ignore"):
        fits = (numbers.to_numpy().astype(plain) == numbers.to_numpy()).all()
    return numbers.astype(plain).astype(dtype) if fits else numbers


def _type_name(dtype: Any) -> str:
    """That of a type which any installation of pandas has, and which holds the same values."""
    if isinstance(dtype, pd.DatetimeTZDtype) or (
        hasattr(dtype, "numpy_dtype") and not isinstance(dtype, pd.ArrowDtype)
    ):
        return str(dtype)
    plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return np.dtype(plain if isinstance(plain, np.dtype) else object).name


def _named_type(kind: Any) -> Any:
    if isinstance(kind, dict):
        return kind["times"]
    return pd.CategoricalDtype(kind) if isinstance(kind, list) else pd.api.types.pandas_dtype(kind)


@dataclass
class Columns:
    """A model's columns, as its file has them and, if it was fitted on a DataFrame, as that had them."""

    width: int
    names: list[str]
    words: list[list[str]]
    #: The training file's further columns, such as its label.
    others: list[str]
    labels: list[Hashable] = field(default_factory=list)
    dtypes: list[Any] = field(default_factory=list)
    categories: list[list[Any]] = field(default_factory=list)
    #: Whose frames the samples are.
    library: str = "pandas"
    #: The places of the columns of dates or amounts, which the engine holds as numbers.
    notated: Sequence[int] = ()

    def remember(self, rows: Rows) -> None:
        """A pickle holds all this, so it has no category that the model's file lacks."""
        self.library = library_of(rows)
        frame = rows.iloc[:, self.places_in(rows)] if isinstance(rows, pd.DataFrame) else None
        if frame is not None and [str(label) for label in frame.columns] == self.names:
            self.labels = list(frame.columns)
            for (_, column), words in zip(frame.items(), self.words or [[]] * self.width, strict=True):
                known, given, times = set(words), _encode(column)[1], time_type(column)
                dtype = column.dtype if times is None else times
                if OTHER not in given and any(isinstance(category, str) for category in given):
                    given.append(OTHER)
                self.categories.append([category for category in given if str(category) in known])
                is_categorical = isinstance(dtype, pd.CategoricalDtype)
                self.dtypes.append(pd.CategoricalDtype(self.categories[-1], dtype.ordered) if is_categorical else dtype)

    def types(self) -> list[Any]:
        """What `remember` has found, in a form for JSON."""
        return [
            {"times": dtype}
            if isinstance(dtype, str)
            else (not is_time_type(dtype) and pd.Index(categories).tolist()) or _type_name(dtype)
            for dtype, categories in zip(self.dtypes, self.categories, strict=True)
        ]

    def recall(self, types: Sequence[Any]) -> None:
        if types and len(types) == len(self.names):
            self.categories = [kind if isinstance(kind, list) else [] for kind in types]
            self.dtypes = [_named_type(kind) for kind in types]

    def places_in(self, frame: pd.DataFrame) -> list[int]:
        """Those of the model's columns, in its order. If the names do not match, the engine will say how."""
        names = [str(label) for label in frame.columns]
        places = [place for place, name in enumerate(names) if name in self.names or name not in self.others]
        by_name = {names[place]: place for place in places}
        matches = len(by_name) == len(places) and sorted(by_name) == sorted(self.names)
        return [by_name[name] for name in self.names] if matches else places

    def table(self, rows: Rows) -> core.Table:
        if not isinstance(rows, pd.DataFrame):
            return to_table(rows)
        frame = rows.iloc[:, self.places_in(rows)].copy(deep=False)
        # A column is a category if it was one in training, whatever its type is now.
        for place, categories in enumerate(self.categories if list(map(str, frame.columns)) == self.names else ()):
            column = frame.iloc[:, place]
            if categories and pd.api.types.is_numeric_dtype(column) and column.isin(categories).any():
                unseen = column[~column.isin(categories)].dropna().unique()
                frame.isetitem(place, pd.Categorical(column, pd.Index([*categories, *unseen], dtype=object)))
            elif not categories and isinstance(column.dtype, pd.CategoricalDtype):
                frame.isetitem(place, column.astype(object))
        return to_table(frame)

    def _column(self, place: int, words: Sequence[str]) -> pd.Series:
        if self.dtypes:
            return _from_words(words, self.dtypes[place], self.categories[place])
        known = self.words[place]
        is_numeric = _are_numbers(known) and not _are_codes(known)
        return _from_words(words, None, []) if is_numeric else pd.Series(pd.Categorical(words, known))

    def decode(self, values: NDArray[np.float32], spell: Callable[[int, list[float]], list[str]]) -> Rows:
        """Rows that the engine has drawn: a DataFrame if the columns have names or words, and otherwise an array."""
        if not self.names and not self.words and not self.notated:
            return values
        columns = []
        for place, column in enumerate(values.T):
            present, dtype = np.flatnonzero(~np.isnan(column)), self.dtypes[place] if self.dtypes else None
            if self.words and self.words[place]:
                cells = self._column(place, self.words[place]).take(column[present].astype(int))
            elif place in self.notated:
                cells = _spelled(spell(place, column[present].tolist()), dtype)
            else:
                cells = _narrowed(pd.Series(column[present]), dtype)
            columns.append(cells.set_axis(present).reindex(range(len(column))))
        frame = pd.concat(columns, axis=1, keys=range(self.width))
        if self.names:
            return in_library(frame.set_axis(self.labels or self.names, axis=1), self.library)
        return frame.to_numpy(np.float32) if all(map(_are_numbers, self.words)) and not self.notated else frame

    def fill(self, given: Rows, rows: Rows, fillings: list[str], gaps: NDArray[np.bool_], count: int) -> Rows:
        """Each row `count` times, with the engine's words in its gaps. All other cells stay exactly as they are.

        `rows` are the `given` ones, once checked.
        """
        if isinstance(rows, pd.DataFrame):
            frame = rows.take(np.arange(len(rows)).repeat(count))
            by_column = list(self._by_column(frame, np.array(fillings, dtype=object), gaps))
            if (foreign := foreign_frame(given)) is not None:
                return fill_foreign(foreign, count, by_column)
            for place, holes, values in by_column:
                frame.isetitem(place, _filled(frame.iloc[:, place], holes, values))
            return frame
        dense = rows.toarray() if sparse.issparse(rows) else rows
        filled = dense.repeat(count, axis=0)
        # An array holds a word as its index.
        lists = [[] if _are_numbers(words) else words for words in self.words] or [[]] * self.width
        values = [
            lists[place].index(word) if lists[place] else np.nan if word == OTHER else float(word)
            for place, word in zip(np.nonzero(gaps)[1], fillings, strict=True)
        ]
        filled = filled.astype(float) if values and filled.dtype.kind != "f" else filled
        filled[gaps] = values
        return filled

    def _by_column(self, frame: pd.DataFrame, fillings: NDArray[Any], gaps: NDArray[np.bool_]) -> Iterator[Filling]:
        places = self.places_in(frame)
        owners = np.nonzero(gaps)[1]
        for own in np.unique(owners):
            column, words = frame.iloc[:, places[own]], list(fillings[owners == own])
            known = self.words[own] if self.words else []
            is_numeric = _are_numbers(known) and not _are_codes(known)
            categories = self.categories[own] if self.dtypes else [] if is_numeric else known
            categories = [*categories, *_encode(column)[1]]
            # A column without any value does not show its type.
            times = time_type(column)
            if times is None and column.isna().all() and self.dtypes and is_time_type(self.dtypes[own]):
                times = self.dtypes[own]
            if times is None and own in self.notated:
                yield places[own], gaps[:, own], _spelled(words, object)
            else:
                yield places[own], gaps[:, own], _from_words(words, object if times is None else times, categories)


def _filled(column: pd.Series, gaps: NDArray[np.bool_], values: pd.Series) -> Any:
    """The column keeps its type as far as that can hold the values."""
    cells = column.to_numpy(dtype=object, copy=True)
    if pd.api.types.infer_dtype(column) == "boolean" and values.isin([0, 1]).all():
        values = values.astype(bool)
    cells[gaps] = values.to_numpy(dtype=object)
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = [value for value in values.dropna().unique() if value not in column.dtype.categories]
        return pd.Categorical(cells, dtype=column.cat.add_categories(new).dtype)
    if (times := time_type(column)) is not None:
        return pd.Series(cells, index=column.index, dtype=object if isinstance(times, str) else times)
    filled = pd.Series(cells).infer_objects()
    if pd.api.types.is_numeric_dtype(filled):
        return _narrowed(filled, column.dtype).array
    return (filled.astype(column.dtype) if isinstance(column.dtype, pd.StringDtype) else filled).array
