"""Builds the project from the repository's files."""

from collections.abc import Mapping

from airflow_metapipe.diagnostics import Diagnostic
from airflow_metapipe.project.asset_reader import Root, read_root
from airflow_metapipe.project.chaining import check_chains
from airflow_metapipe.project.folder_reader import FolderReader
from airflow_metapipe.project.linking import link
from airflow_metapipe.project.naming import bad_name, clashes, near_misses
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.project.planning import read_plan
from airflow_metapipe.project.plans import Plan
from airflow_metapipe.project.project import Project
from airflow_metapipe.project.selectors import Selector
from airflow_metapipe.project.summaries import summarize
from airflow_metapipe.repo.layout import Layout
from airflow_metapipe.repo.stamps import Stamp
from airflow_metapipe.repo.tree import Tree


def assemble(tree: Tree, layout: Layout, stamps: Mapping[str, Stamp], stamp: str) -> Project:
    root = read_root(tree, layout.root)
    nodes, diagnostics = summarize(tree, layout, stamps, root)
    link(nodes)
    diagnostics += root.diagnostics
    diagnostics += (diagnostic for node in nodes.values() for diagnostic in node.diagnostics)
    diagnostics += near_misses(layout)
    plans = _plans(tree, layout, root, nodes, diagnostics)
    ordered = sorted(set(diagnostics), key=lambda d: (d.path, d.line, d.code, d.message, d.hint))
    return Project(stamp, nodes, plans, ordered)


def _plans(
    tree: Tree, layout: Layout, root: Root, nodes: Mapping[str, Node], diagnostics: list[Diagnostic]
) -> dict[str, Plan]:
    plans = {}
    selector, clashing = Selector(nodes), clashes(layout.orchestrations)
    for folder in layout.orchestrations:
        if fault := bad_name(folder) or clashing.get(folder.id):
            diagnostics.append(fault)
            continue
        reader = FolderReader(tree, folder)
        if plan := read_plan(reader, root.settings, nodes, selector):
            plans[plan.name] = plan
        diagnostics += reader.diagnostics
    for plan, diagnostic in list(check_chains(tree, plans, nodes)):
        diagnostics.append(diagnostic)
        if diagnostic.code == "cycle":
            plans.pop(plan.name)
    return plans
