"""The definitions of tables that users' Python has a hand in: analytics, and tables of documents."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from airflow_metapipe.diagnostics import BrokenDefinition, did_you_mean
from airflow_metapipe.project.definitions import IntegrationTable, Table
from airflow_metapipe.project.lib_modules import LIB
from airflow_metapipe.project.node_files import NodeFiles
from airflow_metapipe.project.nodes import Node
from airflow_metapipe.repo.layout import ANALYTIC, SCHEMAS, SETTINGS, find_folders
from airflow_metapipe.repo.tree import Tree
from airflow_metapipe.spec.python_models import PythonTableSettings

if TYPE_CHECKING:
    from airflow_metapipe.project.document_schemas import DocumentType


@dataclass(frozen=True)
class DocumentTable(IntegrationTable):
    documents: "DocumentType"
    intake: ClassVar[str] = "airflow_metapipe.jobs.document_intake:from_connector"

    @property
    def meaning(self) -> object:
        return _meaning(self.documents)

    @property
    def runs_python(self) -> bool:
        return bool(self.documents.pipeline) or super().runs_python


@dataclass(frozen=True)
class PythonModel(Table):
    settings: PythonTableSettings
    #: A digest of `analytic.py`, without its comments and layout.
    code: str
    documents: "DocumentType | None"
    intake: ClassVar[str] = "airflow_metapipe.jobs.analytic_intake:from_analytic"

    @property
    def meaning(self) -> object:
        return self.code, self.documents and _meaning(self.documents)

    @property
    def runs_python(self) -> bool:
        return True


def document_type_of(files: NodeFiles, name: str) -> "DocumentType | None":
    from airflow_metapipe.project.document_schemas import read_document_type

    tree = files.shared(SCHEMAS)
    files.shared(LIB)
    with files.gathering():
        if folders := find_folders(tree, SCHEMAS, name):
            return read_document_type(tree, folders[0])
        fix = f'Add {SCHEMAS}/{name}/{SETTINGS} with "type": "document".'
        hint = did_you_mean(name, tree.list(SCHEMAS).folders, fix)
        raise BrokenDefinition(
            files.json(SETTINGS).error("unknown-schema", ("doc_type",), f'no schema "{name}" exists', hint)
        )
    return None


def _meaning(documents: "DocumentType") -> object:
    return documents.schema, [step.model_dump() for step in documents.pipeline]


def analytics_in(tree: Tree, nodes: Iterable[Node]) -> list[str]:
    return [node.id for node in nodes if node.kind == "model" and ANALYTIC in tree.list(node.path).files]
