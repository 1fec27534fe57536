"""The peers of `documents.py`. It runs in their environment."""

import sys
from itertools import islice
from pathlib import Path

import orjson


def with_dlt(root: Path) -> None:
    import dlt
    import jsonschema

    sys.path.insert(0, str(root / "lib"))
    from steps import count_words, tidy

    validator = jsonschema.Draft4Validator(orjson.loads((root / "schemas/article/schema.json").read_bytes()))

    # Appending is quicker than merging, and gives the same in a first load.
    @dlt.resource(max_table_nesting=0, write_disposition="append")
    def articles():
        with (root / "integrations/news/articles.jsonl").open("rb") as file:
            while lines := list(islice(file, 5000)):
                processed = (count_words(tidy(orjson.loads(line), {}), {}) for line in lines)
                yield list(filter(validator.is_valid, processed))

    destination = dlt.destinations.duckdb(str(root / "dlt.duckdb"))
    pipeline = dlt.pipeline("articles", str(root / "pipelines"), destination=destination, dataset_name="news")
    pipeline.run(articles(), loader_file_format="jsonl")


def with_parallel_bulk(root: Path, url: str) -> None:
    from opensearchpy import OpenSearch, helpers

    client, index = OpenSearch(url, timeout=300), "bench-document-article"
    with (root / "stored.jsonl").open() as file:
        # Text is sent as it is, with no second encoding.
        actions = ({"_id": orjson.loads(line)["id"], "_source": line.rstrip()} for line in file)
        for _ in helpers.parallel_bulk(client, actions, thread_count=4, chunk_size=4000, index=index):
            pass
    client.indices.refresh(index=index)


if __name__ == "__main__":
    {"dlt": with_dlt, "bulk": with_parallel_bulk}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
