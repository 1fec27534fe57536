import pytest

from tests.records.market import market, rows_of, violations


def test_own_fields_win_over_mixins_and_those_over_the_parent(repo):
    feeds = {
        name: rows_of("id integer, a integer, b integer, c integer", (1, n, n, n), (2, -n, n, n))
        for name, n in (("x", 1), ("y", 5))
    }
    money = {"type": "integer", "consolidate": "sum", "raw_validators": [{"type": "range", "min": 0}]}
    parent = {
        "identity": ["id"],
        "templates": {"money": money},
        "points": {"id": {"type": "integer"}, **{name: {"template": "money"} for name in "abc"}},
    }
    market(repo, {}, feeds).write(
        {
            "schemas/Instrument/settings.json": parent,
            "schemas/audited/settings.json": {
                "points": {"b": {"consolidate": "min"}, "c": {"consolidate": "min"}}
            },
            "schemas/quote/settings.json": {
                "extends": "instrument",
                "mixins": ["audited"],
                "points": {"C": {"consolidate": "max"}},
            },
        }
    )

    assert repo.diagnostics() == []
    repo.build()
    assert repo.rows("market.quotes") == [(1, 6, 1, 5)]
    assert violations(repo, "identity, point") == [("2", "a"), ("2", "a")]
    repo.write({"schemas/audited/settings.json": {"extends": "quote"}})
    assert {found["code"] for found in repo.diagnostics()} == {"cycle"}
    assert "builds on itself" in repo.error("market.quotes")


def point(**fields):
    return {"points": {"id": {"type": "integer"}, "p": fields}}


@pytest.mark.parametrize("is_used", [True, False])
@pytest.mark.parametrize(
    ("schema", "code", "on_line"),
    [
        ({"extends": "quot"}, "unknown-schema", "extends"),
        ({"mixins": ["quote"]}, "cycle", "quote"),
        ({"identity": ["isin"]}, "unknown-point", "isin"),
        (point(description="x"), "missing-field", '"p"'),
        (point(type="money"), "invalid-value", "money"),
        (point(template="mony"), "unknown-template", "mony"),
        ({"templates": {"t": {"template": "t"}}, **point(template="t")}, "cycle", "template"),
        (point(type="string", consolidate="mean"), "unsuitable-rule", "mean"),
        (point(type="integer", raw_processors=[{"type": "trim"}]), "unsuitable-rule", "{"),
        (point(type="string", processors=[{"type": "replace", "find": "a"}]), "missing-field", "{"),
        (point(type="date", validators=[{"type": "range", "min": 5}]), "unsuitable-rule", "{"),
        (point(type="integer", processors=[{"type": "default", "value": 1.5}]), "unsuitable-rule", "{"),
        (point(type="float", raw_validators=[{"type": "feed_spread", "max": "5%"}]), "unsuitable-rule", "{"),
        (point(type="float", validators=[{"type": "expression", "expression": "q > 0"}]), "unknown-point", "q > 0"),
        (point(type="float", validators=[{"type": "relationship", "to": "no.such"}]), "unknown-table", "{"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_schema_is_reported_once_on_its_line(repo, schema, code, on_line, is_used):
    if is_used:
        market(repo, {}, {"a": "select 1 as id"})
    repo.write(
        {"schemas/quote/settings.json": {"identity": "id", "points": {"id": {"type": "integer"}}} | schema}
    )

    (found,) = repo.diagnostics()
    assert (found["code"], found["path"]) == (code, "schemas/quote/settings.json")
    assert on_line in (repo.root / found["path"]).read_text().splitlines()[found["line"] - 1]


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"schema": "quotes"}, "unknown-schema"),
        ({"feeds": [{"from": "feed.b"}]}, "unknown-table"),
        ({"feeds": [{"from": "feed.a", "map": {"prize": "id"}}]}, "unknown-point"),
        ({"feeds": [{"from": "feed.a", "map": {"id": "key"}}]}, "unknown-column"),
        ({"feeds": [{"from": "feed.a"}, {"from": "feed.a"}]}, "invalid-value"),
        ({"strategy": "append", "cursor": "id"}, "invalid-value"),
    ],
)
def test_a_mistake_in_the_table(repo, settings, code):
    path = "models/market/quotes/settings.json"
    market(repo, {}, {"a": "select 1 as id"}).write(
        {path: {"schema": "quote", "feeds": [{"from": "feed.a"}]} | settings}
    )

    assert [(found["code"], found["path"]) for found in repo.diagnostics()] == [(code, path)]


def test_each_point_has_its_feeds_columns_as_its_lineage(repo):
    feeds = {"a": "select 1 as id, 2 as px, 3 as other", "b": "select 1 as id, 2 as price"}
    market(repo, {"price": {"type": "integer"}}, feeds, each={"a": {"map": {"price": "px"}}})

    assert sorted(map(" ".join, repo.cli("lineage", "--columns", "--json").json["edges"])) == [
        "feed.a.id market.quotes.id",
        "feed.a.px market.quotes.price",
        "feed.b.id market.quotes.id",
        "feed.b.price market.quotes.price",
    ]
