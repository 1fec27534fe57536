"""A run that is given its documents, as from a notebook."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from airflow_metapipe.jobs.run import Run
from airflow_metapipe.project.definitions import Table


@dataclass(frozen=True)
class Ingest(Run):
    documents: Iterable[Any] = ()

    @staticmethod
    def only_adding(table: Table) -> Table:
        """These documents don't tell which others the source has lost."""
        return replace(table, settings=table.settings.model_copy(update={"deletes": "ignore"}))
