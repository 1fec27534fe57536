"""Status alerts under Airflow."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from airflow.sdk.exceptions import AirflowFailException

from airflow_metapipe.jobs.notifying import notify
from airflow_metapipe.jobs.run import Run
from airflow_metapipe.jobs.staleness import alert_stale_nodes
from airflow_metapipe.jobs.workspace import Workspace
from airflow_metapipe.project.load import load_project
from airflow_metapipe.provider.operators import JobOperator
from airflow_metapipe.provider.run_state import log_url

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator, Context


def check_staleness(operator: "BaseOperator", repo: Path) -> None:
    with Workspace(repo) as workspace:
        if not alert_stale_nodes(workspace, load_project(repo).alerts, partial(operator.log.info, "%s")):
            raise AirflowFailException("A channel is down. The next check tries it again.")


def alert_if_killed(context: "Context") -> None:
    """A killed process sends no alert, so Airflow's DAG processor does, when it calls this for the task."""
    operator, run = context["task"], context["dag_run"]
    if isinstance(operator, JobOperator) and operator.planned and operator.job is None:
        job = Run(run.run_id, run.run_after, None, run.dag_id).new_job(operator.node, operator.mode)
        job.end_as_interrupted()
        with Workspace(Path(operator.repo)) as workspace:
            report = partial(operator.log.info, "%s")
            notify(workspace, job, operator.planned[0].alerts, report, log_url(context, operator.task_id))
