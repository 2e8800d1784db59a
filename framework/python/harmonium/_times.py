"""Columns of dates, times and durations, as the words and numbers that the engine reads, and back again."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

_PATTERNS = {"datetime": "%Y-%m-%d %H:%M:%S", "date": "%Y-%m-%d", "time": "%H:%M:%S"}


def time_type(column: pd.Series) -> Any:
    """Its dtype or, if it holds Python's own objects, their kind as a string. None for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if column.dtype.kind in "Mm":
        return column.dtype
    kind = pd.api.types.infer_dtype(column)
    return kind if kind in (*_PATTERNS, "timedelta") else None


def is_time_type(dtype: Any) -> bool:
    return isinstance(dtype, str) or getattr(dtype, "kind", "O") in "Mm"


def is_duration(dtype: Any) -> bool:
    return dtype == "timedelta" if isinstance(dtype, str) else getattr(dtype, "kind", "O") == "m"


def without_times(column: pd.Series) -> pd.Series:
    """Durations in seconds, and points in time as words: to the second, and in UTC if they have a zone."""
    if (kind := time_type(column)) is None:
        return column
    if is_duration(kind):
        return pd.to_timedelta(column).dt.total_seconds()
    if isinstance(kind, str) and kind != "datetime":
        return column.astype(object).map(lambda cell: cell.strftime(_PATTERNS[kind]), na_action="ignore")
    return pd.to_datetime(column, utc=True).dt.strftime(_PATTERNS["datetime"])


def as_times(cells: Sequence[Any], dtype: Any) -> pd.Series:
    """The way back, for a `time_type`."""
    if is_duration(dtype):
        times = pd.to_timedelta(pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce"), unit="s").dt.round("us")
    else:
        pattern = _PATTERNS["time"] if isinstance(dtype, str) and dtype == "time" else "ISO8601"
        times = pd.to_datetime(pd.Series(cells, dtype=object), format=pattern, errors="coerce")
    if isinstance(dtype, str):
        own = {"date": pd.Timestamp.date, "time": pd.Timestamp.time, "datetime": pd.Timestamp.to_pydatetime}
        convert = own.get(dtype, pd.Timedelta.to_pytimedelta)
        return pd.Series([None if pd.isna(time) else convert(time) for time in times], dtype=object)
    has_zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None
    return (times.dt.tz_localize("UTC") if has_zone else times).astype(dtype)
