"""A job's steps between staging and publishing."""

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.jobs.publication import Publication
from airflow_metapipe.jobs.work import Work
from airflow_metapipe.project.checks import Check
from airflow_metapipe.project.definitions import Table
from airflow_metapipe.project.load import load_project
from airflow_metapipe.quality.candidate import Candidate
from airflow_metapipe.quality.testing import run_tests
from airflow_metapipe.warehouse import state
from airflow_metapipe.warehouse.protocol import Session
from airflow_metapipe.warehouse.records import TestResult


def judge(work: Work, table: Table, session: Session, publication: Publication) -> None:
    """Raises unless the candidate may be published."""
    job, sensitive = work.job, table.settings.sensitive_columns
    candidate = Candidate(
        session, table.id, publication.candidate, publication.columns, sensitive, work.context.values
    )
    job.step = "tests"
    if table.checks.tests:
        work.context.report("Running its tests")
    job.tests = run_tests(candidate, _runnable(work, table, session))
    job.warnings += [summary(result) for result in job.tests if result.status == "warn"]
    if failed := [summary(result) for result in job.tests if result.status == "fail"]:
        raise JobError("; ".join(failed))


def summary(result: TestResult) -> str:
    return f"{result.name} failed on {result.failing_rows:,} row{'' if result.failing_rows == 1 else 's'}"


def _runnable(work: Work, table: Table, session: Session) -> list[Check]:
    """A test can't wait for a table that is built from this one, so it is left out until that exists."""
    others = {name for check in table.checks.tests for name in check.reads} - {table.id}
    built = state.read_states(session, others) if others else {}
    missing = {name for name in others if name not in built and session.relation(name) is None}
    if missing and (awaited := missing & set(load_project(work.workspace.tree.root).nodes[table.id].needs)):
        raise JobError(
            f"A test reads {min(awaited)}, which has not been built yet. Run `metapipe run +{table.id}`."
        )
    for check in table.checks.tests:
        if absent := missing & set(check.reads):
            work.context.warn(f"{check.settings.label} didn't run: {min(absent)} is built after this table.")
    return [check for check in table.checks.tests if not missing & set(check.reads)]
