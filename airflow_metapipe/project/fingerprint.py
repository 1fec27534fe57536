"""Tells a change of a table's data from a change of its description."""

from airflow_metapipe.project.definitions import IntegrationTable, SqlModel, Table
from airflow_metapipe.repo.cache import digest

_NO_CHANGE_OF_DATA = {"lookback": True, "source": True, "columns": True}


def data_fingerprint(table: Table) -> str:
    """The same while the table's settings and SQL mean the same, whatever their comments and layout."""
    settings = table.settings.model_dump(mode="json", exclude_defaults=True, exclude=_NO_CHANGE_OF_DATA)
    columns = [
        shaping
        for column in table.settings.columns
        if len(shaping := column.model_dump(exclude_defaults=True, exclude={"description", "sensitive"})) > 1
        or table.settings.only_listed_columns
    ]
    origin: object = None
    if isinstance(table, SqlModel):
        origin = table.query.tree.sql(table.query.dialect, comments=False, normalize=True)
    elif isinstance(table, IntegrationTable):
        asset = table.connector.asset.model_dump(
            mode="json", exclude_defaults=True, exclude={"min_interval", "source"}
        )
        origin = asset, table.connector.node.model_dump(mode="json", exclude_defaults=True)
    return digest(settings, columns, origin)
