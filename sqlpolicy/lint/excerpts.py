"""Lines of source for showing: cut to size, without control characters, and without what may be a secret."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256

from sqlpolicy.lint.results import Excerpt
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.postgres import tokens
from sqlpolicy.text import Lines

_BEFORE, _AFTER = 100, 160
_SENSITIVE = re.compile(rb"passw|pwd|secret|token|credential|crypt|hmac|_key|apikey|access.key|://[^\s/]*@", re.I)
_ALSO_SENSITIVE = re.compile(rb"identified|attach|connection|\bkey\s*=|rekey|openrowset|opendatasource", re.I)
_ARGUMENTS = re.compile(rb"\\\w*(?<!copy)[ \t]([^\n\\]*)")
_SPELLED_OUT = re.compile(
    rb"""(?:passw|pwd|secret|token|credential|key)\w*["']?\s*[=:]\s*("[^"\n]*"|'[^'\n]*'|[^\s,;)]+)|://([^\s/]*)@""",
    re.I,
)


def is_sensitive(dialect: Dialect, text: bytes) -> bool:
    return bool(_SENSITIVE.search(text) or (not dialect.typed and _ALSO_SENSITIVE.search(text)))


def digest(dialect: Dialect, sql: bytes) -> bytes:
    """Stands for a statement, whatever its spacing and case. A guessable secret must not go into it."""
    if is_sensitive(dialect, sql):
        for start, end in sorted(_secret_spans(dialect, sql), reverse=True)[:1000]:
            sql = sql[:start] + sql[end:]
    return sha256(b"".join(sql.lower().split()).removesuffix(b";")).digest()[:12]


class Excerpts:
    def __init__(self, lines: Lines, dialect: Dialect) -> None:
        self.dialect = dialect
        self.lines = lines

    @cached_property
    def _secrets(self) -> list[tuple[int, int]]:
        data = self.lines.data
        return sorted(_secret_spans(self.dialect, data)) if is_sensitive(self.dialect, data) else []

    def at(self, line: int, start: int, end: int) -> Excerpt:
        first, last = self.lines.span(line)
        left, right = max(first, start - _BEFORE), min(last, start + _AFTER)
        pieces = [self._shown(*span) for span in ((left, start), (start, min(end, right)), (min(end, right), right))]
        before = "..." * (left > first) + pieces[0]
        text = before + pieces[1] + pieces[2] + "..." * (right < last)
        return Excerpt(text, len(before), len(before) + len(pieces[1]))

    def _shown(self, start: int, end: int) -> str:
        data = bytearray(self.lines.data[start:end])
        spans = self._secrets
        for first, last in spans[max(bisect_left(spans, (start, 0)) - 1, 0) : bisect_left(spans, (end, 0))]:
            low, high = max(first, start) - start, min(last, end) - start
            data[low:high] = b"*" * (high - low) if high > low else data[low:high]
        text = data.decode("utf-8", "ignore").replace("\t", "    ")
        return "".join(each if each.isprintable() else "\ufffd" for each in text)


def _secret_spans(dialect: Dialect, data: bytes) -> Iterator[tuple[int, int]]:
    """Every string of a statement that speaks of a password or a key, and what a comment gives as one."""
    return _postgres_secrets(data) if dialect.typed else _other_secrets(dialect, data)


def _other_secrets(dialect: Dialect, data: bytes) -> Iterator[tuple[int, int]]:
    from sqlpolicy.sql.glot import lexer, pieces

    for piece in pieces.split(dialect, data):
        for start, end in piece.comments:
            yield from (found.span(found.lastindex or 0) for found in _SPELLED_OUT.finditer(data, start, end))
        if piece.tokens and is_sensitive(dialect, data[piece.start : piece.code_end]):
            for index, token in enumerate(piece.tokens):
                before = {each.key for each in piece.tokens[max(index - 2, 0) : index]}
                if token.kind is lexer.Kind.STRING or token.kind is lexer.Kind.BAD:
                    yield token.start + 1, token.end - (token.kind is lexer.Kind.STRING)
                elif token.kind is lexer.Kind.QUOTED and not before.isdisjoint(("password", "identified", "key")):
                    yield token.start + 1, token.end - 1


def _postgres_secrets(data: bytes) -> Iterator[tuple[int, int]]:
    start, strings = 0, []
    for token in (*tokens.tokens(data), tokens.Token(tokens.SEMICOLON, len(data), len(data), False)):
        if token.kind in tokens.STRINGS:
            strings.append((token.start + 1, token.end - 1))
        elif token.kind == tokens.BAD:
            strings.append((token.start + 1, token.end))
        elif token.kind == tokens.BACKSLASH:  # a psql command's arguments need no quotes
            line = _ARGUMENTS.match(data, token.start)
            yield from [line.span(1)] if line and _SENSITIVE.search(line[0]) else ()
        elif token.kind in tokens.COMMENTS:
            yield from (
                found.span(found.lastindex or 0) for found in _SPELLED_OUT.finditer(data, token.start, token.end)
            )
        elif token.kind == tokens.SEMICOLON:
            if _SENSITIVE.search(data, start, token.end):
                yield from strings
            start, strings = token.end, []
        elif token.kind in tokens.IDENTIFIERS and data[max(token.start - 9, 0) : token.start].lower() == b"password ":
            strings.append((token.start, token.end))
