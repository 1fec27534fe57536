"""Rewrites a CSV file that DuckDB refused. What is only untidy is mended; what is wrong is named."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from airflow_metapipe.cancellation import Cancellation
from airflow_metapipe.connectors.files.csv_layout import CsvLayout, lines_of, records, require_text
from airflow_metapipe.diagnostics import JobError


def tidy(path: Path, name: str, layout: CsvLayout, copy: Path, cancellation: Cancellation) -> CsvLayout:
    """Copies the rows alone, without blank ones and with one kind of line end."""
    pending: list[str] = []
    line, expected = layout.skipped_lines + 1, len(layout.names)

    def remembered() -> Iterator[str]:
        for text in islice(lines_of(path, name), layout.skipped_lines, None):
            pending.append(text)
            yield text

    with copy.open("w", encoding="utf-8", newline="") as out:
        try:
            for record in records(remembered(), layout.delimiter, strict=True):
                cancellation.check()
                # The text itself is copied, since only its quotes tell an empty string from NULL.
                text = "".join(pending).rstrip("\r\n")
                require_text(text, name, line)
                if record.width > expected or (record.width and len(record.cells) < expected):
                    raise _ragged(name, line, len(record.cells), layout)
                if record.width or ('"' in text and len(record.cells) == expected):
                    out.write(f"{text}\n")
                line += len(pending)
                pending.clear()
        except csv.Error:
            fix = 'Close the quote, and write a quote within a cell twice: "".'
            raise JobError(f"{name}:{line}: a quoted cell doesn't end where it should. {fix}") from None
    return replace(layout, skipped_lines=0, is_plain=True)


def _ragged(name: str, line: int, cells: int, layout: CsvLayout) -> JobError:
    return JobError(
        f"{name}:{line}: this row has {cells} cells, but the header has {len(layout.names)}. "
        f'Mend the row, quoting a cell that holds {layout.delimiter!r}, or set "delimiter" or "header_row".'
    )
