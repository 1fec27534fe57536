"""A query's first rows. It reads only the tables that it was granted, and those with their masks on."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.quality.samples import MASK
from airflow_metapipe.sql import build
from airflow_metapipe.sql.bind import bind
from airflow_metapipe.sql.parse import parse_query
from airflow_metapipe.sql.render import render
from airflow_metapipe.warehouse.protocol import Session
from airflow_metapipe.warehouse.values import to_json
from airflow_metapipe.web.previews.messages import Rows

_LONGEST_CELL = 1000
_HARMLESS = {"random", "random_normal", "gen_random_uuid", "clock_timestamp", "system", "bernoulli"}
# A read-only transaction still lets a privileged role read files, or run SQL that is given as text.
# PostgreSQL marks all such functions as volatile, but for those that dump tables as XML.
_REACHING_OUT = "SELECT proname FROM pg_catalog.pg_proc WHERE provolatile = 'v' OR proname LIKE '%_to_xml%'"


def first_rows(session: Session, question: Rows) -> dict[str, Any]:
    sql = parse_query(question.sql, question.dialect, "The query")
    sql.external_tables = set(question.external)
    masked = {}
    for table, sensitive in question.tables.items():
        if session.relation(table) is None:
            raise JobError(f"{table} has not been built yet. Run it first.")
        if sensitive:
            masked[table] = _masked(session, table, sensitive)
    query = bind(sql, session.dialect, _run_values() | question.values, masked, session.describe)
    if session.dialect == "postgres":
        _refuse_reaching_out(session, render(query, "postgres"))
    columns = session.describe(query)
    limited = build.select_all(build.positional(query, len(columns))).limit(question.limit + 1)
    rows = [[_cell(value) for value in row] for row in session.fetch(limited)]
    return {
        "columns": [column._asdict() for column in columns],
        "rows": rows[: question.limit],
        "has_more": len(rows) > question.limit,
    }


def _run_values() -> dict[str, object]:
    now = datetime.now(UTC)
    return {"cursor": None, "run_time": now, "interval_end": now, "interval_start": now - timedelta(days=1)}


def _masked(session: Session, table: str, sensitive: list[str]) -> exp.Expr:
    """Masked before the query sees it, so that no expression or error can bring a value out."""

    def shown(name: str, type_: str) -> exp.Expr:
        if name not in sensitive:
            return build.column(name)
        return build.named(build.cast(build.literal(MASK if type_ == "VARCHAR" else None), type_), name)

    columns = session.describe(build.select_all(build.table(table)))
    return exp.select(*(shown(*column) for column in columns)).from_(build.table(table))


def _refuse_reaching_out(session: Session, text: str) -> None:
    refused = {row[0] for row in session.fetch(exp.Var(this=_REACHING_OUT))} - _HARMLESS
    tokens = sqlglot.tokenize(f"({text})", "postgres")
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        # `(x).f` calls f, too.
        is_call = after.token_type == TokenType.L_PAREN or before.token_type == TokenType.DOT
        if is_call and token.text.lower() in refused:
            raise JobError(f"A preview can't call {token.text}(), which can reach outside the query.")
    if 'u&"' in text.lower():
        raise JobError('A preview can\'t hold a name with escapes (U&"…").')


def _cell(value: object) -> object:
    plain = to_json(value)
    if plain is None or isinstance(plain, bool):
        return plain
    # As text, since a browser would round a long number.
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
