"""One real Airflow, with one SMTP server, for all end-to-end tests."""

import json
from urllib.parse import quote

import pytest

from scripts.local_airflow import LocalAirflow
from scripts.mail_catcher import running_smtp
from tests.support.git import commit
from tests.support.repo import Repo

# One file for all repositories, since each file costs a process on every parse.
ALL_DAGS = """
from pathlib import Path
from airflow_metapipe.provider import load_dags

for marker in sorted(Path(__file__).parent.parent.glob("repos/*/deployed")):
    load_dags(marker.parent, globals())
"""


class SharedAirflow(LocalAirflow):
    def new_repo(self, name: str, **settings) -> Repo:
        """It has a warehouse of its own. Its orchestrations and tables need names that no other test has."""
        repo = Repo(self.home / "repos" / name, str(self.home / "metapipe" / f"{name}.duckdb"))
        return repo.write({"metapipe.json": {"format": 1, "name": name, **settings}})

    def deploy(self, repo: Repo) -> Repo:
        return repo.write({"deployed": ""})

    def finish(self, run: str) -> tuple[str, dict[str, str | None]]:
        """The run's state and its tasks', once it has ended."""
        return self.wait_for(lambda: self.outcome(run), run), self.states(run)

    def wait_until(self, run: str, task: str, state: str) -> dict:
        self.wait_for(lambda: self.states(run).get(task) == state, f"{task} to be {state}")
        return self.api("GET", f"{run}/taskInstances/{task}")

    def kill(self, run: str, task: str) -> None:
        """Kills the task's process once its job has begun."""
        pid = self.wait_until(run, task, "running")["pid"]
        self.wait_for(lambda: "Reading" in self.log(run, task), "the job to start")
        (process,) = [process for process in self.processes() if process.pid == pid]
        process.kill()

    def import_errors(self, bundle: str) -> list[str]:
        errors = self.api("GET", "importErrors")["import_errors"]
        return [error["stack_trace"] for error in errors if error["bundle_name"] == bundle]

    def runs(self, dag: str) -> list[dict]:
        """Oldest first, each with its `path`."""
        runs = self.api("GET", f"dags/{dag}/dagRuns", order_by="id")["dag_runs"]
        return [{**run, "path": f"dags/{dag}/dagRuns/{quote(run['dag_run_id'], safe='')}"} for run in runs]

    def log(self, run: str, task: str, attempt: int = 1) -> str:
        lines = self.api("GET", f"{run}/taskInstances/{task}/logs/{attempt}", full_content=True)["content"]
        return "\n".join(line["event"] for line in lines)


@pytest.fixture(scope="session")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    Repo(home).write({"dags/all_dags.py": ALL_DAGS, "origin/README.md": ""})
    commit(home / "origin")
    from_git = {"repo_url": (home / "origin").as_uri(), "tracking_ref": "main", "refresh_interval": 3}
    bundles = [
        {
            "name": "folder",
            "classpath": "airflow.dag_processing.bundles.local.LocalDagBundle",
            "kwargs": {"refresh_interval": 3},
        },
        {"name": "git", "classpath": "airflow.providers.git.bundles.git.GitDagBundle", "kwargs": from_git},
    ]
    with running_smtp() as mailbox:
        settings = {
            "AIRFLOW__CORE__PARALLELISM": "12",
            "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,viewer:viewer",
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": str(home / "bundles"),
            "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
            "AIRFLOW__METAPIPE__REPO": str(home / "repos" / "web"),
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(
                {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
            ),
            "AIRFLOW__OPENLINEAGE__SELECTIVE_ENABLE": "true",
            "AIRFLOW_CONN_SMTP_DEFAULT": mailbox.connection,
        }
        with SharedAirflow(home, settings) as running:
            running.mailbox = mailbox
            yield running
