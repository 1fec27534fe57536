"""Whatever an engine accepts has no missing column, and the names that the engine gives."""

import duckdb
import msgspec
import pytest

from airflow_metapipe.spec.names import to_column_name
from airflow_metapipe.sql.columns.outline import outline_of
from airflow_metapipe.sql.columns.resolve import resolve
from airflow_metapipe.sql.columns.shapes import Outline
from airflow_metapipe.sql.parse import parse_query
from tests.sql.columns.random_queries import TABLES, RandomQueries

KNOWN = {**TABLES, "s.t": ["a", "b", "st", "l", "j"], "s.u": ["a", "c"]}
ON_BOTH = """\
select s.t.a, (st).x as x, (b), t.l from s.t
select t as whole, count(t.*) over () as n from s.t
select current_date as d, current_user as u, user as v, localtime as w, current_schema as x from s.t
select a + 1 as n from s.t group by n order by n
select distinct on (n) a as n from s.t
select * from s.u right join s.t using (a)
select * from (select b, a from s.t) q natural join s.u
select j.c from (s.t join s.u using (a)) j
select t.b, x.a from ((select 1 a) x join s.t using (a))
select u.c from s.t join s.u join s.u w on u.a = w.a on t.a = u.a
select x, n from s.t, unnest(l) with ordinality z(x, n)
select z as v from s.t, unnest(l) z
select q.n from s.t, lateral (select a as n) q
select * from generate_series(1, 3) g(n)
select * from (values (1, 2)) v(p, q)
with recursive r(n) as (select 1 union select n + 1 from r where n < 2) select * from r
with t as (select c from s.u) select c, (select max(b) from s.t) as m from t
with u as (select 1 as one) select * from (with u as (select one as two from u) select * from u) z
select sum(a) over w as n from s.t window v as (partition by b), w as (v order by a)
select extract(epoch from now()) as e, a::text collate "C" as c, (a > 1) is unknown as u from s.t
select coalesce(j -> 'k', j) as k, j ->> 'k' as v from s.t
select a from s.t union select c from s.u order by a
(select a from s.t) order by b
select a from s.t where exists (select 1 from s.u where c = b and u.a = t.a)
select a, grouping(a) as g from s.t group by rollup (a)
select trim(both 'x' from a::text) as p, substring(a::text from b for 2) as q from s.t"""
ON_DUCKDB = """\
select st.x, t.st.x as y, s.t.st.x as z, memory.s.t.st.x as w, memory.s.t.a from s.t
select x from (select st.* from s.t)
select x from (select unnest(st) as y from s.t)
select x from (select unnest([st], recursive := true) as y from s.t)
select unnest([1, 2]) as n
select rowid, t.rowid as r from s.t
select a + 1 as n, n * 2 as m, alias.m as o from s.t where m > 1 qualify row_number() over (order by o) = 1
select a + 1 as n, (select n) as m from s.t
select sum(a) as n from s.t having n > 1
select a.abs() as n, st.x.abs() as m, z: b from s.t
select a_1 from (select a, a from s.t)
select "count_star()" from (select count(*) from s.t)
select col1 from (values (1, 2))
select range, unnest from range(3), unnest([1])
select a from (select min(columns(*)) from s.u)
select a_x from (select columns('(a)') as "\\1_x" from s.u)
select columns(* exclude (a)) from s.u
select columns(lambda c: c like 'a') from s.u
select * like 'a%' from s.u
select * rename (a as c, c as a) from s.u
select * rename (a as z) from s.u where z > 0
select * rename (nope as z) from s.u
select * rename (a as z) from s.u order by z
select * replace (a + 1 as a), c as d from s.u order by a
select [y + i for y, i in l if y > b] as n, list_reduce(l, lambda p, q: p + q) as m from s.t
select list_transform([st], lambda e: e.x) as n from s.t
select struct_pack(k := a) as n, a::text collate nocase.noaccent as m from s.t order by all
with unused as (select nope from s.t) select 1 as one
select a from s.t window unused as (order by nope)
select "1" from (pivot s.u on a in (1, 2) using sum(c))
select p.one from s.u pivot (sum(c) for a in (1 as one, 2)) p
select k, v from (unpivot s.u on a, c into name k value v)
select k, v from s.u unpivot (v for k in (a, c))
select one from s.t join s.u using (a) pivot (sum(c) for b in (1 as one))
from s.u select #1
from s.u
select column_name from (describe s.u)
select * from s.t positional join s.u
select * from s.t asof join s.u using (a)
select * from s.t anti join s.u on b = c
select a from s.t union by name select c from s.u order by c
select "Order Date", "A-b" from (select a as "order date", b as "A-b" from s.t)
select q.a from q: s.t
select y.x from s.t, unnest([st]) z(y)"""
ON_POSTGRES = """\
select ctid, t.xmin, t.row_to_json from s.t
select count from (select count(*) from s.t) q
select a from (select a::text from s.t) q
select count(*) from s.t order by count
select pg_catalog.abs(a) as n from s.t
select column1 from (values (1)) v
select x from (select (st).* from s.t) q
select x from s.t, unnest(array[st]) z
select key, value from s.t, json_each(j)
select r.k from s.t, json_to_record(j) as r(k int)
select make_interval(days => a) as i, normalize(a::text, nfc) as n from s.t
with recursive p as (select * from q), q as (select 1 as one) select one from p"""
SCHEMA = """create schema s; create type point_x as {struct} (x int); create table s.u (a int, c int);
create table s.t (a int, b int, st point_x, l int[], j json)"""


def resolved(text, known, dialect="duckdb"):
    stored = msgspec.msgpack.encode(outline_of(parse_query(text, dialect, "model.sql")))
    return resolve(msgspec.msgpack.decode(stored, type=Outline), known)


def assert_agrees(text, names, dialect="duckdb"):
    full = resolved(text, KNOWN, dialect)
    partly = [resolved(text, known, dialect) for known in ({}, {"shop.orders": TABLES["shop.orders"]})]
    for result in (full, *partly):
        assert result.missing == [], text
        assert result.names in (None, [to_column_name(name) for name in names]), text
        assert all(use.column in KNOWN[use.table] for use in result.uses), text
        assert set(result.uses) <= set(full.uses), text
    return full


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect() as connection:
        connection.execute(SCHEMA.format(struct="struct") + "; create schema shop; create schema crm")
        for table, columns in TABLES.items():
            connection.execute(f"create table {table} ({', '.join(f'{c} int' for c in columns)})")
        yield connection


@pytest.mark.parametrize("text", f"{ON_BOTH}\n{ON_DUCKDB}".splitlines())
def test_duckdb_syntax(engine, text):
    assert_agrees(text, engine.sql(text).columns)


def test_postgres_syntax(postgres):
    import psycopg

    with psycopg.connect(postgres.new_database()) as connection:
        connection.execute(SCHEMA.format(struct=""))
        for text in f"{ON_BOTH}\n{ON_POSTGRES}".splitlines():
            assert_agrees(text, [column.name for column in connection.execute(text).description], "postgres")


def test_random_queries(engine):
    seeds = range(600)
    valid = complete = broken = caught = 0
    for seed in seeds:
        text, _ = RandomQueries(seed).query()
        try:
            names = engine.sql(text).columns
        except duckdb.Error as failure:
            if "Referenced column" in str(failure) or "does not have a column named" in str(failure):
                broken += 1
                caught += bool(resolved(text, KNOWN).missing)
            continue
        valid += 1
        complete += assert_agrees(text, names).is_complete
    # Saying nothing at all would be safe too.
    assert valid > len(seeds) / 4 and complete > valid / 2 and caught > broken / 2
