"""Finds the records, and what tells of further pages, in an API's answer."""

import re
from typing import Any

from airflow_metapipe.diagnostics import JobError

ABSENT: Any = object()

_USUAL_LISTS = ("data", "items", "results", "records", "value", "values", "rows", "entries")
_TELLS_OF_MORE = re.compile(
    r"(?i)(@odata\.)?next_?(page)?_?(url|link|token|cursor)?|has_?(more|next)(_?(pages?|results|items|records))?|more"
)
_TELLS_OF_END = re.compile(r"(?i)(is_?)?last(_?page)?|done")
_COUNTS_PAGES = re.compile(r"(?i)(total|num|nb|number_?of)?_?pages|pages?_?(count|total)|last_?page")
_COUNTS_RECORDS = re.compile(
    r"(?i)total_?(count|size|results|items|records|elements|entries|rows|hits)?|(@odata\.|records?_?)?count"
)
_ABOUT_PAGES = re.compile(r"(?i)_?(meta.*|pag.*|info|links|cursor)")


def value_at(value: Any, path: str) -> Any:
    """A key may hold dots itself, as `@odata.nextLink` does. A number picks from a list; -1 is its last."""
    steps = path.split(".") if path else []
    while steps:
        if isinstance(value, list) and re.fullmatch(r"-?\d+", steps[0]):
            index, taken = int(steps[0]), 1
            value = value[index] if -len(value) <= index < len(value) else None
        elif isinstance(value, dict):
            taken = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in value), 0)
            if not taken:
                return ABSENT
            value = value[".".join(steps[:taken])]
        else:
            return None if value is None else ABSENT
        steps = steps[taken:]
    return value


def records_in(answer: Any, path: str | None, own_names: tuple[str, ...]) -> list[Any]:
    """`own_names` are what a list of this table's records may be called."""
    # GraphQL and others report a failure with the status 200.
    has_failed = isinstance(answer, dict) and answer.get("errors") and "data" in answer
    if has_failed and path not in ("", "errors"):
        raise JobError("It reports errors.")
    if path is None and isinstance(answer, dict):
        usual = [name for name in {*own_names, *_USUAL_LISTS} if isinstance(answer.get(name), list)]
        if len(usual) != 1:
            raise JobError(f"Which part holds the records is not clear. {_offer(answer)}")
        path = usual[0]
    found = value_at(answer, path or "")
    if isinstance(found, dict):
        return [found]
    if isinstance(found, list):
        return found
    if found is None and complaint_in(answer):
        raise JobError("It reports errors.")
    if answer == [] or (path and found is None and answer is not None):
        return []
    raise JobError(f'It has no records at "{path or ""}". {_offer(answer)}')


def complaint_in(answer: Any) -> object:
    return isinstance(answer, dict) and (answer.get("errors") or answer.get("error"))


def sign_of_more(answer: Any, records: list[Any]) -> str | None:
    """The path of a field, outside the records, that says that another page follows."""
    fields = _fields(answer, records[0] if records else None)
    beside = next((path[:-1] for path, value in fields if value is records), ())
    for path, value in fields:
        is_set = value and isinstance(value, str | int) and value not in ("false", "0")
        if is_set and _TELLS_OF_MORE.fullmatch(path[-1]):
            return ".".join(path)
    for path, value in fields:
        # Elsewhere, a total may be of anything.
        is_near = path[:-1] in ((), beside) or _ABOUT_PAGES.fullmatch(path[-2])
        if is_near and _exceeds_page(path[-1], value, len(records)):
            return ".".join(path)
    return None


def _exceeds_page(name: str, value: Any, records: int) -> bool:
    if value is False:
        return bool(_TELLS_OF_END.fullmatch(name))
    if not (isinstance(value, str | int) and re.fullmatch("[0-9]{1,18}", str(value))):
        return False
    if _COUNTS_PAGES.fullmatch(name):
        return int(value) > 1
    return bool(_COUNTS_RECORDS.fullmatch(name)) and int(value) > records


def _offer(answer: Any) -> str:
    lists = [f'"{".".join(path)}"' for path, value in _fields(answer, None) if isinstance(value, list)]
    choices = f"{' or '.join(lists[:5])}, or to " if lists else ""
    return f'Set "records" to {choices}"" if the whole answer is one record.'


def _fields(value: Any, skipped: Any, at: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict) or value is skipped or len(at) > 4:
        return []
    return [
        found
        for name, item in value.items()
        for found in [((*at, name), item), *_fields(item, skipped, (*at, name))]
    ]
