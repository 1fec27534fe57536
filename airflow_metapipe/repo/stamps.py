"""Tells whether files have changed, without reading them."""

import time

from airflow_metapipe.repo.layout import Folder
from airflow_metapipe.repo.tree import Tree

Stamp = list[object]

_SECOND = 10**9
_FINE_CLOCK = _SECOND // 50
_COARSE_CLOCK = 2 * _SECOND


def file_stamp(tree: Tree, path: str) -> tuple[int, int]:
    now, (changed, size) = time.time_ns(), tree.stamp(path)
    # A second edit within one step of the file system's clock would go unseen, so a file that new gets
    # a stamp that never matches.
    is_recent = abs(now - changed) < (_FINE_CLOCK if changed % _SECOND else _COARSE_CLOCK)
    return now if is_recent else changed, size


def stamp_of(tree: Tree, folder: Folder) -> Stamp:
    return [folder.files, folder.strays, *(file_stamp(tree, folder.file(name)) for name in folder.files)]
