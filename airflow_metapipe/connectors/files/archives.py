"""Opens .gz and .zip files, and refuses those that unpack to no end."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import mkstemp
from typing import IO

from airflow_metapipe.connectors.files.folder import SourceFile, extension_of, is_hidden
from airflow_metapipe.connectors.files.formats import without_strays
from airflow_metapipe.connectors.protocol import JobContext
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.spec.files import Format

#: An archive may grow to this size whatever its own, and beyond it only by `MAX_EXPANSION` times.
FREE_EXPANSION_BYTES = 2**28
MAX_EXPANSION = 200
MAX_MEMBERS = 100_000
_CHUNK = 2**20


def unpacked(file: SourceFile, chosen: Format | None, job: JobContext) -> list[SourceFile]:
    """The file itself, or what it holds if it is an archive."""
    if file.extension == "gz":
        with file.path.open("rb") as start:
            is_packed = start.read(2) == b"\x1f\x8b"
        # A browser or a web server may have unpacked it, and left its name.
        path = file.path
        if is_packed:
            with _explaining(file), gzip.open(file.path) as stream:
                path = _spooled(stream, file, job)
        return [SourceFile(file.name, path, extension_of(file.name.lower().removesuffix(".gz")))]
    if file.extension != "zip":
        return [file]
    with open_zip(file) as archive:
        names = sorted(name for name in archive.namelist() if not (name.endswith("/") or is_hidden(name)))
        if not names:
            raise JobError(f"{file.name} holds no file.")
        members = []
        for name in names:
            with archive.open(name) as member:
                members.append(
                    SourceFile(f"{file.name}/{name}", _spooled(member, file, job), extension_of(name))
                )
    return without_strays(members, chosen)


@contextmanager
def open_zip(file: SourceFile) -> Iterator[zipfile.ZipFile]:
    """Its members never give more bytes than its directory says, so that can be judged at once."""
    with _explaining(file), zipfile.ZipFile(file.path) as archive:
        if len(archive.infolist()) > MAX_MEMBERS:
            raise JobError(f"{file.name} holds over {MAX_MEMBERS:,} files. Split it.")
        _refuse_bomb(file, sum(member.file_size for member in archive.infolist()))
        yield archive


def _refuse_bomb(file: SourceFile, size: int) -> None:
    if size > FREE_EXPANSION_BYTES and size > MAX_EXPANSION * file.path.stat().st_size:
        raise JobError(f"{file.name} unpacks to over {MAX_EXPANSION} times its size. Supply it unpacked.")


def _spooled(stream: IO[bytes] | BufferedIOBase, archive: SourceFile, job: JobContext) -> Path:
    descriptor, path = mkstemp(dir=job.spool)
    with os.fdopen(descriptor, "wb") as copy:
        while chunk := stream.read(_CHUNK):
            job.cancellation.check()
            copy.write(chunk)
            _refuse_bomb(archive, copy.tell())
    return Path(path)


@contextmanager
def _explaining(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as failure:
        cause = "it has a password" if "password" in str(failure) else failure
        raise JobError(
            f"{file.name} can't be unpacked: {cause}. Supply it whole, with no password."
        ) from None
