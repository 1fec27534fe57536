"""A whole repository, checked and linked."""

from msgspec import Struct

from airflow_metapipe.diagnostics import Diagnostic
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.project.plans import Plan, StatusAlert


class Project(Struct):
    #: Changes whenever a definition file on disk does.
    stamp: str
    #: The files that its Jsonnet read, with their stamps.
    imports: dict[str, tuple[int, int]]
    nodes: dict[str, Node]
    #: Its widgets and dashboards, by ids such as `widget:delays`. They are in the lineage, and have no jobs.
    visuals: dict[str, Node]
    #: Of its orchestrations.
    plans: dict[str, Plan]
    alerts: list[StatusAlert]
    #: The DAG that looks for stale nodes, if an alert asks for that.
    stale_check: Plan | None
    diagnostics: list[Diagnostic]

    @property
    def dags(self) -> dict[str, Plan]:
        return self.plans | ({self.stale_check.name: self.stale_check} if self.stale_check else {})
