"""A UI model's SQL, and what a mistake in one block breaks."""

import pytest

from airflow_metapipe.spec.ui_model import UiModel
from airflow_metapipe.sql.blocks.compiler import MAX_BLOCKS, compile_block, compile_outputs

INPUT = {"id": "a", "type": "input", "from": "shop.orders", "position": {"x": 0, "y": 0}}
PAID = [
    INPUT,
    {"id": "b", "type": "filter", "inputs": ["a"], "where": "amount > 0"},
    {"id": "c", "type": "output", "inputs": ["b"], "table": "paid"},
]


def validate(model, value, at):
    return model.model_validate(value)


def ui_model(repo, blocks):
    repo.csv("shop.orders", "id,amount\n1,5\n2,-1\n")
    return repo.write(
        {"models/m/settings.json": {"type": "ui"}, "models/m/ui-model.json": {"blocks": blocks}}
    )


def test_each_line_of_the_sql_knows_its_block():
    paid = compile_outputs({"blocks": PAID[::-1]}, "duckdb", validate).outputs["paid"]
    blocks = dict(zip(paid.sql.splitlines(), paid.line_blocks, strict=True))
    assert (blocks["  FROM shop.orders"], blocks["    amount > 0"], blocks["SELECT * FROM c"]) == (2, 1, 0)


def test_a_block_is_previewed_without_what_follows_it(repo):
    ui_model(repo, PAID).build()
    assert len(repo.query(compile_block({"blocks": PAID}, "duckdb", validate, "a").sql)) == 2
    assert repo.query(compile_block({"blocks": PAID}, "duckdb", validate, "b").sql) == [
        {"id": 1, "amount": 5}
    ]
    assert compile_block({"blocks": PAID}, "duckdb", validate, "z").problems[0].code == "unknown-block"


@pytest.mark.parametrize(
    ("blocks", "code", "message"),
    [
        ([{"type": "filter", "where": "amount >"}], "sql-syntax", '`where` of block "x"'),
        ([{"type": "filter", "where": "true) union (select 1"}], "sql-syntax", "not valid SQL"),
        ([{"type": "filter", "wehre": "true"}], "unknown-field", "wehre"),
        ([{"type": "filtre"}], "invalid-value", "must be one of"),
        ([{"type": "filter"}], "missing-field", 'lacks "conditions"'),
        ([{"type": "formula", "name": "n", "expression": "sum(amount)"}], "invalid-value", "several rows"),
        ([{"type": "fields", "inputs": ["aa"]}], "unknown-block", '"aa"'),
        ([{"type": "fields", "inputs": ["y"]}, {"id": "y", "type": "fields", "inputs": ["x"]}], "cycle", "x → y"),
        ([{"type": "union"}], "block-inputs", "at least 2 inputs"),
        ([{"type": "fields"}, {"type": "fields"}], "repeated-name", 'the id "x"'),
        ([{"type": "fields"}, {"id": "y", "type": "output", "table": "Other"}], "repeated-name", 'the table "other"'),
        ([{"type": "bin", "column": "amount", "edges": [2, 1]}], "invalid-value", "must rise"),
        ([{"type": "date_format", "column": "id", "format": "DD/MM"}], "invalid-value", "no part of a date"),
        ([{"type": "text_extract", "column": "id", "method": "regex", "text": "("}], "invalid-value", "regular expression"),
    ],
)  # fmt: skip
def test_a_mistake_breaks_only_the_outputs_that_depend_on_it(repo, blocks, code, message):
    other = {"id": "o", "type": "output", "inputs": ["x"], "table": "other"}
    ui_model(repo, [*PAID, *({"id": "x", "inputs": ["a"], **block} for block in blocks), other])
    [found] = repo.diagnostics()
    assert (found["code"], found["path"]) == (code, "models/m/ui-model.json")
    assert message in found["message"]
    jobs = repo.run()
    assert (jobs["m.paid"]["rows"], jobs["m.other"]["status"]) == (1, "invalid")


def test_the_longest_chain_runs_and_a_longer_one_is_refused(repo):
    def chain(length):
        steps = [
            {"id": f"s{at}", "type": "filter", "inputs": [f"s{at - 1}"], "where": "id > 0"}
            for at in range(1, length - 1)
        ]
        return [{**INPUT, "id": "s0"}, *steps, {**PAID[2], "inputs": [steps[-1]["id"]]}]

    assert ui_model(repo, chain(MAX_BLOCKS)).build()["m.paid"]["rows"] == 2
    assert "more than" in ui_model(repo, chain(MAX_BLOCKS + 1)).diagnostics()[0]["message"]


def test_every_field_of_a_form_is_explained():
    for name, schema in UiModel.model_json_schema()["$defs"].items():
        for field, about in schema["properties"].items():
            assert about.get("title") and about.get("description"), (name, field)


@pytest.mark.parametrize(
    "change", [{"remove": ["amonut"]}, {"rename": [{"column": "amonut", "name": "sum"}]}]
)
def test_a_misspelled_column_is_not_passed_over(any_repo, change):
    ui_model(any_repo, [INPUT, {"id": "b", "type": "fields", "inputs": ["a"], **change}, PAID[2]]).run()
    assert "amonut" in any_repo.error("m.paid")


def test_a_text_that_is_no_date_makes_the_job_invalid(any_repo):
    parse = {"id": "b", "type": "date_parse", "inputs": ["a"], "column": "day", "format": "%d.%m.%Y"}
    ui_model(any_repo, [INPUT, parse, PAID[2]])
    for day in ("31.02.2026", "01.02.2026 or so"):
        any_repo.csv("shop.orders", f"day\n{day}\n", columns=[{"name": "day", "type": "string"}]).build(
            "shop"
        )
        assert any_repo.error("m.paid")


def test_a_failed_job_points_at_the_block(any_repo):
    ui_model(any_repo, [INPUT, {**PAID[1], "where": "amuont > 0"}, PAID[2]]).build("shop")
    lines = (any_repo.root / "models/m/ui-model.json").read_text().splitlines()
    block_starts = lines.index('      "id": "b",')
    assert any_repo.error("m.paid").startswith(f"models/m/ui-model.json:{block_starts}: ")
