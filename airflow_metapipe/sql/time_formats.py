"""Units of time, and formats in strftime's codes (DuckDB) and in to_char's (PostgreSQL)."""

import re

SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_YEARS = "EXTRACT(YEAR FROM :b) - EXTRACT(YEAR FROM :a)"
#: How many steps of the calendar lie between :a and :b, in SQL that both engines read alike.
CALENDAR_STEPS = {
    "year": _YEARS,
    "quarter": f"({_YEARS}) * 4 + EXTRACT(QUARTER FROM :b) - EXTRACT(QUARTER FROM :a)",
    "month": f"({_YEARS}) * 12 + EXTRACT(MONTH FROM :b) - EXTRACT(MONTH FROM :a)",
    "week": "@trunc((CAST(:b AS DATE) - CAST(:a AS DATE)) / 7.0)",
    "day": "CAST(:b AS DATE) - CAST(:a AS DATE)",
}
_CODES = {
    "%Y": "YYYY", "%y": "YY", "%G": "IYYY", "%V": "IW", "%u": "ID", "%j": "DDD",
    "%m": "MM", "%-m": "FMMM", "%b": "Mon", "%B": "FMMonth",
    "%d": "DD", "%-d": "FMDD", "%a": "Dy", "%A": "FMDay",
    "%H": "HH24", "%-H": "FMHH24", "%I": "HH12", "%-I": "FMHH12", "%p": "AM",
    "%M": "MI", "%S": "SS", "%f": "US", "%g": "MS",
}  # fmt: skip
_PATTERNS = {pattern: code for code, pattern in _CODES.items()}
_PATTERNS |= {pattern.lower(): code for pattern, code in _PATTERNS.items() if code[-1] not in "bBaAp"}
_PATTERNS |= {"HH": "%I", "PM": "%p"}
# The first ones only look like a run of known patterns.
_PATTERN = re.compile(
    "(?i:SSSS|IDDD|Y,YYY)|Month|" + "|".join(sorted(_PATTERNS, key=len, reverse=True)) + r"|\w+|.",
    re.DOTALL,
)


class UnknownCode(ValueError):
    """A part of a format that the other engine has no match for."""


def to_char_format(strftime: str) -> str:
    parts: list[str] = []
    for piece in re.findall(r"%-?.?|[^%]+", strftime, re.DOTALL):
        if piece in _CODES:
            # Side by side, two patterns could read as a third.
            parts.append(('""' if parts and parts[-1][-1] == _CODES[piece][0] else "") + _CODES[piece])
        elif piece.startswith("%") and piece != "%%":
            raise UnknownCode(piece)
        else:
            text = piece.replace("%%", "%")
            is_plain = re.fullmatch(r"[-/:.,% ]+", text)
            parts.append(text if is_plain else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"')
    return "".join(parts)


def strftime_format(to_char: str) -> str:
    parts: list[str] = []
    for piece in re.findall(r'"(?:\\.|[^"\\])*"|[^"]+|"', to_char, re.DOTALL):
        if piece.startswith('"'):
            parts.append(re.sub(r"\\(.)", r"\1", piece[1:-1]).replace("%", "%%"))
            continue
        for token in _PATTERN.findall(piece):
            if token not in _PATTERNS and token[0].isalpha():
                raise UnknownCode(token)
            parts.append(_PATTERNS.get(token, token.replace("%", "%%")))
    return "".join(parts)
