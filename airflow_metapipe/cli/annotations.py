"""Diagnostics as GitHub Actions' workflow commands, which show on the lines of a pull request."""

import os
from collections.abc import Iterable
from pathlib import Path

from airflow_metapipe.diagnostics import Diagnostic

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def print_annotations(diagnostics: Iterable[Diagnostic], root: Path) -> None:
    checkout = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    for found in diagnostics:
        file = os.path.relpath(root / found.path, checkout).translate(_IN_PROPERTY)
        message = f"{found.message}\n{found.hint}".translate(_IN_MESSAGE)
        print(f"::{found.severity} file={file},line={found.line},title={found.code}::{message}")
