"""The types of integration and export: those built in, and those that other packages register."""

from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

from airflow_metapipe.spec.base import Spec
from airflow_metapipe.spec.integrations import ConnectorSettings

Direction = Literal["integration", "export"]


class ConnectorType(NamedTuple):
    """What an entry point in `airflow_metapipe.integrations` or `airflow_metapipe.exports` names."""

    asset: type[ConnectorSettings]
    #: The model of a table's `source` or of a trigger's `target`.
    node: type[Spec]
    #: "module:function". Imported only when a job needs it, so that parsing stays light.
    function: str
    #: "module:function" for `metapipe discover`, if the source can list its tables.
    discover: str | None = None


# Each type's module in this package. It holds INTEGRATION, EXPORT or both.
_BUILT_IN: dict[Direction, dict[str, str]] = {
    "integration": {
        "files": "files",
        "database": "database",
        "rest": "rest",
        "python": "python",
        "opensearch": "opensearch",
    },
    "export": {
        "files": "file_exports",
        "database": "database",
        "webhook": "webhook",
        "email": "email",
        "opensearch": "opensearch",
        "null": "null",
    },
}


def type_names(direction: Direction) -> list[str]:
    return sorted({*_BUILT_IN[direction], *_registered(direction)})


def connector_type(direction: Direction, name: str) -> ConnectorType | None:
    found: ConnectorType | None = None
    if module := _BUILT_IN[direction].get(name):
        found = getattr(import_module(f"{__package__}.{module}"), direction.upper())
    elif entry_point := _registered(direction).get(name):
        found = entry_point.load()
    return found


@cache
def _registered(direction: Direction) -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in entry_points(group=f"airflow_metapipe.{direction}s")}
