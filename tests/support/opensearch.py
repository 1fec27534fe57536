"""A real OpenSearch on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.servers import TOOLS, eventually, free_port, program


class OpenSearch:
    def __init__(self, port: int):
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=120)

    def ask(self, method: str, path: str, body=None):
        return self.client.request(method, path, json=body).raise_for_status().json()

    def documents(self, index: str) -> dict:
        hits = self.ask("POST", f"/{index}/_search", {"size": 1000})["hits"]["hits"]
        return {hit["_id"]: hit["_source"] for hit in hits}

    def indexes(self) -> list[str]:
        return sorted(name for name in self.ask("GET", "/*/_alias?expand_wildcards=all") if name[0] != ".")


@contextmanager
def running_opensearch(heap: str = "512m"):
    script = Path(program("opensearch", TOOLS / "opensearch" / "bin")).resolve()
    prefix = next(folder for folder in script.parents if (folder / "conda-meta").is_dir())
    home = prefix / "libexec" / "opensearch"
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="opensearch-") as name:
        folder, server = Path(name), OpenSearch(free_port())
        # A home of its own, since it writes beside its program.
        for part in ("bin", "config"):
            shutil.copytree(home / part, folder / part)
        for part in ("lib", "agent"):
            (folder / part).symlink_to(home / part)
        for part in ("modules", "plugins", "logs"):
            (folder / part).mkdir()
        shutil.copytree(home / "modules" / "transport-netty4", folder / "modules" / "transport-netty4")
        for path in (folder, *folder.rglob("*")):
            if user and not path.is_symlink():
                shutil.chown(path, user)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": server.port,
            "transport.port": free_port(),
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
            "OPENSEARCH_TMPDIR": name,
            "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap} -XX:TieredStopAtLevel=1",
        }
        command = [folder / "bin" / "opensearch", *(f"-E{key}={value}" for key, value in settings.items())]
        with (folder / "log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=folder, env=environment, user=user, stdout=log, stderr=log
            )

        def answers():
            assert process.poll() is None, (folder / "log").read_text()[-3000:]
            with suppress(httpx.HTTPError):
                return server.ask("GET", "/_cluster/health")["status"] != "red"

        try:
            eventually(answers, seconds=240)
            yield server
        finally:
            server.client.close()
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def opensearch():
    with running_opensearch() as server:
        yield server
