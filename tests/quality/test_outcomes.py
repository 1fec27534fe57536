"""What a failing test does to its job, and what it shows."""

import json

import pytest

from airflow_metapipe.warehouse.engine import Engine

PEOPLE = "id,email\n1,kim@example.com\n2,lee@example.com\n"
SENSITIVE = [{"name": "email", "sensitive": True}]


def test_a_duplicate_of_an_earlier_load_fails_unique_and_nothing_is_published(any_repo):
    settings = {"strategy": "append", "cursor": "seq", "tests": [{"type": "unique", "column": "id"}]}
    any_repo.csv("shop.orders", "id,seq\n7,1\n8,2\n", **settings).build()
    job = any_repo.csv("shop.orders", "id,seq\n7,3\n9,4\n", **settings).run()["shop.orders"]
    assert (job["status"], job["step"], job["error"]) == ("invalid", "tests", "unique(id) failed on 2 rows")
    assert sorted(row["seq"] for row in job["tests"][0]["sample"]) == [1, 3]
    assert any_repo.rows("shop.orders") == [(7, 1), (8, 2)]
    assert any_repo.cli("jobs", "--json").json[0]["tests"] == job["tests"]


def test_tolerance_and_severity_decide_the_status(repo):
    test = {"type": "range", "column": "n", "min": 2}
    options = [
        {"tolerate": 2},
        {"tolerate": 1, "severity": "warn", "name": "few small ones"},
        {"tolerate": "20%"},
        {"tolerate": "20%", "where": "n < 9", "severity": "warn"},
    ]
    job = repo.model("m.t", "select range as n from range(10)", [test | each for each in options]).build()[
        "m.t"
    ]
    assert [(t["status"], t["failing_rows"]) for t in job["tests"]] == [("pass", 2), ("warn", 2)] * 2
    assert job["warnings"][0] == "few small ones failed on 2 rows"


def test_the_terminal_shows_the_count_and_five_rows(repo):
    repo.model("m.t", "select range as n from range(2000)", [{"type": "range", "column": "n", "max": -1}])
    result = repo.cli("run", "m.t")
    assert result.code == 1
    assert "2,000 failing rows" in result.out + result.err
    assert (result.out + result.err).count('{"n": ') == 5


def test_row_level_tests_and_the_contract_share_one_scan(repo, monkeypatch):
    tests = [
        {"type": "not_null", "column": "id"},
        {"type": "pattern", "column": "email", "regex": "@", "where": "id > 0"},
        {"type": "expression", "expression": "id < 5"},
        {"type": "row_count", "min": 1},
    ]
    contract = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "t", "version": "1"}
    contract["schema"] = [{"name": "t", "properties": [{"name": "email", "required": True}]}]
    repo.csv("s.t", PEOPLE, tests).write({"integrations/s/t/contract.json": contract})
    queries, fetch = [], Engine.fetch
    monkeypatch.setattr(
        Engine, "fetch", lambda self, query: queries.append(query.sql()) or fetch(self, query)
    )
    repo.build()
    (scan,) = [query for query in queries if 'AS "t"' in query]
    assert scan.upper().count("COUNT") == 5


def test_a_table_that_a_test_reads_is_built_first(any_repo):
    tests = [
        {"type": "relationship", "column": "id", "to": "z.parents"},
        {"type": "sql", "sql": "select * from a.t where id not in (select id from z.others)"},
    ]
    any_repo.csv("a.t", "id\n1\n", tests).csv("z.parents", "id\n1\n").csv("z.others", "id\n1\n")
    assert "Run `metapipe run +a.t`" in any_repo.error("a.t")
    jobs = any_repo.build("+a.t")
    assert max(jobs["z.parents"]["ended"], jobs["z.others"]["ended"]) <= jobs["a.t"]["started"]


def test_a_test_on_a_table_downstream_waits_for_the_second_run(repo):
    repo.csv("s.t", "id\n1\n", [{"type": "relationship", "column": "id", "to": "m.copy"}])
    repo.model("m.copy", "select * from s.t")
    assert "m.copy is built after this table" in repo.build()["s.t"]["warnings"][0]
    assert repo.build()["s.t"]["tests"][0]["status"] == "pass"


def test_sensitive_values_reach_no_sample(any_repo):
    queries = [
        "select * from s.t",
        "select id, upper(email) as shout from s.t",
        "select email as id from s.t",
        "select p from s.t p",
        "select cast(id as text) as id from s.t union all select email from s.t",
        "select id from (select email from s.t) renamed(id)",
        "select email, count(*) as n from s.t group by 1",
    ]
    tests = [{"type": "sql", "sql": sql, "severity": "warn"} for sql in queries]
    any_repo.csv(
        "s.t",
        PEOPLE,
        [{"type": "range", "column": "id", "min": 2, "severity": "warn"}, *tests],
        columns=SENSITIVE,
    )
    jobs = any_repo.model("m.other", "select 1 as id", tests).build()
    assert "example.com" not in json.dumps(jobs).lower()
    samples = [test["sample"][0] for test in jobs["s.t"]["tests"]]
    assert samples[:3] == [{"id": 1, "email": "***"}] * 2 + [{"id": 1, "shout": "***"}]
    assert samples[-1] == {"email": "***", "n": 1}


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ({"type": "unique", "column": "emial"}, 'Did you mean "email"?'),
        ({"type": "relationship", "column": "id", "to": "s.t", "to_column": "idd"}, 'Did you mean "id"?'),
        ({"type": "range", "column": "id", "min": "soon"}, "can't be compared"),
        ({"type": "recency", "column": "id", "max_age": "1d"}, "date or timestamp"),
        ({"type": "not_null", "column": "id", "where": "nothing > 1"}, "nothing"),
        ({"type": "expression", "expression": "id + 1"}, "not true or false"),
        ({"type": "expression", "expression": "cast(email as integer) > 0"}, "sensitive"),
        ({"type": "sql", "sql": "select * from s.t where cast(email as date) is null"}, "sensitive"),
    ],
)
def test_a_test_that_cannot_run_is_named_with_its_line(any_repo, test, words):
    tests = [{"type": "not_null", "column": "id"}, test | {"name": "mine"}]
    job = any_repo.csv("s.t", PEOPLE, tests, columns=SENSITIVE).run()["s.t"]
    assert job["step"] == "tests"
    assert job["error"].startswith("integrations/s/t/tests.json:6: mine can't run: ")
    assert words in job["error"]
    assert "kim" not in job["error"]
