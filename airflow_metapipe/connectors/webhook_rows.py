"""Writes rows as JSON Lines, with values as `metapipe query` gives them: decimals are strings."""

from pathlib import Path

import msgspec
from sqlglot import exp

from airflow_metapipe.warehouse.engine import Engine
from airflow_metapipe.warehouse.protocol import Column
from airflow_metapipe.warehouse.values import to_object


def write_json_lines(engine: Engine, query: exp.Expr, columns: list[Column], path: Path) -> int:
    count, encode = 0, msgspec.json.Encoder().encode_lines
    with path.open("wb") as file:
        for rows in engine.stream(query):
            file.write(encode([to_object(columns, row) for row in rows]))
            count += len(rows)
    return count
