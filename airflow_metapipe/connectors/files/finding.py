"""Finds a table's files, and opens the archives among them."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import mkstemp
from typing import IO

from airflow_metapipe.connectors.placeholders import fill
from airflow_metapipe.connectors.protocol import JobContext, ReadRequest
from airflow_metapipe.diagnostics import JobError, did_you_mean
from airflow_metapipe.repo.layout import DEFINITION_FILES
from airflow_metapipe.spec.files import FilesIntegration, FileSource
from airflow_metapipe.spec.names import to_id

#: An archive may grow to this size whatever its own, and beyond it only by `MAX_EXPANSION` times.
FREE_EXPANSION_BYTES = 2**30
MAX_EXPANSION = 200
_CHUNK = 2**20


@dataclass(frozen=True)
class SourceFile:
    #: Its path under the asset's folder, as messages and `_file` show it.
    name: str
    #: Where it can be read now.
    path: Path
    #: The extension that tells its format, in lower case.
    extension: str


def find_files(request: ReadRequest[FilesIntegration, FileSource]) -> list[SourceFile]:
    job = request.job
    folder = (
        job.root / Path(fill(request.asset.path, job) if request.asset.path else request.folder).expanduser()
    )
    if not folder.is_dir():
        raise JobError(f'The folder {folder} is missing. Check "path" in {request.folder}/settings.json.')
    if request.source.path is None:
        table = job.node.partition(".")[2]
        pattern = f"{table}.*"
        paths = [path for path in folder.iterdir() if to_id(path.name).startswith(f"{table}.")]
    else:
        pattern = fill(request.source.path, job)
        paths = [folder / pattern] if (folder / pattern).is_file() else list(folder.glob(pattern))
    files = [_file(path.relative_to(folder).as_posix(), path) for path in sorted(paths) if _is_data(path)]
    if not files:
        hint = did_you_mean(pattern, (path.name for path in folder.iterdir() if path.is_file()), "")
        raise JobError(f'No file matches "{pattern}" in {folder}. {hint or "Add it, or set `source.path`."}')
    return files


def unpacked(file: SourceFile, job: JobContext) -> Iterator[SourceFile]:
    """The file itself, or what it holds if it is an archive."""
    size = file.path.stat().st_size
    budget = [max(FREE_EXPANSION_BYTES, MAX_EXPANSION * size)]
    try:
        if size and file.extension == "gz":
            with gzip.open(file.path) as stream:
                yield SourceFile(file.name, _spool(stream, file, job, budget), _extension(file.name[:-3]))
        elif size and file.extension == "zip":
            with zipfile.ZipFile(file.path) as archive:
                for member in sorted(archive.namelist()):
                    if not member.endswith("/") and not _is_hidden(member) and "__MACOSX" not in member:
                        with archive.open(member) as stream:
                            yield _file(f"{file.name}/{member}", _spool(stream, file, job, budget))
        else:
            yield file
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as failure:
        raise JobError(
            f"{file.name} can't be unpacked: {failure}. Supply it whole, with no password."
        ) from None


def _spool(
    stream: IO[bytes] | gzip.GzipFile, archive: SourceFile, job: JobContext, budget: list[int]
) -> Path:
    descriptor, path = mkstemp(dir=job.spool)
    with os.fdopen(descriptor, "wb") as copy:
        while chunk := stream.read(_CHUNK):
            job.cancellation.check()
            budget[0] -= len(chunk)
            if budget[0] < 0:
                raise JobError(
                    f"{archive.name} unpacks to over {MAX_EXPANSION} times its size. Supply it unpacked."
                )
            copy.write(chunk)
    return Path(path)


def _file(name: str, path: Path) -> SourceFile:
    return SourceFile(name, path, _extension(name))


def _extension(name: str) -> str:
    return PurePosixPath(name).suffix.lower().removeprefix(".")


def _is_data(path: Path) -> bool:
    return path.is_file() and not _is_hidden(path.name) and path.name not in DEFINITION_FILES


def _is_hidden(name: str) -> bool:
    """Also the lock file that a spreadsheet keeps beside an open one."""
    return PurePosixPath(name).name.startswith((".", "~$"))
