import json

import pytest

from tests.connectors.database.remote import Remote


@pytest.fixture
def erp(repo, tmp_path, monkeypatch):
    erp = Remote("sqlite", f"sqlite:///{tmp_path}/erp.db", "erp")
    monkeypatch.setenv("AIRFLOW_CONN_ERP", erp.url)
    erp.run("create table InvoiceLine (Id integer primary key, Price numeric(10,2))")
    erp.source(repo)
    return erp


def saved(repo, name):
    return json.loads((repo.root / "integrations/erp" / name).read_text())


def test_it_lists_tables_and_records_what_it_found(repo, erp):
    assert "Id integer, Price numeric(10, 2)" in repo.cli("discover", "erp").out
    assert saved(repo, ".y42/accounts.json") == {"conn_id": "erp", "conn_type": "sqlite"}
    (table,) = saved(repo, ".y42/schema.json")["tables"]
    assert (table["name"], table["folder"], table["key"]) == ("InvoiceLine", "invoiceline", ["Id"])
    assert repo.cli("ls", "--json").json == []


def test_any_table_becomes_a_folder_that_runs(repo, erp):
    names = ["Order Lines", "order_lines", "_hidden", "pg_x", "temp", "a__b", "注文" * 20, "../..", "x" * 70]
    for name in names:
        erp.run(f'create table "{name}" ("a b" int, a_b int); insert into "{name}" values (1, 2)')
    erp.run("create table gone (a); create view broken as select * from gone; drop table gone")
    assert len(repo.cli("discover", "erp", "--add", "*", "--json").json["added"]) == len(names) + 1
    assert repo.diagnostics() == []
    assert sum(job["rows"] for job in repo.build().values()) == len(names)
    assert saved(repo, "order_lines/metadata.json") == {"title": "Order Lines"}
    assert repo.query("select * from erp.order_lines_2") == [{"a_b": 1, "a_b_2": 2}]


@pytest.mark.parametrize("folder", ["invoiceline", "lines"])
def test_a_table_that_has_a_folder_is_left_alone(repo, erp, folder):
    source = {"table": "InvoiceLine"} if folder == "lines" else {}
    erp.source(repo, folder, source=source, strategy="append")
    assert repo.cli("discover", "erp", "--add", "invoiceline", "--json").json["added"] == []
    assert saved(repo, f"{folder}/settings.json")["strategy"] == "append"


def test_a_wrong_name_gets_a_hint_and_writes_nothing(repo, erp):
    for arguments, hint in [(["epr"], "erp"), (["erp", "--add", "InvoiceLine", "InvoiceLin"], "InvoiceLine")]:
        result = repo.cli("discover", *arguments)
        assert (result.code, f'Did you mean "{hint}"' in result.err) == (2, True)
    assert not (repo.root / "integrations/erp/invoiceline").exists()


def test_a_table_in_tables_json_is_not_added_again(repo, erp):
    repo.write({"integrations/erp/tables.json": [{"table": "InvoiceLine", "name": "lines"}]})
    assert repo.cli("discover", "erp", "--add", "*", "--json").json["added"] == []


def test_it_uses_the_connection_of_the_environment(repo, erp):
    environments = {"dev": {"connections": {"live": "erp"}}}
    repo.write({"metapipe.json": {"format": 1, "environments": environments}})
    repo.write(
        {"integrations/erp/settings.json": {"type": "database"}, "integrations/erp/.y42/secret.enc": "live"}
    )
    assert "InvoiceLine" in repo.cli("discover", "erp", "--env", "dev").out
