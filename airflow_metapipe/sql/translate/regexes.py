"""Where the engines read one regular expression differently."""

import re

from sqlglot import exp

_PIECE = re.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\.", re.DOTALL)
_FOR_POSTGRES = {
    r"\b": r"\y",
    r"\B": r"\Y",
    r"\z": r"\Z",
    ".": r"[^\n]",
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
}
_FOR_DUCKDB = {
    r"\y": r"\b",
    r"\Y": r"\B",
    r"\Z": r"\z",
    r"\b": r"\x08",
    ".": "(?s:.)",
    r"\w": r"[\pL\pN_]",
    r"\W": r"[^\pL\pN_]",
}


def for_postgres(pattern: exp.Expr, flags: str = "", around: str = "{}") -> exp.Expr:
    """`around` is a pattern to put it in, at the braces."""
    before, after = around.split("{}")
    if not pattern.is_string:
        parts = [exp.Literal.string(before), pattern.copy(), exp.Literal.string(after)]
        return exp.Paren(
            this=exp.DPipe(this=exp.DPipe(this=parts[0], expression=parts[1]), expression=parts[2])
        )
    # PostgreSQL takes options only at the very start.
    options = re.match(r"(\(\?[is]+\))?", pattern.name)[0]  # type: ignore[index]
    changes = _FOR_POSTGRES | ({".": "."} if "s" in flags + options else {})
    body = _changed(pattern.name.removeprefix(options), changes)
    return exp.Literal.string(("(?i)" if "i" in flags + options else "") + before + body + after)


def for_duckdb(pattern: exp.Expr) -> exp.Expr:
    return exp.Literal.string(_changed(pattern.name, _FOR_DUCKDB)) if pattern.is_string else pattern.copy()


def has_group(pattern: str) -> bool:
    return re.search(r"\((?!\?)", _PIECE.sub("", pattern)) is not None


def _changed(pattern: str, changes: dict[str, str]) -> str:
    def change(piece: re.Match[str]) -> str:
        if piece[0].startswith("["):
            return re.sub(r"\\.", lambda it: changes[r"\w"][1:-1] if it[0] == r"\w" else it[0], piece[0])
        return changes.get(piece[0], piece[0])

    return _PIECE.sub(change, pattern)
