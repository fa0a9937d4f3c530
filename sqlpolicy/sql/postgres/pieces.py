"""Splits a text at its semicolons, and a psql script at its backslash commands too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import field

from sqlpolicy.problems import NOWHERE, Problem
from sqlpolicy.records import Record
from sqlpolicy.rules import UNANALYZABLE
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres.native import token_kind
from sqlpolicy.sql.postgres.tokens import BACKSLASH, CLOSE, COMMENTS, OPEN, SEMICOLON, Window, code_tokens, windows

_ATOMIC, _BEGIN, _COPY, _CREATE, _END, _FROM, _RULE, _STDIN = map(
    token_kind, ("ATOMIC", "BEGIN_P", "COPY", "CREATE", "END_P", "FROM", "RULE", "STDIN")
)
_WRITES = frozenset(map(token_kind, ("INSERT", "UPDATE", "DELETE_P", "MERGE")))
_WITH = token_kind("WITH")
_DDL_WORDS = frozenset(map(token_kind, ("CREATE", "ALTER", "DROP", "GRANT", "REVOKE")))
# These psql commands take the whole rest of their line, backslashes included.
_WHOLE_LINE = re.compile(rb"\\(?:(?i:copy)\b|!|[es][fv]\b|h\b|help\b|(?:g|gx|o|out|w|write)\s+\|)[^\n]*")
_COMMAND = re.compile(rb"""\\(?:[;\\]|(?:'(?:\\.|[^'\\\n])*'|"[^"\n]*"|`[^`\n]*`|[^\\\n])*)""")
"""A psql command ends with its line or at a backslash outside quotes. After two backslashes the rest is SQL again."""

# These psql commands end the statement before them, as a semicolon would.
_ENDS_STATEMENT = re.compile(rb"\\(?:;|(?:g|gx|gset|gexec|gdesc|watch|crosstabview|bind|parse|sendpipeline|r|reset)\b)")
_COMMAND_INSIDE_STATEMENT = "a psql command lies inside the statement"


class Piece(Record):
    """The extent of one statement, or of one psql command if `kinds` is empty."""

    start: int = NOWHERE
    end: int = 0
    kinds: list[int] = field(default_factory=list)
    """The kinds of its tokens, without comments."""
    problem: Problem | None = None
    comments: list[tuple[int, int]] = field(default_factory=list)
    """The start and end of each comment since the previous piece."""
    code_end: int = 0
    """The end of its last token that is not a comment."""
    is_abridged: bool = False
    """It had too many tokens, so `kinds` has lost its repeats."""

    @property
    def only_writes_rows(self) -> bool:
        """Whether it is an INSERT or another write, and no DDL has run into it for lack of a semicolon."""
        if not self.kinds or not _DDL_WORDS.isdisjoint(self.kinds):
            return False
        return self.kinds[0] in _WRITES or (self.kinds[0] == _WITH and not _WRITES.isdisjoint(self.kinds))


def split_schema_file(data: bytes) -> Iterator[Piece]:
    """Split a psql script whose writes will not be parsed if they are huge. No size of theirs ends the reading."""
    pieces = _join_compound_statements(_split_at_terminators(data, psql=True, allows_huge_writes=True))
    return (piece for piece in pieces if piece.start != NOWHERE)


def split(data: bytes, *, psql: bool = False) -> Iterator[Piece]:
    """Yield the statements of a text, and with `psql` its backslash commands too."""
    return (piece for piece in split_all(data, psql=psql) if piece.start != NOWHERE)


def split_all(data: bytes, *, psql: bool) -> Iterator[Piece]:
    """Do as `split` does, but also yield comments that no statement follows, as a piece without a `start`."""
    return _join_compound_statements(_split_at_terminators(data, psql))


def _join_compound_statements(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Join the pieces of the two statements that have semicolons inside: CREATE RULE, and a BEGIN ATOMIC body."""
    parts: list[Piece] = []
    open_bodies = open_brackets = 0
    for piece in pieces:
        kinds = piece.kinds
        if not parts and kinds[:1] != [_CREATE]:
            yield piece
            continue
        parts.append(piece)
        if _ATOMIC in kinds:
            open_bodies += sum(
                kinds[index : index + 2] == [_BEGIN, _ATOMIC] and kinds[index + 2 : index + 3] != [_END]
                for index in range(len(kinds))
            )
        if kinds[:1] == [_END]:
            open_bodies -= 1
        if _RULE in parts[0].kinds[1:4]:
            open_brackets += kinds.count(OPEN) - kinds.count(CLOSE)
        if open_bodies <= 0 and open_brackets <= 0:
            yield _concatenate(parts) if len(parts) > 1 else piece
            parts = []
            open_bodies = open_brackets = 0
    # The statement was never closed. Its first piece is a syntax error, and the others get their own verdicts.
    yield from parts


def _concatenate(parts: list[Piece]) -> Piece:
    problem = next((part.problem for part in parts if part.problem), None)
    kinds = [kind for part in parts for kind in part.kinds]
    comments = [span for part in parts for span in part.comments]
    return Piece(parts[0].start, parts[-1].end, kinds, problem, comments, parts[-1].code_end)


def _split_at_terminators(data: bytes, psql: bool, allows_huge_writes: bool = False) -> Iterator[Piece]:
    """Yield a piece for each stretch of text up to a semicolon, and for each psql command.

    After a psql command or the rows of a COPY, which are not SQL, the scanner is started again at `resume`.
    """
    piece = Piece()
    errors = 0
    max_token_bytes = len(data) if allows_huge_writes else limits.BYTES
    scanner = windows(data, 0, max_token_bytes)
    while window := next(scanner, None):
        index = 0
        resume = None
        while resume is None and (stop := _next_stop(window.kinds, index, psql)) is not None:
            token = window.tokens[stop]
            if window.kinds[stop] == BACKSLASH:
                at = window.base + token.start
                resume = _command_end(data, at)
                _extend(piece, window, index, stop)
                if piece.start != NOWHERE and not _ENDS_STATEMENT.match(data, at):
                    piece.problem = piece.problem or Problem(
                        UNANALYZABLE, _COMMAND_INSIDE_STATEMENT, at, "move it out of the statement"
                    )
                    break
                if piece.start != NOWHERE:
                    piece.end = at
                    yield piece
                    piece = Piece()
                yield Piece(at, resume, comments=piece.comments, code_end=resume)
                if _copies_inline_rows([word.kind for word in code_tokens(data[at + 1 : resume])]):
                    resume = _rows_end(data, resume)
            else:
                _extend(piece, window, index, stop + 1)
                piece.end = window.base + token.end
                yield piece if piece.kinds != [SEMICOLON] or piece.problem else Piece(comments=piece.comments)
                if psql and _copies_inline_rows(piece.kinds):
                    resume = _rows_end(data, piece.end)
            piece = Piece()
            index = stop + 1
        if resume is not None:
            scanner = windows(data, resume, max_token_bytes)
            continue
        _extend(piece, window, index, len(window.kinds))
        if window.error:
            errors += 1
            _add_lexical_error(piece, window.error, window.end)
        if allows_huge_writes:
            _abridge_huge_write(piece)
        if _is_past_limits(piece, errors):
            piece.problem = _limit_problem(window)
            break
    piece.end = len(data)
    yield piece


def _is_past_limits(piece: Piece, errors: int) -> bool:
    return len(piece.kinds) > limits.TOKENS or errors > limits.LEXICAL_ERRORS


def _abridge_huge_write(piece: Piece) -> None:
    if len(piece.kinds) > limits.TOKENS and piece.only_writes_rows:
        piece.kinds = list(dict.fromkeys(piece.kinds))
        piece.is_abridged = True


def _command_end(data: bytes, start: int) -> int:
    """Return the end of the psql command whose backslash is at `start`."""
    command = _WHOLE_LINE.match(data, start) or _COMMAND.match(data, start)
    return command.end() if command else start + 1


def _add_lexical_error(piece: Piece, error: Problem, end: int) -> None:
    """Extend a piece to `end`, over text that does not scan. A piece keeps only its first problem."""
    piece.problem = piece.problem or error
    piece.code_end = end
    if piece.start == NOWHERE:
        piece.start = error.at


def _limit_problem(window: Window) -> Problem:
    """Return the problem for a text that is abandoned after this window."""
    if window.error:
        problem = limits.exceeded("bad tokens", limits.LEXICAL_ERRORS).problem
    else:
        problem = limits.exceeded("tokens", limits.TOKENS).problem
    return replace(problem, message=f"{problem.message}; the rest of the text was not read")


def _next_stop(kinds: list[int], start: int, psql: bool) -> int | None:
    """Return the index of the next semicolon, or of the next backslash in a psql script if that comes first."""
    try:
        stop = kinds.index(SEMICOLON, start)
    except ValueError:
        stop = None
    return kinds.index(BACKSLASH, start) if psql and BACKSLASH in kinds[start:stop] else stop


def _extend(piece: Piece, window: Window, start: int, stop: int) -> None:
    """Add the window's tokens from index `start` up to `stop` to the piece."""
    kinds = window.kinds
    tokens = window.tokens
    base = window.base
    code: Sequence[int] = range(start, stop)
    if COMMENTS.isdisjoint(kinds[start:stop]):
        piece.kinds += kinds[start:stop]
    else:
        piece.comments += [
            (base + tokens[index].start, base + tokens[index].end) for index in code if kinds[index] in COMMENTS
        ]
        code = [index for index in code if kinds[index] not in COMMENTS]
        piece.kinds += [kinds[index] for index in code]
    if code:
        if piece.start == NOWHERE:
            piece.start = base + tokens[code[0]].start
        piece.code_end = base + tokens[code[-1]].end


def _copies_inline_rows(kinds: list[int]) -> bool:
    """Whether the tokens are a `COPY ... FROM STDIN`, whose rows follow it in the script."""
    if kinds[:1] != [_COPY] or _FROM not in kinds[:-1]:
        return False
    return kinds[1] != OPEN and kinds[kinds.index(_FROM) + 1] == _STDIN


def _line_end(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return len(data) if end < 0 else end


def _rows_end(data: bytes, start: int) -> int:
    """Skip past the line `\\.` that ends a COPY's rows. Without one, what follows is read as SQL."""
    marker = data.find(b"\n\\.", start)
    while marker >= 0:
        end = _line_end(data, marker + 1)
        if not data[marker + 3 : end].strip():
            return end
        marker = data.find(b"\n\\.", end)
    return start
