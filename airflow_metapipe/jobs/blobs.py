"""Moves the contents of a table's `blob` columns to object storage."""

from functools import cache, partial
from zoneinfo import ZoneInfo

from sqlglot import exp

from airflow_metapipe.jobs.work import Work
from airflow_metapipe.quality.operand import Operand
from airflow_metapipe.records.contents import Contents
from airflow_metapipe.sql import build
from airflow_metapipe.storage import REFERENCE, open_storage
from airflow_metapipe.warehouse.protocol import Column, Session

_REFERENCE_BYTES = len("sha256:") + 64


def with_references(
    work: Work, session: Session, staging: str, columns: list[Column], blobs: set[str]
) -> exp.Select:
    """Stores the blobs, and gives the staged rows with references in their place."""
    context, table = work.context, build.table(staging)
    storage = cache(partial(open_storage, context.connections))
    contents = Contents(session, context.cancellation, storage, work.scratch("contents"))
    operand = partial(Operand, dialect=session.dialect, zone=ZoneInfo(work.workspace.settings.timezone))

    def reference(name: str, type_: str) -> exp.Expr:
        value = build.column(name)
        if type_ != "BLOB":
            return contents.stored(operand(value, type_), build.select_all(table))
        # A reference that came as text has been staged as its bytes.
        has_its_size = build.call("octet_length", value).eq(_REFERENCE_BYTES)
        text = exp.case().when(has_its_size, _escaped(value, session.dialect))
        is_reference = operand(text, "VARCHAR").matches(REFERENCE)
        content = exp.case().when(is_reference, exp.Null()).else_(value)
        stored = contents.stored(operand(content, type_), build.select_all(table))
        return exp.case().when(is_reference, text).else_(stored)

    selected = (
        build.named(reference(*each), each.name) if each.name in blobs else build.column(each.name)
        for each in columns
    )
    return exp.select(*selected).from_(table)


def _escaped(value: exp.Expr, dialect: str) -> exp.Expr:
    if dialect == "postgres":
        return build.call("encode", value, build.literal("escape"))
    return build.cast(value, "VARCHAR")
