"""The calls into libpg_query. Callers bound the text first: a deep enough statement overflows the C stack."""

import json
from collections.abc import Iterable, Mapping, Sequence
from ctypes import string_at
from functools import cache
from typing import Any, Protocol

import msgspec

from sqlpolicy.sql.postgres.deep_json import load_deep
from sqlpolicy.sql.postgres.library import postgast_module

lib = postgast_module("native").lib

Node = dict[str, Any]
"""A node of the parse tree as libpg_query prints it. Fields that are zero, false or empty are left out."""

LAST_CHARACTER = 255
"""The token kinds up to this one are single characters."""
_NAMED_TOKENS = """
    ALTER AND AS ATOMIC BCONST BEGIN_P BETWEEN CASE CHECK COPY CREATE C_COMMENT DELETE_P DROP ELSE END_P EXCEPT
    FALSE_P FCONST FROM GRANT ICONST IDENT INSERT INTERSECT JOIN MERGE NULL_P OR Op PARAM REVOKE RULE SCONST SET
    SQL_COMMENT STDIN TABLE THEN TRUE_P UESCAPE UIDENT UNION UPDATE USCONST USING WHEN WITH XCONST
""".split()
"""The tokens that code asks for by name. They have kinds of our own, because the library's numbers can only be had
from its protobuf messages. Those are slow to load, and are not needed until a text is scanned."""
_UNNAMED_TOKEN = LAST_CHARACTER + 1 + len(_NAMED_TOKENS)
"""The kind that all other tokens share."""

_decode = msgspec.json.Decoder().decode
_decode_start = json.JSONDecoder().raw_decode


class Token(Protocol):
    """A token as libpg_query's scanner returns it. `token` is the library's number for its kind."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def token(self) -> int: ...
    @property
    def keyword_kind(self) -> int: ...


class ParseError(Exception):
    """An error from libpg_query. `at` is its byte offset, or None if it has no position."""

    def __init__(self, error: Any, data: bytes) -> None:
        self.message: str = error.message.decode("utf-8", "replace")
        super().__init__(self.message)
        # The server counts characters from 1, and gives 0 when it has no position.
        before = data.decode("utf-8", "ignore")[: error.cursorpos - 1]
        self.at = len(before.encode()) if error.cursorpos > 0 else None


def token_kind(name: str) -> int:
    """Return the kind of a token that the grammar names, such as `END_P`. A single character's kind is its code."""
    return LAST_CHARACTER + 1 + _NAMED_TOKENS.index(name)


def token_kinds(tokens: Iterable[Token]) -> list[int]:
    """Return the kind of each token that `scan` has given."""
    kinds = _kinds_by_number()
    return [kinds.get(token.token, _UNNAMED_TOKEN) for token in tokens]


@cache
def _kinds_by_number() -> Mapping[int, int]:
    characters = {code: code for code in range(LAST_CHARACTER + 1)}
    return characters | {_messages().Token.Value(name): token_kind(name) for name in _NAMED_TOKENS}


@cache
def _messages() -> Any:
    return postgast_module("pg_query_pb2")


def parse(data: bytes) -> list[Node]:
    """Return the RawStmt node of each statement in the text."""
    statements: list[Node] = _load(_parse_to_json(data))["stmts"]
    return statements


def parse_tables(data: bytes) -> tuple[int, list[Node]]:
    """Return the number of statements in a text that only reads, and the RangeVar node of each name in a FROM clause.

    Only those nodes are decoded. The keys that are searched for cannot occur in a JSON string, which has no bare quote.
    """
    text = _parse_to_json(data).decode("utf-8", "replace")
    return text.count('{"stmt":'), [_decode_start(rest)[0] for rest in text.split('{"RangeVar":')[1:]]


def _parse_to_json(data: bytes) -> bytes:
    # This uses the JSON entry point. The protobuf one fails on trees deeper than about 100 levels, and is slower.
    result = lib.pg_query_parse(data)
    try:
        if result.error:
            raise ParseError(result.error.contents, data)
        text: bytes = result.parse_tree
    finally:
        lib.pg_query_free_parse_result(result)
    return text


def parse_plpgsql(data: bytes) -> Node:
    """Parse the body of one CREATE FUNCTION."""
    result = lib.pg_query_parse_plpgsql(data)
    try:
        if result.error:
            raise ParseError(result.error.contents, data)
        text = result.plpgsql_funcs
    finally:
        lib.pg_query_free_plpgsql_parse_result(result)
    function: Node = _load(text)[0]["PLpgSQL_function"]
    return function


def scan(data: bytes) -> Sequence[Token]:
    """Return the tokens of the text, comments included."""
    result = lib.pg_query_scan(data)
    try:
        if result.error:
            raise ParseError(result.error.contents, data)
        tokens: Sequence[Token] = _messages().ScanResult.FromString(string_at(result.pbuf.data, result.pbuf.len)).tokens
        return tokens
    finally:
        lib.pg_query_free_scan_result(result)


def _load(text: bytes) -> Any:
    try:
        return _decode(text)
    except (RecursionError, UnicodeDecodeError, msgspec.DecodeError):  # It is too deep, or a string is not UTF-8.
        return load_deep(text.decode("utf-8", "replace"))
