"""Finds the problems of schemas, collections and distributions, whether or not a node uses them."""

from collections.abc import Mapping

from airflow_metapipe.diagnostics import Diagnostic
from airflow_metapipe.project.naming import well_named
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.layout import COLLECTIONS, DISTRIBUTIONS, SCHEMAS, Layout
from airflow_metapipe.repo.tree import Tree
from airflow_metapipe.spec.repository import RepositorySettings


def check(
    tree: Tree, layout: Layout, root: RepositorySettings, nodes: Mapping[str, Node]
) -> list[Diagnostic]:
    diagnostics: list[Diagnostic] = []
    for top in (SCHEMAS, COLLECTIONS, DISTRIBUTIONS):
        list(well_named(layout.plain[top], diagnostics))
    return diagnostics
