"""A database outside the warehouse, and the assets that read and write it."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

from tests.support import mariadb, postgres


@dataclass
class Remote:
    kind: str
    url: str
    conn_id: str

    def run(self, sql: str) -> list[tuple]:
        """Names may be in double quotes, on MariaDB too."""
        if self.kind == "postgres":
            return postgres.execute(self.url, sql)
        if self.kind == "mariadb":
            return mariadb.execute(self.url, f"SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; {sql}")
        with closing(sqlite3.connect(self.url.removeprefix("sqlite:///"))) as connection:
            if sql.startswith("select"):
                return connection.execute(sql).fetchall()
            connection.executescript(sql)
            return []

    def source(self, repo, table: str | None = None, **settings):
        folder = f"integrations/{self.conn_id}"
        repo.write({f"{folder}/settings.json": {"type": "database", "conn_id": self.conn_id}})
        return repo.write({f"{folder}/{table}/settings.json": settings}) if table else repo

    def trigger(self, repo, name: str, table: str, **settings):
        folder = f"exports/to_{self.conn_id}"
        return repo.write(
            {
                f"{folder}/settings.json": {"type": "database", "conn_id": self.conn_id},
                f"{folder}/{name}/settings.json": {"from": table, **settings},
            }
        )
