from airflow_metapipe.project.collections import select
from airflow_metapipe.project.definitions import Trigger
from airflow_metapipe.project.node_files import NodeFiles
from airflow_metapipe.project.readers.connector import read_connector
from airflow_metapipe.repo.layout import SETTINGS
from airflow_metapipe.repo.validation import validate
from airflow_metapipe.spec.exports import TriggerSettings


def read(files: NodeFiles) -> Trigger | None:
    connector = read_connector(files, "target")
    with files.gathering():
        file = files.json(SETTINGS)
        settings = validate(file, TriggerSettings)
        selections = [select(files, origin, file, ("from", at)) for at, origin in enumerate(settings.origins)]
        where = files.condition(settings.where, file, ("where",), is_test=False)
        if connector:
            return Trigger(files.id, files.folder.path, settings, connector, selections, where)
    return None
