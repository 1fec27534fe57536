"""Conditions on arrays and objects, whether a column holds them as JSON or in a type of their own."""

from sqlglot import exp

from airflow_metapipe.quality.operand import Operand
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call, literal


def is_no(kind: str, value: Operand) -> exp.Expr:
    """`kind` is `array` or `object`."""
    return _kind(value).isin(literal(kind), literal("null")).not_()


def item_count(value: Operand) -> exp.Expr:
    function = "jsonb_array_length" if value.dialect == "postgres" else "json_array_length"
    return _for("array", value, call(function, value.json()))


def key_count(value: Operand) -> exp.Expr:
    if value.dialect == "postgres":
        return _for("object", value, _over(build.count(), "jsonb_object_keys", value))
    return _for("object", value, call("len", call("json_keys", value.json())))


def repeats_items(value: Operand) -> exp.Expr:
    if value.dialect == "postgres":
        counted = exp.Count(this=exp.Distinct(expressions=[build.column("_item")]))
        distinct = _over(counted, "jsonb_array_elements", value)
    else:
        distinct = call(
            "list_unique", call("json_extract", call("json_normalize", value.json()), literal("$[*]"))
        )
    return _for("array", value, distinct) < item_count(value)


def lacks_key(value: Operand, key: str) -> exp.Expr:
    if value.dialect == "postgres":
        return _for("object", value, call("jsonb_exists", value.json(), literal(key)).not_())
    return _for("object", value, call("list_contains", call("json_keys", value.json()), literal(key)).not_())


def _kind(value: Operand) -> exp.Expr:
    return call("lower", call("jsonb_typeof" if value.dialect == "postgres" else "json_type", value.json()))


def _for(kind: str, value: Operand, result: exp.Expr) -> exp.Expr:
    """NULL for any other kind of value, on which PostgreSQL would raise."""
    return exp.case().when(_kind(value).eq(literal(kind)), result)


def _over(aggregate: exp.Expr, function: str, value: Operand) -> exp.Expr:
    parts = exp.select(build.named(call(function, value.json()), "_item"))
    return exp.select(aggregate).from_(build.subquery(parts, "_parts")).subquery()
