"""What the fixtures of real servers share."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

from scripts.local_airflow import free_port as free_port

TOOLS = Path(__file__).parents[2] / ".tools"


def program(name: str, *folders: str | Path) -> str:
    """Finds a server's program. In CI a missing one fails the test; elsewhere it skips it."""
    places = [*map(str, folders), str(TOOLS / "servers" / "bin"), os.environ["PATH"], "/usr/sbin"]
    if not (found := shutil.which(name, path=os.pathsep.join(places))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed: run `make servers`")
    return found


def eventually(probe, seconds: float = 120, every: float = 0.1):
    """The probe's first true answer. The limit only ends a test that would hang."""
    end = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < end, f"gave up waiting at line {probe.__code__.co_firstlineno}"
        time.sleep(every)
    return answer


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
