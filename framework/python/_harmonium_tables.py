"""Writes a sheet of a workbook, or a Parquet file, as CSV. The `harmonium` command has the program run it."""

import csv
import datetime
import sys
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

Lines = Iterable[Iterable[Any]]


def _sheet(file: BinaryIO, wanted: str) -> Lines:
    import openpyxl

    sheets = {sheet.title: sheet for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets}
    by_number = {str(number): sheet for number, sheet in enumerate(sheets.values(), 1)}
    if not wanted and len(sheets) > 1:
        sheets = {name: sheet for name, sheet in sheets.items() if any(map(any, sheet.values))}
    if not wanted and len(sheets) == 1:
        (wanted,) = sheets
    if (sheet := (by_number | sheets).get(wanted)) is None:
        sys.exit(f"it has the sheets {', '.join(map(repr, sheets))}; set data.sheet to one's name or number from 1")
    # Some programs state a wrong size.
    sheet.reset_dimensions()
    lines = [list(line) for line in sheet.values]
    width = max((place for line in lines for place, cell in enumerate(line, 1) if cell is not None), default=0)
    lines = [(line + [None] * width)[:width] for line in lines]
    # A workbook has only times, and a date is one at midnight.
    for place in range(width):
        times = [line for line in lines if isinstance(line[place], datetime.datetime)]
        if all(line[place].time() == datetime.time() for line in times):
            for line in times:
                line[place] = line[place].date()
    return lines


def _parquet(file: BinaryIO) -> Iterator[Iterable[Any]]:
    import pyarrow
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file)
    fields = [field for field in table.schema_arrow if not field.name.startswith("__index_level_")]
    for field in fields:
        if pyarrow.types.is_nested(field.type):
            sys.exit(f"column {field.name!r} holds {field.type} values; turn them into numbers or words, or drop it")
    yield (names := [field.name for field in fields])
    for batch in table.iter_batches(columns=names):
        # As a double, a float would get digits that it never had.
        columns = (column.cast("string") if column.type == pyarrow.float32() else column for column in batch.columns)
        yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _cell(value: Any) -> Any:
    if isinstance(value, datetime.datetime):
        return (value.astimezone(datetime.UTC) if value.tzinfo else value).strftime("%Y-%m-%d %H:%M:%S")
    return value.total_seconds() if isinstance(value, datetime.timedelta) else value


def main(path: str, sheet: str) -> None:
    with open(path, "rb") as file, open(sys.stdout.fileno(), "w", encoding="utf-8", newline="") as out:
        is_parquet = file.peek(4).startswith(b"PAR1")
        if is_parquet and sheet:
            sys.exit("a Parquet file has no sheets; remove data.sheet")
        try:
            lines = _parquet(file) if is_parquet else _sheet(file, sheet)
            csv.writer(out, lineterminator="\n").writerows(map(_cell, line) for line in lines)
        except ImportError as error:
            sys.exit(f"reading it takes a further package; run: {sys.executable} -m pip install {error.name}")
        except Exception as error:
            sys.exit(f"it cannot be read ({' '.join(str(error).split())}); save or copy it again")


if __name__ == "__main__":
    main(*sys.argv[1:])
