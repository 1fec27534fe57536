"""A notice as the Block Kit message of a Slack incoming webhook."""

from html import escape
from typing import Any

from airflow_metapipe.alerts.channels.notice import Notice, shortened

_HEADER_LIMIT = 150
_TEXT_LIMIT = 3000


def message(notice: Notice) -> dict[str, Any]:
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(notice.headline, _HEADER_LIMIT)}]
    blocks += [_verbatim(label, text) for label, text in notice.details]
    facts = [_plain(f"{label}: {text}", _TEXT_LIMIT) for label, text in notice.facts]
    blocks.append({"type": "context", "elements": facts})
    if notice.log_url:
        link = f"<{escape(notice.log_url, quote=False).replace('|', '%7C')}|Open the log>"
        if len(link) <= _TEXT_LIMIT:
            blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link}})
    # "text" is what a notification shows.
    return {"text": escape(notice.headline, quote=False), "mrkdwn": False, "blocks": blocks}


def _plain(text: str, limit: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": shortened(text, limit), "emoji": False}


def _verbatim(label: str, text: str) -> dict[str, Any]:
    """Slack's markup has no escape for `*`, `_` or a backtick. In rich text, nothing is markup."""
    title = {"type": "text", "text": label, "style": {"bold": True}}
    content = {"type": "text", "text": shortened(text, _TEXT_LIMIT)}
    return {
        "type": "rich_text",
        "elements": [
            {"type": "rich_text_section", "elements": [title]},
            {"type": "rich_text_preformatted", "elements": [content]},
        ],
    }
