"""What sqlglot leaves undone when a query moves between DuckDB and PostgreSQL."""

from sqlglot import exp

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.sql import build


def adapt(tree: exp.Expr, written_in: str, dialect: str) -> None:
    """Changes the tree in place, which must have a parent above its query."""
    if written_in == dialect:
        return
    for node in reversed(list(tree.walk())):
        if dialect == "postgres":
            _for_postgres(node)
        elif isinstance(node, exp.Div) and node.args.get("typed"):
            # DuckDB's // divides integers as PostgreSQL's / does, and all else as usual.
            node.replace(exp.IntDiv(this=node.this, expression=node.expression))


def _for_postgres(node: exp.Expr) -> None:
    if isinstance(node, exp.Round) and node.args.get("decimals"):
        node.set("this", build.cast(node.this, build.ANY_NUMERIC))
    elif isinstance(node, exp.Group) and node.args.get("all") and not node.expressions:
        columns = _columns_of(node)
        keys = [
            at
            for at, column in enumerate(columns, 1)
            if column.find(exp.Column) and not column.find(exp.AggFunc)
        ]
        node.replace(exp.Group(expressions=list(map(build.literal, keys))) if keys else None)
    elif isinstance(node, exp.Ordered) and isinstance(node.this, exp.Var) and node.name.upper() == "ALL":
        order = node.parent
        assert order is not None
        places = range(1, len(_columns_of(order)) + 1)
        order.set("expressions", [exp.Ordered(**{**node.args, "this": build.literal(at)}) for at in places])
    elif isinstance(node, exp.Star) and any(node.args.values()):
        raise _untranslatable("* with EXCLUDE, REPLACE or RENAME")
    elif isinstance(node, exp.Join) and node.method in ("ASOF", "POSITIONAL"):
        raise _untranslatable(f"{node.method} JOIN")
    elif isinstance(node, exp.TryCast):
        raise _untranslatable("TRY_CAST")
    elif isinstance(node, exp.Pivot | exp.Columns):
        raise _untranslatable(node.key.upper())


def _columns_of(clause: exp.Expr) -> list[exp.Expr]:
    query = clause.parent
    if not isinstance(query, exp.Query) or query.is_star:
        raise _untranslatable("ALL together with *")
    return query.selects


def _untranslatable(what: str) -> JobError:
    return JobError(f"PostgreSQL has no {what}, and it can't be translated. Write it in standard SQL.")
