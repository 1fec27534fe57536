"""Each type of test: what passes, what fails, and what NULL does. The counts hold on both warehouses."""

from datetime import UTC, datetime, timedelta

import pytest


def counts(repo, sql, cases):
    """Runs all cases on one model, and compares each one's failing rows."""
    repo.model("m.t", sql, [{**test, "severity": "warn"} for test, _ in cases])
    results = repo.build()["m.t"]["tests"]
    found = [(test, r["failing_rows"], r["status"]) for (test, _), r in zip(cases, results, strict=True)]
    assert found == [(test, count, "warn" if count else "pass") for test, count in cases]
    assert all(bool(result["sample"]) == bool(result["failing_rows"]) for result in results)


def on(column, type_, **options):
    return {"type": type_, "column": column, **options}


def test_each_type_passes_fails_and_meets_null(any_repo):
    any_repo.csv("shop.parents", "id,other\n1,1\n2,1\n3,\n,4\n")
    rows = "select * from (values (1, 1, 1), (2, 9, null), (3, 9, null)) v(good, bad, empty)"
    types = [
        ({"type": "not_null"}, 0, 2),
        ({"type": "unique"}, 2, 0),
        ({"type": "accepted_values", "values": [1, 2, 3]}, 2, 0),
        ({"type": "relationship", "to": "shop.parents", "to_column": "id"}, 2, 0),
        ({"type": "range", "min": 1, "max": 3}, 2, 0),
        ({"type": "pattern", "regex": "^[1-3]$"}, 2, 0),
    ]
    cases = [
        (test | {"column": column}, count)
        for test, bad, empty in types
        for column, count in (("good", 0), ("bad", bad), ("empty", empty))
    ]
    for column, count in (("good", 0), ("bad", 2)):
        cases += [({"type": "sql", "sql": f"select * from m.t where {column} > 3"}, count)]
        cases += [({"type": "expression", "expression": f"m.t.{column} <= 3 -- why"}, count)]
    cases += [
        ({"type": "sql", "sql": "select empty from m.t where empty is null"}, 2),
        ({"type": "sql", "sql": "select good from m.t", "where": "good > 1"}, 2),
        ({"type": "expression", "expression": "empty <= 3"}, 2),
        ({"type": "expression", "expression": "good >= (select max(good) from m.t)"}, 2),
        ({"type": "row_count", "min": 3, "max": 3}, 0),
        ({"type": "row_count", "max": 1}, 2),
        ({"type": "row_count", "min": 2, "where": "empty > 0"}, 1),
        ({"type": "unique", "columns": ["good", "bad"]}, 0),
        ({"type": "unique", "columns": ["bad", "empty"]}, 0),
        ({"type": "not_null", "columns": ["good", "empty"]}, 2),
        (on("bad", "unique", where="good < 3"), 0),
        (on("empty", "not_null", where="good = 1 or good = 2"), 1),
        (on("bad", "relationship", to="m.t", to_column="good"), 2),
        (
            {
                "type": "relationship",
                "columns": ["good", "bad"],
                "to": "shop.parents",
                "to_column": ["id", "other"],
            },
            2,
        ),
    ]
    counts(any_repo, rows, cases)


def test_repeated_ids_are_found_wherever_they_lie(any_repo):
    ids = [-(2**63) + 1, -33, -32, -1, 0, 31, 32, 63, 64, 2**63 - 1]
    rows = ", ".join(f"(cast({id_} as bigint), {at})" for at, id_ in enumerate(ids + ids))
    cases = [(on("id", "unique", where=f"n < 10 or n = {10 + at}"), 2) for at in range(10)]
    counts(
        any_repo, f"select * from (values {rows}) v(id, n)", [*cases, (on("id", "unique", where="n < 10"), 0)]
    )


def test_recency_looks_at_the_newest_value_in_the_repositorys_zone(any_repo):
    any_repo.write({"metapipe.json": {"format": 1, "name": "acme", "timezone": "Etc/GMT-9"}})
    moment = datetime.now(UTC) - timedelta(hours=2)
    local = (moment + timedelta(hours=9)).replace(tzinfo=None)
    rows = f"""select timestamptz '{moment}' as zoned, timestamp '{local}' as plain, date '{local.date()}' as d,
        cast(null as timestamp) as empty union all select null, timestamp '2001-01-01', null, null"""
    cases = [
        (on(name, "recency", max_age=age), n)
        for name in ("zoned", "plain")
        for age, n in (("3h", 0), ("1h", 1))
    ]
    cases += [(on("d", "recency", max_age="3h"), 0), (on("empty", "recency", max_age="9d"), 1)]
    cases += [(on("zoned", "range", min=str(local), max=str(local)), 0)]
    cases += [(on("plain", "range", min=str(moment), max=str(moment)), 1)]
    counts(any_repo, rows, cases)


def test_exclusive_ranges_counts_every_row_that_overlaps(any_repo):
    rooms = {
        "touching": ([(1, 2), (2, 3), (3, 3), (3, "null")], 0),
        "nested": ([(1, 9), (2, 3), (4, 5), (9, 10)], 3),
        "same": ([(1, 2), (1, 2)], 2),
        "open_end": ([(1, "null"), (5, 6), (7, 8), (0, 1)], 3),
        "open_start": ([("null", 1), ("null", 2), (2, 3)], 2),
        "inverted": ([(5, 1), (0, 9)], 1),
        "no_range": ([("null", "null"), (1, 2)], 0),
    }
    rows = ", ".join(f"('{room}', {a}, {b})" for room, (ranges, _) in rooms.items() for a, b in ranges)
    test = {"type": "exclusive_ranges", "lower": "starts", "upper": "ends"}
    cases = [(test | {"where": f"room = '{room}'"}, count) for room, (_, count) in rooms.items()]
    cases += [(test | {"partition_by": "room"}, 11)]
    counts(any_repo, f"select * from (values {rows}) v(room, starts, ends)", cases)


def test_text_meets_numbers_and_nan_lies_in_no_range(any_repo):
    any_repo.model("m.p", "select 7 as id, '7' as code, 1.50 as price")
    rows = """select code, n, cast(x as double) as x, cast(x as real) as small, flag from (values
        ('7', 7, '0.1', true), ('007', 8, 'NaN', false), ('1.5', 7, '1', true), ('B', 7, 'Infinity', null),
        (null, null, null, null)) v(code, n, x, flag)"""
    cases = [
        (on("code", "accepted_values", values=[7, 1.5, "B"]), 1),
        (on("n", "accepted_values", values=["7", "n/a"]), 1),
        (on("n", "accepted_values", values=["n/a"]), 4),
        (on("flag", "accepted_values", values=["true"]), 1),
        (on("small", "accepted_values", values=[0.1, 1]), 2),
        (on("code", "range", max=10), 1),
        (on("code", "range", min=2), 2),
        (on("code", "range", max="a"), 0),
        (on("n", "range", min="7", max=7.5), 1),
        (on("x", "range", min=0), 1),
        (on("small", "range", max=0.1), 3),
        (on("x", "pattern", regex="^1$"), 3),
        (on("code", "relationship", to="m.p", to_column="id"), 3),
        (on("code", "relationship", to="m.p", to_column="price"), 3),
        (on("n", "relationship", to="m.p", to_column="code"), 1),
    ]
    counts(any_repo, rows, cases)


def test_json_is_judged_by_its_value(any_repo):
    values = ['"a"', "5", "null", '{"a": 1, "b": 2}', '{"b":2,"a":1}']
    rows = ", ".join(f"('{value}')" for value in values)
    cases = [
        (on("j", "not_null"), 1),
        (on("j", "unique"), 2),
        (on("j", "accepted_values", values=["a", 5]), 2),
        (on("j", "range", min=5), 3),
        (on("j", "pattern", regex="^a$"), 3),
    ]
    counts(any_repo, f"select cast(j as json) as j from (values {rows}) v(j)", cases)


def test_patterns_mean_the_same_on_each_warehouse(any_repo):
    texts = ["abc", "a\nc", "äbc", "٣", "3", "ab c", "abc\n", "it's", "a\\b", "a-]"]
    matches = {
        r"^a.c$": ["abc"],
        r"(?s)^a.c$": ["abc", "a\nc"],
        r"^\w+$": ["abc", "3"],
        r"^\d$": ["3"],
        r"^[^\W\d]+\z": ["abc"],
        r"^\D$": ["٣"],
        r"\bbc": ["äbc"],
        r"\Bc": ["abc", "äbc", "abc\n"],
        r"(?i)^ÄB": ["äbc"],
        r"^(?<word>[[:alpha:]]{2})\s": ["ab c"],
        r"'|\\": ["it's", "a\\b"],
        r"[\]-]{2}?$": ["a-]"],
    }
    rows = ", ".join("('" + text.replace("'", "''") + "')" for text in texts)
    cases = [(on("s", "pattern", regex=regex), len(texts) - len(found)) for regex, found in matches.items()]
    counts(any_repo, f"select * from (values {rows}) v(s)", cases)


def test_a_column_that_is_still_empty_has_no_type_to_clash_with(any_repo):
    tests = [
        on("day", "range", min="2026-01-01"),
        on("day", "range", min=0),
        on("day", "relationship", to="s.t", to_column="id"),
    ]
    any_repo.csv("s.t", "id,day\n1,\n", tests)
    assert [test["status"] for test in any_repo.build()["s.t"]["tests"]] == ["pass"] * 3


@pytest.mark.parametrize(
    ("test", "words"),
    [
        (on("a", "pattern", regex="(a"), "not a regular expression"),
        (on("a", "pattern", regex="a(?=b)"), "look-around"),
        (on("a", "pattern", regex="a{300}"), "counts above 255"),
        (on("a", "range", min=10, max=9), 'above "max"'),
        (on("a", "range", min="2026-02-01", max="2026-01-01"), 'above "max"'),
        (on("a", "range", min=1, max="2026-01-01"), "same kind"),
        (on("a", "range", min=True), "not a bound"),
        (on("a", "range"), 'needs "min" or "max"'),
        (on("a", "recency", max_age="1d", tolerate=1), "no meaning"),
        (on("a", "relationship", to="s.nothing"), "no table s.nothing"),
        (on("a", "unique", tolerate="101%"), "percentage"),
        ({"type": "row_count", "min": 2, "max": 1}, 'above "max"'),
        ({"type": "expression", "expression": "a >"}, "not valid SQL"),
        ({"type": "sql", "sql": "delete from s.t"}, "changes the database"),
    ],
)
def test_a_test_that_makes_no_sense_is_a_diagnostic(repo, test, words):
    (found,) = repo.csv("s.t", "a\n1\n", [test]).diagnostics()
    assert (found["severity"], found["path"]) == ("error", "integrations/s/t/tests.json")
    assert words in found["message"]
    assert found["line"] > 1


def test_tests_that_differ_only_in_case_are_counted_apart(repo):
    cases = [({"type": "expression", "expression": f"s = '{letter}'"}, n) for n, letter in enumerate("aA")]
    counts(repo, "select 'a' as s", cases)
