"""Changes a table or view on which views depend. The product's own make way; other people's don't."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.postgres.connection import (
    BROKEN_VIEW_MARK,
    DependencyError,
    PostgresConnection,
)
from airflow_metapipe.warehouse.protocol import QueryError

_DEPENDENT_VIEWS = """
WITH RECURSIVE dependents(oid, depth) AS (
    SELECT to_regclass(%s)::oid, 0
    UNION
    SELECT rule.ev_class, depth + 1
    FROM dependents
    JOIN pg_depend ON refobjid = dependents.oid AND classid = 'pg_rewrite'::regclass
    JOIN pg_rewrite rule ON rule.oid = objid AND rule.ev_class <> dependents.oid AND depth < 100
)
SELECT nspname || '.' || relname, pg_get_viewdef(pg_class.oid), EXISTS (
    SELECT FROM _metapipe.nodes WHERE node = nspname || '.' || relname)
FROM dependents JOIN pg_class USING (oid) JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE depth > 0 GROUP BY pg_class.oid, nspname, relname ORDER BY max(depth)
"""
_GRANTS = """
SELECT format('GRANT %%s ON %%s TO %%s%%s', privilege_type, %s::text,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass(%s) AND grantee <> relowner
"""
_BROKEN_VIEW = f"SELECT WHERE current_setting('{BROKEN_VIEW_MARK}')::bool"


class View(NamedTuple):
    id: str
    definition: str
    is_ours: bool


def spelled(table: str) -> str:
    return build.table(table).sql("postgres")


def dependent_views(connection: PostgresConnection, table: str) -> list[View]:
    """Each comes after those that it reads."""
    return [View(*row) for row in connection.run(_DEPENDENT_VIEWS, spelled(table))]


def grants_on(connection: PostgresConnection, table: str) -> list[str]:
    """The statements that would grant the same again."""
    return [row[0] for row in connection.run(_GRANTS, spelled(table), spelled(table))]


def change_despite_views(connection: PostgresConnection, table: str, change: Callable[[], None]) -> None:
    with suppress(DependencyError), connection.transaction():
        change()
        return
    ours = [
        (view, grants_on(connection, view.id)) for view in dependent_views(connection, table) if view.is_ours
    ]
    try:
        for view, _ in reversed(ours):
            connection.execute(build.drop("VIEW", view.id))
        change()
    except DependencyError as failure:
        raise JobError(
            f"The columns of {table} can't change: {failure}. Change or drop that first."
        ) from None
    for view, grants in ours:
        try:
            with connection.transaction():
                connection.run(f"CREATE VIEW {spelled(view.id)} AS {view.definition}")
        except QueryError:
            # It reads a column that is gone. Until its own job mends it, it fails, and keeps its grants.
            connection.run(f"CREATE VIEW {spelled(view.id)} AS {_BROKEN_VIEW}")
        for grant in grants:
            connection.run(grant)
