"""The `files` integration."""

import hashlib

from airflow_metapipe.connectors.files.csv_reader import read_csv
from airflow_metapipe.connectors.files.finding import find_files, unpacked
from airflow_metapipe.connectors.protocol import Extract, ReadRequest
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.spec.files import FilesIntegration, FileSource

_CSV_EXTENSIONS = ("csv", "tsv", "txt")


def read(request: ReadRequest[FilesIntegration, FileSource]) -> Extract:
    files, digests = [], {}
    for found in find_files(request):
        if request.loaded_files is not None:
            with found.path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
            if request.loaded_files.get(found.name) == digest:
                continue
            digests[found.name] = digest
        request.job.report(f"Reading {found.name} ({found.path.stat().st_size:,} bytes)")
        if not (inside := list(unpacked(found, request.job))):
            raise JobError(f"{found.name} holds no file.")
        files += inside
    for file in files:
        if not file.path.stat().st_size:
            raise JobError(f"{file.name} is empty: zero bytes. A source with no rows still needs its header.")
        if request.source.format is None and file.extension not in _CSV_EXTENSIONS:
            raise JobError(f'The format of {file.name} is unknown. Set "format" or "path" in "source".')
    return Extract(read_csv(files, request) if files else None, digests)
