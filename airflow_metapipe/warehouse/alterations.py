"""The statements that give a table other columns."""

from collections.abc import Iterator

from sqlglot import exp

from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.protocol import Column


def alterations(table: str, present: list[Column], wanted: list[Column]) -> Iterator[exp.Alter]:
    def alter(action: exp.Expr) -> exp.Alter:
        return exp.Alter(this=build.table(table), kind="TABLE", actions=[action])

    types = dict(present)
    for name, type_ in wanted:
        cast = build.cast(build.column(name), type_)
        if name not in types:
            yield alter(exp.ColumnDef(this=cast.this.this, kind=cast.to))
        elif types[name] != type_:
            yield alter(exp.AlterColumn(this=cast.this.this.copy(), dtype=cast.to.copy(), using=cast))
    for name in types.keys() - dict(wanted).keys():
        yield alter(exp.Drop(kind="COLUMN", tables=[build.column(name)]))
