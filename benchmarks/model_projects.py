"""One graph of SQL models, written for metapipe and for each peer."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DAGS = 20
_SOURCE = "select 1 as id, 10 as amount, date '2026-01-01' as day, 'open' as status"
_JOIN = """with recent as (
    select id, amount, day, status from {0} where status <> 'void'
)
select recent.id, sum(recent.amount + coalesce(other.amount, {2})) as amount, max(recent.day) as day,
    case when count(*) > 1 then 'open' else 'paid' end as status
from recent
left join {1} as other on other.id = recent.id
group by recent.id
"""
_OPERATOR = "airflow.providers.common.sql.operators.sql.SQLExecuteQueryOperator"


@dataclass(frozen=True)
class Model:
    dag: str
    name: str
    parents: list[str]

    def sql(self, reference: Callable[[str], str] | None = None) -> str:
        names = [reference(parent) if reference else f"{self.dag}.{parent}" for parent in self.parents]
        return _JOIN.format(names[0], names[-1], int(self.name[1:])) if names else _SOURCE


def make_models(count: int) -> dict[str, list[Model]]:
    """Each DAG's models. Each model reads up to two earlier ones."""
    dice, dags = random.Random(count), {f"d{number:02}": [] for number in range(DAGS)}
    for number in range(count):
        dag = f"d{number % DAGS:02}"
        recent = [model.name for model in dags[dag][-10:]]
        dags[dag].append(Model(dag, f"m{number}", sorted(dice.sample(recent, 2)) if recent[2:] else []))
    return dags


def write(root: Path, files: dict[str, object]) -> Path:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
    return root


def metapipe(dags: dict[str, list[Model]]) -> dict[str, object]:
    files: dict[str, object] = {
        "dag.py": "from airflow_metapipe.provider import load_dags\nload_dags(HERE, globals())",
        "metapipe.json": {"format": 1, "name": "benchmark"},
    }
    for dag, models in dags.items():
        files[f"orchestrations/{dag}/settings.json"] = {
            "schedule": {"cron": "0 0 * * *"},
            "nodes": [{"select": dag}],
        }
        for model in models:
            folder = f"models/{dag}/{model.name}"
            files[f"{folder}/sql-model.sql"] = model.sql()
            files[f"{folder}/metadata.json"] = {"title": model.name}
            files[f"{folder}/settings.json"] = {}
    return files


def hand_written(dags: dict[str, list[Model]]) -> dict[str, object]:
    graph = {dag: {model.name: model.parents for model in models} for dag, models in dags.items()}
    code = """import json
from airflow.sdk import DAG, BaseOperator
graph = json.loads((HERE / "graph.json").read_text())
for name in WANTED:
    dag = globals()[name] = DAG(name, schedule="0 0 * * *")
    for task, parents in graph[name].items():
        BaseOperator(task_id=task, dag=dag).set_upstream([dag.task_dict[parent] for parent in parents])
"""
    return {"dag.py": code, "graph.json": graph}


def dag_factory(dags: dict[str, list[Model]]) -> dict[str, object]:
    code = """from dagfactory import load_yaml_dags
for name in WANTED:
    load_yaml_dags(globals_dict=globals(), config_filepath=str(HERE / f"{name}.yml"))
"""
    files: dict[str, object] = {"dag.py": code}
    for dag, models in dags.items():
        lines = [f"{dag}:", "  schedule: '0 0 * * *'", "  tasks:"]
        for model in models:
            files[f"sql/{model.name}.sql"] = model.sql()
            lines += [
                f"    {model.name}:",
                f"      operator: {_OPERATOR}",
                f"      sql: sql/{model.name}.sql",
            ]
            lines += [f"      dependencies: [{', '.join(model.parents)}]"] if model.parents else []
        files[f"{dag}.yml"] = "\n".join(lines)
    return files


def gusty(dags: dict[str, list[Model]]) -> dict[str, object]:
    code = """from gusty import create_dag
for name in WANTED:
    globals()[name] = create_dag(str(HERE / name), schedule="0 0 * * *", latest_only=False)
"""
    files: dict[str, object] = {"dag.py": code}
    for dag, models in dags.items():
        for model in models:
            needs = f"dependencies: [{', '.join(model.parents)}]\n" if model.parents else ""
            files[f"{dag}/{model.name}.sql"] = f"---\noperator: {_OPERATOR}\n{needs}---\n{model.sql()}"
    return files


def dbt(dags: dict[str, list[Model]]) -> dict[str, object]:
    """With a DAG file for Cosmos, which reads the manifest that `dbt parse` writes."""
    code = """from cosmos.airflow.dag import DbtDag
from cosmos.config import ExecutionConfig, ProfileConfig, ProjectConfig, RenderConfig
from cosmos.constants import LoadMode, TestBehavior
for name in WANTED:
    globals()[name] = DbtDag(
        dag_id=name,
        schedule="0 0 * * *",
        project_config=ProjectConfig(HERE, manifest_path=HERE / "target/manifest.json"),
        profile_config=ProfileConfig("benchmark", "dev", profiles_yml_filepath=HERE / "profiles.yml"),
        execution_config=ExecutionConfig(),
        render_config=RenderConfig(
            load_method=LoadMode.DBT_MANIFEST, select=[f"path:models/{name}"], test_behavior=TestBehavior.NONE
        ),
    )
"""
    output = {"type": "duckdb", "path": "warehouse.duckdb", "threads": 2}
    files: dict[str, object] = {
        "dag.py": code,
        "dbt_project.yml": {
            "name": "benchmark",
            "profile": "benchmark",
            "models": {"+materialized": "table"},
        },
        "profiles.yml": {"benchmark": {"target": "dev", "outputs": {"dev": output}}},
    }
    for dag, models in dags.items():
        for model in models:
            files[f"models/{dag}/{model.name}.sql"] = model.sql(lambda name: f"{{{{ ref('{name}') }}}}")
    return files
