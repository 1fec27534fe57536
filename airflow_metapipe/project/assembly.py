"""Builds the project from the repository's files."""

from collections.abc import Mapping
from importlib import import_module

from airflow_metapipe.diagnostics import Diagnostic, error
from airflow_metapipe.project.asset_reader import Root, read_root
from airflow_metapipe.project.chaining import check_chains
from airflow_metapipe.project.column_checks import check_columns
from airflow_metapipe.project.expansion import expand, generates_files
from airflow_metapipe.project.folder_reader import FolderReader
from airflow_metapipe.project.linking import link
from airflow_metapipe.project.naming import near_misses, well_named
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.project.planning import read_plan
from airflow_metapipe.project.plans import STALE_CHECK, Plan, StatusAlert
from airflow_metapipe.project.project import Project
from airflow_metapipe.project.selectors import Selector
from airflow_metapipe.project.summaries import summarize
from airflow_metapipe.repo.layout import (
    CHANNELS,
    COLLECTIONS,
    DISTRIBUTIONS,
    ORCHESTRATIONS,
    SCHEMAS,
    STATUS_ALERTS,
    VISUALIZATIONS,
    Layout,
    scan,
)
from airflow_metapipe.repo.stamps import Stamp, stamp_of
from airflow_metapipe.repo.tree import Tree

# For folders that no node may be using: the module whose `check` reports their problems.
_FOLDER_CHECKS = {"record_folders": (SCHEMAS, COLLECTIONS, DISTRIBUTIONS), "document_folders": (SCHEMAS,)}


def assemble(tree: Tree, layout: Layout, stamps: Mapping[str, Stamp], stamp: str) -> Project:
    expansion = expand(tree)
    if generates_files(tree, layout):
        tree, layout = expansion.tree, scan(expansion.tree)
        stamps = {folder.path: stamp_of(tree, folder) for folder in layout.folders()}
    root = read_root(tree, layout.root)
    nodes, diagnostics = summarize(tree, layout, stamps, root)
    link(nodes)
    for node in nodes.values():
        diagnostics += node.diagnostics
        node.diagnostics = list(map(tree.relocate, node.diagnostics))
    selector = Selector(nodes)
    plans = _plans(tree, layout, root, nodes, selector, diagnostics)
    alerts: list[StatusAlert] = []
    stale = None
    if layout.plain[CHANNELS] or layout.plain[STATUS_ALERTS]:
        from airflow_metapipe.project.alerting import read_alerts, stale_check, subscribe

        alerts = list(read_alerts(tree, layout, root.settings, selector, diagnostics))
        stale = stale_check(alerts)
        for plan in plans.values():
            subscribe({task.id: task for task in plan.tasks}, alerts)
    for module, tops in _FOLDER_CHECKS.items():
        if any(layout.plain[top] for top in tops):
            diagnostics += import_module(f"{__package__}.{module}").check(tree, layout, root.settings, nodes)
    visuals: dict[str, Node] = {}
    if any(layout.plain[top] for top in VISUALIZATIONS):
        read_visuals = import_module(f"{__package__}.visuals").read_visuals
        visuals = read_visuals(tree, layout, root.settings, nodes, diagnostics)
    diagnostics += (
        *root.diagnostics,
        *tree.problems(),
        *near_misses(layout),
        *check_columns(nodes | visuals),
    )
    placed = set(map(tree.relocate, set(diagnostics)))
    ordered = sorted(placed, key=lambda d: (d.path, d.line, d.code, d.message, d.hint))
    return Project(stamp, expansion.evaluator.stamps, nodes, visuals, plans, alerts, stale, ordered)


def _plans(
    tree: Tree,
    layout: Layout,
    root: Root,
    nodes: Mapping[str, Node],
    selector: Selector,
    diagnostics: list[Diagnostic],
) -> dict[str, Plan]:
    plans = {}
    for folder in well_named(layout.plain[ORCHESTRATIONS], diagnostics):
        reader = FolderReader(tree, folder)
        if folder.id == STALE_CHECK:
            diagnostics.append(
                error("invalid-name", folder.path, 1, "this name is reserved", "Choose another.")
            )
        elif plan := read_plan(reader, root.settings, nodes, selector):
            plans[plan.name] = plan
        diagnostics += reader.diagnostics
    for plan, diagnostic in list(check_chains(tree, plans, nodes)):
        diagnostics.append(diagnostic)
        if diagnostic.code == "cycle":
            plans.pop(plan.name)
    return plans
