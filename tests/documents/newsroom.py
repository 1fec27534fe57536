"""A repository of articles."""

import json
from textwrap import dedent

SCHEMA = """
type: object
required: [id, title]
properties:
  title: {type: string, minLength: 1}
  body: {type: string}
  score: {type: number, minimum: 0, nullable: true}
  updatedAt: {type: string, format: date-time}
  tags: {type: array, items: {type: string}}
  author: {$ref: "../author/schema.json"}
"""
AUTHOR = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
TEXT = """
def count_words(document, params):
    document["wordCount"] = len(document[params["field"]].split())
    return document

def no_drafts(document, params):
    return None if document.get("draft") else document
"""
PIPELINE = [{"processor": "text:no_drafts"}, {"processor": "text:count_words", "params": {"field": "body"}}]


def article(identity, **fields):
    return {"id": identity, "title": f"Title {identity}", "body": "two words", **fields}


def lines(documents):
    return {"integrations/news/articles.jsonl": "".join(f"{json.dumps(each)}\n" for each in documents)}


def newsroom(repo, documents, *, pipeline=(), tests=(), **settings):
    return repo.write(
        {
            "schemas/article/settings.json": {"type": "document", "pipeline": list(pipeline)},
            "schemas/article/schema.yaml": SCHEMA,
            "schemas/author/settings.json": {"type": "document"},
            "schemas/author/schema.json": AUTHOR,
            "lib/text.py": TEXT,
            "integrations/news/settings.json": {"type": "files"},
            "integrations/news/articles/settings.json": {"doc_type": "article", **settings},
            "integrations/news/articles/tests.json": list(tests),
            **lines(documents),
        }
    )


def analytic(repo, node, code, tests=(), **settings):
    folder = f"models/{node.replace('.', '/')}"
    return repo.write(
        {
            f"models/{node.partition('.')[0]}/settings.json": {"type": "python"},
            f"{folder}/settings.json": settings,
            f"{folder}/tests.json": list(tests),
            f"{folder}/analytic.py": dedent(code).lstrip("\n"),
        }
    )


def stored(repo, table="news.articles"):
    return {row["id"]: row["document"] for row in repo.query(f"select id, document from {table}")}


def violations(repo, table="news.articles"):
    return repo.rows(f"{table}__violations", "identity, point, rule")
