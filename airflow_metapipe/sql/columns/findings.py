"""The columns that a query uses, and the names in it that mean nothing."""

from airflow_metapipe.sql.columns.relations import Field
from airflow_metapipe.sql.columns.scope import Absent, Scope, find
from airflow_metapipe.sql.columns.shapes import Name


class Findings:
    """Each CTE has its own, which count only if it is read: DuckDB never looks into the others."""

    def __init__(self) -> None:
        self.of_ctes: list[Findings] = []
        self._uses: set[tuple[str, str, int]] = set()
        self._absent: dict[tuple[int, str], list[str]] = {}

    def look_up(self, name: Name, scope: Scope) -> Field:
        found = find(name, scope)
        if isinstance(found, Absent):
            if name.is_column:
                self._absent[name.line, found.column] = found.alternatives
            return Field(None)
        for table, column in found.unnamed_uses:
            self._uses.add((table, column, name.line))
        return found

    def all(self) -> tuple[set[tuple[str, str, int]], dict[tuple[int, str], list[str]]]:
        """Each (table, column, line) in use, and the names on offer at each (line, absent column)."""
        uses, absent = set(self._uses), dict(self._absent)
        seen, waiting = set(), list(self.of_ctes)
        while waiting:
            if (findings := waiting.pop()) not in seen:
                seen.add(findings)
                uses |= findings._uses
                absent |= findings._absent
                waiting += findings.of_ctes
        return uses, absent
