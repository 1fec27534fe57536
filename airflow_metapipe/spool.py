"""A job's folder for what it has fetched or unpacked."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow_metapipe.file_lock import try_lock

_PREFIX = "metapipe-spool-"


@contextmanager
def spool_folder() -> Iterator[Path]:
    """Private to this user. It also removes the folders of jobs that were killed."""
    home = Path(tempfile.gettempdir(), f"{_PREFIX}{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    if home.lstat().st_uid != os.getuid():
        raise PermissionError(f"{home} belongs to another user. Remove it, or set TMPDIR.")
    _sweep(home)
    folder = Path(tempfile.mkdtemp(dir=home))
    try:
        with (folder / "claim").open("wb") as claim:
            try_lock(claim)
            # Only now can a sweep see it, and find it locked.
            (folder / "claim").rename(folder / "alive")
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _sweep(home: Path) -> None:
    for folder in home.iterdir():
        with suppress(OSError), (folder / "alive").open("rb") as alive:
            if try_lock(alive):
                shutil.rmtree(folder)
