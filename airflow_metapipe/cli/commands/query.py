import csv
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain, islice

from airflow_metapipe.cli.output import note, print_table
from airflow_metapipe.cli.selection import open_workspace
from airflow_metapipe.diagnostics import BrokenDefinition, JobError
from airflow_metapipe.sql.bind import bind
from airflow_metapipe.sql.parse import parse_query, table_id
from airflow_metapipe.warehouse.protocol import Column, Row
from airflow_metapipe.warehouse.values import to_json, to_object

_TABLE_ROWS = 1000
_NUMBERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "DECIMAL", "FLOAT", "DOUBLE")


def main(args: Namespace) -> int:
    with open_workspace(args) as workspace:
        try:
            sql = parse_query(args.sql, workspace.settings.sql_dialect, "query")
        except BrokenDefinition as broken:
            first = broken.diagnostics[0]
            hint = (
                "This command only reads: give it one SELECT."
                if first.code == "sql-not-a-query"
                else first.hint
            )
            raise JobError(f"The SQL {first.message} (line {first.line}). {hint}") from None
        sql.external_tables = {table_id(table) for table in sql.tables if table_id(table).isascii()}
        with workspace.warehouse.reading(note) as session:
            query = bind(sql, session.dialect, workspace.settings.vars, describe=session.describe)
            columns = session.describe(query)
            printers = {"table": _print_table, "csv": _print_csv, "json": _print_json}
            printers["json" if args.json else args.format](
                columns, chain.from_iterable(session.stream(query))
            )
    return 0


def _print_table(columns: list[Column], rows: Iterator[Row]) -> None:
    shown = [
        ["NULL" if value is None else _text(value) for value in row] for row in islice(rows, _TABLE_ROWS)
    ]
    right = [at for at, column in enumerate(columns) if column.type.startswith(_NUMBERS)]
    print_table([column.name for column in columns], shown, right)
    if next(rows, None) is not None:
        note(f"These are the first {_TABLE_ROWS:,} rows. --format csv prints all.")


def _print_csv(columns: list[Column], rows: Iterator[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(column.name for column in columns)
    writer.writerows([v if v is None or type(v) in (str, int) else _text(v) for v in row] for row in rows)


def _print_json(columns: list[Column], rows: Iterator[Row]) -> None:
    names = [column.name for column in columns]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise JobError(
            f'Two columns are named "{repeated}", and a JSON object holds one. Rename one with AS.'
        )
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n  {json.dumps(to_object(columns, row), ensure_ascii=False)}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _text(value: object) -> str:
    plain = to_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
