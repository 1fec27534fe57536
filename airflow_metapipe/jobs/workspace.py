"""A repository together with its warehouse."""

from pathlib import Path
from typing import Self

from airflow_metapipe.diagnostics import BrokenDefinition
from airflow_metapipe.project.asset_reader import read_root
from airflow_metapipe.repo.layout import read_folder
from airflow_metapipe.repo.tree import Tree
from airflow_metapipe.warehouse.choice import open_warehouse


class Workspace:
    def __init__(self, root: Path, warehouse: str | None = None) -> None:
        self.tree = Tree(root)
        self.root = read_root(self.tree, read_folder(self.tree, ""))
        if self.root.diagnostics:
            raise BrokenDefinition(*self.root.diagnostics)
        self.settings = self.root.settings
        self.warehouse = open_warehouse(warehouse, self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.warehouse.close()
