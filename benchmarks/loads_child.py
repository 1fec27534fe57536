"""One load of lineitem by dlt or by the bare engine: TOOL SOURCE WAREHOUSE FOLDER.

A source or a warehouse is a file's path or a PostgreSQL URL.
"""

import os
import subprocess
import sys
from pathlib import Path

MONEY = "decimal(15,2)"
COLUMNS = {
    **dict.fromkeys(("l_orderkey", "l_partkey", "l_suppkey", "l_linenumber"), "bigint"),
    **dict.fromkeys(("l_quantity", "l_extendedprice", "l_discount", "l_tax"), MONEY),
    **dict.fromkeys(("l_returnflag", "l_linestatus"), "text"),
    **dict.fromkeys(("l_shipdate", "l_commitdate", "l_receiptdate"), "date"),
    **dict.fromkeys(("l_shipinstruct", "l_shipmode", "l_comment"), "text"),
}
CREATE = (
    "CREATE SCHEMA IF NOT EXISTS tpch; DROP TABLE IF EXISTS tpch.lineitem; "
    f"CREATE TABLE tpch.lineitem ({', '.join(map(' '.join, COLUMNS.items()))})"
)


def is_postgres(place: str) -> bool:
    return place.startswith("postgresql://")


def psql(url: str, sql: str) -> list[str]:
    return ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", url, "-c", sql]


def bare(source: str, warehouse: str, folder: Path) -> None:
    format_ = "binary" if is_postgres(source) and is_postgres(warehouse) else "csv, HEADER"
    copy_out = psql(source, f"COPY tpch.lineitem TO STDOUT (FORMAT {format_})")
    if is_postgres(warehouse):
        copy_in = psql(warehouse, f"{CREATE}; COPY tpch.lineitem FROM STDIN (FORMAT {format_})")
        if is_postgres(source):
            with subprocess.Popen(copy_out, stdout=subprocess.PIPE) as reader:
                subprocess.run(copy_in, stdin=reader.stdout, check=True)
        else:
            with Path(source).open("rb") as file:
                subprocess.run(copy_in, stdin=file, check=True)
        return
    import duckdb

    if is_postgres(source):
        source = str(folder / "spool.csv")
        subprocess.run([*copy_out, "-o", source], check=True)
    with duckdb.connect(warehouse) as connection:
        connection.execute(f"{CREATE}; COPY tpch.lineitem FROM '{source}' (HEADER)")


def with_dlt(source: str, warehouse: str, folder: Path) -> None:
    # dlt would import the Airflow that the other peers need, which costs it seconds.
    sys.modules["airflow"] = None
    os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = "true"
    import dlt

    if is_postgres(source):
        from dlt.sources.sql_database import sql_table

        url = source.replace("postgresql://", "postgresql+psycopg2://")
        options = {"return_type": "arrow_stream", "conn": source}
        rows = sql_table(url, "lineitem", "tpch", backend="connectorx", backend_kwargs=options)
    elif is_postgres(warehouse):
        money = {"data_type": "decimal", "precision": 15, "scale": 2}
        hints = {
            name: {**money} if type_ == MONEY else {"data_type": type_} for name, type_ in COLUMNS.items()
        }
        file = dlt.mark.with_file_import(source, "csv", hints=dlt.mark.make_hints(columns=hints))
        rows = dlt.resource([file], name="lineitem")
    else:
        import pyarrow
        from pyarrow import csv

        types = {name: pyarrow.decimal128(15, 2) for name, type_ in COLUMNS.items() if type_ == MONEY}
        batches = csv.open_csv(
            source, csv.ReadOptions(block_size=2**24), convert_options=csv.ConvertOptions(column_types=types)
        )
        rows = dlt.resource((batch for batch in batches), name="lineitem")
    destination = (dlt.destinations.postgres if is_postgres(warehouse) else dlt.destinations.duckdb)(
        warehouse
    )
    pipeline = dlt.pipeline("loads", str(folder / "pipelines"), destination=destination, dataset_name="tpch")
    pipeline.run(
        rows, write_disposition="replace", loader_file_format="csv" if is_postgres(warehouse) else "parquet"
    )


if __name__ == "__main__":
    tool, source, warehouse, folder = sys.argv[1:]
    (with_dlt if tool == "dlt" else bare)(source, warehouse, Path(folder))
