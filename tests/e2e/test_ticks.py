"""What happens at a schedule's ticks. The stories all run at once, on one-minute schedules."""

from datetime import datetime, timedelta

import pytest

EVERY_MINUTE = {"cron": "* * * * *"}
NAP = "select :n as n, sleep_ms(:ms) as nap"
DAGS = ("forced", "retrying", "unforced", "sharing_a", "sharing_b")


def moment(text):
    return datetime.fromisoformat(text)


def jobs_of(repo, node, run):
    return [job for job in repo.cli("jobs", node, "--json").json if job["run_id"] == run["dag_run_id"]]


@pytest.fixture(scope="module")
def repos(airflow):
    forced = (
        airflow.new_repo("forced", vars={"ms": 600_000, "n": 2})
        .model("f.slow", NAP)
        .model("f.next", "from f.slow")
    )
    forced.build("*", "--var", "ms=0", "--var", "n=1")
    emails = [{"to": ["forced@example.com"], "watch": "f.slow"}]
    slow = {"select": "f.slow", "skip_on_failure": True}
    forced.orchestration("forced", "f", slow, schedule=EVERY_MINUTE, force_schedule=True, emails=emails)

    retrying = airflow.new_repo("retrying", vars={"ms": 600_000, "n": 1}).model("r.t", NAP)
    node = {"select": "r.t", "timeout": "2s", "retries": 5, "retry_delay": "1h"}
    retrying.orchestration("retrying", node, schedule=EVERY_MINUTE, force_schedule=True)

    # Only the first run is slow: it lasts past two more ticks.
    first_is_slow = (
        "select sleep_ms(case when count(*) = 0 then 122000 else 0 end) as nap from _metapipe.nodes"
    )
    unforced = airflow.new_repo("unforced", external_schemas=["_metapipe"]).model("u.t", first_is_slow)
    unforced.orchestration("unforced", "u.t", schedule=EVERY_MINUTE)

    sharing = airflow.new_repo("sharing").csv("source.t", "n\n1\n")
    sharing.write({"integrations/source/settings.json": {"type": "files", "min_interval": "2m"}})
    for name in "ab":
        sharing.model(f"shared.{name}", "select n, :interval_end - :interval_start as span from source.t")
        sharing.orchestration(f"sharing_{name}", f"+shared.{name}", schedule=EVERY_MINUTE)

    found = {repo.root.name: airflow.deploy(repo) for repo in (forced, retrying, unforced, sharing)}
    for dag in DAGS:
        airflow.unpause(dag)
    return found


def first_runs(airflow, dag, count, ended=None):
    """Waits until that many runs have begun and `ended` of them have ended."""

    def runs():
        begun = [run for run in airflow.runs(dag) if run["start_date"] and run["run_type"] == "scheduled"]
        return (
            begun[:count] if len(begun) >= count and all(run["end_date"] for run in begun[:ended]) else None
        )

    return airflow.wait_for(runs, f"{count} runs of {dag}", seconds=420)


def stop(airflow, dag):
    airflow.api("PATCH", f"dags/{dag}", {"is_paused": True})
    for run in airflow.runs(dag):
        if not run["end_date"]:
            airflow.api("PATCH", run["path"], {"state": "failed"})


def test_a_forced_schedule_stops_the_old_run_at_the_tick(airflow, repos):
    old, new = first_runs(airflow, "forced", 2, ended=1)
    stop(airflow, "forced")
    assert old["state"] == "failed"
    assert moment(new["logical_date"]) <= moment(old["end_date"]) <= moment(new["start_date"])
    assert repos["forced"].rows("f.slow", "n") == repos["forced"].rows("f.next", "n") == [(1,)]
    (job,) = jobs_of(repos["forced"], "f.slow", old)
    assert (job["status"], job["step"]) == ("canceled", "materialize")
    (mail,) = [
        m
        for m in airflow.mailbox.to("forced@example.com")
        if old["dag_run_id"] in m.get_body(["plain"]).get_content()
    ]
    assert mail["Subject"] == "[forced] f.slow was overridden by the next scheduled run"


def test_an_overridden_task_that_waits_to_retry_never_comes_back_to_life(airflow, repos):
    old, _ = first_runs(airflow, "retrying", 2, ended=1)
    stop(airflow, "retrying")
    assert (old["state"], airflow.states(old["path"])) == ("failed", {"r.t": "failed"})
    assert [job["status"] for job in jobs_of(repos["retrying"], "r.t", old)] == ["canceled", "invalid"]


def test_two_orchestrations_load_a_shared_source_once_per_min_interval(airflow, repos):
    repo = repos["sharing"]
    runs = [run for dag in ("sharing_a", "sharing_b") for run in first_runs(airflow, dag, 3)]
    assert {run["state"] for run in runs} == {"success"}
    assert repo.query("select span from shared.a") == [{"span": "00:01:00"}]
    first = min(moment(run["logical_date"]) for run in runs)
    jobs = repo.cli("jobs", "source.t", "--json").json
    loads = sorted(
        moment(job["run_id"].removeprefix("scheduled__")) - first for job in jobs if job["status"] == "valid"
    )
    assert loads[:2] == [timedelta(0), timedelta(minutes=2)]
    assert sum(job["status"] == "skipped" for job in jobs) >= 3
    stop(airflow, "sharing_b")
    assert airflow.finish(airflow.trigger("sharing_a"))[1]["source.t"] == "success"
    stop(airflow, "sharing_a")


def test_unforced_the_old_run_finishes_and_exactly_one_follows(airflow, repos):
    old, following, third = first_runs(airflow, "unforced", 3, ended=2)
    stop(airflow, "unforced")
    assert (old["state"], following["state"]) == ("success", "success")
    assert (
        moment(old["logical_date"]) + timedelta(minutes=2)
        <= moment(old["end_date"])
        <= moment(following["start_date"])
    )
    assert moment(following["logical_date"]) < moment(old["end_date"]) < moment(third["logical_date"])
