"""Loads a repository through the cache. While no file has changed, this imports no models and no SQL."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from airflow_metapipe.diagnostics import UsageError
from airflow_metapipe.project.plans import Plan
from airflow_metapipe.project.project import Project
from airflow_metapipe.repo.cache import CacheEntry, digest
from airflow_metapipe.repo.layout import Layout, read_folder, scan
from airflow_metapipe.repo.locate import ROOT_FILE, bundle_version
from airflow_metapipe.repo.stamps import Stamp, stamp_of
from airflow_metapipe.repo.tree import Tree

# Airflow parses a DAG file every 30 seconds by default, and the scheduler acts on that parse.
_AS_FRESH_AS_THE_SCHEDULER = 45


class _CachedPlan(msgspec.Struct, array_like=True):
    path: str
    #: Of `metapipe.json` and the orchestration's own folder.
    own_stamp: str
    plan: msgspec.Raw

    def decode(self) -> Plan:
        return msgspec.msgpack.decode(self.plan, type=Plan)


class _CachedPlans(msgspec.Struct):
    stamp: str
    plans: dict[str, _CachedPlan]


class _Scan:
    def __init__(self, root: Path) -> None:
        self.tree = Tree(root)
        self.layout: Layout = scan(self.tree)
        if ROOT_FILE not in self.layout.root.files:
            raise UsageError(f"{root} is no asset repository: it has no {ROOT_FILE}.")
        self.stamps: dict[str, Stamp] = {f.path: stamp_of(self.tree, f) for f in self.layout.folders()}
        self.stamp = digest(self.stamps, self.layout.root.subfolders)


def load_project(root: Path) -> Project:
    with paused_collector():
        return _project(_Scan(root))


def load_plans(root: Path) -> list[Plan]:
    cache = _plans_cache(root)
    cached = cache.read()
    if cached is None or bundle_version(root) is None:
        scanned = _Scan(root)
        if cached is None or cached.stamp != scanned.stamp:
            plans = _project(scanned).plans
            cache.write(_CachedPlans(scanned.stamp, {n: _encode(plan, scanned) for n, plan in plans.items()}))
            return list(plans.values())
    cache.confirm()
    return [entry.decode() for entry in cached.plans.values()]


def load_recent_plan(root: Path, name: str) -> Plan | None:
    """One plan as the last parse saw it, if that was just now. A worker then walks no folders."""
    cache, tree = _plans_cache(root), Tree(root)
    if bundle_version(root) is None and cache.seconds_since_confirmed() > _AS_FRESH_AS_THE_SCHEDULER:
        return None
    cached = cache.read()
    if cached is None or (entry := cached.plans.get(name)) is None:
        return None
    stamps = [stamp_of(tree, read_folder(tree, path)) for path in ("", entry.path)]
    return entry.decode() if digest(*stamps) == entry.own_stamp else None


@contextmanager
def paused_collector() -> Iterator[None]:
    """A load makes many objects and little garbage, so collecting meanwhile only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _project(scanned: _Scan) -> Project:
    cache = CacheEntry("project", str(scanned.tree.root), Project)
    project = cache.read()
    if project is None or project.stamp != scanned.stamp:
        from airflow_metapipe.project.assembly import assemble

        project = assemble(scanned.tree, scanned.layout, scanned.stamps, scanned.stamp)
        cache.write(project)
    return project


def _plans_cache(root: Path) -> CacheEntry[_CachedPlans]:
    return CacheEntry("plans", str(root), _CachedPlans)


def _encode(plan: Plan, scanned: _Scan) -> _CachedPlan:
    own_stamp = digest(scanned.stamps[""], scanned.stamps[plan.path])
    return _CachedPlan(plan.path, own_stamp, msgspec.Raw(msgspec.msgpack.encode(plan)))
