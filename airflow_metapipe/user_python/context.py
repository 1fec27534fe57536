"""The `context` that a user's function is called with."""

import json
import logging
import os
from typing import TYPE_CHECKING, Any

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.user_python.messages import Assignment, Channel, Failed, WantsConnection

if TYPE_CHECKING:
    from airflow_metapipe.connections import Connection


class Context:
    def __init__(self, assignment: Assignment, channel: Channel) -> None:
        self._channel, self._conn_id = channel, assignment.conn_id
        #: What it writes goes to the job's log.
        self.log = logging.getLogger(assignment.node)
        self.log.setLevel(logging.INFO)
        #: The run's values.
        self.vars = assignment.values
        #: The cursor's start, or None if everything is to be read.
        self.cursor = assignment.cursor

    def connection(self, conn_id: str | None = None) -> "AirflowConnection":
        """By default the asset's own. Its secrets are masked in the job's log and error."""
        if not (conn_id := conn_id or self._conn_id):
            raise JobError('Give connection() an id, or give the asset a "conn_id".')
        if isinstance(found := self._channel.ask(WantsConnection(conn_id)), Failed):
            raise JobError(found.message)
        return AirflowConnection(found)


class AirflowConnection:
    """Has the fields of Airflow's `Connection` at once, and imports Airflow only for the rest."""

    def __init__(self, found: "Connection") -> None:
        self.conn_id, self.conn_type = found.conn_id, found.conn_type
        self.host, self.port, self.schema = found.host, found.port, found.schema
        self.login, self.password = found.login, found.password
        self.extra_dejson, self.extra = found.extra, json.dumps(found.extra)
        fields = {name: value for name, value in vars(found).items() if name != "conn_id"}
        # This process can't reach Airflow's API, and a hook looks its connection up by id.
        os.environ[f"AIRFLOW_CONN_{self.conn_id.upper()}"] = json.dumps(fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        from airflow_metapipe.connections import airflow_connection

        return getattr(airflow_connection(self.conn_id), name)
