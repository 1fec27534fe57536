"""`history`: keeps each version of each key."""

from datetime import datetime

from sqlglot import exp

from airflow_metapipe.jobs.strategies.change import NEW, OLD, Change, Increment, comparable
from airflow_metapipe.jobs.strategies.merge import marking
from airflow_metapipe.spec.tables import DELETED_AT, VALID_FROM, VALID_TO, TableSettings
from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.protocol import Column

TIMESTAMPTZ = "TIMESTAMP WITH TIME ZONE"


def validity_type(settings: TableSettings, columns: list[Column]) -> str:
    return dict(columns)[settings.cursor] if settings.cursor else TIMESTAMPTZ


def versions(rows: exp.Expr, begins: exp.Expr, settings: TableSettings, columns: list[Column]) -> exp.Select:
    """Rows, named NEW, in all of the table's columns. Each is valid until its key's next one begins."""
    order = exp.Order(expressions=[build.column(settings.cursor, NEW).asc()]) if settings.cursor else None
    partition = [build.column(name, NEW) for name in settings.key]
    ends = (
        exp.Window(this=exp.Lead(this=begins.copy()), partition_by=partition, order=order)
        if order
        else exp.Null()
    )
    own = {VALID_FROM: begins, VALID_TO: ends, DELETED_AT: exp.Null()}
    selected = (
        build.named(build.cast(own[name], type_), name) if name in own else build.column(name, NEW)
        for name, type_ in columns
    )
    return exp.select(*selected).from_(build.subquery(rows, NEW))


def beginning(settings: TableSettings, run_time: datetime, table: str) -> exp.Expr:
    return build.column(settings.cursor, table) if settings.cursor else build.literal(run_time)


def history(increment: Increment) -> Change:
    settings, is_current = increment.settings, build.is_null(build.column(VALID_TO, OLD))
    same_key = [build.column(name, OLD).eq(build.column(name, NEW)) for name in settings.key]
    equal = (exp.NullSafeEQ(this=comparable(c, OLD), expression=comparable(c, NEW)) for c in increment.staged)
    is_known = exp.and_(is_current, *equal)
    if settings.cursor:
        is_known = exp.or_(is_known, build.column(settings.cursor, OLD) > build.column(settings.cursor, NEW))
    # A version never begins before the last one of its key has begun or ended.
    last = exp.Max(this=exp.func("coalesce", build.column(VALID_TO, OLD), build.column(VALID_FROM, OLD)))
    floor = build.named(exp.Subquery(this=increment.old(last).where(*same_key)), "_floor")
    unknown = exp.not_(exp.Exists(this=increment.old(build.literal(1)).where(*same_key, is_known)))
    fresh = exp.select(exp.Star(), floor).from_(build.table(increment.staging, NEW)).where(unknown)
    begins = build.call("greatest", beginning(settings, increment.run_time, NEW), build.column("_floor", NEW))
    added = increment.store("versions", versions(fresh, begins, settings, increment.columns))

    successor = (
        exp.select(exp.Min(this=build.column(VALID_FROM, NEW)))
        .from_(build.table(added, NEW))
        .where(*same_key)
    )
    ends: exp.Expr = exp.Subquery(this=successor)
    is_over: exp.Expr = increment.has_key_in(added)
    updates: dict[str, tuple[exp.Expr, exp.Expr]] = {}
    if VALID_FROM not in increment.known:
        # The rows that another strategy gathered become the first versions.
        updates[VALID_FROM] = beginning(settings, increment.run_time, OLD), exp.true()
    if increment.keys and settings.deletes == "remove":
        is_over = exp.or_(is_over, exp.not_(increment.has_key_in(increment.keys)))
        ends = exp.func(
            "coalesce", ends, build.call("greatest", _now(increment), build.column(VALID_FROM, OLD))
        )
    elif increment.keys:
        mark, is_wrong = marking(increment, increment.keys)
        updates[DELETED_AT] = mark, exp.and_(is_current, exp.not_(is_over), is_wrong)
    updates[VALID_TO] = ends, exp.and_(is_current, is_over)
    return Change(build.select_all(build.table(added)), updates=updates)


def _now(increment: Increment) -> exp.Expr:
    """The moment of a delete, in the terms of the cursor: the run's time, or else the highest value."""
    type_ = dict(increment.columns)[VALID_TO]
    now = increment.run_time if type_.startswith(("DATE", "TIMESTAMP")) else increment.cursor_start
    return build.cast(build.literal(now), type_)
