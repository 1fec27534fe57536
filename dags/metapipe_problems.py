from pathlib import Path

from airflow_metapipe.provider import report_problems

report_problems(Path(__file__).parent.parent / "assets_repo")
