"""Building DAGs: metapipe beside dag-factory, gusty, Cosmos and a hand-written file."""

import argparse
import json
import shutil
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import model_projects as projects
from benchmarks.measuring import PEERS, call, fresh_folder, medians, meets, show

WRITERS = {"dag-factory": projects.dag_factory, "gusty": projects.gusty, "Cosmos": projects.dbt}


def race(count: int, rounds: int, peers: list[str]) -> bool:
    work, dags = fresh_folder(f"parse-{count}"), projects.make_models(count)
    graph = {model.name: model.parents for models in dags.values() for model in models}
    writers = {"metapipe": projects.metapipe, "hand-written": projects.hand_written} | {
        p: WRITERS[p] for p in peers
    }
    for name, writer in writers.items():
        projects.write(work / name, writer(dags))
    if "Cosmos" in peers:
        call(PEERS / "dbt", "parse", cwd=work / "Cosmos")
    last = dags["d07"][-1]

    def parse(name: str, *, worker: bool = False) -> float:
        context = {
            "_AIRFLOW_PARSING_CONTEXT_DAG_ID": last.dag,
            "_AIRFLOW_PARSING_CONTEXT_TASK_ID": f"{last.dag}.{last.name}",
        }
        python, child = (
            PEERS / "python" if name in peers else sys.executable,
            Path(__file__).with_name("parse_child.py"),
        )
        settings = {"AIRFLOW_HOME": work / "home", "AIRFLOW__COSMOS__ENABLE_MEMORY_OPTIMISED_IMPORTS": "true"}
        output = call(python, "-P", child, work / name, *dags, **settings, **(context if worker else {}))
        result = json.loads(output.splitlines()[-1])
        assert last.name in result["graph"] if worker else result["graph"] == graph, (
            f"{name} built another graph"
        )
        return result["seconds"]

    def cold() -> float:
        shutil.rmtree(work / "home/metapipe", ignore_errors=True)
        return parse("metapipe")

    def after_an_edit() -> float:
        (work / f"metapipe/models/{last.dag}/{last.name}/sql-model.sql").write_text(
            f"{last.sql()}-- {time.time()}"
        )
        return parse("metapipe")

    ours = {"metapipe, cold": cold, "metapipe, after one edit": after_an_edit}
    whole = medians(ours | {name: partial(parse, name) for name in writers}, rounds)
    parse("metapipe")
    one_task = medians(
        {
            name: lambda name=name: (name == "metapipe" and parse(name), parse(name, worker=True))[1]
            for name in writers
        },
        rounds,
    )
    show(f"{count:,} models in {len(dags)} DAGs", whole)
    fastest = min(whole[peer] for peer in peers)
    goals = [
        meets("warm", fastest / whole["metapipe"], 3),
        meets("cold", fastest / whole["metapipe, cold"], 0.5),
    ]
    show("A worker's parse for one task", one_task)
    return meets("worker", min(one_task[peer] for peer in peers) / one_task["metapipe"], 2) and all(goals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, nargs="+", default=[1000, 5000])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="+", default=list(WRITERS), choices=list(WRITERS))
    args = parser.parse_args()
    results = [race(count, args.rounds, args.peers) for count in args.models]
    sys.exit(0 if all(results) else 1)
