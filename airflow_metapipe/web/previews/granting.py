"""Decides what a preview may read: the repository's tables, without their sensitive columns."""

from typing import Any

from pydantic import ConfigDict

from airflow_metapipe.diagnostics import BrokenDefinition, did_you_mean
from airflow_metapipe.jobs.workspace import choose_environment
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.layout import SETTINGS
from airflow_metapipe.repo.tree import Tree
from airflow_metapipe.repo.validation import validate
from airflow_metapipe.spec.base import Spec
from airflow_metapipe.spec.tables import ColumnSettings
from airflow_metapipe.sql.parse import parse_query, table_id
from airflow_metapipe.web.index import Index
from airflow_metapipe.web.previews.asking import ask
from airflow_metapipe.web.previews.messages import Rows
from airflow_metapipe.web.refusals import Refusal
from airflow_metapipe.web.view import View

_LONGEST_QUERY = 1_000_000


class _ColumnsOnly(Spec):
    model_config = ConfigDict(extra="ignore")
    columns: list[ColumnSettings] = []  # noqa: RUF012


def preview(view: View, text: str) -> Any:
    if len(text) > _LONGEST_QUERY:
        raise Refusal(f"A preview's query may have {_LONGEST_QUERY:,} characters.")
    settings, committed = view.index.settings, view.site.committed.get()
    try:
        sql = parse_query(text, settings.sql_dialect, "query")
    except BrokenDefinition as broken:
        first = broken.diagnostics[0]
        raise Refusal(f"The SQL {first.message} (line {first.line}). {first.hint}") from None
    tables, external = {}, []
    for table in map(table_id, sql.tables):
        if table in view.index.nodes:
            # A draft can add a mask, but not lift one.
            tables[table] = sorted(_sensitive(view.index, table) | _sensitive(committed, table))
        elif table.count(".") == 1 and table.partition(".")[0] in committed.settings.external_schemas:
            external.append(table)
        else:
            hint = did_you_mean(table, view.index.nodes, "Name a table as asset.table.")
            raise Refusal(f"The repository has no table {table}. {hint}")
    values = settings.vars | choose_environment(settings, None).vars
    return ask(view.site.root, Rows(text, settings.sql_dialect, tables, external, values))


def declared_columns(tree: Tree, node: Node) -> dict[str, ColumnSettings]:
    if node.kind == "export" or SETTINGS not in tree.list(node.path).files:
        return {}
    return {c.name: c for c in validate(tree.json(f"{node.path}/{SETTINGS}"), _ColumnsOnly).columns}


def _sensitive(index: Index, table: str) -> set[str]:
    if (node := index.nodes.get(table)) is None:
        return set()
    refusal = Refusal(
        f"The settings of {table} have errors, so what to mask in it is unknown. Mend them first."
    )
    # A mistyped "columns" would hide its masks.
    if any(d.code == "unknown-field" and d.path == f"{node.path}/{SETTINGS}" for d in node.errors):
        raise refusal
    try:
        return {name for name, column in declared_columns(index.tree, node).items() if column.sensitive}
    except BrokenDefinition:
        raise refusal from None
