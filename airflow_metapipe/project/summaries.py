"""Summarizes every node, reading only those whose files have changed since the last time."""

import functools
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from airflow_metapipe.diagnostics import BrokenDefinition, Diagnostic
from airflow_metapipe.project.asset_reader import Root, read_asset
from airflow_metapipe.project.naming import bad_name, clashes
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.cache import CacheEntry, digest
from airflow_metapipe.repo.layout import TABLES, UI_MODEL, Folder, Layout
from airflow_metapipe.repo.locate import without_version
from airflow_metapipe.repo.stamps import Stamp
from airflow_metapipe.repo.tree import Tree


class _Summary(Struct, array_like=True):
    stamp: str
    #: Of the files' content, for a new checkout of the same files.
    digest: str
    node: Node


def summarize(
    tree: Tree, layout: Layout, stamps: Mapping[str, Stamp], root: Root
) -> tuple[dict[str, Node], list[Diagnostic]]:
    """The nodes, not yet linked, and the problems that belong to no node."""
    cache = CacheEntry("nodes", without_version(tree.cache_key), dict[str, _Summary])
    known, current = cache.read() or {}, {}
    nodes: dict[str, Node] = {}
    diagnostics: list[Diagnostic] = []
    root_digest = _content_digest(tree, layout.root)
    asset_clashes = clashes(asset.folder for asset in layout.assets)

    @functools.cache
    def digest_of_top(top: str) -> str:
        if top not in layout.plain:
            return digest(tree.list(top))
        return digest({folder.path: _content_digest(tree, folder) for folder in layout.plain[top]})

    for found in layout.assets:
        if fault := bad_name(found.folder):
            diagnostics.append(fault)
            continue
        asset = read_asset(tree, found)
        diagnostics += asset.diagnostics
        # These two reach a node through its generated files, so an edit of one entry costs only that node.
        own_files = [name for name in found.folder.files if name not in (TABLES, UI_MODEL)]
        shared = digest(
            root_digest, _content_digest(tree, found.folder._replace(files=own_files)), asset.diagnostics
        )
        node_clashes = clashes(found.nodes)
        for folder in found.nodes:
            if fault := bad_name(folder):
                diagnostics.append(fault)
                continue
            summary = known.get(folder.path)
            around = [shared, *map(digest_of_top, summary.node.uses if summary else ())]
            if summary is None or summary.stamp != digest(around, stamps[folder.path]):
                content = _content_digest(tree, folder)
                if summary and summary.digest == digest(around, content):
                    node = summary.node
                else:
                    # Imported here, since sqlglot is slow to load and many edits don't need it.
                    from airflow_metapipe.project.node_reader import read_node

                    node = read_node(tree, root, asset, folder)[0]
                    around = [shared, *map(digest_of_top, node.uses)]
                summary = _Summary(digest(around, stamps[folder.path]), digest(around, content), node)
            current[folder.path] = summary
            clashing = filter(None, (asset_clashes.get(asset.id), node_clashes.get(folder.id)))
            node = replace(summary.node, diagnostics=[*summary.node.diagnostics, *clashing])
            nodes.setdefault(node.id, node)
            diagnostics += node.diagnostics
    cache.write(current)
    return dict(sorted(nodes.items())), [*diagnostics, *asset_clashes.values()]


def _content_digest(tree: Tree, folder: Folder) -> str:
    contents: dict[str, bytes | str] = {}
    for name in folder.files:
        try:
            contents[name] = tree.read(folder.file(name))
        except BrokenDefinition as broken:
            contents[name] = str(broken)
    return digest(contents)
