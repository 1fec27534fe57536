"""Chooses and opens the warehouse, in the same way for the command line and for tasks."""

from pathlib import Path

from airflow_metapipe import config
from airflow_metapipe.diagnostics import UsageError
from airflow_metapipe.spec.repository import RepositorySettings
from airflow_metapipe.warehouse.protocol import Warehouse


def open_warehouse(given: str | None, settings: RepositorySettings) -> Warehouse:
    """It connects only when it is first used."""
    from airflow_metapipe.warehouse.embedded.warehouse import EmbeddedWarehouse

    target = given or config.option("warehouse")
    if target is None:
        if settings.name is None:
            raise UsageError('No warehouse is chosen. Add a "name" to metapipe.json, or pass --warehouse.')
        return EmbeddedWarehouse(config.data_folder() / f"{settings.name}.duckdb", settings.timezone)
    if target.endswith(".duckdb") and "://" not in target:
        return EmbeddedWarehouse(Path(target).expanduser(), settings.timezone)
    raise UsageError("The warehouse must be a .duckdb file.")
