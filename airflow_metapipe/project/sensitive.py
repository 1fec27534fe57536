"""Which of a table's columns must never be shown."""

from collections.abc import Mapping

from pydantic import ConfigDict

from airflow_metapipe.diagnostics import BrokenDefinition, JobError
from airflow_metapipe.project.asset_reader import Root
from airflow_metapipe.project.definitions import Table
from airflow_metapipe.project.lookup import load_definition
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.layout import SETTINGS
from airflow_metapipe.repo.tree import Tree
from airflow_metapipe.repo.validation import validate
from airflow_metapipe.spec.base import Spec
from airflow_metapipe.spec.names import owner_of
from airflow_metapipe.spec.tables import ColumnSettings

#: The columns of `<table>__violations` that quote the table's values.
_QUOTING = {"identity", "value"}


class _ColumnsOnly(Spec):
    model_config = ConfigDict(extra="ignore")
    columns: list[ColumnSettings] = []  # noqa: RUF012


def declared_columns(tree: Tree, node: Node) -> dict[str, ColumnSettings]:
    if node.kind == "export" or SETTINGS not in tree.list(node.path).files:
        return {}
    return {c.name: c for c in validate(tree.json(f"{node.path}/{SETTINGS}"), _ColumnsOnly).columns}


def sensitive_columns(tree: Tree, root: Root, nodes: Mapping[str, Node], table: str) -> set[str]:
    """Known also while the table's SQL or tests are broken, so that its last valid rows can be shown."""
    if (node := nodes.get(owner_of(table))) is None:
        return set()
    unknown = JobError(
        f"The settings of {table} have errors, so what to mask in it is unknown. Mend them first."
    )
    # A mistyped "columns" would hide its masks.
    if any(d.code == "unknown-field" and d.path == f"{node.path}/{SETTINGS}" for d in node.errors):
        raise unknown
    try:
        names = {name for name, column in declared_columns(tree, node).items() if column.sensitive}
        # A schema marks columns too.
        if node.uses and isinstance(definition := load_definition(tree, root, node.id)[1], Table):
            names |= definition.settings.sensitive_columns
    except BrokenDefinition:
        raise unknown from None
    return names | _QUOTING if names and table.endswith("__violations") else names
