"""Data frames of any library that narwhals knows, as the pandas ones that the package works on, and back again."""

import decimal
import importlib.util
from collections.abc import Iterable
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

#: A column's place, which of its cells are gaps, and a value for each of those.
Filling: TypeAlias = tuple[int, NDArray[np.bool_], pd.Series]
#: The key in a converted frame's `attrs`.
_LIBRARY = "harmonium.library"


def foreign_frame(rows: Any) -> nw.DataFrame[Any] | None:
    """The rows, if they are a frame of another library than pandas. A lazy one is collected."""
    # pandas allows names that repeat or are no strings, and cells of mixed types, which narwhals does not.
    if isinstance(rows, pd.DataFrame):
        return None
    frame = nw.from_native(rows, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    if isinstance(frame, nw.DataFrame):
        return frame
    return nw.from_arrow(rows, backend="pyarrow") if hasattr(rows, "column_names") and hasattr(rows, "schema") else None


def _pandas_column(column: nw.Series[Any]) -> Any:
    dtype, gaps = column.dtype, column.is_null().to_numpy()
    if dtype.is_nested():
        raise TypeError(f"column {column.name!r} holds {dtype} values; turn them into numbers or words, or drop it")
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return np.array(column.to_list(), dtype=float)
    if dtype.is_float() or ((dtype.is_integer() or dtype == nw.Boolean) and not gaps.any()):
        return column.to_numpy()
    if dtype.is_integer():
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), gaps)
    if dtype in (nw.Datetime, nw.Duration):
        times = pd.Series(column.to_numpy())
        zone = getattr(dtype, "time_zone", None)
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    if isinstance(dtype, nw.Enum):
        return pd.Categorical(column.to_list(), dtype.categories, ordered=True)
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    return pd.Series(column.to_list(), dtype="boolean" if dtype == nw.Boolean else object)


def as_pandas(rows: Any) -> Any:
    """Any frame as one of pandas, and all else as it is. The libraries' own `to_pandas` would need pyarrow."""
    if (frame := foreign_frame(rows)) is None:
        return rows
    converted = pd.DataFrame({name: _pandas_column(frame[name]) for name in frame.columns})
    converted.attrs[_LIBRARY] = frame.implementation.value
    return converted


def library_of(rows: Any) -> str:
    """That of the frame which `as_pandas` was given."""
    return str(rows.attrs.get(_LIBRARY, "pandas")) if isinstance(rows, pd.DataFrame) else "pandas"


def _foreign_column(name: str, column: pd.Series, backend: Any) -> nw.Series[Any]:
    if pd.api.types.is_numeric_dtype(column):
        plain = np.dtype(getattr(column.dtype, "numpy_dtype", column.dtype))
        if not column.hasnans:
            return nw.new_series(name, column.to_numpy(plain), backend=backend)
    cells = column.astype(object).where(column.notna(), None).tolist()
    dtype: Any = None
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.inferred_type == "string":
        dtype = nw.Enum(column.dtype.categories) if column.dtype.ordered else nw.Categorical
    return nw.new_series(name, cells, dtype, backend=backend)


def in_library(rows: Any, library: str) -> Any:
    """A frame of pandas as one of that library, if it is installed. An array stays one."""
    backend = nw.Implementation.from_string(library)
    is_other = backend not in (nw.Implementation.PANDAS, nw.Implementation.UNKNOWN)
    if not isinstance(rows, pd.DataFrame) or not is_other or importlib.util.find_spec(library) is None:
        return rows
    columns = {str(name): _foreign_column(str(name), column, backend) for name, column in rows.items()}
    return nw.from_dict(columns).to_native()


def _holding(dtype: Any, values: list[Any]) -> tuple[Any, list[Any]]:
    """The type, or a wider one where it cannot hold these values; and the values as cells of it."""
    if isinstance(dtype, nw.Enum):
        words = list(map(str, values))
        return nw.Enum(dict.fromkeys([*dtype.categories, *words])), words
    if dtype == nw.String:
        return dtype, list(map(str, values))
    if isinstance(dtype, nw.Decimal):
        cells = [round(decimal.Decimal(value), dtype.scale) for value in values]
        if all(abs(cell) < 10 ** (dtype.precision - dtype.scale) for cell in cells):
            return dtype, cells
    if not dtype.is_numeric() and dtype != nw.Boolean:
        return (dtype if dtype == nw.Categorical or dtype.is_temporal() else None), values
    if any(isinstance(value, str) for value in values):
        return nw.String, list(map(str, values))
    if dtype == nw.Boolean and set(values) <= {0, 1}:
        return dtype, list(map(bool, values))
    if dtype.is_integer():
        limits = np.iinfo(str(dtype).lower().replace("128", "64"))
        if all(value == int(value) and limits.min <= value <= limits.max for value in values):
            return dtype, list(map(int, values))
    return (dtype if dtype.is_float() else nw.Float64), list(map(float, values))


def _filled(column: nw.Series[Any], gaps: NDArray[np.bool_], values: pd.Series) -> nw.Series[Any]:
    dtype, new = _holding(column.dtype, values.tolist())
    is_same = dtype is not None and dtype == column.dtype
    cells = np.array((column if is_same or dtype is None else column.cast(dtype)).to_list(), dtype=object)
    cells[gaps] = new
    backend: Any = column.implementation
    if is_same and backend.is_pyarrow():
        # Arrow has several types for each of narwhals' strings and categories.
        native = nw.get_native_namespace(column).chunked_array([cells.tolist()], column.to_native().type)
        filled: nw.Series[Any] = nw.from_native(native, series_only=True)
        return filled.alias(column.name)
    return nw.new_series(column.name, cells.tolist(), dtype, backend=backend)


def fill_foreign(frame: nw.DataFrame[Any], count: int, fillings: Iterable[Filling]) -> Any:
    """Each row `count` times, with its gaps filled. A column without any is not touched."""
    rows = frame if count == 1 else frame[np.arange(len(frame)).repeat(count)]
    columns = [_filled(rows[rows.columns[place]], gaps, values) for place, gaps, values in fillings]
    filled = rows.with_columns(columns) if columns else rows
    # Arrow's metadata would have pandas cast a widened column back.
    is_stale = frame.implementation.is_pyarrow() and filled.schema != frame.schema
    return filled.to_native().replace_schema_metadata() if is_stale else filled.to_native()
