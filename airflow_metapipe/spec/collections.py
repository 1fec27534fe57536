"""A collection's `settings.json`."""

from pydantic import Field

from airflow_metapipe.spec.base import Spec
from airflow_metapipe.spec.exports import Origin


class CollectionSettings(Spec):
    origin: Origin = Field(alias="from", description="A table, or another collection.")
    where: str | None = Field(None, description="A SQL condition: only these rows belong to it.")
