"""Status alerts under Airflow."""

from pathlib import Path
from typing import TYPE_CHECKING

from airflow.sdk.exceptions import AirflowFailException

from airflow_metapipe.jobs.staleness import alert_stale_nodes
from airflow_metapipe.jobs.workspace import Workspace
from airflow_metapipe.project.load import load_project

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator


def check_staleness(operator: "BaseOperator", repo: Path) -> None:
    with Workspace(repo) as workspace:
        if not alert_stale_nodes(
            workspace, load_project(repo).alerts, lambda text: operator.log.info("%s", text)
        ):
            raise AirflowFailException("A channel is down. The next check tries it again.")
