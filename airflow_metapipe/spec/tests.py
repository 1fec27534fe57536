"""`tests.json`."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    model_validator,
)

from airflow_metapipe.spec.base import ColumnName, Invalid, OneOrMany, Spec, TableId


def _tolerance(value: object) -> object:
    is_count = type(value) is int and value >= 0
    percent = re.fullmatch(r"(\d+(?:\.\d+)?) ?%", value) if isinstance(value, str) else None
    if not is_count and not (percent and float(percent[1]) <= 100):
        raise Invalid("is neither a count nor a percentage", 'Write 5 or "1%".')
    return value


def _single_value(value: object) -> object:
    if value is None or isinstance(value, dict | list):
        raise Invalid(
            "is not a value", "Use text, a number, true or false. NULL passes without being listed."
        )
    return value


Tolerance = Annotated[int | str, BeforeValidator(_tolerance)]
Value = Annotated[Any, BeforeValidator(_single_value)]


def allowance(tolerance: int | str, rows: int) -> int:
    """How many of `rows` a count or a percentage allows."""
    if isinstance(tolerance, int):
        return tolerance
    return int(Fraction(tolerance.rstrip("% ")) * rows / 100)


class BaseTest(Spec):
    type: str
    name: str | None = Field(None, description="Shown in place of the test's own name.")
    where: str | None = Field(None, description="A SQL condition: only these rows are tested.")
    severity: Literal["error", "warn"] = Field("error", description="With `warn` the table is published.")
    tolerate: Tolerance = Field(0, description='Failing rows that are allowed: 5, or "1%" of the rows.')

    @property
    def tested_columns(self) -> list[str]:
        return []

    @property
    def label(self) -> str:
        columns = ", ".join(self.tested_columns)
        return self.name or (f"{self.type}({columns})" if columns else self.type)


class ColumnTest(BaseTest):
    column: ColumnName | None = Field(None, description="The column to test.")
    columns: OneOrMany[ColumnName] = Field([], description="Several columns, in place of `column`.")

    @property
    def tested_columns(self) -> list[str]:
        return [self.column] if self.column else self.columns

    @model_validator(mode="after")
    def _names_columns_once(self) -> Self:
        if bool(self.column) == bool(self.columns):
            raise Invalid('needs either "column" or "columns"', 'Write, for example, "column": "id".')
        return self


class NotNull(ColumnTest):
    type: Literal["not_null"]


class Unique(ColumnTest):
    type: Literal["unique"]


class AcceptedValues(ColumnTest):
    type: Literal["accepted_values"]
    values: list[Value] = Field(min_length=1, description="The values that are allowed.")


class Relationship(ColumnTest):
    type: Literal["relationship"]
    to: TableId = Field(description="The table that must hold each value.")
    to_column: OneOrMany[ColumnName] = Field([], description="Its column; by default of the same name.")

    @model_validator(mode="after")
    def _sides_match(self) -> Self:
        if self.to_column and len(self.to_column) != len(self.tested_columns):
            raise Invalid("doesn't match the tested columns", "List one for each.", at=("to_column",))
        return self


Test = Annotated[NotNull | Unique | AcceptedValues | Relationship, Field(discriminator="type")]


class Tests(RootModel[list[Test]]):
    model_config = ConfigDict(defer_build=True)
