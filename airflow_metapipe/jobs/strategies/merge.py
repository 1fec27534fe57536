"""`merge`: upserts by key."""

from sqlglot import exp

from airflow_metapipe.diagnostics import counted
from airflow_metapipe.jobs.strategies.change import OLD, Change, Increment
from airflow_metapipe.spec.tables import DELETED_AT
from airflow_metapipe.sql import build


def merge(increment: Increment) -> Change:
    added, replaced = (
        build.select_all(build.table(increment.staging)),
        increment.has_key_in(increment.staging),
    )
    if increment.settings.deletes == "mark":
        added = added.select(build.named(build.cast(exp.Null(), "timestamptz"), DELETED_AT))
    if increment.keys is None:
        change = Change(added, replaced)
        warn_of_leftovers(increment, change)
        return change
    if increment.settings.deletes == "remove":
        return Change(added, exp.or_(replaced, exp.not_(increment.has_key_in(increment.keys))))
    return Change(added, replaced, {DELETED_AT: marking(increment, increment.keys)})


def marking(increment: Increment, keys: str) -> tuple[exp.Expr, exp.Expr]:
    """Marks a row when its key leaves the source, and unmarks it when the key is back."""
    is_unmarked = build.is_null(build.column(DELETED_AT, OLD))
    is_wrong = exp.Paren(this=is_unmarked).neq(increment.has_key_in(keys))
    return exp.case().when(is_unmarked, build.literal(increment.run_time)), is_wrong


def warn_of_leftovers(increment: Increment, change: Change) -> None:
    if increment.read_everything and increment.cursor_start is not None and change.removed is not None:
        kept = increment.session.fetch(increment.old(build.count()).where(exp.not_(change.removed)))[0][0]
        if kept:
            increment.warn(
                f"After a change it read everything, and it keeps {counted(kept, 'row')} that its source "
                "no longer gives. A full job would discard them."
            )
