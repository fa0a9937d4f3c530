"""Splits a text at its semicolons, and a psql script at its backslash commands too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sqlpolicy.problems import NOWHERE, Problem
from sqlpolicy.rules import UNANALYZABLE
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres.native import token_kind
from sqlpolicy.sql.postgres.tokens import BACKSLASH, CLOSE, COMMENTS, OPEN, SEMICOLON, Window, code_tokens, windows

_ATOMIC, _BEGIN, _COPY, _CREATE, _END, _FROM, _RULE, _STDIN = map(
    token_kind, ("ATOMIC", "BEGIN_P", "COPY", "CREATE", "END_P", "FROM", "RULE", "STDIN")
)
_WHOLE_LINE = re.compile(rb"\\(?:(?i:copy)\b|!|[es][fv]\b|h\b|help\b|(?:g|gx|o|out|w|write)\s+\|)[^\n]*")
_COMMAND = re.compile(rb"""\\(?:[;\\]|(?:'(?:\\.|[^'\\\n])*'|"[^"\n]*"|`[^`\n]*`|[^\\\n])*)""")
"""A psql command ends with its line or at a backslash outside quotes. After two backslashes the rest is SQL again."""

_SENDS = re.compile(rb"\\(?:;|(?:g|gx|gset|gexec|gdesc|watch|crosstabview|bind|parse|sendpipeline|r|reset)\b)")
_INSIDE = "a psql command lies inside the statement"


@dataclass(slots=True)
class Piece:
    """One statement, or with no `kinds` one psql command."""

    start: int = NOWHERE
    end: int = 0
    kinds: list[int] = field(default_factory=list)
    """Those of its tokens, without comments."""
    problem: Problem | None = None
    comments: list[tuple[int, int]] = field(default_factory=list)
    """The spans of those since the piece before it."""
    code_end: int = 0
    """The end of its last token that is no comment."""


def split(data: bytes, *, psql: bool = False) -> Iterator[Piece]:
    return (piece for piece in split_all(data, psql=psql) if piece.start != NOWHERE)


def split_all(data: bytes, *, psql: bool) -> Iterator[Piece]:
    """Comments that no statement follows come as a piece without a `start`."""
    return _rejoined(_pieces(data, psql))


def _rejoined(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Join the pieces of the two statements that have semicolons inside: CREATE RULE, and a BEGIN ATOMIC body."""
    held: list[Piece] = []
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
            kinds = [kind for each in held for kind in each.kinds]
            comments = [span for each in held for span in each.comments]
            yield Piece(held[0].start, piece.end, kinds, problem, comments, piece.code_end)
            held, bodies, brackets = [], 0, 0
    yield from held  # never closed: the first is a syntax error, and the others get their own verdicts


def _pieces(data: bytes, psql: bool) -> Iterator[Piece]:
    piece = Piece()
    errors = 0
    scanner = windows(data)
    while window := next(scanner, None):
        index = 0
        resume = None
        while resume is None and (stop := _next_stop(window.kinds, index, psql)) is not None:
            token = window.tokens[stop]
            if window.kinds[stop] == BACKSLASH:
                at = window.base + token.start
                command = _WHOLE_LINE.match(data, at) or _COMMAND.match(data, at)
                resume = command.end() if command else at + 1
                _extend(piece, window, index, stop)
                if piece.start != NOWHERE and not _SENDS.match(data, at):
                    piece.problem = piece.problem or Problem(UNANALYZABLE, _INSIDE, at, "move it out of the statement")
                    break
                if piece.start != NOWHERE:
                    piece.end = at
                    yield piece
                    piece = Piece()
                yield Piece(at, resume, comments=piece.comments, code_end=resume)
                if _copies_inline_rows([each.kind for each in code_tokens(data[at + 1 : resume])]):
                    resume = _rows_end(data, resume)
            else:
                _extend(piece, window, index, stop + 1)
                piece.end = window.base + token.end
                yield piece if piece.kinds != [SEMICOLON] or piece.problem else Piece(comments=piece.comments)
                if psql and _copies_inline_rows(piece.kinds):
                    resume = _rows_end(data, piece.end)
            piece, index = Piece(), stop + 1
        if resume is not None:
            scanner = windows(data, resume)
            continue
        _extend(piece, window, index, len(window.kinds))
        if window.error:
            errors += 1
            piece.problem = piece.problem or window.error
            piece.code_end = window.end
            piece.start = window.error.at if piece.start == NOWHERE else piece.start
        if len(piece.kinds) > limits.TOKENS or errors > limits.LEXICAL_ERRORS:
            what = ("bad tokens", limits.LEXICAL_ERRORS) if window.error else ("tokens", limits.TOKENS)
            problem = limits.exceeded(*what).problem
            piece.problem = replace(problem, message=f"{problem.message}; the rest of the text was not read")
            break
    piece.end = len(data)
    yield piece


def _next_stop(kinds: list[int], start: int, psql: bool) -> int | None:
    try:
        stop = kinds.index(SEMICOLON, start)
    except ValueError:
        stop = None
    return kinds.index(BACKSLASH, start) if psql and BACKSLASH in kinds[start:stop] else stop


def _extend(piece: Piece, window: Window, start: int, stop: int) -> None:
    kinds, tokens, base = window.kinds, window.tokens, window.base
    code: Sequence[int] = range(start, stop)
    if COMMENTS.isdisjoint(kinds[start:stop]):
        piece.kinds += kinds[start:stop]
    else:
        piece.comments += [(base + tokens[i].start, base + tokens[i].end) for i in code if kinds[i] in COMMENTS]
        code = [index for index in code if kinds[index] not in COMMENTS]
        piece.kinds += [kinds[index] for index in code]
    if code:
        piece.start = base + tokens[code[0]].start if piece.start == NOWHERE else piece.start
        piece.code_end = base + tokens[code[-1]].end


def _copies_inline_rows(kinds: list[int]) -> bool:
    if kinds[:1] != [_COPY] or _FROM not in kinds[:-1]:
        return False
    return kinds[1] != OPEN and kinds[kinds.index(_FROM) + 1] == _STDIN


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
