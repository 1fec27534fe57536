"""The part that tables of integrations and triggers of exports share."""

from airflow_metapipe.project.definitions import Connector
from airflow_metapipe.project.node_files import NodeFiles
from airflow_metapipe.repo.layout import SETTINGS
from airflow_metapipe.repo.validation import validate_part
from airflow_metapipe.spec.integrations import ConnectorSettings


def read_connector(files: NodeFiles, field: str) -> Connector | None:
    """`field` is `source` or `target`."""
    asset = files.asset
    if not (asset.connector_type and asset.file and isinstance(asset.settings, ConnectorSettings)):
        return None
    with files.gathering():
        file = files.json(SETTINGS)
        own = file.value.get(field, {}) if isinstance(file.value, dict) else None
        if isinstance(own, dict):
            merged = asset.file.value.get(field, {}) | own
            settings = validate_part(asset.connector_type.node, merged, (field,), file, asset.file)
            files.check_placeholders(asset.file, asset.file.value, (), files.root.value_names)
            files.check_placeholders(file, own, (field,), files.root.value_names)
            return Connector(asset.path, asset.settings, settings, asset.connector_type.function)
    return None
