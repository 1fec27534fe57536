"""Finds a CSV file's separator and header in its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.spec.files import FileSource

MAX_ROW_BYTES = 16 * 2**20
_SEPARATORS = ",;\t|"
_HEAD_LINES = 300
_MAX_TITLE_ROWS = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    names: tuple[str, ...]
    #: The lines up to the end of the header.
    skipped_lines: int
    #: Whether those are just the header, or nothing, so that DuckDB can skip them by itself.
    is_plain: bool


class Record(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without the empty cells at its end."""
        return max((at + 1 for at, cell in enumerate(self.cells) if cell.strip()), default=0)


def lines_of(path: Path, name: str) -> Iterator[str]:
    """Bytes that aren't UTF-8 pass as surrogates, so that whoever checks can name their line."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        while line := file.readline(MAX_ROW_BYTES):
            if len(line) == MAX_ROW_BYTES:
                raise JobError(f"{name} has a line of over {MAX_ROW_BYTES // 2**20} MB. Is it a CSV file?")
            yield line


def records(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[Record]:
    reader, last = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict), 0
    for cells in reader:
        yield Record(last + 1, reader.line_num, cells)
        last = reader.line_num


def require_text(text: str, name: str, line: int) -> None:
    if re.search("[\0\udc80-\udcff]", text):
        fix = 'Save it as UTF-8, or set "encoding" in "source", such as "windows-1252" or "utf-16".'
        raise JobError(f"{name}:{line}: the text is not UTF-8. {fix}")


def find_layout(path: Path, name: str, source: FileSource) -> CsvLayout:
    head = list(islice(lines_of(path, name), (source.header_row or 0) + _HEAD_LINES))
    for number, line in enumerate(head, 1):
        require_text(line, name, number)
    # Excel names the separator on a line of its own.
    announced = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
    ignored = max((source.header_row or 0) - 1, 1 if announced else 0)
    head[:ignored] = ["\n"] * ignored
    candidates = source.delimiter or (announced[1] if announced else _SEPARATORS)
    try:
        tables = {mark: [row for row in records(head, mark) if row.width] for mark in candidates}
    except csv.Error as failure:
        raise JobError(f"{name} can't be read as CSV: {failure}.") from None
    delimiter = max(tables, key=lambda mark: _regularity(tables[mark]))
    if not (rows := tables[delimiter]):
        raise JobError(f"{name} has no header and no rows. Supply the file with at least its header.")
    if source.header_row == 0:
        return CsvLayout(delimiter, ("",) * len(rows[0].cells), ignored, not ignored)
    header = rows[0] if source.header_row else find_header(rows)
    below = [row.width for row in rows if row.first_line > header.first_line]
    width = min(len(header.cells), max([header.width, *below]))
    names = tuple(cell.strip() for cell in header.cells[:width])
    return CsvLayout(delimiter, names, header.last_line, header.last_line == 1)


def _regularity(rows: list[Record]) -> tuple[bool, int, bool, int]:
    """Higher for the separator that splits the header, and the most rows, into the same number of cells."""
    if not rows:
        return False, 0, False, 0
    cells, times = Counter(len(row.cells) for row in rows).most_common(1)[0]
    splits = cells > 1 and (len(rows[0].cells) > 1 or (times >= len(rows) - _MAX_TITLE_ROWS and times > 1))
    has_words = not any(re.search(r'[;\t|]|"$', cell) for cell in rows[0].cells)
    return splits or len(rows[0].cells) > 1, times if splits else 0, has_words, cells


def find_header(rows: list[Record]) -> Record:
    """The first row, unless it and those after it are too narrow to be anything but a title."""
    usual = Counter(row.width for row in rows[1:] or rows).most_common(1)[0][0]
    widest = max(row.width for row in rows)
    for at, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if row.width >= usual and (row.width > 1 or widest == 1):
            return row if at == 0 or _looks_like_names(row) else rows[0]
        if row.width > 2 or (at == 0 and row.width == 2 and _looks_like_names(row) and usual <= 3):
            break
    return rows[0]


def _looks_like_names(row: Record) -> bool:
    names = [cell.strip() for cell in row.cells[: row.width]]
    return (
        len(set(names)) == len(names)
        and not any(re.fullmatch(r"[\d\s.,:/+-]*", cell) for cell in names[1:])
        and not names[0][:1].isdigit()
    )
