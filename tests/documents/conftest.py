import pytest

from tests.support.opensearch import opensearch as opensearch


@pytest.fixture(autouse=True)
def storage(tmp_path, monkeypatch):
    monkeypatch.setenv("METAPIPE_STORAGE_URL", str(tmp_path / "storage"))


@pytest.fixture
def cluster(opensearch, monkeypatch):
    """An empty one, behind the connection `search`."""
    for index in opensearch.indexes():
        opensearch.ask("DELETE", f"/{index}")
    monkeypatch.setenv("AIRFLOW_CONN_SEARCH", f"opensearch://127.0.0.1:{opensearch.port}")
    return opensearch
