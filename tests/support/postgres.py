"""A real PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.servers import free_port, program

PASSWORD = "pg-s3cret"


class Postgres:
    def __init__(self, port: int):
        self.port, self._numbers = port, count()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"db{next(self._numbers)}"
        execute(self.url(), f"CREATE DATABASE {name} STRATEGY file_copy")
        return self.url(name)


def execute(url: str, sql: str) -> list[tuple]:
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def running_postgres(settings: str = "-c fsync=off"):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, pg_ctl = program("initdb", *debian), program("pg_ctl", *debian)
    folder, port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
    (folder / "password").write_text(PASSWORD)
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(*command: str) -> None:
        subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

    run(
        initdb,
        "-D",
        "data",
        "-U",
        "tester",
        "-A",
        "password",
        "--pwfile=password",
        "-E",
        "UTF8",
        "--locale=C.UTF-8",
        "-N",
    )
    run(pg_ctl, "start", "-D", "data", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} {settings}")
    try:
        yield Postgres(port)
    finally:
        run(pg_ctl, "stop", "-D", "data", "-m", "immediate")
        shutil.rmtree(folder)
