"""The guards on SQL that is run to be shown: in a preview, or in a widget."""

from datetime import UTC, datetime, timedelta

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.quality.samples import MASK
from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.protocol import Session

_HARMLESS = {"random", "random_normal", "gen_random_uuid", "clock_timestamp", "system", "bernoulli"}
# A read-only transaction still lets a privileged role read files, or run SQL that is given as text.
# PostgreSQL marks all such functions as volatile, but for those that dump tables as XML.
_REACHING_OUT = "SELECT proname FROM pg_catalog.pg_proc WHERE provolatile = 'v' OR proname LIKE '%_to_xml%'"


def run_values() -> dict[str, object]:
    now = datetime.now(UTC)
    return {"cursor": None, "run_time": now, "interval_end": now, "interval_start": now - timedelta(days=1)}


def masked(session: Session, table: str, sensitive: list[str]) -> exp.Select:
    """Masked before the query sees it, so that no expression or error can bring a value out."""

    def shown(name: str, type_: str) -> exp.Expr:
        if name not in sensitive:
            return build.column(name)
        return build.named(build.cast(build.literal(MASK if type_ == "VARCHAR" else None), type_), name)

    columns = session.describe(build.select_all(build.table(table)))
    return exp.select(*(shown(*column) for column in columns)).from_(build.table(table))


def refuse_reaching_out(session: Session, text: str) -> None:
    refused = {row[0] for row in session.fetch(exp.Var(this=_REACHING_OUT))} - _HARMLESS
    tokens = sqlglot.tokenize(f"({text})", "postgres")
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        # `(x).f` calls f, too.
        is_call = after.token_type == TokenType.L_PAREN or before.token_type == TokenType.DOT
        if is_call and token.text.lower() in refused:
            raise JobError(
                f"A preview or a widget can't call {token.text.lower()}(), which can reach outside the query."
            )
    if 'u&"' in text.lower():
        raise JobError('A preview or a widget can\'t hold a name with escapes (U&"…").')
