"""Which call follows which, and when an API is going in circles."""

from collections import Counter
from hashlib import sha256
from typing import Any

import msgspec

from airflow_metapipe.connectors.rest.answers import ABSENT, sign_of_more, value_at
from airflow_metapipe.connectors.rest.api import Answer, Call
from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.spec.rest import Counted, Cursor, NextUrl, Offset, OnePage, Page, Paging

_EMPTY_PAGES = 100


class Pager:
    def __init__(self, paging: Paging | None, max_pages: int) -> None:
        self._paging, self._max_pages = paging, max_pages
        self.pages = self.records = self._empty_in_a_row = 0
        self._calls: set[bytes] = set()
        self._contents: Counter[bytes] = Counter()

    def first(self, call: Call) -> Call:
        if isinstance(paging := self._paging, Offset | Page):
            if paging.size and paging.size_param and not _holds(call, paging.place, paging.size_param):
                call = call.having(paging.place, paging.size_param, paging.size)
            call = call.having(paging.place, paging.param, paging.start)
        self._calls.add(_digest([str(call.url), call.body]))
        return call

    def after(self, call: Call, answer: Answer, records: list[Any]) -> Call | None:
        self.pages += 1
        self.records += len(records)
        self._empty_in_a_row = 0 if records else self._empty_in_a_row + 1
        if records:
            self._contents[content := _digest(records)] += 1
            # A run of equal records may well fill two pages.
            if (times := self._contents[content]) > (2 if records[0] == records[-1] else 1):
                raise _endless(f"It gave the same page {times} times")
        if (following := self._following(call, answer, records)) is None:
            return None
        if (key := _digest([str(following.url), following.body])) in self._calls:
            if not records and following == call:
                # A feed that has nothing more hands back the place that it was given.
                return None
            raise _endless("It leads to a page that was read already")
        self._calls.add(key)
        if self._empty_in_a_row == _EMPTY_PAGES:
            raise _endless(f"It gave {_EMPTY_PAGES} empty pages in a row")
        if self.pages == self._max_pages:
            raise JobError(f'It has over {self.pages:,} pages. Ask for larger ones, or raise "max_pages".')
        return following

    def _following(self, call: Call, answer: Answer, records: list[Any]) -> Call | None:
        paging = self._paging
        if isinstance(paging, OnePage):
            return None
        is_told = isinstance(paging, Counted) and paging.has_more is not None
        if isinstance(paging, Counted) and is_told and not _required(answer, paging.has_more, "has_more"):
            return None
        if isinstance(paging, Offset | Page):
            return self._counted(paging, call, answer) if records else None
        if isinstance(paging, Cursor | NextUrl):
            found = value_at(answer.json, paging.path)
            if isinstance(found, dict | list):
                raise JobError(f'"{paging.path}" is not one value. Correct "path" in "paginate".')
        else:
            found = answer.reply.links.get("next", {}).get("url", ABSENT)
        if found is ABSENT or found is False or found in (None, ""):
            # A page that was overlooked would be rows lost in silence.
            sign = sign_of_more(answer.json, records) if found is ABSENT and self.pages == 1 else None
            if sign or is_told:
                raise JobError(
                    f'Its field "{sign or "has_more"}" tells of another page, which "paginate" misses. '
                    'Set "paginate" to match the API, or to "none" for this page alone.'
                )
            return None
        if isinstance(paging, Cursor):
            return call.having(paging.place, paging.param, found)
        return answer.call.leading_to(str(found))

    def _counted(self, paging: Offset | Page, call: Call, answer: Answer) -> Call | None:
        """A short page is no end: many APIs give fewer records than they were asked for."""
        if paging.total and self.records >= _number(answer, paging.total, "total"):
            return None
        if isinstance(paging, Offset):
            return call.having(paging.place, paging.param, paging.start + self.records)
        if paging.total_pages and self.pages >= _number(answer, paging.total_pages, "total_pages"):
            return None
        return call.having(paging.place, paging.param, paging.start + self.pages)


def _holds(call: Call, place: str, name: str) -> bool:
    return name in call.url.params if place == "query" else value_at(call.body or {}, name) is not ABSENT


def _required(answer: Answer, path: str | None, setting: str) -> Any:
    if (found := value_at(answer.json, path or "")) is ABSENT:
        raise JobError(f'It has no field "{path}". Correct "{setting}" in "paginate".')
    return found


def _number(answer: Answer, path: str, setting: str) -> int:
    try:
        return int(_required(answer, path, setting))
    except (TypeError, ValueError):
        raise JobError(f'"{path}" is not a number. Correct "{setting}" in "paginate".') from None


def _digest(value: object) -> bytes:
    return sha256(msgspec.json.encode(value)).digest()


def _endless(sign: str) -> JobError:
    return JobError(f'{sign}, so paging makes no progress. Check "paginate" against the API\'s manual.')
