"""A whole repository, checked and linked."""

from msgspec import Struct

from airflow_metapipe.diagnostics import Diagnostic
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.project.plans import Plan


class Project(Struct):
    #: Changes whenever a file of the repository does.
    stamp: str
    nodes: dict[str, Node]
    plans: dict[str, Plan]
    diagnostics: list[Diagnostic]
