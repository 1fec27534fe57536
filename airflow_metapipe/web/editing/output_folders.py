"""Keeps a folder for each `output` block of a UI model: made with it, renamed with it, and gone with it."""

import json
from contextlib import suppress

from airflow_metapipe.repo.layout import METADATA, SETTINGS
from airflow_metapipe.spec.names import name_fault, to_id
from airflow_metapipe.web.editing.draft_files import DraftFiles
from airflow_metapipe.web.editing.folders import folder_named


def follow_outputs(files: DraftFiles, asset: str, was: str | None, text: str | None) -> None:
    before, after = _outputs(was), _outputs(text)
    if before is None or after is None:
        return
    for block, table in before.items():
        if table in after.values() or (old := folder_named(files, asset, table)) is None:
            continue
        new = after.get(block)
        if block in after and (not new or new in before.values()):
            # It has no usable name just now. Its tests stay where they are until someone decides.
            continue
        for path in [path for path in files.under(old) if not files.origin(path)]:
            if new and files.own_text(moved := f"{asset}/{new}{path.removeprefix(old)}") is None:
                files.write(moved, files.own_text(path))
            files.write(path, None)
    for table in set(filter(None, after.values())) - set(before.values()):
        folder = folder_named(files, asset, table) or f"{asset}/{table}"
        for path in (f"{folder}/{METADATA}", f"{folder}/{SETTINGS}"):
            if files.text(path) is None:
                files.write_json(path, {})


def _outputs(text: str | None) -> dict[str, str] | None:
    """Each output's table, by the block's id: empty if it has no good name. None if the file is broken."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        blocks = json.loads(text or "{}").get("blocks", [])
        tables = {b["id"]: to_id(b.get("table", "")) for b in blocks if b["type"] == "output"}
        return {block: "" if name_fault(table) else table for block, table in tables.items()}
    return None
