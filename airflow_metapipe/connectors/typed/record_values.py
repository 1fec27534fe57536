"""Python's values as text that DuckDB reads back without loss, and JSON as Python's values."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any, Literal, NamedTuple
from uuid import UUID

import msgspec

from airflow_metapipe.spec.tables import MAX_PRECISION

Kind = Literal["string", "bytes", "boolean", "integer", "decimal", "float", "nested"]

#: Keeps every digit of a number with a fraction.
JSON_DECODER = msgspec.json.Decoder(float_hook=Decimal)


class Spelling(NamedTuple):
    kind: Kind
    #: None if the value is written as it is.
    write: Callable[[Any], object] | None


def plain(value: Any) -> Any:
    """The built-in value behind an enum's member, or behind one of NumPy's."""
    if isinstance(value, Enum):
        return value.value
    return value.tolist() if hasattr(value, "tolist") else value


@cache
def spelling_of(type_: type) -> Spelling | None:
    if type_ in (str, bool):
        return Spelling("string" if type_ is str else "boolean", None)
    if issubclass(type_, Enum):
        return None
    return next((spelling for types, spelling in _SPELLINGS if issubclass(type_, types)), None)


def _decimal(value: Decimal) -> str:
    text = str(value)
    return format(value, "f") if "E" in text and abs(value.adjusted()) < MAX_PRECISION else text


def _within_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if (built_in := plain(value)) is not value:
        return built_in
    type_: type = type(value)
    spelling = spelling_of(type_)
    if spelling and spelling.kind == "string" and spelling.write:
        return spelling.write(value)
    raise TypeError(f"a value of the type {type(value).__name__} can't be stored")


_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_within_json).encode
_SPELLINGS: list[tuple[tuple[type, ...], Spelling]] = [
    ((int,), Spelling("integer", int.__repr__)),
    ((float,), Spelling("float", float.__repr__)),
    ((Decimal,), Spelling("decimal", _decimal)),
    ((Mapping, list, tuple, set, frozenset), Spelling("nested", lambda value: _encode(value).decode())),
    ((datetime, date, time), Spelling("string", lambda value: value.isoformat())),
    ((timedelta,), Spelling("string", lambda value: msgspec.to_builtins(value + timedelta()))),
    ((str, UUID, PurePath), Spelling("string", str)),
    ((bytes, bytearray, memoryview), Spelling("bytes", lambda value: b64encode(value).decode())),
]
