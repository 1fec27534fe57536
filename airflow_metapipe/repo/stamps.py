"""Tells whether a folder has changed, without reading its files."""

import time

from airflow_metapipe.repo.layout import Folder
from airflow_metapipe.repo.tree import Tree

Stamp = list[object]

_SECOND = 10**9
_FINE_CLOCK = _SECOND // 50
_COARSE_CLOCK = 2 * _SECOND


def stamp_of(tree: Tree, folder: Folder) -> Stamp:
    now = time.time_ns()
    stamp: Stamp = [folder.files, folder.strays]
    for name in folder.files:
        changed, size = tree.stamp(folder.file(name))
        # A second edit within one step of the file system's clock would go unseen, so a file that
        # new gets a stamp that never matches.
        is_recent = 0 <= now - changed < (_FINE_CLOCK if changed % _SECOND else _COARSE_CLOCK)
        stamp.append((now if is_recent else changed, size))
    return stamp
