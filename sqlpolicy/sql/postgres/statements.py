"""Splits a text into statements and parses each. No text is skipped, and one bad statement does not hide the next."""

from collections.abc import Iterator

from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.rules import SYNTAX_ERROR
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres import bounds, native, nodes, policy_text, view_text
from sqlpolicy.sql.postgres.native import Node, ParseError
from sqlpolicy.sql.postgres.pieces import Piece, split, split_schema_file
from sqlpolicy.sql.postgres.tokens import without_comments, without_literal
from sqlpolicy.sql.statement import Statement

META_COMMAND = "MetaCommand"
"""The tag of a psql backslash command. Its node has one field, `text`."""
INVALID = "Invalid"
"""The tag of a statement that has a `problem`. Its node is empty."""
_KEEP_TEXT = frozenset(("DoStmt", "ViewStmt", "CreateSchemaStmt", "CreatePolicyStmt", "AlterPolicyStmt"))
_LARGEST_PARSED_WRITE = 1024 * 1024
"""The most bytes in a write of a schema file that is still searched for calls that change the schema."""


class PostgresStatement(Statement, kw_only=True):
    """A statement with the parse tree that PostgreSQL's parser gives for it."""

    tag: str
    """The type of the tree's root node, such as `SelectStmt`."""
    node: Node


def statements(data: bytes) -> Iterator[PostgresStatement]:
    """Return the statements of a text that is sent to the server as it is."""
    return _parse_short_text(data) or _parse_pieces(data, split(data))


def psql_statements(data: bytes) -> Iterator[PostgresStatement]:
    """Return the statements of a psql script, such as a dump. It may hold backslash commands and COPY rows.

    A huge INSERT, or another write of that size, is left out: it is seed data, and would take long to parse.
    """
    if b"\\" not in data and (parsed := _parse_short_text(data)):
        return parsed
    return _parse_pieces(data, (piece for piece in split_schema_file(data) if not _is_huge_write(piece)))


def _parse_short_text(data: bytes) -> Iterator[PostgresStatement] | None:
    """Parse a text at once, without splitting it. Return None if it is too long for that, or has an error."""
    try:
        return iter(_parse_text(data, 0)) if bounds.may_skip(data) else None
    except ParseError:
        return None


def _is_huge_write(piece: Piece) -> bool:
    return piece.end - piece.start > _LARGEST_PARSED_WRITE and not piece.problem and piece.only_writes_rows


def _parse_text(data: bytes, base: int) -> list[PostgresStatement]:
    """Parse a text that lies at the offset `base`. Raises ParseError if any statement in it is invalid."""
    parsed = []
    for raw in native.parse(data):
        wrapped = raw["stmt"]
        (tag,) = wrapped
        if tag in _KEEP_TEXT:
            _attach_text(tag, raw, data)
        parsed.append(
            PostgresStatement(tag=tag, node=wrapped[tag], start=base + raw.get("stmt_location", 0), base=base)
        )
    return parsed


def _attach_text(tag: str, raw: Node, data: bytes) -> None:
    """Add to a statement's node what its tree lacks: the text of a view or a row policy, or the place of a body."""
    node = raw["stmt"][tag]
    start = raw.get("stmt_location", 0)
    end = start + raw["stmt_len"] if "stmt_len" in raw else len(data)
    if tag == "DoStmt":  # The body's location is -1 if the text doubles the quotes in it.
        node["body_location"] = data.find(str(nodes.options(node, "args").get("as")).encode(), start)
    elif tag.endswith("PolicyStmt"):
        policy_text.attach(node, data[:end])
    else:
        view_text.attach(tag, node, data[:end])


def _parse_pieces(data: bytes, pieces: Iterator[Piece]) -> Iterator[PostgresStatement]:
    for piece in pieces:
        if piece.problem:
            yield PostgresStatement(tag=INVALID, node={}, start=piece.start, problem=piece.problem)
        elif piece.is_abridged:
            problem = limits.exceeded("tokens", limits.TOKENS).problem
            yield PostgresStatement(tag=INVALID, node={}, start=piece.start, problem=problem)
        elif not piece.kinds:
            yield PostgresStatement(
                tag=META_COMMAND, node={"text": data[piece.start : piece.end].decode()}, start=piece.start
            )
        else:
            yield from parse_one(data[piece.start : piece.end], piece.kinds, piece.start)


def parse_one(text: bytes, kinds: list[int], start: int = 0) -> list[PostgresStatement]:
    """Parse one piece, which has tokens of these kinds and lies at `start`. An error gives an INVALID statement."""
    try:
        if len(text) > limits.BYTES:
            raise limits.exceeded("bytes", limits.BYTES)
        if not bounds.may_skip(text):
            bounds.check(kinds)
        try:
            return _parse_text(text, start)
        except ParseError:
            return _parse_text(without_comments(text), start)
    except RefusedError as error:
        problem = error.problem
    except ParseError as error:
        problem = _syntax_problem(error, text)
    return [PostgresStatement(tag=INVALID, node={}, start=start, base=start, problem=problem)]


def _syntax_problem(error: ParseError, text: bytes) -> Problem:
    """Describe a parser's error at a place inside the text, without quoting what may be a password."""
    at = NOWHERE if error.at is None else error.at
    message = without_literal(error.message)
    if text[: max(at, 0)].rstrip(b" \t\r\n=").lower().endswith(b"password"):
        message = message.partition(" at or near ")[0]
    if at >= len(text):
        at = len(text.rstrip())
    return Problem(SYNTAX_ERROR, message, at)
