"""Parses one DAG file as Airflow's processes do: with Airflow loaded, and its objects frozen."""

import gc
import json
import re
import sys
import time
from pathlib import Path

import airflow.dag_processing.dagbag  # noqa: F401
from airflow.sdk import DAG, BaseOperator, get_parsing_context

folder, own = Path(sys.argv[1]), get_parsing_context().dag_id
code = compile((folder / "dag.py").read_text(), folder / "dag.py", "exec")
# WANTED is the guard that a careful user would write by hand.
namespace = {"HERE": folder, "WANTED": [own] if own else sys.argv[2:]}
BaseOperator(task_id="warm_up", dag=DAG("warm_up"))
gc.freeze()

began = time.perf_counter()
exec(code, namespace)
seconds = time.perf_counter() - began


def model(task_id: str) -> str:
    return re.search(r"m\d+", task_id)[0]


dags = {id(value): value for value in namespace.values() if isinstance(value, DAG)}.values()
graph = {
    model(task.task_id): sorted(map(model, task.upstream_task_ids)) for dag in dags for task in dag.tasks
}
print(json.dumps({"seconds": seconds, "graph": graph}))
