"""Consolidates three feeds of 20 points, beside SQL written by hand and pandas.

    python -m benchmarks.consolidation [ROWS [ROUNDS]]

Each is a process of its own that reads the feeds from a DuckDB file, and leaves there the table, its raw
blocks and its violations. Unlike metapipe, the peers may assume that no feed repeats an identity.
"""

import json
import os
import shutil
import statistics
import sys
from collections import defaultdict
from functools import partial

import duckdb

from benchmarks.measuring import METAPIPE, call, fresh_folder, medians, meets, show, timed

FEEDS = ("a", "b", "c")
FLOATS, INTEGERS = [f"f{n}" for n in range(7)], [f"i{n}" for n in range(4)]
DECIMALS, TEXTS = ["d0", "d1"], [f"s{n}" for n in range(6)]
POINTS = [*FLOATS, *INTEGERS, *DECIMALS, *TEXTS]
CHECKED = ("i0", "i1")
SCHEMA = {
    "identity": ["id"],
    "points": {
        "id": {"type": "integer"},
        **{name: {"type": "float"} for name in FLOATS},
        **{name: {"type": "integer", "consolidate": "mean"} for name in INTEGERS},
        **{name: {"type": "decimal(18,2)"} for name in DECIMALS},
        **{name: {"type": "string"} for name in TEXTS},
    },
}
for name in CHECKED:
    SCHEMA["points"][name]["raw_validators"] = [{"type": "range", "min": 1}]
SCHEMA["points"]["d0"]["validators"] = [{"type": "minimum_feeds", "count": 2}]
SCHEMA["points"]["s0"]["raw_processors"] = [{"type": "lower"}]


def feed(at: int, rows: int) -> str:
    """The feeds overlap for the most part, in different orders, and one value in twenty is NULL."""

    def value(name: str) -> str:
        number = f"(hash(range, '{name}', {at}) // 7 % 100000)::bigint"
        typed = {
            "f": f"{number} / 8",
            "i": f"{number} % 1000",
            "d": f"({number} * 0.01)::decimal(18,2)",
            "s": f"'Item ' || {number} % 5000",
        }[name[0]]
        return f"case when hash(range, {at}, '{name}', 0) // 7 % 20 > 0 then {typed} end as {name}"

    values = ", ".join(map(value, POINTS))
    return (
        f"select range + {at * rows // 50} as id, {values} from range({rows}) order by hash(range, {at}, 1)"
    )


def by_hand(path: str, merge: str) -> None:
    columns, broken = ", ".join(POINTS), " or ".join(f"{name} < 1" for name in CHECKED)
    lowered = columns.replace("s0", "case when _violated then s0 else lower(s0) end as s0")
    feeds = " union all ".join(
        f"select *, 'feed.{name}' as _feed, coalesce({broken}, false) as _violated from feed.{name}"
        for name in FEEDS
    )

    def mean(name: str, total: str, count: str) -> str:
        cents = f"round(round({total}::double * 100) / {count})::bigint"
        return {
            "f": f"{total} / {count}",
            "i": f"round({total}::double / {count})::bigint",
            "d": f"({cents}::decimal(18,0) * 0.01)::decimal(18,2)",
        }[name[0]]

    def given(name: str) -> str:
        return " + ".join(f"({f}.{name} is not null)::int" for f in FEEDS)

    if merge == "group":
        values = [
            f"arg_max({n}, ascii(_feed[6]))" if n in TEXTS else mean(n, f"sum({n})", f"count({n})")
            for n in POINTS
        ]
        votes, source = "count(d0)", "market.quotes__raw where not _violated group by id"
    else:
        values = [
            f"coalesce(c.{n}, b.{n}, a.{n})"
            if n in TEXTS
            else mean(n, f"({' + '.join(f'coalesce({f}.{n}, 0)' for f in FEEDS)})", f"nullif({given(n)}, 0)")
            for n in POINTS
        ]
        a, b, c = (f"(from market.quotes__raw where _feed = 'feed.{f}' and not _violated) {f}" for f in FEEDS)
        votes, source = given("d0"), f"{a} full join {b} using (id) full join {c} using (id)"
    selected = ", ".join(f"{value} as {name}" for value, name in zip(values, POINTS, strict=True))
    listed = " union all ".join(
        f"select id::text, _feed, '{n}', 'raw', 'range', {n}::text from market.quotes__raw where {n} < 1"
        for n in CHECKED
    )
    with duckdb.connect(path) as warehouse:
        warehouse.execute(f"""
            begin; create schema market;
            create table market.quotes__raw as select id, {lowered}, _feed, _violated from ({feeds});
            create temp table merged as select id, {selected}, {votes} as votes from {source};
            create table market.quotes as select id, {columns} from merged where votes >= 2;
            create table market.quotes__violations as {listed} union all
            select id::text, null, 'd0', 'consolidated', 'minimum_feeds', d0::text
            from merged where votes < 2;
            commit""")


def with_pandas(path: str) -> None:
    import pandas as pd
    import pyarrow

    # Cents in floats are exact here, and far quicker than Decimal objects.
    as_cents = ", ".join(f"({name} * 100)::double as {name}" for name in DECIMALS)
    as_decimals = ", ".join(f"({n}::bigint::decimal(18,0) * 0.01)::decimal(18,2) as {n}" for n in DECIMALS)
    as_integers = ", ".join(f"{name}::bigint as {name}" for name in INTEGERS)
    with duckdb.connect(path) as warehouse:
        queries = (f"select * replace ({as_cents}), 'feed.{f}' as _feed from feed.{f}" for f in FEEDS)
        raw = pd.concat([warehouse.sql(q).to_arrow_table().to_pandas() for q in queries], ignore_index=True)
        raw["_violated"] = (raw[list(CHECKED)] < 1).any(axis=1)
        raw["s0"] = raw["s0"].where(raw["_violated"], raw["s0"].str.lower())
        groups = raw[~raw["_violated"]].groupby("id", sort=False)
        merged = groups[[*FLOATS, *INTEGERS, *DECIMALS]].mean()
        merged[[*INTEGERS, *DECIMALS]] = (merged[[*INTEGERS, *DECIMALS]] + 0.5).apply("floor")
        merged[TEXTS] = groups[TEXTS].last()
        is_sound = groups["d0"].count() >= 2
        few = merged.loc[~is_sound, "d0"]
        found = [
            bad[["id", "_feed"]].assign(
                point=name, stage="raw", rule="range", value=bad[name].map("{:.0f}".format)
            )
            for name in CHECKED
            for bad in [raw[raw[name] < 1]]
        ]
        fixed = {"_feed": None, "point": "d0", "stage": "consolidated", "rule": "minimum_feeds"}
        shown = (few / 100).map("{:.2f}".format, na_action="ignore").to_numpy()
        found.append(pd.DataFrame({"id": few.index, **fixed, "value": shown}))
        typed = f"{as_decimals}, {as_integers}"
        warehouse.execute("begin; create schema market")
        for name, frame, replaced in (
            ("quotes__raw", raw, typed),
            ("quotes", merged[is_sound].reset_index(), typed),
            ("quotes__violations", pd.concat(found), "id::text as id"),
        ):
            warehouse.register("frame", pyarrow.Table.from_pandas(frame, preserve_index=False))
            warehouse.execute(f"create table market.{name} as select * replace ({replaced}) from frame")
        warehouse.execute("commit")


def main(rows: int = 1_000_000, rounds: int = 3) -> bool:
    folder = fresh_folder("consolidation")
    files = {
        "metapipe.json": json.dumps({"format": 1, "name": "consolidation"}),
        "schemas/quote/settings.json": json.dumps(SCHEMA),
        "models/market/settings.json": json.dumps({"type": "consolidation"}),
        "models/market/quotes/settings.json": json.dumps(
            {"schema": "quote", "feeds": [{"from": f"feed.{name}"} for name in FEEDS]}
        ),
        **{f"models/feed/{name}/sql-model.sql": feed(at, rows) for at, name in enumerate(FEEDS)},
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    call(
        METAPIPE, "run", "feed", "--repo", folder, "--warehouse", folder / "feeds.duckdb", AIRFLOW_HOME=folder
    )
    results, processor = {}, defaultdict(list)

    def contend(name: str, *command: object) -> float:
        path = shutil.copy(folder / "feeds.duckdb", folder / "work.duckdb")
        before = sum(os.times()[2:4])
        seconds = timed(*command, path, AIRFLOW_HOME=folder)
        processor[name].append(sum(os.times()[2:4]) - before)
        with duckdb.connect(path) as warehouse:
            results[name] = [
                warehouse.sql(
                    f"select count(*), sum(hash(*columns(*))) from market.quotes{suffix}"
                ).fetchall()
                for suffix in ("", "__raw", "__violations")
            ]
        return seconds

    peer = (sys.executable, "-m", "benchmarks.consolidation")
    commands = {
        "metapipe": (METAPIPE, "run", "market", "--repo", folder, "--warehouse"),
        "SQL by hand, grouped": (*peer, "group"),
        "SQL by hand, joined": (*peer, "join"),
        "pandas": (*peer, "pandas"),
    }
    seconds = medians({name: partial(contend, name, *command) for name, command in commands.items()}, rounds)
    if any(result != results["metapipe"] for result in results.values()):
        sys.exit(f"The results differ: {results}")
    show(f"Three feeds of {rows:,} rows and {len(POINTS) + 1} points, on DuckDB", seconds)
    show("Processor time", {name: statistics.median(each) for name, each in processor.items()})
    best = min(value for name, value in seconds.items() if name.startswith("SQL"))
    return meets("speed beside SQL by hand", best / seconds["metapipe"], round(1 / 1.5, 3)) & meets(
        "speed beside pandas", seconds["pandas"] / seconds["metapipe"], 2
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["pandas", path]:
            with_pandas(path)
        case ["group" | "join" as merge, path]:
            by_hand(path, merge)
        case sizes:
            sys.exit(not main(*map(int, sizes)))
