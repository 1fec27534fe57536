"""The cursor's condition in a source's own terms.

It may let too many rows through, since the job drops those, but never too few. Where the source
might order values differently from the warehouse, there is none.
"""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from airflow_metapipe.connectors.typed.times import TIMESTAMPTZ
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call, literal
from airflow_metapipe.warehouse.protocol import Column

_CLOCK_CHANGE = timedelta(hours=2)
_ANY_OFFSET = timedelta(days=1)
_ISO_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"


class CursorFilter(NamedTuple):
    condition: exp.Expr
    is_exact: bool


def cursor_filter(dialect: str, column: Column, start: object, zone: tzinfo | None) -> CursorFilter | None:
    value, found = build.column(column.name), None
    if isinstance(start, date):
        # Infinite dates arrive as the first and the last year.
        found = _from_time(dialect, value, column.type, start, zone) if 1 < start.year < 9999 else None
    elif isinstance(start, str):
        found = _from_text(dialect, value, column.type, start)
    elif isinstance(start, int | float | Decimal) and not isinstance(start, bool):
        found = _from_number(dialect, value, column.type, start)
    return found and CursorFilter(exp.or_(found.condition, build.is_null(value)), found.is_exact)


def _from_number(dialect: str, value: exp.Expr, type_: str, start: float | Decimal) -> CursorFilter | None:
    if not Decimal(start).is_finite():
        return None
    if type_.endswith(("INT", "INTEGER")) or type_.startswith(("DECIMAL", "DOUBLE", build.ANY_NUMERIC)):
        # SQLite sorts any text after all numbers, so a stray one comes along.
        return CursorFilter(value >= literal(start), True)
    if dialect == "sqlite":
        is_number = call("typeof", value).isin(literal("integer"), literal("real"))
        return CursorFilter(exp.or_(exp.not_(is_number), value >= literal(start)), False)
    return None


def _from_text(dialect: str, value: exp.Expr, type_: str, start: str) -> CursorFilter | None:
    """By bytes, as the warehouse compares, whatever the column's collation."""
    if type_ != "VARCHAR":
        return None
    if dialect == "postgres":
        in_bytes = exp.Collate(this=build.cast(value, "VARCHAR"), expression=build.column("C"))
        return CursorFilter(in_bytes >= literal(start), True)
    if dialect == "sqlite":
        return CursorFilter(exp.Collate(this=value, expression=exp.var("BINARY")) >= literal(start), True)
    if dialect == "mysql":
        text = exp.Cast(this=value, to=exp.DataType.build("char"))
        return CursorFilter(call("hex", text) >= literal(start.encode().hex().upper()), True)
    return None


def _from_time(
    dialect: str, value: exp.Expr, type_: str, start: date, zone: tzinfo | None
) -> CursorFilter | None:
    moment = start if isinstance(start, datetime) else datetime.combine(start, time())
    in_utc = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    # A time without an offset is read in the repository's zone.
    earliest = (
        min(in_utc, moment.astimezone(zone).replace(tzinfo=None)) - _CLOCK_CHANGE if moment.tzinfo else moment
    )
    if dialect == "sqlite":
        # julianday() reads offsets and either separator, and rounds to milliseconds.
        bound = literal((earliest - timedelta(seconds=1)).isoformat())
        is_iso = exp.Glob(this=value, expression=literal(_ISO_DATE))
        is_old = exp.and_(is_iso, call("julianday", value) < call("julianday", bound))
        return CursorFilter(call("coalesce", is_old, literal(0)).eq(literal(0)), False)
    if type_ not in ("DATE", "TIMESTAMP", TIMESTAMPTZ):
        return None
    if dialect not in ("postgres", "mysql"):
        # Nothing is known of the session's zone, or of how the server rounds.
        day = exp.DateStrToDate(this=literal((earliest - _ANY_OFFSET).date().isoformat()))
        return CursorFilter(value >= day, False)
    if type_ == TIMESTAMPTZ:
        if not moment.tzinfo:
            return None
        # A MySQL session is in UTC, and takes no offset.
        return CursorFilter(value >= literal(moment if dialect == "postgres" else str(in_utc)), True)
    lowest = earliest.date() if type_ == "DATE" else earliest
    return CursorFilter(value >= literal(str(lowest)), lowest == start)
