"""The package as users get it: installed in a new environment, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
UV = Path(sys.executable).with_name("uv")


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_package_runs_its_starter_and_is_a_provider(way, tmp_path):
    def call(*command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "AIRFLOW_HOME": str(tmp_path / "airflow")
        }
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    package = f"git+{CHECKOUT.as_uri()}"
    if way == "wheel":
        call(UV, "build", "-q", "--wheel", "--out-dir", "dist", CHECKOUT)
        (package,) = tmp_path.glob("dist/*.whl")
    call(UV, "venv", "-q", "--python", sys.executable, "env")
    call(UV, "pip", "install", "-q", "--python", "env", "-c", CHECKOUT / "constraints.txt", package)
    call("env/bin/metapipe", "init", "x")
    assert {
        job["status"] for job in json.loads(call("env/bin/metapipe", "run", "*", "--repo", "x", "--json"))
    } == {"valid"}
    assert "airflow-metapipe" in call("env/bin/airflow", "providers", "list", "-o", "plain")
    assert "warehouse" in call("env/bin/airflow", "config", "list", "--section", "metapipe")
