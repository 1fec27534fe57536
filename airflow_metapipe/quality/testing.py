"""Runs a table's tests on its candidate."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlglot import exp

from airflow_metapipe.diagnostics import JobError, TransientError
from airflow_metapipe.project.checks import Check
from airflow_metapipe.quality.candidate import Candidate
from airflow_metapipe.quality.rules import Rule, rule_for
from airflow_metapipe.spec.tests import allowance
from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.records import TestResult
from airflow_metapipe.warehouse.values import to_object

SAMPLE_ROWS = 5
MASK = "***"
_LONGEST_VALUE = 200


def run_tests(candidate: Candidate, checks: list[Check]) -> list[TestResult]:
    if not checks:
        return []
    scopes = [exp.Paren(this=candidate.bind(check.where)) if check.where else exp.true() for check in checks]
    rules = []
    for check, scope in zip(checks, scopes, strict=True):
        with _blamed_on([check]):
            rules.append(rule_for(check, candidate, scope))
    # One scan counts the rows that each test looks at, and the failures of those that judge a row alone.
    conditions = [*scopes, *(exp.false() if rule.condition is None else rule.condition for rule in rules)]
    distinct = list(dict.fromkeys(conditions))
    with _blamed_on(checks):
        counts = dict(
            zip(distinct, candidate.session.fetch(candidate.rows(*map(_count_if, distinct)))[0], strict=True)
        )
    results = []
    for check, scope, rule in zip(checks, scopes, rules, strict=True):
        with _blamed_on([check]):
            failing = _count(candidate, rule) if rule.condition is None else counts[rule.condition]
            results.append(_result(candidate, check, rule, failing, counts[scope]))
    return results


def _count_if(condition: exp.Expr) -> exp.Expr:
    return exp.Filter(this=build.count(), expression=exp.Where(this=condition.copy()))


def _count(candidate: Candidate, rule: Rule) -> int:
    query = rule.count or exp.select(build.count()).from_(build.subquery(rule.failures, "failures"))
    return int(candidate.session.fetch(query)[0][0])


def _result(candidate: Candidate, check: Check, rule: Rule, failing: int, tested: int) -> TestResult:
    test = check.settings
    result = TestResult(test.label, "pass", failing, [])
    if failing > allowance(test.tolerate, tested):
        result.status = "warn" if test.severity == "warn" else "fail"
        result.sample = _sample(candidate, rule.failures)
    return result


def _sample(candidate: Candidate, failures: exp.Select) -> list[dict[str, Any]]:
    rows = candidate.session.fetch(failures.limit(SAMPLE_ROWS))
    return [
        {name: MASK if name in candidate.sensitive else _shortened(value) for name, value in shown.items()}
        for shown in (to_object(candidate.columns, row) for row in rows)
    ]


def _shortened(value: Any) -> Any:
    return value if len(str(value)) <= _LONGEST_VALUE else f"{str(value)[:_LONGEST_VALUE]}…"


@contextmanager
def _blamed_on(checks: list[Check]) -> Iterator[None]:
    try:
        yield
    except TransientError:
        raise
    except JobError as failure:
        first = checks[0]
        which = f"{first.file.path}: a test" if checks[1:] else f"{first.place}: {first.settings.label}"
        raise JobError(f"{which} can't run: {failure}") from None
