"""The repository as a GitDagBundle: a push is a deploy, and a revert is a rollback."""

import shutil
from pathlib import Path

from tests.support.git import commit, git
from tests.support.postgres import PASSWORD, execute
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
        head = git(origin, "rev-parse", "HEAD")
        airflow.wait_for(
            lambda: (airflow.api("GET", "dags/versioned") or {}).get("bundle_version") == head, "the deploy"
        )
        return head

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


TABLES = """local tables = %s;
local server = 'erp.example.com', db = '%s', schema = 'dbo';
[{server: server, db: db, schema: schema, table: t,
  tags: ['server:' + server, 'db:' + db, 'schema:' + schema, 'table:' + schema + '-' + t]} for t in tables]
"""


def test_a_name_pushed_to_a_template_adds_a_task_and_an_endless_template_stops_no_dag(airflow, postgres):
    url, origin = postgres.new_database(), airflow.home / "origin"
    execute(
        url,
        "create schema dbo;"
        + "".join(
            f"create table dbo.{t} as select 1 as id;" for t in ("customer", "purchase", "vendor", "payment")
        ),
    )
    airflow.api(
        "POST",
        "connections",
        {
            "connection_id": "erp",
            "conn_type": "postgres",
            "host": "127.0.0.1",
            "port": postgres.port,
            "schema": "postgres",
            "login": "tester",
            "password": PASSWORD,
        },
    )
    repo = Repo(origin / "erp/assets_repo", str(airflow.home / "metapipe/erp.duckdb"))
    shutil.copytree(
        Path(__file__).parents[2] / "dags",
        origin / "erp/dags",
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    repo.write(
        {
            "metapipe.json": {"format": 1, "name": "erp"},
            "integrations/erp/settings.json": {"type": "database", "conn_id": "erp"},
        }
    )
    repo.orchestration("erp_all", "tag:schema:dbo").orchestration("erp_vendors", "tag:table:dbo-vendor")

    def deploy(*tables):
        repo.write({"integrations/erp/tables.jsonnet": TABLES % (list(tables), url.rpartition("/")[2])})
        pushed = commit(origin)
        airflow.wait_for(
            lambda: (airflow.api("GET", "dags/erp_all") or {}).get("bundle_version") == pushed, "the deploy"
        )
        return {f"erp.{table}": "success" for table in tables}

    expected = deploy("customer", "purchase", "vendor")
    assert airflow.finish(airflow.trigger("erp_all")) == ("success", expected)
    assert airflow.finish(airflow.trigger("erp_vendors")) == ("success", {"erp.vendor": "success"})
    endless = "std.foldl(function(a, _) std.foldl(function(b, n) b + n, std.range(1, 1e5), a), std.range(1, 1e5), 0)"
    repo.write(
        {"templates/endless.jsonnet": endless, "templates/outside.jsonnet": "import '../../../README.md'"}
    )
    expected = deploy("customer", "purchase", "vendor", "payment")
    assert airflow.finish(airflow.trigger("erp_all")) == ("success", expected)
    assert repo.rows("erp.payment") == [(1,)]

    (errors,) = airflow.wait_for(lambda: airflow.import_errors("git"), "the import error")
    assert (
        "templates/endless.jsonnet:1: error [template-limit]" in errors and "leaves the repository" in errors
    )
    shutil.rmtree(origin / "erp")
    commit(origin)
