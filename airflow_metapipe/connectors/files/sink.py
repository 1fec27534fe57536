"""The `files` export."""

import os
from pathlib import Path

from sqlglot import exp

from airflow_metapipe.connectors.placeholders import fill
from airflow_metapipe.connectors.protocol import WriteRequest
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.repo.locate import bundle_version
from airflow_metapipe.spec.files import FilesExport, FileTarget
from airflow_metapipe.sql import build
from airflow_metapipe.warehouse.protocol import Column


def write(request: WriteRequest[FilesExport, FileTarget]) -> int:
    job, target = request.job, request.target
    path = (job.root / Path(fill(request.asset.path, job)).expanduser() / fill(target.path, job)).resolve()
    if bundle_version(path):
        raise JobError(
            f"{path} is in Airflow's checkout of the repository, which is thrown away. "
            'Give the export a "path" outside the repository.'
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that the rename is atomic. The name is fixed, so a killed job leaves no litter.
    partial = path.with_name(f".{path.name}.{job.node}.partial")
    try:
        with request.rows() as (engine, query, columns):
            exact = exp.select(*map(_exactly, columns)).from_(build.subquery(query, "rows"))
            rows = engine.copy_to(exact, partial, format=target.format, use_tmp_file=False)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        job.cancellation.seal()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    job.report(f"Wrote {path}")
    return rows


def _exactly(column: Column) -> exp.Expr:
    """DuckDB would write a sum of integers to Parquet as a float."""
    value = build.column(column.name)
    return build.named(build.cast(value, "DECIMAL(38,0)"), column.name) if column.type == "HUGEINT" else value
