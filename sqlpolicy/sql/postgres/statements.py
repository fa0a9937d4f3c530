"""Text to parsed statements. All of the text is accounted for, and one bad statement does not hide the next."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.rules import SYNTAX_ERROR, UNANALYZABLE
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres import bounds, native, nodes
from sqlpolicy.sql.postgres.native import Node, ParseError, token_kind
from sqlpolicy.sql.postgres.tokens import (
    BACKSLASH,
    CLOSE,
    COMMENTS,
    OPEN,
    SEMICOLON,
    Window,
    windows,
    without_comments,
    without_literal,
)

_ATOMIC, _BEGIN, _COPY, _CREATE, _END, _FROM, _RULE, _STDIN = map(
    token_kind, ("ATOMIC", "BEGIN_P", "COPY", "CREATE", "END_P", "FROM", "RULE", "STDIN")
)

INVALID = "Invalid"
"""The kind of a statement that has a `problem` in place of a tree."""
META_COMMAND = "MetaCommand"
"""The kind of a psql backslash command. Its node has its `text`."""


@dataclass(slots=True)
class Statement:
    kind: str
    """The type of its node, such as `SelectStmt`."""
    node: Node
    start: int
    base: int = 0
    """Where in the text the node's positions count from."""
    problem: Problem | None = None


@dataclass(slots=True)
class _Piece:
    """The text up to a semicolon."""

    start: int = NOWHERE
    end: int = 0
    kinds: list[int] = field(default_factory=list)
    problem: Problem | None = None


def encode(text: str) -> tuple[bytes, Problem | None]:
    """The text as UTF-8 without NULs, which would end it early in C, and any reason why no server would take it."""
    problem = None
    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        data = text.encode("utf-8", "replace")
        problem = Problem(UNANALYZABLE, "the text is not valid Unicode", len(text[: error.start].encode()))
    if "\0" in text:
        problem = Problem(UNANALYZABLE, "the text holds a NUL character", data.index(b"\0"))
        data = data.replace(b"\0", b" ")
    return data, problem


def refused(problem: Problem, start: int = 0) -> Statement:
    """Stands for a text that cannot be read at all."""
    return Statement(INVALID, {}, start, 0, problem)


def statements(data: bytes) -> Iterator[Statement]:
    """The statements of a text as the server would get it."""
    if bounds.may_skip(data):
        try:
            return iter(_parsed(data, 0))
        except ParseError:
            pass
    return _statements(data, _pieces(data, psql=False))


def psql_statements(data: bytes) -> Iterator[Statement]:
    """The statements of a psql script, such as a dump: it may hold backslash commands and the rows of a COPY."""
    return _statements(data, _pieces(data, psql=True))


def _parsed(data: bytes, base: int) -> list[Statement]:
    found = []
    for raw in native.parse(data):
        ((kind, node),) = raw["stmt"].items()
        if kind == "DoStmt":  # not found if quotes are doubled in it
            body = str(nodes.options(node, "args").get("as")).encode()
            node["body_location"] = data.find(body, raw.get("stmt_location", 0))
        found.append(Statement(kind, node, base + raw.get("stmt_location", 0), base))
    return found


def _statements(data: bytes, pieces: Iterator[_Piece]) -> Iterator[Statement]:
    for piece in _rejoined(pieces):
        if piece.problem:
            yield refused(piece.problem, piece.start)
        elif not piece.kinds:
            yield Statement(META_COMMAND, {"text": data[piece.start : piece.end].decode()}, piece.start)
        else:
            yield from _parsed_piece(data[piece.start : piece.end], piece)


def _parsed_piece(text: bytes, piece: _Piece) -> list[Statement]:
    try:
        if len(text) > limits.BYTES:
            raise limits.exceeded("bytes", limits.BYTES)
        if not bounds.may_skip(text):
            bounds.check(piece.kinds)
        with suppress(ParseError):
            return _parsed(text, piece.start)
        return _parsed(without_comments(text), piece.start)
    except RefusedError as error:
        problem = error.problem
    except ParseError as error:
        problem = Problem(SYNTAX_ERROR, without_literal(error.message), NOWHERE if error.at is None else error.at)
        if problem.at >= len(text):
            problem = replace(problem, at=len(text.rstrip()))
    return [Statement(INVALID, {}, piece.start, piece.start, problem)]


def _rejoined(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """Join the pieces of the two statements that have semicolons inside: CREATE RULE, and a BEGIN ATOMIC body."""
    held: list[_Piece] = []
    bodies = brackets = 0
    for piece in pieces:
        kinds = piece.kinds
        if not held and kinds[:1] != [_CREATE]:
            yield piece
            continue
        held.append(piece)
        if _ATOMIC in kinds:
            bodies += sum(
                kinds[i : i + 2] == [_BEGIN, _ATOMIC] and kinds[i + 2 : i + 3] != [_END] for i in range(len(kinds))
            )
        bodies -= kinds[:1] == [_END]
        if _RULE in held[0].kinds[1:4]:
            brackets += kinds.count(OPEN) - kinds.count(CLOSE)
        if bodies <= 0 and brackets <= 0:
            problem = next((each.problem for each in held if each.problem), None)
            yield _Piece(held[0].start, piece.end, [kind for each in held for kind in each.kinds], problem)
            held, bodies, brackets = [], 0, 0
    yield from held  # never closed: the first is a syntax error, and the others get their own verdicts


def _pieces(data: bytes, *, psql: bool) -> Iterator[_Piece]:
    piece = _Piece()
    errors = 0
    scanner = windows(data)
    while window := next(scanner, None):
        index = 0
        resume = None
        while resume is None and (stop := _next_stop(window.kinds, index, psql)) is not None:
            token = window.tokens[stop]
            if window.kinds[stop] == BACKSLASH:
                resume = _line_end(data, window.base + token.start)
                _extend(piece, window, index, stop)
                if piece.start != NOWHERE:  # as with \g, the command ends the statement before it
                    piece.end = window.base + token.start
                    yield piece
                yield _Piece(window.base + token.start, resume)
            else:
                _extend(piece, window, index, stop + 1)
                piece.end = window.base + token.end
                if piece.kinds != [SEMICOLON] or piece.problem:
                    yield piece
                if psql and piece.kinds[0] == _COPY and _copies_inline_rows(piece.kinds):
                    resume = _rows_end(data, piece.end)
            piece, index = _Piece(), stop + 1
        if resume is not None:
            scanner = windows(data, resume)
            continue
        _extend(piece, window, index, len(window.kinds))
        if window.error:
            errors += 1
            piece.problem = piece.problem or window.error
            piece.start = window.error.at if piece.start == NOWHERE else piece.start
        if len(piece.kinds) > limits.TOKENS or errors > limits.LEXICAL_ERRORS:
            what = ("bad tokens", limits.LEXICAL_ERRORS) if window.error else ("tokens", limits.TOKENS)
            problem = limits.exceeded(*what).problem
            piece.problem = replace(problem, message=f"{problem.message}; the rest of the text was not read")
            break
    if piece.start != NOWHERE:
        piece.end = len(data)
        yield piece


def _next_stop(kinds: list[int], start: int, psql: bool) -> int | None:
    try:
        stop = kinds.index(SEMICOLON, start)
    except ValueError:
        stop = None
    return kinds.index(BACKSLASH, start) if psql and BACKSLASH in kinds[start:stop] else stop


def _extend(piece: _Piece, window: Window, start: int, stop: int) -> None:
    kinds = window.kinds
    if piece.start == NOWHERE:
        first = next((index for index in range(start, stop) if kinds[index] not in COMMENTS), None)
        if first is None:
            return
        piece.start = window.base + window.tokens[first].start
    piece.kinds += [kind for kind in kinds[start:stop] if kind not in COMMENTS]


def _copies_inline_rows(kinds: list[int]) -> bool:
    return kinds[1] != OPEN and _FROM in kinds[:-1] and kinds[kinds.index(_FROM) + 1] == _STDIN


def _line_end(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return len(data) if end < 0 else end


def _rows_end(data: bytes, start: int) -> int:
    """Skip past the line `\\.` that ends a COPY's rows. Without one, what follows is read as SQL."""
    found = data.find(b"\n\\.", start)
    while found >= 0:
        end = _line_end(data, found + 1)
        if not data[found + 3 : end].strip():
            return end
        found = data.find(b"\n\\.", end)
    return start
