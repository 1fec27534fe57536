"""What may be shown of failing rows and of the engine's errors."""

import re
from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from airflow_metapipe.quality.candidate import Candidate
from airflow_metapipe.sql.parse import Sql, table_id
from airflow_metapipe.warehouse.values import to_object

SAMPLE_ROWS = 5
MASK = "***"
_LONGEST_VALUE = 200
Sample = list[dict[str, Any]]


def sample(candidate: Candidate, rows: exp.Select, source: Sql | None = None) -> Sample:
    """`source` is the user's query, where the rows are its result and not the table's own."""
    columns = candidate.session.describe(rows)
    names = [name for name, _ in columns]
    hidden = masked_outputs(candidate, source, names) if source else candidate.sensitive_in(candidate.id)
    return [
        {
            name: MASK if name in hidden else _shortened(value)
            for name, value in to_object(columns, row).items()
        }
        for row in candidate.session.fetch(rows.limit(SAMPLE_ROWS))
    ]


def masked_outputs(candidate: Candidate, query: Sql, names: list[str]) -> frozenset[str]:
    """If a query touches a sensitive column, only counts and plainly harmless columns are shown."""
    if not touches_sensitive(candidate, [query]):
        return frozenset()
    tree = query.tree
    renames = any(alias.columns for alias in tree.find_all(exp.TableAlias))
    if renames or tree.find(exp.SetOperation, exp.Pivot, exp.Columns):
        return frozenset(names)
    counts, computed = set[str](), set[str]()
    for alias in tree.find_all(exp.Alias):
        (counts if isinstance(alias.this, exp.Count) else computed).add(alias.alias.lower())
    plain = {name for table in query.tables for name, _ in candidate.other(table_id(table)).columns}
    harmless = (plain | counts | {"count", "count_star()"}) - computed - _sensitive(candidate, [query])
    return frozenset(name for name in names if name.lower() not in harmless)


def touches_sensitive(candidate: Candidate, pieces: list[Sql]) -> bool:
    if not (sensitive := _sensitive(candidate, pieces)):
        return False
    for tree in (piece.tree for piece in pieces):
        # A table's name, used as a column, stands for its whole row.
        rows = {candidate.alias, *(table.alias_or_name.lower() for table in tree.find_all(exp.Table))}
        if (
            any(column.name.lower() in sensitive | rows for column in tree.find_all(exp.Column))
            or any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
            or any(alias.columns for alias in tree.find_all(exp.TableAlias))
            or tree.find(exp.Columns, exp.PositionalColumn, exp.Pivot)
        ):
            return True
    return False


def without_values(error: str) -> str:
    """An engine's error, up to where it may start to quote a value."""
    kind = re.match(r"(?!Invalid Input)(\w+ ){1,3}Error: [A-Za-z ]*|[A-Za-z ]*", error)
    return f"{kind[0].strip() if kind else ''} {MASK} (the rest is hidden, as it reads a sensitive column)"


def _sensitive(candidate: Candidate, pieces: Iterable[Sql]) -> set[str]:
    tables = {candidate.id, *(table_id(table) for piece in pieces for table in piece.tables)}
    return {name for table in tables for name in candidate.sensitive_in(table)}


def _shortened(value: Any) -> Any:
    return value if len(str(value)) <= _LONGEST_VALUE else f"{str(value)[:_LONGEST_VALUE]}…"
