"""Writes rows as JSON Lines, with values as `metapipe query` gives them: decimals are strings."""

import re
from pathlib import Path

import msgspec
from sqlglot import exp

from airflow_metapipe.connectors.files.cells import iso_text_of, kind_of
from airflow_metapipe.connectors.files.writers import write_rows
from airflow_metapipe.connectors.typed.reading import replace
from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.engine import Engine
from airflow_metapipe.warehouse.protocol import Column
from airflow_metapipe.warehouse.values import to_object

_TIMES = ("time", "timestamp", "timestamptz")
#: DuckDB's own text for these is another, above all within a list or a struct.
_NEEDS_PYTHON = re.compile(
    r"INTERVAL|(STRUCT|MAP|UNION)\(.*|(?!(VARCHAR|BIGINT|INTEGER|BOOLEAN)\[).*\]", re.S
)


def write_json_lines(engine: Engine, query: exp.Expr, columns: list[Column], path: Path) -> int:
    if any(_NEEDS_PYTHON.fullmatch(column.type) for column in columns):
        return _row_by_row(engine, query, columns, path)
    values, types = zip(*map(_prepared, columns), strict=True)
    names = [column.name for column in columns]
    prepared = exp.select(*map(build.named, values, names)).from_(build.subquery(query, "sent"))
    return write_rows(engine, prepared, list(map(Column, names, types)), path, "jsonl", for_spreadsheet=False)


def _prepared(column: Column) -> tuple[exp.Expr, str]:
    if kind_of(column) == "decimal":
        return iso_text_of(column), "VARCHAR"
    if kind_of(column) in _TIMES:
        # A fraction of a second has six digits.
        padded = replace(iso_text_of(column), r"(\.\d+)", r"\100000")
        return replace(padded, r"(\.\d{6})\d+", r"\1"), "VARCHAR"
    return build.column(column.name), column.type


def _row_by_row(engine: Engine, query: exp.Expr, columns: list[Column], path: Path) -> int:
    count, encode = 0, msgspec.json.Encoder().encode_lines
    with path.open("wb") as file:
        for rows in engine.stream(query):
            file.write(encode([to_object(columns, row) for row in rows]))
            count += len(rows)
    return count
