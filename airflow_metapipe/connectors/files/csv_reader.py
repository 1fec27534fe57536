"""Reads CSV files: as text, with nothing left to DuckDB's guesses."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import webencodings
from sqlglot import exp

from airflow_metapipe.connectors.files.csv_layout import (
    MAX_ROW_BYTES,
    CsvLayout,
    find_layout,
    lines_of,
    records,
)
from airflow_metapipe.connectors.files.csv_tidy import tidy
from airflow_metapipe.connectors.files.finding import SourceFile
from airflow_metapipe.connectors.protocol import JobContext, ReadRequest, Staging
from airflow_metapipe.connectors.typed.loading import UNTYPED, SourceRows, load_typed
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.spec.files import FilesIntegration, FileSource
from airflow_metapipe.spec.names import to_column_name
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call, literal
from airflow_metapipe.warehouse.protocol import Column, QueryError

#: A column's normalized name, and how many before it in its file have the same.
_Key = tuple[str, int]


@dataclass
class _CsvFile:
    name: str
    #: As UTF-8, with its lines where the user sees them.
    path: Path
    layout: CsvLayout
    #: What DuckDB reads: the same, or a tidied copy.
    readable: tuple[Path, CsvLayout]

    def tidy(self, job: JobContext) -> None:
        copy = Path(mkdtemp(dir=job.spool), "tidy")
        self.readable = copy, tidy(self.path, self.name, self.layout, copy, job.cancellation)


def read_csv(
    files: list[SourceFile], request: ReadRequest[FilesIntegration, FileSource]
) -> Callable[[Staging], None]:
    opened = [_open(file, request.source, request.job) for file in files]

    def load(loader: Staging) -> None:
        try:
            load_typed(loader, _rows(opened, request), request.table)
        except QueryError as failure:
            if "CSV" not in str(failure):
                raise
            for file in opened:
                file.tidy(request.job)
            load_typed(loader, _rows(opened, request), request.table)

    return load


def _open(file: SourceFile, source: FileSource, job: JobContext) -> _CsvFile:
    path = _as_utf8(file, source.encoding, job)
    layout = find_layout(path, file.name, source)
    opened = _CsvFile(file.name, path, layout, (path, layout))
    if not layout.is_plain:
        opened.tidy(job)
    return opened


def _as_utf8(file: SourceFile, encoding: str, job: JobContext) -> Path:
    # Always under a name of our own, since DuckDB reads meaning into brackets and extensions.
    copy = Path(mkdtemp(dir=job.spool), "text")
    with file.path.open("rb") as stream:
        line = 1
        try:
            chunks, found = webencodings.iter_decode(
                iter(partial(stream.read, 2**16), b""), encoding, "replace"
            )
            if found.name == "utf-8":
                copy.symlink_to(file.path.absolute())
                return copy
            stream.seek(0)
            chunks, _ = webencodings.iter_decode(iter(stream.readline, b""), encoding, "strict")
            with copy.open("w", encoding="utf-8", newline="") as out:
                for text in chunks:
                    job.cancellation.check()
                    line += text.count("\n")
                    out.write(text)
        except UnicodeDecodeError:
            raise JobError(
                f'{file.name}:{line}: the text is not {found.name}. Correct "encoding" in "source".'
            ) from None
    return copy


def _rows(files: list[_CsvFile], request: ReadRequest[FilesIntegration, FileSource]) -> SourceRows:
    """All files together. Columns are matched by name, and one that a file lacks is NULL there."""
    names: dict[_Key, str] = {}
    alike: dict[CsvLayout, dict[str, str]] = defaultdict(dict)
    for file in files:
        for key, name in zip(_keys(file.layout), file.layout.names, strict=True):
            names.setdefault(key, name)
        alike[file.readable[1]][str(file.readable[0])] = file.name
    with_file = request.loaded_files is not None
    scans: list[exp.Query] = [
        _scan(layout, paths, list(names), request.source.null_values, with_file)
        for layout, paths in alike.items()
    ]
    return SourceRows(
        query=reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), scans),
        columns=[Column(name, UNTYPED) for name in names.values()],
        origin=files[0].name + (f" (and {len(files) - 1} more)" if files[1:] else ""),
        decimal_mark=request.source.decimal,
        locate=lambda position, value: _locate(files, list(names)[position], value),
        extras=["_file"] if with_file else [],
    )


def _keys(layout: CsvLayout) -> list[_Key]:
    seen: Counter[str] = Counter()
    keys = []
    for name in map(to_column_name, layout.names):
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def _scan(
    layout: CsvLayout, files: dict[str, str], keys: list[_Key], null_values: list[str], with_file: bool
) -> exp.Select:
    cells = {key: build.column(f"cell{at}") for at, key in enumerate(_keys(layout))}
    options = {
        "auto_detect": False,
        "header": layout.skipped_lines == 1,
        "delim": layout.delimiter,
        "quote": '"',
        "escape": '"',
        "allow_quoted_nulls": False,
        "hive_partitioning": False,
        "max_line_size": MAX_ROW_BYTES,
        "buffer_size": 2 * MAX_ROW_BYTES,
        "filename": with_file,
    }
    types = exp.Struct(
        expressions=[
            exp.PropertyEQ(this=cell.this.copy(), expression=literal("VARCHAR")) for cell in cells.values()
        ]
    )
    named = [exp.column(name).eq(literal(value)) for name, value in options.items()]
    scan = call("read_csv", _array(list(files)), exp.column("columns").eq(types), *named)
    selected = [
        _nulled(cells[key], null_values) if key in cells else build.cast(exp.Null(), "text") for key in keys
    ]
    if with_file:
        position = call("list_position", _array(list(files)), exp.column("filename"))
        selected.append(call("list_extract", _array(list(files.values())), position))
    # A spreadsheet saves an empty row as separators alone.
    is_filled = build.not_null(
        exp.Coalesce(this=exp.Null(), expressions=[cell.copy() for cell in cells.values()])
    )
    return exp.select(*selected).from_(exp.Table(this=scan)).where(is_filled)


def _array(texts: list[str]) -> exp.Array:
    return exp.Array(expressions=list(map(literal, texts)))


def _nulled(cell: exp.Column, null_values: list[str]) -> exp.Expr:
    if not null_values:
        return cell.copy()
    return exp.case().when(cell.isin(*map(literal, null_values)), exp.Null()).else_(cell)


def _locate(files: list[_CsvFile], key: _Key, value: str) -> str | None:
    for file in files:
        if key in (keys := _keys(file.layout)):
            at, skipped = keys.index(key), file.layout.skipped_lines
            for record in records(
                islice(lines_of(file.path, file.name), skipped, None), file.layout.delimiter
            ):
                if at < len(record.cells) and record.cells[at].strip() == value.strip():
                    return f"{file.name}:{skipped + record.first_line}"
    return None
