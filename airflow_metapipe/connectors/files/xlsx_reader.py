"""Reads workbooks: a sheet is copied to CSV, and its columns get their types as a CSV file's do."""

import csv
from collections.abc import Callable, Iterator
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

from airflow_metapipe.connectors.files.csv_layout import CsvLayout, lines_of, rows_of
from airflow_metapipe.connectors.files.csv_scan import Scannable, scanned
from airflow_metapipe.connectors.files.folder import SourceFile
from airflow_metapipe.connectors.files.formats import Load, Request, origin_of
from airflow_metapipe.connectors.files.headers import HEAD_ROWS, Row, choose_header, names_in, require_names
from airflow_metapipe.connectors.files.workbooks import choose_sheet, open_workbook
from airflow_metapipe.connectors.typed.loading import load_typed
from airflow_metapipe.diagnostics import JobError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

#: Excel computes with 15 digits. If those end in zeros, what follows them is noise: 0.30000000000000004.
_EXCELS_DIGITS = 15


def read(files: list[SourceFile], request: Request) -> Load:
    sheets, table = [], request.job.node.partition(".")[2]
    for file in files:
        with open_workbook(file, request.job) as (workbook, unsaved):
            sheet = choose_sheet(workbook, request.source.sheet, table, file.name)
            if cell := unsaved.get(sheet.name):
                raise JobError(
                    f'{file.name}, sheet "{sheet.name}": the formula in {cell} has no saved value. '
                    "Open the workbook in a spreadsheet program, and save it."
                )
            sheets.append(_copied(sheet, file, request))
    return partial(
        load_typed, rows=scanned(sheets, origin_of(files), request, is_sheet=True), table=request.table
    )


def _copied(sheet: "CalamineSheet", file: SourceFile, request: Request) -> Scannable:
    place, header_row = f'{file.name}, sheet "{sheet.name}"', request.source.header_row
    rows = islice(enumerate(_texts(sheet, request.source.decimal), 1), max((header_row or 0) - 1, 0), None)
    filled = (Row(number, number, cells) for number, cells in rows if "".join(cells).strip())
    if not (head := list(islice(filled, HEAD_ROWS))):
        raise JobError(f"{place} has no header and no rows. Supply the sheet with at least its header.")
    header = choose_header(head, header_row)
    if header_row is None:
        require_names(header, head, place)
    table = [row for row in head if row.first_line >= header.first_line]
    margin = min(next(at for at, cell in enumerate(row.cells) if cell.strip()) for row in table)
    names = names_in(header, head, place)[margin:]
    end, copy, numbers = margin + len(names), Path(mkdtemp(dir=request.job.spool), "sheet"), []
    with copy.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        for number, _, cells in chain(head, filled):
            request.job.cancellation.check()
            if number > header.last_line:
                if "".join(cells[:margin] + cells[end:]).strip():
                    raise JobError(f"{place}, row {number}: a value has no header above it. Name its column.")
                writer.writerow(cells[margin:end])
                numbers.append(number)

    def locate(at: int, value: str) -> str | None:
        copied = zip(numbers, rows_of(lines_of(copy, file.name), ","), strict=True)
        return next(
            (f"{place}, row {number}" for number, row in copied if row.cells[at].strip() == value), None
        )

    return Scannable(file.name, copy, CsvLayout(",", names, 0, line_end="\r\n", has_long_rows=True), locate)


def _texts(sheet: "CalamineSheet", decimal_mark: str | None) -> Iterator[list[str]]:
    """From the sheet's first row on. An error such as #DIV/0! stays as it reads."""
    from python_calamine import CellError

    spellings: dict[type, Callable[[Any], str]] = {
        float: (lambda value: _number(value).replace(".", ",")) if decimal_mark == "," else _number,
        bool: lambda value: str(value).lower(),
        timedelta: _duration,
        CellError: lambda error: error.value,
    }
    for cells in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
        yield [cell if type(cell) is str else spellings.get(type(cell), str)(cell) for cell in cells]


def _number(value: float) -> str:
    text = repr(value).removesuffix(".0")
    if len(text) > _EXCELS_DIGITS and "." in text:
        shown = f"{value:.{_EXCELS_DIGITS}g}"
        text = shown if len(shown) < _EXCELS_DIGITS - 1 else text
    return format(Decimal(text), "f") if "e" in text and 1e-10 < abs(value) < 1e20 else text


def _duration(value: timedelta) -> str:
    minutes, rest = divmod(abs(value), timedelta(minutes=1))
    return f"{'-' if value < timedelta() else ''}{minutes // 60:02}:{minutes % 60:02}:{str(rest)[5:]}"
