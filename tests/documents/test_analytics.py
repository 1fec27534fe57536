import json
import signal
from pathlib import Path

import pytest

from airflow_metapipe import make_context
from airflow_metapipe.diagnostics import MetapipeError
from tests.documents.newsroom import analytic, article, newsroom, stored
from tests.support.repo import Repo
from tests.support.servers import eventually

ARTICLES = [
    article("a", score=10, tags=["x", "y", "x"], author={"name": "Ada"}),
    article("b", score=9.5, tags=["y"], author={"name": "Ada"}),
    article(3, score=None),
]
TRAIN = """
import pathlib, tempfile

def run(context, params):
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "factor").write_text(str(params["factor"]))
        context.save_model("scale", folder)
    return [{"factor": params["factor"]}]
"""
SCORE = """
def run(context, params):
    factor = int((context.load_model("scale", params.get("version")) / "factor").read_text())
    return context.query("select 2 * :factor as score", factor=factor)
"""


def train(repo, factor):
    tests = [{"type": "range", "column": "factor", "min": 1}]
    return analytic(repo, "lab.train", TRAIN, tests, params={"factor": factor})


def test_the_context_reads_tables_and_documents(any_repo):
    newsroom(any_repo, ARTICLES).csv("shop.orders", "id,amount\n1,19.99\n2,5.00\n").build()
    context = make_context(any_repo.root, warehouse=any_repo.warehouse)

    def ids(where):
        return sorted(str(each["id"]) for each in context.documents("news.articles", where))

    assert context.query("select id from shop.orders where amount > :n", n=10).to_pylist() == [{"id": 1}]
    assert sum(len(batch) for batch in context.batches("shop.orders")) == 2
    assert [row["id"] for row in context.documents("shop.orders", "amount < 10")] == [2]
    assert (ids(None), ids("score > 9.7"), ids("score is null"), ids("absent > 1")) == (
        ["3", "a", "b"],
        ["a"],
        ["3"],
        [],
    )
    assert context.get("news.articles", 3) == {**ARTICLES[2], "doc_type": "article"}
    assert context.get("news.articles", "a' or '1'='1") is None
    assert list(context.term_counts("news.articles", "tags").items()) == [("y", 2), ("x", 1)]
    assert context.term_counts("news.articles", "author.name") == {"Ada": 2}
    with pytest.raises(MetapipeError, match=r"changes the database|is not a query"):
        context.query("delete from shop.orders")


def test_a_notebook_ingests_and_runs(repo, tmp_path):
    newsroom(repo, ARTICLES, deletes="remove").model("mart.size", "select count(*) as n from news.articles")
    context = make_context(repo.root, warehouse=repo.warehouse)
    assert [job["status"] for job in context.run("+mart")] == ["valid", "valid"]
    job = context.ingest("news.articles", (article(name) for name in "bc"))
    assert (job["status"], job["rows"]) == ("valid", 4)

    (tmp_path / "draft").mkdir()
    (tmp_path / "draft" / "weights").write_text("1")
    assert context.save_model("draft", tmp_path / "draft") == "draft@0"
    assert (context.load_model("draft") / "weights").read_text() == "1"
    assert repo.cli("models", "--json").json == []


def test_a_model_is_visible_only_once_its_job_is_valid(any_repo):
    analytic(train(any_repo, 2), "lab.score", SCORE, inputs=["lab.train"]).build()
    assert "range(factor)" in train(any_repo, 0).error("lab.train")
    any_repo.build("lab.score")
    assert any_repo.rows("lab.score", "score, _model") == [(4, "scale@1")]

    train(any_repo, 3).build()
    assert any_repo.rows("lab.score", "score, _model") == [(6, "scale@2")]
    listed = any_repo.cli("models", "--json").json
    assert [(each["name"], each["version"], each["node"]) for each in listed] == [
        ("scale", 2, "lab.train"),
        ("scale", 1, "lab.train"),
    ]


@pytest.mark.slow
def test_a_model_is_loaded_by_version_and_only_from_an_input(repo):
    analytic(train(repo, 2), "lab.score", SCORE, inputs=["lab.train"], params={"version": 1}).build(
        "lab.train"
    )
    train(repo, 3).build()
    assert repo.rows("lab.score") == [(4, "scale@1")]
    error = analytic(repo, "lab.score", SCORE).error("lab.score")
    assert error.startswith('models/lab/score/analytic.py:2: No model "scale"') and '"inputs"' in error


@pytest.mark.slow
def test_documents_carry_the_model_that_was_loaded_before_them(repo):
    code = """
    from datetime import date

    def run(context, params):
        for document in context.documents("news.articles", "score > 0"):
            yield {"id": document["id"], "title": "T", "seenOn": date(2026, 1, 31)}
            context.load_model("scale")
    """
    train(newsroom(repo, ARTICLES), 2)
    analytic(repo, "lab.seen", code, inputs=["news.articles", "lab.train"], doc_type="article").build()
    common = {"title": "T", "seenOn": "2026-01-31", "doc_type": "article"}
    assert stored(repo, "lab.seen") == {
        "a": {"id": "a", **common},
        "b": {"id": "b", **common, "_model": "scale@1"},
    }


@pytest.mark.slow
def test_an_incremental_analytic_is_told_its_cursor(repo):
    code = """
    def run(context, params):
        print("from", context.cursor)
        return context.query("select * from shop.orders where :cursor is null or id >= :cursor")
    """
    repo.csv("shop.orders", "id\n1\n2\n")
    analytic(repo, "lab.copy", code, inputs=["shop.orders"], strategy="append", cursor="id").build()
    result = repo.csv("shop.orders", "id\n1\n2\n3\n").cli("run", "*")
    assert "from 2" in result.err and "from 2" not in result.out
    assert repo.rows("lab.copy") == [(1,), (2,), (3,)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero"),
        (
            "return context.query('select * from shop.orders')",
            'shop.orders is not among this table\'s "inputs"',
        ),
        ("return context.documents('shop.orders')", 'shop.orders is not among this table\'s "inputs"'),
        ("return context.query('select :x')", "The SQL has no value for :x"),
        ("context.ingest('news.articles', [])", "ingest() is for notebooks"),
        ("context.save_model('m', 'nowhere')", "is no folder with files"),
    ],
)
def test_an_error_names_the_users_own_line(repo, line, message):
    error = analytic(repo, "lab.a", f"def run(context, params):\n    {line}").error("lab.a")
    assert error.startswith("models/lab/a/analytic.py:2: ") and message in error


@pytest.mark.slow
def test_the_warehouse_is_free_while_an_analytic_computes_and_a_signal_stops_it(repo, tmp_path):
    code = f"""
    def run(context, params):
        next(iter(rows := context.batches("shop.orders")))
        open({str(tmp_path / "busy")!r}, "w")
        while True:
            pass
    """
    analytic(repo.csv("shop.orders", "id\n1\n"), "lab.a", code, inputs=["shop.orders"]).build("shop")
    process = repo.spawn("run", "lab.a", "--json")
    try:
        eventually((tmp_path / "busy").exists)
        assert repo.csv("shop.orders", "id\n1\n2\n").build("shop")["shop.orders"]["rows"] == 2
    finally:
        process.send_signal(signal.SIGTERM)
    assert json.loads(process.communicate()[0])[0]["status"] == "canceled"


@pytest.mark.slow
def test_an_environment_swaps_an_analytics_connections(repo, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_CRM", "http://production")
    monkeypatch.setenv("AIRFLOW_CONN_SANDBOX", "http://sandbox")
    repo.write({"metapipe.json": {"format": 1, "environments": {"dev": {"connections": {"crm": "sandbox"}}}}})
    code = "def run(context, params):\n    return [{'host': context.connection('crm').host}]"
    source = {"type": "python", "source": {"function": "hosts:run"}}
    repo.write(
        {
            "lib/hosts.py": code,
            "integrations/crm/settings.json": source,
            "integrations/crm/a/settings.json": {},
        }
    )
    analytic(repo, "lab.a", code).build("*", "--env", "dev")
    assert repo.rows("lab.a") == repo.rows("crm.a") == [("sandbox",)]


@pytest.mark.slow
def test_the_example_trains_a_delay_model_and_scores_with_it(tmp_path):
    import shutil

    example = Path(__file__).parents[2] / "assets_repo"
    repo = Repo(tmp_path / "example", str(tmp_path / "example.duckdb"))
    shutil.copytree(example, repo.root, ignore=shutil.ignore_patterns("data", "integrations", "exports"))
    # Evening flights are 30 minutes later than morning ones, and AA is 10 later than UA.
    flights = """
    select make_date(2013, month, 1) as flight_date, make_timestamptz(2013, month, 1, hour, 0, 0) as time_hour,
        carrier, n as flight_number, 'JFK' as origin, 'LAX' as destination,
        (hour - 8) * 3 + if(carrier = 'AA', 10, 0) as arrival_delay
    from range(1, 13) a(month), (values (8), (18)) b(hour), (values ('AA'), ('UA')) c(carrier), range(500) d(n)
    """
    repo.model("staging.flights", flights, tests=[]).build("+mart.delay_forecast")
    predicted = repo.rows(
        "(select distinct carrier, hour, round(expected_delay), _model from forecast.flights)"
    )
    assert predicted == [
        ("AA", 8, 10, "delay@1"),
        ("AA", 18, 40, "delay@1"),
        ("UA", 8, 0, "delay@1"),
        ("UA", 18, 30, "delay@1"),
    ]

    # The held-out month now contradicts the others.
    repo.model("staging.flights", flights.replace("(hour - 8)", "if(month = 12, 18 - hour, hour - 8)"))
    assert repo.run("+forecast.delay_model")["forecast.delay_model"]["step"] == "tests"
    repo.build("forecast.flights")
    assert repo.rows("(select distinct _model from forecast.flights)") == [("delay@1",)]
