import subprocess
import sys

import pytest
from sqlglot import exp
from sqlglot.lineage import lineage

from airflow_metapipe.sql.columns.outline import outline_of, outline_of_condition
from airflow_metapipe.sql.columns.resolve import resolve
from airflow_metapipe.sql.parse import parse_condition, parse_query

KNOWN = {"shop.orders": ["id", "customer", "amount", "tags"], "shop.customers": ["customer", "name", "größe"]}


def resolved(text, known=KNOWN):
    return resolve(outline_of(parse_query(text, "duckdb", "model.sql")), known)


def sources(text, known=KNOWN):
    return {
        c.name: " ".join(f"{t[5:]}.{name}" for t, name in c.sources) for c in resolved(text, known).columns
    }


@pytest.mark.parametrize(
    "text",
    [
        "with orders as (select id, amount * 2 as twice from shop.orders) select twice + id as n from orders",
        "select o.*, c.name from shop.orders o join shop.customers c on o.customer = c.customer",
        "select id as n, amount from shop.orders union all select customer, name from shop.customers",
        "select * exclude (tags) replace (amount + id as amount) from (select * from shop.orders) q",
        "select (select max(name) from shop.customers c where c.customer = o.id) as top from shop.orders o",
        "select amount + 1 as more, more * id as most from shop.orders",
    ],
)
def test_sources_agree_with_sqlglot(text):
    schema = {"shop": {table[5:]: dict.fromkeys(columns, "int") for table, columns in KNOWN.items()}}
    assert resolved(text).is_complete
    for name, found in sources(text).items():
        leaves = [
            n for n in lineage(name, text, schema, dialect="duckdb").walk() if type(n.source) is exp.Table
        ]
        assert set(found.split()) == {f"{n.source.name}.{n.name.rpartition('.')[2]}" for n in leaves}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'select "Größe" as "Shoe Size", NAME from Shop.Customers',
            {"shoe_size": "customers.größe", "name": "customers.name"},
        ),
        (
            "select customer from shop.orders right join shop.customers using (customer)",
            {"customer": "customers.customer"},
        ),
        (
            "select customer from shop.orders natural full join shop.customers",
            {"customer": "customers.customer orders.customer"},
        ),
        (
            "select id from shop.orders union by name select name, customer as id from shop.customers",
            {"id": "customers.customer orders.id", "name": "customers.name"},
        ),
        ("select id from shop.orders except select customer from shop.customers", {"id": "orders.id"}),
        ("select tag from shop.orders, unnest(tags) t(tag)", {"tag": "orders.tags"}),
        ("select [id + amount for id in tags] as n from shop.orders", {"n": "orders.amount orders.tags"}),
        (
            "select sum(amount) over w as n from shop.orders window w as (order by id)",
            {"n": "orders.amount orders.id"},
        ),
        (
            "with recursive r(a, b) as (select id, amount from shop.orders union select b, a from r) "
            "select a from r",
            {"a": "orders.amount orders.id"},
        ),
        (
            "select to_json(q) as n from (select id, amount from shop.orders) q",
            {"n": "orders.amount orders.id"},
        ),
    ],
)
def test_sources(text, expected):
    assert sources(text) == expected


def test_a_star_passes_a_table_whose_columns_are_unknown():
    result = resolved("with o as (select * from shop.orders) select * exclude (tags), id + 1 as n from o", {})
    assert (result.names, result.passed) == (None, [("shop.orders", ["tags"])])
    assert result.sources_of("amount") == [("shop.orders", "amount")]
    assert result.sources_of("n") == [("shop.orders", "id")]
    assert result.sources_of("tags") == []


@pytest.mark.parametrize("known", [KNOWN, {}])
def test_uses_reach_through_stars_into_every_clause(known):
    text = """with o as (select * from shop.orders)
        select c.name from o
        join shop.customers c using (customer)
        where o.amount > 0
        order by o.id"""
    assert resolved(text, known).uses == [
        ("shop.customers", "customer", 3),
        ("shop.customers", "name", 2),
        ("shop.orders", "amount", 4),
        ("shop.orders", "customer", 3),
        ("shop.orders", "id", 5),
    ]


def test_a_name_that_either_of_two_unknown_tables_may_have_is_left_alone():
    result = resolved("select amount from shop.orders, shop.customers", {})
    assert (result.columns, result.uses, result.missing) == ([("amount", [], None)], [], [])


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("select id,\namout from shop.orders", ("amout", 2, "amount")),
        ("select sum(amout) as amout from shop.orders", ("amout", 1, "amount")),
        ("select o.name from shop.orders o, shop.customers", ("name", 1, None)),
        ("select x.id from shop.orders o", ("x.id", 1, "o.id")),
        ("with o as (select id from crm.unknown)\nselect amount from o", ("amount", 2, None)),
        ("select * exclude (tag) from shop.orders", ("tag", 1, "tags")),
        ("select 1 from shop.orders join shop.customers using (id)", ("id", 1, None)),
        ("select customer from shop.orders group by 1 having sum(amout) > 0", ("amout", 1, "amount")),
    ],
)
def test_missing_columns(text, missing):
    assert resolved(text).missing == [missing]


def test_types_that_are_certain():
    text = """with t as (select count(*) as n, max(id)::date as day, 'a' word, sum(id) s from shop.orders)
        select n, day, word, s, true as yes from t union all select 1, 'x'::date, 2, 3, false"""
    assert [column.type for column in resolved(text).columns] == ["integer", "date", None, None, "boolean"]


def test_a_condition_is_read_against_its_table():
    condition = parse_condition("orders.amount > :least\nand custmer = 1", "duckdb", "settings.json", 7)
    result = resolve(outline_of_condition(condition, "shop.orders"), KNOWN)
    assert (result.uses, result.missing) == ([("shop.orders", "amount", 7)], [("custmer", 8, "customer")])


def test_long_generated_queries():
    unions = " union all ".join(["select id from shop.orders"] * 1200)
    steps = ", ".join(f"s{n + 1} as (select id from s{n})" for n in range(1200))
    assert sources(f"with s0 as ({unions}), {steps} select * from s1200") == {"id": "orders.id"}


def test_resolving_needs_no_parser():
    code = "import sys, airflow_metapipe.sql.columns.resolve; sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
