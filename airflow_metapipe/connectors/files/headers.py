"""Finds the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from typing import NamedTuple

from airflow_metapipe.connectors.typed.columns import MAX_COLUMNS
from airflow_metapipe.diagnostics import JobError

#: How many rows are looked at.
HEAD_ROWS = 200
_MAX_TITLE_ROWS = 20
_KINDS = re.compile(
    r"(?P<year>(?:19|20)\d\d)|(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[T ]\d.*)?)|(?P<number>-?[\d.,]*\d)"
)


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without the empty cells at its end."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1].strip()), 0)

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]


def choose_header(rows: list[Row], header_row: int | None) -> Row:
    """`rows` are those that aren't blank. Without a header, a row of no names stands before the first."""
    if header_row == 0:
        return Row(0, rows[0].first_line - 1, [""] * len(rows[0].cells))
    return rows[0] if header_row else _below_titles(rows)


def names_in(header: Row, rows: list[Row], origin: str) -> tuple[str, ...]:
    """Leaves out the nameless, empty columns that a spreadsheet saves at the right."""
    below = (row.width for row in rows if row.first_line > header.last_line)
    width = min(len(header.cells), max([header.width, *below]))
    if width > MAX_COLUMNS:
        raise JobError(f"{origin} has over {MAX_COLUMNS:,} columns. Is its format another one?")
    return tuple(cell.strip() for cell in header.cells[:width])


def require_names(header: Row, rows: list[Row], origin: str) -> None:
    """Refuses a header that has a number above each column of numbers, and a date above each of dates."""
    below = [row.cells for row in rows if row.first_line > header.last_line]
    is_data = False
    for at, name in enumerate(header.cells):
        if not (own := _kind(name)) and not (name.strip() or at == 0):
            continue
        kinds = {_kind(cells[at]) for cells in below if at < len(cells) and cells[at].strip()}
        # Years are usual names for columns of figures.
        if not kinds or None in kinds or (own == "year" and kinds != {"year"}):
            continue
        if own is None or (own == "date") != ("date" in kinds):
            return
        is_data = True
    if is_data:
        raise JobError(
            f'{origin} seems to have no header: its first row is like those below. In "source", set '
            f'"header_row" to 0 if that row is data, or to {header.first_line} if it holds the names.'
        )


def _kind(cell: str) -> str | None:
    return found.lastgroup if (found := _KINDS.fullmatch(cell.strip())) else None


def _below_titles(rows: list[Row]) -> Row:
    """The first row, unless all before a later row of names can only be titles and notes."""
    usual = Counter(row.width for row in rows[1:] or rows).most_common(1)[0][0]
    for at, row in enumerate(rows[1 : _MAX_TITLE_ROWS + 1], 1):
        before = rows[at - 1]
        after_gap = row.first_line > before.last_line + 1
        if not (_may_be_title(before, usual, after_gap) or _names_groups(before, row, rows[at + 1 :])):
            break
        is_set_off = after_gap or before.width < len(before.cells)
        is_wide = len(row.filled) > 1 and row.width >= usual
        if is_wide and _are_names(row, with_years=is_set_off) and (is_set_off or _heads(row, rows[at + 1 :])):
            return row
    return rows[0]


def _may_be_title(row: Row, usual: int, before_gap: bool) -> bool:
    if len(row.filled) == 1:
        # Above a column of labels, the header may have an empty corner.
        return not (row.width == usual == 2)
    is_note = not _are_names(row, with_years=row.width >= usual) or row.filled[0].endswith(":")
    is_narrow = len(row.filled) < usual
    if row.filled[0].startswith("#") and is_narrow:
        return True
    if before_gap:
        return is_narrow or (is_note and len(row.filled) == 2)
    return len(row.filled) == 2 and (row.filled[0].endswith(":") or (is_narrow and is_note))


def _names_groups(row: Row, following: Row, below: list[Row]) -> bool:
    """As merged cells above the header do."""
    is_sparse = 2 * len(row.filled) <= len(following.filled) + 1 and len(row.filled) < len(following.filled)
    has_gaps = row.width > len(row.filled) and len(row.cells) == len(following.cells)
    return is_sparse and has_gaps and _are_names(following, with_years=False) and _has_numbers(below)


def _are_names(row: Row, *, with_years: bool) -> bool:
    first, *others = row.filled
    others = [name for name in others if not (with_years and re.fullmatch(r"(19|20)\d\d([-/].*)?", name))]
    return all(re.search(r"[^\W\d]|[#%]", name) for name in (first, *others))


def _heads(row: Row, below: list[Row]) -> bool:
    """Whether it isn't merely the first value of a single column whose text holds the separator."""
    is_prose = all(cell.startswith(" ") for cell in row.cells[1:])
    return bool(below) and (_has_numbers(below) or not is_prose)


def _has_numbers(rows: list[Row]) -> bool:
    return any(re.fullmatch(r"[\d.,/:-]*\d", cell) for row in rows for cell in row.filled)
