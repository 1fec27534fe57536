"""Columns, as far as they can be worked out before anything runs."""

import pytest

CONTRACT = "apiVersion: v3.0.2\nkind: DataContract\nid: a\nversion: '1'\nstatus: active\nschema:\n- name: a\n  properties:\n  - name: {}\n    logicalType: {}\n"


@pytest.fixture
def modelled(repo):
    repo.csv("shop.orders", "id,Net Amount\n1,2\n").model("m.all", "select * from shop.orders")
    return repo.model(
        "m.a",
        'with o as (select * from m.all) select id, "NET_amount" * 2 as "Gross Sum", \'x\' as kind from o',
    )


def test_column_lineage_passes_through_stars_ctes_renames_and_exports(modelled):
    export = {"from": "m.b", "columns": [{"name": "Total", "source": "total"}], "target": {"path": "b.csv"}}
    modelled.model(
        "m.b",
        "select gross_sum from m.a union all select id from m.a",
        columns=[{"name": "total", "source": "gross_sum"}],
    )
    modelled.write(
        {"exports/out/settings.json": {"type": "files", "path": "out"}, "exports/out/b/settings.json": export}
    ).build()
    assert modelled.cli("lineage", "--columns", "--json").json["edges"] == [
        ["m.a.gross_sum", "m.b.total"],
        ["m.a.id", "m.b.total"],
        ["m.all.id", "m.a.id"],
        ["m.all.net_amount", "m.a.gross_sum"],
        ["m.b.total", "out.b.Total"],
        ["shop.orders.id", "m.all.id"],
        ["shop.orders.net_amount", "m.all.net_amount"],
    ]


@pytest.mark.parametrize(
    ("path", "content", "code", "line"),
    [
        ("models/m/b/sql-model.sql", "select id,\n gross_summ from m.a", "unknown-column", 2),
        ("models/m/a/tests.json", [{"type": "unique", "column": "idd"}], "unknown-column", 4),
        ("models/m/a/tests.json", [{"type": "expression", "expression": "net > 0"}], "unknown-column", 4),
        (
            "models/m/all/tests.json",
            [{"type": "relationship", "column": "id", "to": "m.a", "to_column": "idd"}],
            "unknown-column",
            6,
        ),
        ("models/m/a/settings.json", {"strategy": "merge", "key": ["idd"]}, "unknown-column", 3),
        ("models/m/a/settings.json", {"columns": [{"name": "idd"}]}, "unknown-column", 3),
        ("models/m/a/contract.yaml", CONTRACT.format("idd", "integer"), "broken-contract", 9),
        ("models/m/a/contract.yaml", CONTRACT.format("kind", "integer"), "broken-contract", 9),
    ],
)
def test_validate_finds_a_column_that_cannot_exist(modelled, path, content, code, line):
    (found,) = modelled.write({path: content}).diagnostics()
    assert (found["code"], found["path"], found["line"]) == (code, path, line)


def test_columns_that_settings_add_are_known(modelled):
    settings = {
        "strategy": "history",
        "key": "id",
        "deletes": "mark",
        "columns": [{"name": "later", "optional": True}],
    }
    modelled.model("m.h", "select id from m.a", **settings).model(
        "m.b", "select later, _valid_to, _deleted_at from m.h"
    )
    assert modelled.diagnostics() == []
    modelled.build()


def test_a_broken_contract_still_fails_at_its_own_step(modelled):
    job = modelled.write({"models/m/a/contract.yaml": CONTRACT.format("kind", "integer")}).run()["m.a"]
    assert (job["status"], job["step"]) == ("invalid", "contract")
