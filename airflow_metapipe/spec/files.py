"""The settings of `files` integrations and exports."""

from pathlib import PurePosixPath
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from airflow_metapipe.spec.base import Invalid, Location, OneOrMany, Spec
from airflow_metapipe.spec.connector_types import ConnectorType
from airflow_metapipe.spec.integrations import ConnectorSettings, InnerPath, IntegrationSettings

EXPORT_FORMATS = ("csv", "parquet")


class FilesIntegration(IntegrationSettings):
    path: Location | None = Field(None, description="The folder of the files; by default the asset's own.")


class FileSource(Spec):
    path: InnerPath | None = Field(None, description="A file or glob in that folder; by default `<table>.*`.")
    format: Literal["csv"] | None = Field(None, description="By default told from the file's extension.")
    delimiter: str | None = Field(
        None, min_length=1, max_length=1, description="The separator; by default told from the file."
    )
    encoding: str = Field(
        "utf-8", description="The text's encoding, unless a byte-order mark says otherwise."
    )
    null_values: OneOrMany[str] = Field([], description="Texts that mean NULL, besides an empty cell.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    header_row: int | None = Field(
        None, ge=0, description="The line that names the columns, from 1; 0 if there is none."
    )

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, label: str) -> str:
        import webencodings

        for spelling in (label, label.replace("-", ""), label.removesuffix("-sig")):
            if webencodings.lookup(spelling):
                return spelling
        raise Invalid(f'"{label}" is not an encoding', 'Use a name such as "windows-1252" or "utf-16".')


class FilesExport(ConnectorSettings):
    path: Location = Field(description="The folder to write into.")


class FileTarget(Spec):
    path: InnerPath = Field(description="The file in that folder. It may hold `{run_time:%Y-%m-%d}`.")

    @property
    def format(self) -> str:
        return PurePosixPath(self.path).suffix.lower().removeprefix(".")

    @model_validator(mode="after")
    def _has_known_extension(self) -> Self:
        if self.format not in EXPORT_FORMATS:
            hint = f"End it in one of .{', .'.join(EXPORT_FORMATS)}."
            raise Invalid("has no extension that tells the format", hint, at=("path",))
        return self


INTEGRATION = ConnectorType(FilesIntegration, FileSource, "airflow_metapipe.connectors.files.source:read")
EXPORT = ConnectorType(FilesExport, FileTarget, "airflow_metapipe.connectors.files.sink:write")
