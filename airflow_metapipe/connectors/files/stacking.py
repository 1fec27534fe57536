"""Puts the rows of several files together."""

from collections.abc import Sequence

from sqlglot import exp

from airflow_metapipe.sql.build import call, literal


def stacked(scans: Sequence[exp.Query]) -> exp.Query:
    """In halves, since an engine limits how deep a query may be."""
    if len(scans) == 1:
        return scans[0]
    left, right = (
        exp.Subquery(this=stacked(half)) for half in (scans[: len(scans) // 2], scans[len(scans) // 2 :])
    )
    return exp.Union(this=left, expression=right, distinct=False)


def file_name(path: exp.Expr, names: dict[str, str]) -> exp.Expr:
    """The name of the file that DuckDB read at `path`."""
    paths, own = (exp.Array(expressions=list(map(literal, texts))) for texts in (names, names.values()))
    return call("list_extract", own, call("list_position", paths, path))
