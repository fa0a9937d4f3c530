"""Runs PostgreSQL's scanner a window at a time, so that neither a huge text nor a bad token stops it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlpolicy.problems import Problem
from sqlpolicy.records import Record
from sqlpolicy.rules import SYNTAX_ERROR
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres import native
from sqlpolicy.sql.postgres.native import ParseError, token_kind

SEMICOLON, COMMA, DOT, OPEN, CLOSE, BACKSLASH = b";,.()\\"
IDENTIFIERS = frozenset(map(token_kind, ("IDENT", "UIDENT")))
STRINGS = frozenset(map(token_kind, ("SCONST", "USCONST")))
COMMENTS = frozenset(map(token_kind, ("SQL_COMMENT", "C_COMMENT")))
BAD = -1
"""The kind of text that the scanner rejects."""

_FIRST_WINDOW_BYTES = 2 * 1024
_MAX_WINDOW_BYTES = 256 * 1024
_ALWAYS_COMPLETE = frozenset((SEMICOLON, COMMA, OPEN, CLOSE))
_PLAIN_NAME = re.compile(rb"\*(?=[ ,\n])|[A-Za-z_]\w{0,63}(?:\.[A-Za-z_]\w{0,63}){0,3}(?=[,;()]|\s+[^\s./-]|\s*\Z)")
"""Matches a star or a simple dotted name, which spares `name_end` a call of the scanner in the commonest cases."""
_LOOKAHEAD = 4
"""A token that this many others follow in its window is taken to be complete."""
_OPERATORS = bytes(byte in b"~!@#^&|`?+-*/%<>=" for byte in range(256))
"""A translation table that maps operator characters to 1 and all other bytes to 0."""
_LONG_RUN = b"\1" * (limits.OPERATOR_RUN + 1)


class Window(Record):
    """The tokens of a stretch of text. Their offsets count from `base`."""

    base: int
    end: int
    kinds: list[int]
    tokens: Sequence[native.Token]
    error: Problem | None = None
    """What is wrong with the text between the last token and `end`."""


class Token(NamedTuple):
    """A token with its byte offsets in the whole text."""

    kind: int
    start: int
    end: int
    is_word: bool
    """Whether it is an identifier or a keyword."""


def windows(data: bytes, start: int = 0, max_token_bytes: int = limits.BYTES) -> Iterator[Window]:
    """Yield consecutive windows from `start` on. They grow as they go, and start small again after an error."""
    size = _FIRST_WINDOW_BYTES
    while start < len(data):
        window = _scan_window(data, start, size, max_token_bytes)
        if window is None:
            size *= 2
            continue
        yield window
        start = window.end
        size = _FIRST_WINDOW_BYTES if window.error else min(size * 2, _MAX_WINDOW_BYTES)


def tokens(data: bytes, start: int = 0) -> Iterator[Token]:
    """Yield every token from `start` on, comments included. This is slower than `windows`, but easier to use."""
    errors = 0
    for window in windows(data, start):
        for kind, token in zip(window.kinds, window.tokens, strict=False):
            word = kind in IDENTIFIERS or token.keyword_kind > 0
            yield Token(kind, window.base + token.start, window.base + token.end, word)
        if window.error:
            errors += 1
            if errors > limits.LEXICAL_ERRORS:
                yield Token(BAD, window.error.at, len(data), False)
                return
            yield Token(BAD, window.error.at, window.end, False)


def code_tokens(data: bytes, start: int = 0) -> Iterator[Token]:
    """Yield every token from `start` on that is not a comment."""
    return (token for token in tokens(data, start) if token.kind not in COMMENTS)


def without_comments(data: bytes) -> bytes:
    """Return the text with spaces for its comments, since libpg_query fails on `NOT /**/ IN` and the like."""
    if b"--" not in data and b"/*" not in data:
        return data
    blanked = bytearray(data)
    comments = []
    after_string = False
    for token in tokens(data):
        if token.kind in COMMENTS:
            comments.append(token)
            continue
        # A string may continue after a line comment, but not after a block comment, which therefore stays.
        # If the continuation has backslashes, the scanner may have misread an E'' string, so every comment stays.
        continues = after_string and data[token.start] == ord("'")
        if not (continues and b"\\" in data[token.start : token.end]):
            for comment in comments:
                if not continues or data[comment.start] == ord("-"):
                    blanked[comment.start : comment.end] = b" " * (comment.end - comment.start)
        comments = []
        after_string = data[token.end - 1] == ord("'")
    return bytes(blanked)


def _scan_window(data: bytes, start: int, size: int, max_token_bytes: int) -> Window | None:
    """Scan about `size` bytes. Return None if no token surely ends within them, so that more bytes are needed."""
    stop = min(start + size, len(data))
    while stop < len(data) and data[stop] & 0xC0 == 0x80:  # Do not cut a UTF-8 character in two.
        stop += 1
    run = _long_operator_run(data[start:stop])
    if run is not None:
        stop = start + run
    scanned, at, message = _scan_until_error(data[start:stop])
    kinds = native.token_kinds(scanned)
    if stop < len(data):
        cut = next((index for index in reversed(range(len(kinds))) if _is_final(data, start, scanned, index)), None)
        if cut is not None:
            return Window(start, start + scanned[cut].end, kinds[: cut + 1], scanned)
        if run is not None:
            problem = limits.exceeded("operator characters in a row", limits.OPERATOR_RUN, stop).problem
            return Window(start, _next_semicolon(data, stop), kinds, scanned, problem)
        if size > max_token_bytes:
            return Window(start, len(data), [], (), limits.exceeded("bytes", limits.BYTES, start).problem)
        if not message or message.startswith("unterminated") or stop - (start + at) < 256:
            return None
    if not message:
        return Window(start, stop, kinds, scanned)
    at += start
    # After junk such as `1a`, scanning can go on at the next character. After a bad string, it skips to a semicolon.
    resume = at + 1 if data[at : at + 1].isdigit() else _next_semicolon(data, at + 1)
    return Window(start, resume, kinds, scanned, Problem(SYNTAX_ERROR, without_literal(message), at))


def _is_final(data: bytes, base: int, scanned: Sequence[native.Token], index: int) -> bool:
    """Whether the text after the window cannot change this token, as it could lengthen a string or an operator."""
    if scanned[index].token in _ALWAYS_COMPLETE:
        return True
    end = base + scanned[index].end
    return index + _LOOKAHEAD < len(scanned) and not (_OPERATORS[data[end - 1]] and _OPERATORS[data[end]])


def _scan_until_error(data: bytes) -> tuple[Sequence[native.Token], int, str]:
    """Return the tokens before the first bad one, its offset, and the scanner's message (empty if all is well)."""
    message = ""
    while True:
        try:
            return native.scan(data), len(data), message
        except ParseError as error:
            message = message or error.message
            data = data[: min(error.at, len(data) - 1) if error.at is not None else _before_failure(data)]


def _before_failure(data: bytes) -> int:
    """Bisect for the end of a string whose error has no position, such as `E'\\xff'`."""
    good, bad = 0, len(data)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            native.scan(data[:middle])
        except ParseError as error:
            if error.at is None:
                bad = middle
                continue
        good = middle
    return good


def _long_operator_run(data: bytes) -> int | None:
    """Return the offset of the first run of operator characters that would take too long to scan."""
    classes = data.translate(_OPERATORS) + b"\0"
    start = classes.find(_LONG_RUN)
    while start >= 0:
        end = classes.find(b"\0", start)
        if b"+" in data[start:end] or b"/*" in data[start + 2 : end]:  # A line of dashes or stars is scanned only once.
            return start
        start = classes.find(_LONG_RUN, end)
    return None


def _next_semicolon(data: bytes, start: int) -> int:
    """Return the offset of the next semicolon, or the end of the text if there is none."""
    offset = data.find(b";", start)
    return len(data) if offset < 0 else offset


def without_literal(message: str) -> str:
    """Cut a string or a long token from a parser's message: it could be a password, or a whole file."""
    cause, separator, token = message.partition(" at or near ")
    return cause if separator and (len(token) > 70 or "'" in token or "$" in token or "\n" in token) else message


def name_end(data: bytes, start: int) -> int:
    """Return the end of the token or dotted name at `start`. This is only for display, so a long token is cut short."""
    if plain := _PLAIN_NAME.match(data, start):
        return plain.end()
    text = data[start : start + 280].decode("utf-8", "ignore").encode()
    scanned = _scan_until_error(text)[0]
    if not scanned or scanned[0].start:
        return start + len(text.decode()[:1].encode())
    last = 0
    while last + 2 < len(scanned) and scanned[last + 1].token == DOT:
        last += 2
    return start + scanned[last].end
