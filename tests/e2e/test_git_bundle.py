"""The repository as a GitDagBundle: a push is a deploy, and a revert is a rollback."""

import shutil
from pathlib import Path

from tests.support.git import git
from tests.support.repo import Repo


def test_a_run_keeps_the_commit_that_it_began_with(airflow):
    origin = airflow.home / "origin"
    repo = Repo(origin / "assets_repo", str(airflow.home / "metapipe/versioned.duckdb"))
    (origin / "dags").mkdir()
    shutil.copy(Path(__file__).parents[2] / "dags/metapipe_dags.py", origin / "dags")
    repo.write({"metapipe.json": {"format": 1, "name": "versioned"}}).model(
        "v.second", "select 'old' as said from v.first"
    )
    repo.model("v.first", "select 1 as n").orchestration(
        "versioned", {"select": "v"}, {"select": "v.second", "pool": "gate"}
    )

    def push(*command: str) -> str:
        git(origin, "add", ".")
        git(origin, *command)
        commit = git(origin, "rev-parse", "HEAD")
        airflow.wait_for(
            lambda: (airflow.api("GET", "dags/versioned") or {}).get("bundle_version") == commit, "the deploy"
        )
        return commit

    def result(run: str) -> tuple[list, set]:
        assert airflow.finish(run)[0] == "success"
        return repo.rows("v.second"), {
            job["commit"] for job in repo.cli("jobs", "--limit", "2", "--json").json
        }

    # An empty pool holds the run between its two tasks.
    airflow.api("POST", "pools", {"name": "gate", "slots": 0})
    old = push("commit", "-qm", "Add the pipeline")
    run = airflow.trigger("versioned")
    airflow.wait_until(run, "v.first", "success")
    repo.model("v.second", "select 'new' as said from v.first")
    new = push("commit", "-qm", "Change it")
    airflow.api("PATCH", "pools/gate", {"pool": "gate", "slots": 1, "include_deferred": False})
    assert result(run) == ([("old",)], {old})
    assert result(airflow.trigger("versioned")) == ([("new",)], {new})
    reverted = push("revert", "--no-edit", "HEAD")
    assert result(airflow.trigger("versioned")) == ([("old",)], {reverted})
