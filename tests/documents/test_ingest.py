import pytest

from airflow_metapipe import make_context
from tests.documents.newsroom import PIPELINE, article, lines, newsroom, stored, violations


def test_documents_go_through_their_pipeline_and_their_schema(any_repo):
    kept = article(1, author={"name": "Ada"}, score=None, Größe={"A b": [1.5, "x"]})
    documents = [kept, article("draft", draft=True), article("bad", author={"name": 7}, tags=["a", 1])]
    documents += [{"id": "bodiless", "title": "x"}, {"title": "no id", "body": ""}]
    job = newsroom(any_repo, documents, pipeline=PIPELINE).build()["news.articles"]

    assert any_repo.types("news.articles") == {"id": "VARCHAR", "doc_type": "VARCHAR", "document": "JSON"}
    assert stored(any_repo) == {"1": {**kept, "doc_type": "article", "wordCount": 2}}
    assert any_repo.rows("news.articles__violations") == [
        ("bad", "articles.jsonl:3", "$.author.name", "type", "type", "7"),
        ("bad", "articles.jsonl:3", "$.tags[1]", "type", "type", "1"),
        ("bodiless", "articles.jsonl:4", "$", "raw", "text:count_words", "lib/text.py:3: KeyError: 'body'"),
        (None, "articles.jsonl:5", "$.id", "type", "required", None),
    ]
    assert "3 of 5 documents failed" in job["warnings"][0]


def test_documents_are_merged_by_id(any_repo):
    newsroom(any_repo, [article("a"), article("b"), article("b"), article("c", title="")]).build()
    any_repo.write(lines([article("b", title="New"), article("c"), article("a", title=5)])).build()
    titles = {name: each["title"] for name, each in stored(any_repo).items()}
    assert titles == {"a": "Title a", "b": "New", "c": "Title c"}
    assert violations(any_repo) == [("a", "$.title", "type")]

    any_repo.write(lines([article("b"), article("b", title="Other")]))
    assert "The key is repeated: id = b" in any_repo.error("news.articles")


def test_numbers_keep_their_digits(repo):
    text = '{"id": "a", "title": "t", "score": 12345678901234567890.12, "n": 123456789012345678901234567890}'
    newsroom(repo, []).write({"integrations/news/articles.jsonl": f"\ufeff{text}\r\n\r\n"}).build()
    assert repo.rows("news.articles", "document::text")[0][0].startswith(text.replace(" ", "")[:-1])


def test_a_cursor_and_tests_name_the_keys_of_documents(any_repo):
    def at(hour, zone="Z"):
        return {"updatedAt": f"2026-01-01T{hour:02}:00:00{zone}"}

    tests = [
        {"type": "range", "column": "score", "max": 9},
        {"type": "expression", "expression": "length(title) > 2"},
    ]
    first = [
        article("a", score=1, **at(12, "+05:00")),
        article("a", score=2, **at(9)),
        article("x", title="", **at(1)),
    ]
    newsroom(any_repo, first, cursor="updatedAt", tests=tests).build()
    assert stored(any_repo)["a"]["score"] == 2

    any_repo.write(
        lines([article("old", **at(8)), article("tie", **at(9)), article("b", score=10, **at(11))])
    )
    assert "range(score)" in any_repo.error("news.articles")
    any_repo.write(
        lines([article("old", **at(8)), article("tie", **at(9)), article("b", score=8.5, **at(10))])
    ).build()
    assert stored(any_repo).keys() == {"a", "tie", "b"}
    assert violations(any_repo) == [("x", "$.title", "minLength")]

    make_context(any_repo.root, warehouse=any_repo.warehouse).ingest(
        "news.articles", [article("x", **at(23))]
    )
    any_repo.write(lines([article("c", **at(11)), article("late", **at(9))])).build()
    assert stored(any_repo).keys() == {"a", "tie", "b", "x", "c"}
    assert violations(any_repo) == []


def test_a_test_of_a_mistyped_key_fails(repo):
    newsroom(repo, [article("a")], tests=[{"type": "unique", "column": "titel"}])
    assert 'no column "titel"' in repo.error("news.articles")


@pytest.mark.parametrize(
    ("documents", "settings", "message"),
    [
        ([article("a", title=1)], {}, "articles.jsonl:1: $.title fails type), and none is left"),
        ([article("a"), article("b", title=1)], {"max_violations": "10%"}, '"max_violations" is 10%'),
    ],
)
def test_too_many_violations_publish_nothing(repo, documents, settings, message):
    assert message in newsroom(repo, documents, **settings).error("news.articles")


def test_a_sensitive_key_is_masked(repo):
    columns, tests = (
        [{"name": "author", "sensitive": True}],
        [{"type": "unique", "column": "body", "severity": "warn"}],
    )
    documents = [article("a", author={"name": "Ada"}), article("b"), article("c", author={"name": 4711})]
    job = newsroom(repo, documents, columns=columns, tests=tests).build()["news.articles"]
    assert job["tests"][0]["failing_rows"] == 2 and "Ada" not in str(job)
    assert repo.rows("news.articles__violations", "value") == [("***",)]


def test_the_rows_of_a_csv_file_become_documents(repo):
    csv = "id,title,updatedAt,Page Views\n7,Hello,2026-01-01T10:00:00Z,3\n"
    newsroom(repo, []).write(
        {"integrations/news/articles.jsonl": None, "integrations/news/articles.csv": csv}
    ).build()
    assert stored(repo) == {
        "7": {
            "id": 7,
            "title": "Hello",
            "updatedAt": "2026-01-01T10:00:00+00:00",
            "Page Views": 3,
            "doc_type": "article",
        }
    }


def test_a_processor_that_is_missing_is_no_fault_of_a_document(repo):
    newsroom(repo, [article("a")], pipeline=[{"processor": "text:count_word"}])
    assert 'lib/text.py has no function "count_word". Did you mean "count_words"?' in repo.error(
        "news.articles"
    )


def test_a_nul_character_violates_only_its_document_on_postgresql(postgres_repo):
    documents = [article("a", body="\0"), article("b", body="\\u0000")]
    newsroom(postgres_repo, documents, tests=[{"type": "not_null", "column": "body"}]).build()
    assert violations(postgres_repo) == [("a", "$", "nul_character")]


def test_a_contract_names_the_keys_of_documents(any_repo):
    properties = [
        {"name": "score", "logicalType": "number", "required": True},
        {"name": "tags", "logicalType": "array"},
        {"name": "updatedAt", "logicalType": "timestamp"},
    ]
    contract = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "a", "version": "1", "status": "active"}
    contract["schema"] = [{"name": "articles", "properties": properties}]
    newsroom(any_repo, [article("a", score=1, tags=["x"])]).write(
        {"integrations/news/articles/contract.json": contract}
    )
    any_repo.build()
    assert "score" in any_repo.write(lines([article("b")])).error("news.articles")


def test_a_source_without_documents_gives_an_empty_table(any_repo):
    tests = [
        {"type": "recency", "column": "updatedAt", "max_age": "1d", "severity": "warn"},
        {"type": "expression", "expression": "score > 0"},
    ]
    newsroom(any_repo, [], cursor="updatedAt", tests=tests).write(
        {"integrations/news/articles.jsonl": "\n"}
    ).build()
    assert stored(any_repo) == {} and violations(any_repo) == []
    any_repo.write(lines([article("a", score=1, updatedAt="2026-01-01T00:00:00Z")])).build()
    assert stored(any_repo).keys() == {"a"}


def test_a_document_may_be_larger_than_a_readers_buffer(repo):
    newsroom(repo, [article("a", body='é"' * 6_000_000), article("b")]).build()
    assert repo.rows("news.articles", "length(document ->> 'body')") == [(9,), (12_000_000,)]


def test_the_order_of_keys_makes_no_other_document_and_a_mistyped_key_is_warned_of(any_repo):
    files = {
        "schemas/note/settings.json": {"type": "document"},
        "schemas/note/schema.yaml": "type: object",
        "integrations/n/settings.json": {"type": "files"},
        "integrations/n/t/settings.json": {"doc_type": "note"},
        "integrations/n/t.jsonl": '{"id": "a", "words": 3}\n{"words": 3, "id": "a"}\n',
        "exports/void/settings.json": {"type": "null"},
        "exports/void/t/settings.json": {"from": "n.t", "where": "wrds > 2"},
    }
    jobs = any_repo.write(files).build()
    assert (jobs["n.t"]["rows"], jobs["void.t"]["rows"]) == (1, 0)
    assert jobs["void.t"]["warnings"] == [
        'No document has the key "wrds", so it is NULL. Did you mean "words"?'
    ]
