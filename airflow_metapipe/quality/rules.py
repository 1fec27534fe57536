"""Each type of test as SQL: which rows fail it, and how to count them."""

from dataclasses import dataclass

from sqlglot import exp

from airflow_metapipe.project.checks import Check
from airflow_metapipe.quality.candidate import Candidate
from airflow_metapipe.spec import tests
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import literal


@dataclass(frozen=True)
class Rule:
    #: The rows that fail.
    failures: exp.Select
    #: For a test that judges each row alone: true where the row fails. These share one scan.
    condition: exp.Expr | None = None
    #: Counts the failing rows, where that is quicker than finding them.
    count: exp.Select | None = None


def rule_for(check: Check, candidate: Candidate, scope: exp.Expr) -> Rule:
    """`scope` is true for the rows that are tested."""
    test = check.settings
    columns = [candidate.column(name) for name in test.tested_columns]
    if isinstance(test, tests.Unique):
        return _unique(candidate, columns, scope)
    if isinstance(test, tests.Relationship):
        return _relationship(test, candidate, columns, scope)
    condition = exp.and_(scope, exp.or_(*(_fails(test, column, candidate) for column in columns)))
    return Rule(candidate.rows(exp.Star()).where(condition), condition)


def _fails(test: tests.Test, column: exp.Column, candidate: Candidate) -> exp.Expr:
    if isinstance(test, tests.AcceptedValues):
        return column.isin(*(_like(value, candidate.type_of(column.name)) for value in test.values)).not_()
    return build.is_null(column)


def _like(value: object, column_type: str) -> exp.Expr:
    """The value as the column's type reads it: 1 and "1" are the same to the user."""
    if column_type == "VARCHAR" and not isinstance(value, str):
        return literal(str(value).lower())
    return literal(value)


def _unique(candidate: Candidate, columns: list[exp.Column], scope: exp.Expr) -> Rule:
    tested = exp.and_(scope, *map(build.not_null, columns))
    keys = [build.named(column.copy(), f"k{index}") for index, column in enumerate(columns)]
    repeated = candidate.rows(*keys, build.named(build.count(), "times")).where(tested)
    repeated = repeated.group_by(*columns).having(build.count() > 1)
    total = exp.func("coalesce", exp.Sum(this=build.column("times")), literal(0))
    is_repeated = _exists(repeated, [f"k{index}" for index in range(len(columns))], columns)
    return Rule(
        candidate.rows(exp.Star()).where(tested, is_repeated).order_by(*columns),
        count=exp.select(total).from_(build.subquery(repeated, "repeated")),
    )


def _relationship(
    test: tests.Relationship, candidate: Candidate, columns: list[exp.Column], scope: exp.Expr
) -> Rule:
    has_parent = _exists(candidate.other(test.to), test.to_column or test.tested_columns, columns)
    return Rule(candidate.rows(exp.Star()).where(scope, *map(build.not_null, columns), has_parent.not_()))


def _exists(query: exp.Expr, names: list[str], columns: list[exp.Column]) -> exp.Exists:
    matches = [build.column(name, "_other").eq(column) for name, column in zip(names, columns, strict=True)]
    return exp.Exists(this=exp.select(literal(1)).from_(build.subquery(query, "_other")).where(*matches))
