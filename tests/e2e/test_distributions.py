import json
import sqlite3
from contextlib import closing

from tests.records.market import market, rows_of


def test_a_distribution_sends_no_violated_block_to_any_of_its_sinks(airflow):
    repo = airflow.new_repo("distributing")
    database = repo.root / "desk.db"
    sqlite3.connect(database).close()
    airflow.api(
        "POST", "connections", {"connection_id": "desk", "conn_type": "sqlite", "host": str(database)}
    )
    price = {"type": "integer", "consolidate": "mean", "raw_validators": [{"type": "range", "min": 0}]}
    price["validators"] = [{"type": "feed_spread", "max": 3}]
    columns = "id integer, price text, note text"
    feeds = {
        "a": rows_of(
            columns, (1, 4, "fine"), (2, -1, "raw"), (3, 1, "spread"), (4, "?", "type"), (5, 50, "dear")
        ),
        "b": rows_of(columns, (1, 6, "fine"), (3, 9, "spread")),
    }
    # Each is due every other minute, so two runs in a row take both.
    crons = ["0-58/2 * * * *", "1-59/2 * * * *"]
    to = [
        {"export": "outbox", "target": {"path": "cheap.json"}},
        {"export": "desk", "target": {"table": "cheap"}},
        {"export": "void"},
    ]
    market(repo, {"price": price, "note": {"type": "string"}}, feeds).write(
        {
            "collections/cheap/settings.json": {"from": "market.quotes", "where": "price < 10"},
            "exports/outbox/settings.json": {"type": "files", "path": "out"},
            "exports/desk/settings.json": {"type": "database", "conn_id": "desk"},
            "exports/void/settings.json": {"type": "null"},
            "distributions/morning/settings.json": {"from": "cheap", "columns": ["id", "price"], "schedule": {"cron": crons}, "to": to},
        }
    ).build("+market")  # fmt: skip
    airflow.deploy(repo)
    airflow.unpause("morning")

    runs = airflow.wait_for(lambda: len(found := airflow.runs("morning")) > 1 and found[:2], "two ticks")
    tasks = dict.fromkeys(("outbox.morning", "desk.morning", "void.morning"), "success")
    assert [(run["run_type"], *airflow.finish(run["path"])) for run in runs] == [
        ("scheduled", "success", tasks)
    ] * 2
    airflow.api("PATCH", "dags/morning", {"is_paused": True})
    assert {int(run["run_after"][14:16]) % 2 for run in runs} == {0, 1}
    assert json.loads((repo.root / "out/cheap.json").read_text()) == [{"id": 1, "price": 5}]
    with closing(sqlite3.connect(database)) as desk:
        assert desk.execute("select * from cheap").fetchall() == [(1, 5)]
    assert {job["rows"] for job in repo.cli("jobs", "void", "--json").json if job["status"] == "valid"} == {1}
