from pathlib import Path

from airflow_metapipe.provider import load_dags

load_dags(Path(__file__).parent.parent / "assets_repo", globals())
