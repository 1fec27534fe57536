"""A quicker way to read values that are written just as DuckDB writes them.

Casting a value and comparing its text back proves that nothing was lost, and costs less than a pattern.
"""

import re
from collections.abc import Collection

from sqlglot import exp

from airflow_metapipe.connectors.typed.reading import try_cast, when
from airflow_metapipe.connectors.typed.times import DATE
from airflow_metapipe.sql import build

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
#: Few enough that an inferred decimal keeps its room to grow.
_WHOLE_DIGITS = 9


def shortcuts(text: exp.Expr, type_: str, values: Collection[str]) -> list[exp.Expr]:
    """One that the sampled values would take, or none. It gives NULL for a value that needs the long way."""
    if not (written_as := _written_as(type_, values)):
        return []
    value = try_cast(text, written_as)
    is_exact = build.cast(value, "VARCHAR").eq(text.copy())
    return [when(is_exact, value if written_as == type_ else try_cast(value, type_))]


def _written_as(type_: str, values: Collection[str]) -> str | None:
    if type_ == "DATE":
        return type_ if all(map(re.compile(DATE).fullmatch, values)) else None
    if not type_.startswith(("BIGINT", "DECIMAL")):
        return None
    scales = {len(match[1] or "") if match else None for match in map(_PLAIN_NUMBER.fullmatch, values)}
    allowed = 0 if type_ == "BIGINT" else int(type_.rstrip(")").rpartition(",")[2])
    if len(scales) != 1 or (scale := scales.pop()) is None or scale > min(allowed, _WHOLE_DIGITS):
        return None
    return type_ if type_ == "BIGINT" else f"DECIMAL({_WHOLE_DIGITS + scale},{scale})"
