"""A SQL model's query, under its table's column names and types."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from airflow_metapipe.connectors.typed.columns import choose_columns
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.jobs.published import Published
from airflow_metapipe.jobs.staging import Intake, StagingTable, from_cursor
from airflow_metapipe.jobs.work import Work
from airflow_metapipe.project.definitions import SqlModel
from airflow_metapipe.spec.tables import TableSettings
from airflow_metapipe.sql import build
from airflow_metapipe.sql.bind import bind
from airflow_metapipe.warehouse.protocol import Column, QueryError, Session


def query_intake(work: Work, model: SqlModel, settings: TableSettings, start: object) -> Intake:
    def stage(session: Session, name: str, published: Published) -> None:
        cursor = build.literal(start)
        if start is None and (type_ := dict(published.columns).get(model.settings.cursor or "")):
            cursor = build.cast(cursor, type_)
        query = bind(model.query, session.dialect, {**work.context.values, "cursor": cursor})
        with located(model, query):
            columns = session.describe(query)
            filters = start is not None and "cursor" not in model.query.values
            if _needs_conversion(columns, settings, model):
                staging = StagingTable(
                    session.loader(name), frozenset(), settings.cursor, start if filters else None
                )
                _convert(session, query, columns, staging, settings, model)
                return
            shaped = _renamed(query, columns, settings, model)
            if filters and settings.cursor in dict(session.describe(shaped)):
                shaped = from_cursor(shaped, str(settings.cursor), start)
            session.create_table(name, shaped)

    return Intake(stage)


def view_query(work: Work, model: SqlModel, session: Session) -> exp.Expr:
    query = bind(model.query, session.dialect, work.context.values)
    with located(model, query):
        columns = session.describe(query)
        if _needs_conversion(columns, model.settings, model):
            # A view can only cast, so the rows are first tried in the way that a table's would be.
            trial = work.scratch("trial")
            _convert(session, query, columns, StagingTable(session.loader(trial)), model.settings, model)
            session.execute(build.drop("TABLE", trial))
    return _renamed(query, columns, model.settings, model)


@contextmanager
def located(model: SqlModel, query: exp.Expr) -> Iterator[None]:
    """Puts the model's file on the engine's errors, and its line where the text ran as it was written."""
    try:
        yield
    except QueryError as failure:
        line = failure.line if isinstance(query, exp.Var) or query.find(exp.Var) else None
        is_known = line and line <= model.query.text.count("\n") + 1 and not model.query.values
        raise JobError(f"{model.query.path}{f':{line}' if is_known else ''}: {failure}") from None


def _needs_conversion(columns: list[Column], settings: TableSettings, model: SqlModel) -> bool:
    if not any(column.type for column in settings.columns):
        return False
    from airflow_metapipe.connectors.typed.declared import warehouse_type
    from airflow_metapipe.jobs.column_types import always_fits

    return any(
        column.type and at is not None and not always_fits(columns[at].type, warehouse_type(column.type))
        for column, at in choose_columns([column.name for column in columns], settings, model.query.path)
    )


def _convert(
    session: Session,
    query: exp.Expr,
    columns: list[Column],
    staging: StagingTable,
    settings: TableSettings,
    model: SqlModel,
) -> None:
    from airflow_metapipe.connectors.typed.loading import SourceRows, load_typed

    with session.local(query) as (_, local):
        load_typed(staging, SourceRows(local, columns, model.query.path), settings)


def _renamed(query: exp.Expr, columns: list[Column], settings: TableSettings, model: SqlModel) -> exp.Expr:
    from airflow_metapipe.connectors.typed.declared import warehouse_type

    selected, is_same = [], True
    chosen = choose_columns([column.name for column in columns], settings, model.query.path)
    for index, (column, at) in enumerate(chosen):
        value: exp.Expr = exp.Null() if at is None else build.column(f"c{at}")
        if column.type or at is None or columns[at].type == '"NULL"':
            value, is_same = build.cast(value, warehouse_type(column.type or "string")), False
        is_same = is_same and at == index and columns[index].name == column.name
        selected.append(build.named(value, column.name))
    if is_same and len(chosen) == len(columns) and isinstance(model.query.tree, exp.Query):
        return query
    return exp.select(*selected).from_(build.positional(query, len(columns)))
