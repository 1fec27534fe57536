"""Fills `{name}` in text that may hold braces of its own, such as a subject or an API's filter."""

from airflow_metapipe.connectors.placeholders import fill
from airflow_metapipe.connectors.protocol import JobContext
from airflow_metapipe.spec.placeholders import PLACEHOLDER, RUN_TIME


def fill_known(text: str, job: JobContext) -> str:
    known = {*job.variables, RUN_TIME}
    return PLACEHOLDER.sub(lambda found: fill(found[0], job) if found[1] in known else found[0], text)
