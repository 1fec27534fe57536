"""A clean CSV file goes to PostgreSQL as it is, while DuckDB checks its values on another core."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqlglot import exp

from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.postgres.connection import PostgresConnection
from airflow_metapipe.warehouse.protocol import Column, QueryError

if TYPE_CHECKING:
    from airflow_metapipe.warehouse.engine import Engine

_CHUNK_BYTES = 2**18


class CsvFile(NamedTuple):
    #: UTF-8, with `"` as its quote.
    path: Path
    delimiter: str
    has_header: bool


class ReadOtherwise(Exception):
    """PostgreSQL refused the file, or didn't read it as DuckDB does."""


def copy_verbatim(
    file: CsvFile,
    engine: "Engine",
    query: exp.Expr,
    columns: list[Column],
    target: PostgresConnection,
    table: exp.Table,
) -> int:
    """Fills a table that this transaction has just created. `query` is DuckDB's reading of the same file."""
    delimiter = build.literal(file.delimiter).sql("postgres")
    options = f"FORMAT csv, HEADER {file.has_header}, DELIMITER {delimiter}, FREEZE"
    statement = f"COPY {table.sql('postgres')} FROM STDIN ({options})"
    # The two differ on stray quotes and on spaces around a quoted cell, which shows in the texts' lengths.
    texts = [build.column(name) for name, type_ in columns if type_ == "VARCHAR"]
    values = [exp.Count(this=build.column(name)) for name, type_ in columns if type_ != "VARCHAR"]

    def totals(length: str) -> list[exp.Expr]:
        return [build.count(), *(exp.Sum(this=build.call(length, text)) for text in texts)]

    with ThreadPoolExecutor(1) as pool, file.path.open("rb") as stream:
        # Counting each typed column makes DuckDB check all of its values.
        checking = pool.submit(
            engine.fetch, exp.select(*totals("strlen"), *values).from_(build.subquery(query, "rows"))
        )

        def next_chunk() -> bytes:
            if checking.done():
                checking.result()
            return stream.read(_CHUNK_BYTES)

        try:
            rows = target.copy_in(statement, iter(next_chunk, b""))
            theirs = target.fetch(exp.select(*totals("octet_length")).from_(table.copy()))[0]
        except QueryError:
            # If DuckDB has an objection too, that is the one to pass on.
            checking.result()
            raise ReadOtherwise from None
        if theirs != checking.result()[0][: len(theirs)]:
            raise ReadOtherwise
    return rows
