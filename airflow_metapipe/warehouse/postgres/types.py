"""PostgreSQL's types and DuckDB's, in which the product names all types."""

import re

from psycopg.postgres import types as known_types

from airflow_metapipe.sql.build import ANY_NUMERIC

_SAME = {
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "bool": "BOOLEAN",
    "date": "DATE",
    "time": "TIME",
    "timetz": "TIME WITH TIME ZONE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "uuid": "UUID",
    "json": "JSON",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "bytea": "BLOB",
    "text": "VARCHAR",
}
_FROM_POSTGRES = _SAME | {"jsonb": "JSON", "oid": "BIGINT", "money": "DECIMAL(21,4)"}
_TO_POSTGRES = {ours: theirs for theirs, ours in _SAME.items()} | {
    **dict.fromkeys(("TINYINT", "UTINYINT"), "int2"),
    "USMALLINT": "int4",
    "UINTEGER": "int8",
    "UBIGINT": "numeric(20,0)",
    **dict.fromkeys(("HUGEINT", "UHUGEINT", "BIGNUM", ANY_NUMERIC), "numeric"),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS"), "timestamp"),
}
_MAX_PRECISION = 38
_HEADER_BYTES = 4


def from_postgres(oid: int, modifier: int) -> str:
    """A type that DuckDB lacks, such as an enum or `inet`, counts as text."""
    if (info := known_types.get(oid)) is None:
        return "VARCHAR"
    element = _FROM_POSTGRES.get(info.name, "VARCHAR")
    if info.name == "numeric":
        precision, scale = divmod(modifier - _HEADER_BYTES, 2**16)
        is_bounded = modifier > 0 and scale <= precision <= _MAX_PRECISION
        element = f"DECIMAL({precision},{scale})" if is_bounded else ANY_NUMERIC
    return f"{element}[]" if oid == info.array_oid else element


def to_postgres(type_: str) -> str:
    """Structures and lists of lists become JSON; whatever else PostgreSQL lacks becomes text."""
    if type_.endswith("[]") and not re.search(r"\[.*\[|STRUCT|MAP|UNION", type_):
        return f"{to_postgres(type_.removesuffix('[]'))}[]"
    if type_.endswith("]") or type_.startswith(("STRUCT", "MAP", "UNION", "VARIANT")):
        return "json"
    return (
        type_.replace("DECIMAL", "numeric")
        if type_.startswith("DECIMAL")
        else _TO_POSTGRES.get(type_, "text")
    )
