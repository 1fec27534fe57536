"""A column's values as the text that a file holds, in SQL."""

import re
from pathlib import Path
from typing import Literal

from sqlglot import exp

from airflow_metapipe.connectors.typed.reading import first_of, replace
from airflow_metapipe.connectors.typed.times import TIMESTAMPTZ
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call, literal
from airflow_metapipe.warehouse.engine import Engine
from airflow_metapipe.warehouse.protocol import Column

Kind = Literal[
    "string", "integer", "decimal", "float", "boolean", "date", "time", "timestamp", "timestamptz", "json"
]

#: Starts the message of a value that a format can't hold.
REFUSAL = "metapipe refuses: "

_KINDS: dict[str, Kind] = {
    r".*[\]]|(STRUCT|MAP|UNION|TUPLE)\(.*|JSON|VARIANT": "json",
    "U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER": "integer",
    r"DECIMAL\(.*": "decimal",
    "FLOAT|DOUBLE": "float",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIME": "time",
    "TIMESTAMP(_M?S)?": "timestamp",
    TIMESTAMPTZ: "timestamptz",
}
_NOT_IN_XML = r"[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]"


def kind_of(column: Column) -> Kind:
    """What has no counterpart in a file, such as a UUID or bytes, is a string there."""
    return next((kind for types, kind in _KINDS.items() if re.fullmatch(types, column.type, re.S)), "string")


def text_of(column: Column) -> exp.Expr:
    value = build.column(column.name)
    if column.type == "BLOB":
        return call("to_base64", value)
    if column.type == "JSON[]":
        # to_json would round the numbers within.
        item = exp.Lambda(
            this=first_of(build.cast(exp.column("x"), "text"), literal("null")),
            expressions=[exp.to_identifier("x")],
            colon=True,
        )
        return joined("[", call("array_to_string", call("list_transform", value, item), literal(",")), "]")
    if kind_of(column) == "json" and column.type != "JSON":
        return build.cast(call("to_json", value), "text")
    if re.fullmatch(r"DECIMAL\((\d+),\1\)", column.type):
        # DuckDB writes .05 where the type has no whole digits.
        return replace(build.cast(value, "text"), r"^(-?)\.", r"\10.")
    return build.cast(value, "text")


def iso_text_of(column: Column) -> exp.Expr:
    """With times as ISO 8601 has them."""
    text = text_of(column)
    if kind_of(column) == "timestamptz":
        text = replace(text, r"(:\d\d(?:\.\d+)?[+-]\d\d)$", r"\1:00")
    return swapped(text, " ", "T") if kind_of(column) in ("timestamp", "timestamptz") else text


def xml_text_of(column: Column) -> exp.Expr:
    text = iso_text_of(column)
    if kind_of(column) not in ("string", "json"):
        return text
    escaped = text
    for sign, entity in {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}.items():
        escaped = swapped(escaped, sign, entity)
    is_illegal = call("regexp_matches", text, literal(_NOT_IN_XML))
    return unless(is_illegal, column, "a control character, which XML and xlsx can't hold", escaped)


def unless(condition: exp.Expr, column: Column, what: str, value: exp.Expr) -> exp.Expr:
    message = (
        f"{REFUSAL}The column {column.name} holds {what}. Remove it in a model, or export to CSV or Parquet."
    )
    return exp.case().when(condition, call("error", literal(message))).else_(value)


def joined(*parts: exp.Expr | str) -> exp.Expr:
    """NULL if any part is."""
    first, *others = (literal(part) if isinstance(part, str) else part.copy() for part in parts)
    for part in others:
        first = exp.DPipe(this=first, expression=part)
    return first


def swapped(text: exp.Expr, old: str, new: str) -> exp.Expr:
    return call("replace", text, literal(old), literal(new))


def write_lines(engine: Engine, lines: exp.Expr, path: Path, **around: str) -> int:
    """Writes a query's one column as it is. `around` may give a prefix, a new_line and a suffix."""
    return engine.copy_to(
        lines,
        path,
        format="csv",
        header=False,
        quote="",
        escape="",
        compression="none",
        use_tmp_file=False,
        **around,
    )
