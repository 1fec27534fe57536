from argparse import Namespace

from airflow_metapipe.cli.job_output import print_jobs
from airflow_metapipe.cli.output import note
from airflow_metapipe.cli.selection import load, selected
from airflow_metapipe.jobs.workspace import Workspace
from airflow_metapipe.repo.locate import find_root

_SCREENFUL = 50


def main(args: Namespace) -> int:
    nodes = set(selected(load(args), args)) if args.selectors else None
    limit = args.limit or (None if args.json else _SCREENFUL)
    with Workspace(find_root(args.repo), args.warehouse) as workspace:
        jobs = workspace.warehouse.jobs(nodes, limit, note)
    print_jobs(jobs, as_json=args.json)
    if len(jobs) == limit and not args.limit:
        note(f"These are the newest {limit}. --limit lists more.")
    return 0
