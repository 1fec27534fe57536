"""A notice as the Adaptive Card of a Teams Workflows webhook."""

from typing import Any

import msgspec

from airflow_metapipe.alerts.channels.notice import Notice, shortened

_MESSAGE_LIMIT = 28_000
_LINK_LIMIT = 2000


def message(notice: Notice) -> dict[str, Any]:
    limit = 4000
    # Each line and each escaped character adds to the size, so it is measured.
    while len(msgspec.json.encode(built := _message(notice, limit))) > _MESSAGE_LIMIT:
        limit //= 2
    return built


def _message(notice: Notice, limit: int) -> dict[str, Any]:
    color = "Good" if notice.is_good_news else "Warning" if notice.event == "warning" else "Attention"
    body = [_line(shortened(notice.headline, limit), size="Large", weight="Bolder", color=color)]
    for label, text in notice.details:
        body.append(_line(label, weight="Bolder"))
        lines = filter(str.strip, shortened(text, limit).splitlines())
        body += [_line(line, fontType="Monospace") | {"spacing": "None"} for line in lines]
    facts = " · ".join(f"{label}: {text}" for label, text in notice.facts)
    body.append(_line(shortened(facts, limit), isSubtle=True, size="Small"))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": body,
    }
    if notice.log_url and len(notice.log_url) <= _LINK_LIMIT:
        card["actions"] = [{"type": "Action.OpenUrl", "title": "Open the log", "url": notice.log_url}]
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None}
    return {"type": "message", "attachments": [attachment | {"content": card}]}


def _line(text: str, **style: str | bool) -> dict[str, Any]:
    """A TextBlock or a FactSet would read Markdown. A TextRun doesn't."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}
