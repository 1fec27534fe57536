"""The cursor of a table of documents. It is a key and no column, so its highest value is kept as state."""

from typing import Any

from msgspec import Struct
from sqlglot import exp

from airflow_metapipe.sql import build
from airflow_metapipe.warehouse import state
from airflow_metapipe.warehouse.protocol import Session


class Mark(Struct):
    type: str
    text: str

    @property
    def sql(self) -> exp.Expr:
        return build.cast(build.literal(self.text), self.type)


def read(session: Session, table: str) -> Mark | None:
    return state.read_value(session, _key(table), Mark)


def highest(session: Session, table: str) -> tuple[Any, str]:
    """The value and its type."""
    mark = read(session, table)
    return (session.fetch(exp.select(mark.sql))[0][0], mark.type) if mark else (None, "")


def mark_of(session: Session, rows: exp.Expr, cursor: str, at_least: Any) -> Mark | None:
    value: exp.Expr = exp.Max(this=build.column(cursor))
    if at_least is not None:
        value = build.call("greatest", value, build.literal(at_least))
    query = exp.select(value).from_(build.subquery(rows, "rows"))
    found = session.fetch(query)[0][0]
    return None if found is None else Mark(session.describe(query)[0].type, str(found))


def remember(session: Session, table: str, mark: Mark | None) -> None:
    if mark:
        state.save_state(session, _key(table), mark)
    else:
        state.forget(session, _key(table))


def _key(table: str) -> str:
    return f"_cursor/{table}"
