"""Writes a tree as SQL."""

from sqlglot import exp
from sqlglot.errors import ErrorLevel, UnsupportedError

from airflow_metapipe.diagnostics import JobError


def render(tree: exp.Expr, dialect: str) -> str:
    try:
        return tree.sql(dialect, unsupported_level=ErrorLevel.RAISE, comments=False)
    except UnsupportedError as failure:
        raise JobError(f"The SQL can't be translated to {dialect}: {failure}") from None
