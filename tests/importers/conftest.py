import os
import subprocess

import pytest

from tests.support.servers import TOOLS, program


@pytest.fixture(scope="session")
def dbt():
    """Runs the real dbt in a project's folder."""
    path = program("dbt", TOOLS / "dbt" / "bin")

    def run(folder, *args):
        quiet = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        done = subprocess.run([path, *args], cwd=folder, env=quiet, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run
