"""Reads one node's folder into its definition and its summary."""

from airflow_metapipe.diagnostics import error
from airflow_metapipe.project.asset_reader import Asset, Root
from airflow_metapipe.project.checks import read_checks
from airflow_metapipe.project.column_facts import column_facts
from airflow_metapipe.project.definitions import (
    Connector,
    Definition,
    IntegrationTable,
    SqlModel,
    Trigger,
)
from airflow_metapipe.project.node_files import NodeFiles
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.layout import SETTINGS, SQL, Folder
from airflow_metapipe.repo.tree import Tree
from airflow_metapipe.repo.validation import validate, validate_part
from airflow_metapipe.spec.exports import TriggerSettings
from airflow_metapipe.spec.integrations import ConnectorSettings
from airflow_metapipe.spec.tables import IntegrationTableSettings, TableSettings
from airflow_metapipe.sql.parse import parse_query


def read_node(tree: Tree, root: Root, asset: Asset, folder: Folder) -> tuple[Node, Definition | None]:
    """The definition is None if the node's files, or those that it shares, have an error."""
    return _NodeReader(tree, root, asset, folder).read()


class _NodeReader(NodeFiles):
    def __init__(self, tree: Tree, root: Root, asset: Asset, folder: Folder) -> None:
        super().__init__(tree, folder, f"{asset.id}.{folder.id}", root.settings)
        self.asset = asset
        self.diagnostics += root.diagnostics + asset.diagnostics

    def read(self) -> tuple[Node, Definition | None]:
        own, inherited = self.metadata(), self.asset.metadata
        readers = {"integration": self._integration_table, "model": self._sql_model, "export": self._trigger}
        definition = readers[self.asset.kind]()
        if self.is_broken:
            definition = None
            self.note_mentions()
        node = Node(
            id=self.id,
            kind=self.asset.kind,
            path=self.folder.path,
            title=own.title,
            description=own.description,
            tags=list(dict.fromkeys(inherited.tags + own.tags)),
            groups=list(dict.fromkeys(inherited.groups + own.groups)),
            owners=list(dict.fromkeys(inherited.owners + own.owners)),
            references=self.references,
            diagnostics=self.diagnostics,
            column_facts=column_facts(definition, self.json(SETTINGS)) if definition else b"",
        )
        return node, definition

    def _integration_table(self) -> IntegrationTable | None:
        settings, checks = self.model(SETTINGS, IntegrationTableSettings), read_checks(self)
        connector = self._connector("source")
        return (
            IntegrationTable(self.id, self.folder.path, settings, checks, connector)
            if settings and connector
            else None
        )

    def _sql_model(self) -> SqlModel | None:
        settings, checks = self.model(SETTINGS, TableSettings), read_checks(self)
        with self.gathering():
            if SQL not in self.folder.files and self.asset.diagnostics:
                return None
            is_ui = getattr(self.asset.settings, "type", None) == "ui"
            hint = (
                f'Add an output block with "table": "{self.folder.id}".'
                if is_ui
                else "Put the model's query there."
            )
            text = self.required_text(SQL, hint)
            query = self.noted(parse_query(text, self.root.sql_dialect, self.folder.file(SQL)), is_test=False)
            if settings and "cursor" in query.values and not settings.cursor:
                message, hint = "uses :cursor, but the table has none", f'Set "cursor" in {SETTINGS}.'
                line = query.line_of_text(":cursor")
                self.diagnostics.append(error("unknown-value", query.path, line, message, hint))
            return SqlModel(self.id, self.folder.path, settings, checks, query) if settings else None
        return None

    def _trigger(self) -> Trigger | None:
        connector = self._connector("target")
        with self.gathering():
            file = self.json(SETTINGS)
            settings = validate(file, TriggerSettings)
            self.note(settings.table, file.path, file.line(("from",)), is_test=False)
            where = self.condition(settings.where, file, ("where",), is_test=False)
            return Trigger(self.id, self.folder.path, settings, connector, where) if connector else None
        return None

    def _connector(self, field: str) -> Connector | None:
        asset = self.asset
        if not (asset.connector_type and asset.file and isinstance(asset.settings, ConnectorSettings)):
            return None
        with self.gathering():
            file = self.json(SETTINGS)
            own = file.value.get(field, {}) if isinstance(file.value, dict) else None
            if isinstance(own, dict):
                merged = asset.file.value.get(field, {}) | own
                settings = validate_part(asset.connector_type.node, merged, (field,), file, asset.file)
                self.check_placeholders(asset.file, asset.file.value, (), self.root.value_names)
                self.check_placeholders(file, own, (field,), self.root.value_names)
                return Connector(asset.path, asset.settings, settings, asset.connector_type.function)
        return None
