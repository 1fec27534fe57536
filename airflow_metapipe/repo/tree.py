"""The repository's folders and files, by paths relative to its root."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from airflow_metapipe.diagnostics import BrokenDefinition, error

PRIVATE_FOLDER = ".y42"
MAX_FILE_BYTES = 16 * 2**20


class Listing(NamedTuple):
    folders: list[str]
    files: list[str]


class Tree:
    """Reads the disk. It works on strings, since a parse lists thousands of folders."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"

    def list(self, folder: str) -> Listing:
        """A folder's entries, sorted, without the hidden ones but `.y42`."""
        listing = Listing([], [])
        try:
            with os.scandir(self._prefix + folder) as entries:
                for entry in entries:
                    if entry.name[0] != "." or entry.name == PRIVATE_FOLDER:
                        (listing.folders if entry.is_dir() else listing.files).append(entry.name)
        except PermissionError:
            # Reading this file fails in turn, which reports the folder and keeps its node.
            return Listing([], ["settings.json"])
        except OSError:
            return listing
        listing.folders.sort()
        listing.files.sort()
        return listing

    def stamp(self, path: str) -> tuple[int, int]:
        """When the file last changed, in nanoseconds, and its size. Zeros if it is missing."""
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116
        except OSError:
            return 0, 0
        # Unlike the modification time, the change time can't be set back by a tool that syncs files.
        return status.st_ctime_ns, status.st_size

    def read(self, path: str) -> bytes:
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                with open(self._prefix + path, "rb", buffering=0) as file:  # noqa: PTH123
                    return file.readall()
            cause = f"it is not a plain file of at most {MAX_FILE_BYTES // 2**20} MB"
        except OSError as failure:
            cause = str(failure.strerror)
        hint = "Check the file's size and permissions, and where it points if it is a link."
        raise BrokenDefinition(error("unreadable-file", path, 1, f"can't be read: {cause}", hint))

    def text(self, path: str) -> str:
        import webencodings

        content = self.read(path)
        try:
            text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
        except UnicodeDecodeError as failure:
            line = content.count(b"\n", 0, failure.start) + 1
            raise BrokenDefinition(
                error("unreadable-file", path, line, "is not UTF-8 text", "Save the file as UTF-8.")
            ) from None
        return text.replace("\r\n", "\n").replace("\r", "\n")
