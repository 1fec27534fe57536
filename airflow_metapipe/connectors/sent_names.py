"""The names under which an export sends its columns."""

from airflow_metapipe.diagnostics import JobError, did_you_mean
from airflow_metapipe.spec.exports import TriggerSettings
from airflow_metapipe.spec.names import to_column_name


def sent_name(written: str, trigger: TriggerSettings, sent: list[str]) -> str:
    """A key column may go by its name at the destination, or by that in the table."""
    names = {column.source_name: column.name for column in trigger.columns}
    names |= {to_column_name(name): name for name in sent}
    if found := (written if written in sent else names.get(to_column_name(written))):
        return found
    hint = did_you_mean(written, sent, f"They are {', '.join(sent)}.")
    raise JobError(f'The key "{written}" is not among the columns that are sent. {hint}')
