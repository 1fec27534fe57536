"""The table as it will be once published."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from airflow_metapipe.diagnostics import JobError, did_you_mean
from airflow_metapipe.sql import build
from airflow_metapipe.sql.bind import bind
from airflow_metapipe.sql.parse import Sql
from airflow_metapipe.warehouse.protocol import Column, Session


@dataclass(frozen=True)
class Candidate:
    session: Session
    id: str
    query: exp.Expr
    columns: list[Column]
    sensitive: frozenset[str]
    #: The run's bound values.
    values: Mapping[str, object]

    @property
    def alias(self) -> str:
        return self.id.partition(".")[2]

    def rows(self, *selected: exp.Expr) -> exp.Select:
        return exp.select(*selected).from_(build.subquery(self.query, self.alias))

    def column(self, name: str) -> exp.Column:
        self.type_of(name)
        return build.column(name, self.alias)

    def type_of(self, name: str) -> str:
        types = dict(self.columns)
        if name not in types:
            hint = did_you_mean(name, types, f"Its columns are {', '.join(types)}.")
            raise JobError(f'{self.id} has no column "{name}". {hint}')
        return types[name]

    def bind(self, sql: Sql) -> exp.Expr:
        """A test's SQL, in which the table's own id means the candidate."""
        return bind(sql, self.session.dialect, self.values, {self.id: self.query})

    def other(self, table: str) -> exp.Expr:
        return self.query if table == self.id else build.select_all(build.table(table))
