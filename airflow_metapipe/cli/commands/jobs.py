from argparse import Namespace

from airflow_metapipe.cli.job_output import print_jobs
from airflow_metapipe.cli.output import note
from airflow_metapipe.cli.selection import load, open_workspace, selected

_SCREENFUL = 50


def main(args: Namespace) -> int:
    nodes = set(selected(load(args), args)) if args.selectors else None
    limit = args.limit or (None if args.json else _SCREENFUL)
    with open_workspace(args) as workspace:
        jobs = workspace.warehouse.jobs(nodes, limit, note)
    print_jobs(jobs, as_json=args.json)
    if len(jobs) == limit and not args.limit:
        note(f"These are the newest {limit}. --limit lists more.")
    return 0
