"""What SQLite and MySQL share as destinations: rows go in as text, in bulk, and merge in the server."""

from collections.abc import Iterator

import sqlalchemy as sa
from sqlglot import exp

from airflow_metapipe.connectors.database.alchemy_destination import AlchemyDestination, as_text
from airflow_metapipe.connectors.database.destination import Change
from airflow_metapipe.connectors.database.outgoing import Outgoing
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call

INCOMING = "_metapipe_incoming"
_NATIVE = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DOUBLE", "BOOLEAN", "BLOB")


class BulkDestination(AlchemyDestination):
    def insert(self, table: sa.TableClause, rows: Outgoing) -> None:
        names = [name for name, _ in rows.columns]
        listed = sa.table(table.name, *map(sa.column, names), schema=table.schema)
        statement = str(listed.insert().compile(self.connection))
        for batch in self.batches(rows):
            self.connection.exec_driver_sql(statement, batch)
            self.check_written()

    def merge(self, table: sa.Table, change: Change) -> None:
        """It needs no unique index, and leaves the columns that aren't sent as they are."""
        names, execute = [name for name, _ in change.rows.columns], self.connection.execute
        self.create_incoming(table, names, change.key)
        incoming = sa.table(INCOMING, *map(sa.column, names))
        self.insert(incoming, change.rows)
        keys = [incoming.c[name] for name in change.key]
        if execute(sa.select(*keys).group_by(*keys).having(sa.func.count() > 1).limit(1)).first():
            raise JobError(
                f"The table {self.name} takes different values of {', '.join(change.key)} for the same, "
                "as its collation ignores case or spaces. Give those columns a binary collation."
            )
        matches = sa.and_(*(table.c[name] == incoming.c[name] for name in change.key))
        if values := {name: incoming.c[name] for name in names if name not in change.key}:
            execute(table.update().where(matches).values(values))
        new = sa.select(incoming).outerjoin(table, matches).where(table.c[change.key[0]].is_(None))
        execute(table.insert().from_select(names, new))

    def create_incoming(self, table: sa.Table, names: list[str], key: list[str]) -> None:
        """A temporary table with those columns of the table."""
        raise NotImplementedError

    def check_written(self) -> None:
        """After each batch."""

    def sent(self, value: exp.Expr, type_: str) -> exp.Expr:
        if type_ == "FLOAT":
            return build.cast(as_text(value, type_), "DOUBLE")
        return value if type_ in _NATIVE else as_text(value, type_)

    def has_shape(self, change: Change) -> bool:
        """Whether the table is as it would be created now."""
        if change.existing is None:
            return False
        present, wanted = self.reflected(), self.defined(self.name, change)
        # Types are compared without their CHARACTER SET and COLLATE.
        shapes = [
            [(c.name, c.primary_key, self.spelled(c.type).partition(" C")[0]) for c in table.columns]
            for table in (present, wanted)
        ]
        return shapes[0] == shapes[1]

    def additions(self, change: Change) -> Iterator[tuple[str, str]]:
        """The name and the type, as SQL, of each column that the table lacks."""
        assert change.existing
        for column in change.rows.columns:
            if column.name not in change.existing.columns:
                yield self.quoted(column.name), self.spelled(self.type_for(column, change))

    def quoted(self, name: str, schema: str | None = None) -> str:
        quote = self.connection.dialect.identifier_preparer.quote_identifier
        return ".".join(map(quote, filter(None, (schema, name))))

    def run(self, sql: str) -> None:
        self.connection.exec_driver_sql(sql)

    def refuse_floats(self, rows: Outgoing, function: str, what: str) -> None:
        tests = {
            name: call(function, build.column(name))
            for name, type_ in rows.columns
            if type_ in ("FLOAT", "DOUBLE")
        }
        if found := rows.having(tests):
            raise JobError(
                f"The column {found[0]} holds {what}, which this database can't store. "
                "Replace such values in a model."
            )
