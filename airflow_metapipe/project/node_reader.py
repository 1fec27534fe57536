"""Reads one node's folder into its definition and its summary."""

from importlib import import_module

from airflow_metapipe.project.asset_reader import Asset, Root
from airflow_metapipe.project.column_facts import column_facts
from airflow_metapipe.project.definitions import Definition
from airflow_metapipe.project.node_files import NodeFiles
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.layout import SETTINGS, Folder
from airflow_metapipe.repo.tree import Tree

# Modules of `project.readers`.
_BY_KIND = {"integration": "integration", "export": "trigger"}
_BY_MODEL_TYPE = {"python": "python_model", "consolidation": "consolidation"}


def read_node(tree: Tree, root: Root, asset: Asset, folder: Folder) -> tuple[Node, Definition | None]:
    """The definition is None if the node's files, or those that it shares, have an error."""
    files = NodeFiles(tree, folder, asset, root.settings)
    files.diagnostics += root.diagnostics + asset.diagnostics
    own, inherited = files.metadata(), asset.metadata
    reader = _BY_KIND.get(asset.kind) or _BY_MODEL_TYPE.get(asset.type or "", "sql_model")
    definition: Definition | None = import_module(f"{__package__}.readers.{reader}").read(files)
    if files.is_broken:
        definition = None
        files.note_mentions()
    node = Node(
        id=files.id,
        kind=asset.kind,
        path=folder.path,
        title=own.title,
        description=own.description,
        tags=list(dict.fromkeys(inherited.tags + own.tags)),
        groups=list(dict.fromkeys(inherited.groups + own.groups)),
        owners=list(dict.fromkeys(inherited.owners + own.owners)),
        references=files.references,
        diagnostics=list(dict.fromkeys(files.diagnostics)),
        column_facts=column_facts(definition, files.json(SETTINGS)) if definition else b"",
        uses=sorted(files.uses),
    )
    return node, definition
