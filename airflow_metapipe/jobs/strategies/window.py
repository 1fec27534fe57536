"""`window`: replaces all rows from the cursor's start on."""

from sqlglot import exp

from airflow_metapipe.jobs.strategies.change import OLD, Change, Increment
from airflow_metapipe.jobs.strategies.merge import warn_of_leftovers
from airflow_metapipe.sql import build


def window(increment: Increment) -> Change:
    name, staging = str(increment.settings.cursor), build.table(increment.staging)
    cursor, start = build.column(name, OLD), increment.cursor_start
    lowest = increment.session.fetch(exp.select(exp.Min(this=build.column(name))).from_(staging))[0][0]
    removed: exp.Expr = exp.false() if start is None else cursor >= build.literal(start)
    if increment.read_everything and lowest is not None:
        removed = exp.or_(removed, cursor >= build.literal(lowest))
    elif (
        lowest is not None
        and increment.session.fetch(exp.select(build.literal(lowest) < build.literal(start)))[0][0]
    ):
        # A query that places :cursor itself may give older groups too. Those between them stay.
        removed = exp.or_(
            removed, cursor.isin(query=exp.select(build.column(name)).from_(staging).subquery())
        )
    change = Change(build.select_all(staging), exp.and_(build.not_null(cursor), removed))
    warn_of_leftovers(increment, change)
    return change
