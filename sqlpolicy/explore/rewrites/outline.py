"""One statement's tokens, and the part that each name plays. Only PostgreSQL's parser is asked, never the resolver.

The parse tree gives no position for most names. So the text is parsed again with a numbered stand-in for each name,
and the numbers are read off that tree.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres import tokens as scanner
from sqlpolicy.sql.postgres.lower import QUERIES
from sqlpolicy.sql.postgres.native import Node, token_kind
from sqlpolicy.sql.postgres.statements import statements

MAX_SQL_LENGTH = 20_000

# The parts that a name can play.
TABLE = "table"
ALIAS = "alias"
CTE = "WITH query"
QUALIFIER = "qualifier"
SCHEMA = "schema"
COLUMN = "column"
OUTPUT = "output"
FUNCTION = "function"
OTHER = "name"
OF_TABLES = frozenset((TABLE, ALIAS, CTE, QUALIFIER))
OF_COLUMNS = frozenset((COLUMN, OUTPUT))

_PART_BY_FIELD = {"relname": TABLE, "schemaname": SCHEMA, "aliasname": ALIAS, "ctename": CTE, "funcname": FUNCTION}
_PART_BY_FIELD |= dict.fromkeys(
    ("colnames", "aliascolnames", "usingClause", "search_col_list", "cycle_col_list"), COLUMN
)
_PART_BY_FIELD |= dict.fromkeys(("search_seq_column", "cycle_mark_column", "cycle_path_column"), COLUMN)
_LOCATION_FIELDS = re.compile(r'(?:, )?"(?:\w*location|\w*list_start|\w*list_end)": -?\d+')
_CLAUSES = {word: word.upper() for word in ("select", "from", "where", "having", "window", "limit", "offset", "set")}
_CLAUSES |= {word: word.upper() for word in ("values", "returning", "on", "using", "with", "insert", "update")}
_CLAUSES |= {"join": "FROM", "group": "GROUP BY", "order": "ORDER BY", "fetch": "LIMIT"}
_MARK = "\x01"
"""A stand-in for a name is this character, followed by the number of the name's token."""
_UNICODE = token_kind("UIDENT")
_ESCAPE = token_kind("UESCAPE")


class UnreadableError(Exception):
    """The text is not one query that can be rewritten."""


class Name(str):
    """An identifier as the server reads it: unquoted and folded."""

    at: int
    """The number of its token."""
    part: str
    """The part that it plays, such as TABLE or COLUMN."""


class Token(NamedTuple):
    start: int
    end: int
    text: str
    kind: int
    is_word: bool


class Edit(NamedTuple):
    """A text that replaces the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


def _parse_query(sql: str) -> tuple[str, Node]:
    parsed = list(statements(sql.encode()))
    if len(parsed) != 1 or parsed[0].tag not in QUERIES or "intoClause" in parsed[0].node:
        raise UnreadableError
    return parsed[0].tag, parsed[0].node


def shape(sql: str) -> str:
    """Return the parse tree as JSON without locations, or an empty string if the text is not one query."""
    try:
        return _LOCATION_FIELDS.sub("", json.dumps(_parse_query(sql)))
    except (UnreadableError, RecursionError):
        return ""


def find_nodes(tree: Any, *kinds: str) -> Iterator[Node]:
    """Return the fields of every node of these kinds, at any depth, kind by kind."""
    index = _index_nodes(tree)
    return (node for kind in kinds for node in index.get(kind, ()))


def has_node(tree: Any, *kinds: str) -> bool:
    return any(True for _ in find_nodes(tree, *kinds))


def _index_nodes(tree: Any) -> dict[str, list[Any]]:
    """Return the values that each key has anywhere in the tree."""
    index: dict[str, list[Any]] = {}

    def visit(node: Any) -> None:
        if isinstance(node, dict):
            for key, child in node.items():
                index.setdefault(key, []).append(child)
                if isinstance(child, (dict, list)):
                    visit(child)
        elif isinstance(node, list):
            for child in node:
                visit(child)

    visit(tree)
    return index


def _tokenize(sql: str) -> list[Token]:
    """Return the tokens without the comments. Their positions count characters, where the scanner's count bytes."""
    data = sql.encode()
    tokens: list[Token] = []
    done = offset = 0
    for token in scanner.code_tokens(scanner.without_comments(data)):
        start = offset + len(data[done : token.start].decode())
        text = data[token.start : token.end].decode()
        done = token.end
        offset = start + len(text)
        if token.kind == _ESCAPE or not text:
            raise UnreadableError
        tokens.append(Token(start, offset, text, token.kind, token.is_word))
    return tokens


def _identifier(token: Token) -> str:
    """Return the name that a word stands for, unquoted and folded."""
    if token.kind == _UNICODE:
        name: str = next(find_nodes(_parse_query(f"SELECT {token.text}")[1], "String"))["sval"]
        return name
    is_quoted = token.text[0] == '"'
    return POSTGRES.fold(token.text[1:-1].replace('""', '"') if is_quoted else token.text, is_quoted)


class Outline:
    """A statement's tokens and parse tree. In `tree` a name is a `Name`, and a location is the number of a token."""

    def __init__(self, sql: str) -> None:
        self.sql = sql
        self.shape = shape(sql) if len(sql) <= MAX_SQL_LENGTH and _MARK not in sql else ""
        if not self.shape:
            raise UnreadableError
        self.tokens = _tokenize(sql)
        self.names: dict[int, Name] = {}
        self._names_by_parts: dict[frozenset[str] | tuple[str, ...], list[Name]] = {}
        self._read_names()
        self.keywords = ["" if at in self.names else token.text.lower() for at, token in enumerate(self.tokens)] + [""]
        """The lower-case text of each token, or "" for a name. An extra "" makes it safe to look past either end."""
        self.last = len(self.tokens) - 1
        """The number of the last token, not counting a final semicolon."""
        if self.keywords[-2] == ";":
            self.last -= 1
        self.closers: dict[int, int] = {}
        """The closing bracket for each opening one."""
        self.clauses: list[str] = []
        """The clause that each token is in."""
        self.depths: list[int] = []
        """How many subqueries lie around each token."""
        self._read_clauses()
        self._spellings = {
            key: token.text for key, token in zip(self.keywords, self.tokens, strict=False) if key and token.is_word
        }
        self.is_lower = next(token.text for token in self.tokens if token.is_word).islower()

    def _read_names(self) -> None:
        """Set `names`, `kind` and `tree` from a parse of the text with a stand-in for each name."""
        identifiers = {at: _identifier(token) for at, token in enumerate(self.tokens) if token.is_word}
        marked = self._tokens_with_stand_ins(identifiers)
        token_by_offset = {}
        offset = 0
        for at, text in enumerate(marked):
            token_by_offset[offset] = at
            offset += len(text.encode()) + 1

        def restore(value: Any, part: str, field: str) -> Any:
            if isinstance(value, str) and value[:1] == _MARK and value[1:].isdigit():
                at = int(value[1:])
                name = self.names[at] = Name(identifiers[at])
                name.at = at
                name.part = part
                return name
            if isinstance(value, list):
                parts = _parts_of_list(field, len(value), part)
                return [restore(child, child_part, "") for child, child_part in zip(value, parts, strict=True)]
            if isinstance(value, dict):
                for key, child in value.items():
                    if key == "location":
                        value[key] = token_by_offset.get(child, -1)
                    elif not isinstance(child, int):
                        value[key] = restore(child, _part_of_field(field, key, part), key)
            return value

        self.kind, node = _parse_query(" ".join(marked))
        self.tree: Node = restore({self.kind: node}, OTHER, "")

    def _tokens_with_stand_ins(self, identifiers: dict[int, str]) -> list[str]:
        """Return the tokens' texts with the names replaced. A keyword is a name if quoting it keeps the parse tree."""
        texts = [token.text for token in self.tokens]
        marked = list(texts)
        for at, name in identifiers.items():
            if self.tokens[at].kind in scanner.IDENTIFIERS or (
                json.dumps(name) in self.shape
                and shape(" ".join((*texts[:at], f'"{name}"', *texts[at + 1 :]))) == self.shape
            ):
                marked[at] = f'"{_MARK}{at}"'
        return marked

    def _read_clauses(self) -> None:
        """Fill `closers`, `clauses` and `depths`."""
        stack: list[tuple[int, str, int]] = []
        clause = ""
        depth = 0
        is_query = [True]  # For each open bracket, this says whether a keyword inside it can start a clause.
        for at, keyword in enumerate(self.keywords[:-1]):
            if keyword == ")":
                opener, clause, depth = stack.pop()
                self.closers[opener] = at
                is_query.pop()
            elif keyword in _CLAUSES and is_query[-1] and (self.keywords[at - 1], keyword) not in _NO_CLAUSE:
                clause = _CLAUSES[keyword]
            self.clauses.append(clause)
            self.depths.append(depth)
            if keyword == "(":
                stack.append((at, clause, depth))
                starts_query = self.keywords[at + 1] in (
                    "select",
                    "with",
                    "values",
                    "table",
                    "insert",
                    "update",
                    "delete",
                )
                is_query.append(starts_query or clause in ("FROM", ""))
                if starts_query:
                    depth += 1

    def text(self, first: int, last: int | None = None) -> str:
        return self.sql[self.tokens[first].start : self.tokens[first if last is None else last].end]

    def replace(self, first: int, text: str, last: int | None = None) -> Edit:
        return Edit(self.tokens[first].start, self.tokens[first if last is None else last].end, text)

    def insert_before(self, at: int, text: str) -> Edit:
        return Edit(self.tokens[at].start, self.tokens[at].start, text)

    def insert_after(self, at: int, text: str) -> Edit:
        return Edit(self.tokens[at].end, self.tokens[at].end, text)

    def replace_gap(self, at: int, text: str) -> Edit:
        """Replace the whitespace and comments between this token and the next."""
        return Edit(self.tokens[at].end, self.tokens[at + 1].start, text)

    def fill(self, template: str, *parts: str, **named: str) -> str:
        """Format a template, with its keywords in the statement's letter case so that a rewrite changes one thing."""
        words = (
            self._spellings.get(word.lower(), word.lower() if self.is_lower else word) for word in template.split(" ")
        )
        return " ".join(words).format(*parts, **named)

    @cached_property
    def _nodes_by_kind(self) -> dict[str, list[Any]]:
        return _index_nodes(self.tree)

    def find_nodes(self, *kinds: str) -> list[Node]:
        """Return the fields of the statement's nodes of these kinds, kind by kind."""
        return [node for kind in kinds for node in self._nodes_by_kind.get(kind, ())]

    def has_node(self, *kinds: str) -> bool:
        return any(kind in self._nodes_by_kind for kind in kinds)

    def find_names(self, parts: frozenset[str] | tuple[str, ...], text: str | None = None) -> list[Name]:
        """Return the names that play one of these parts, in text order. With `text`, return only that name's uses."""
        if parts not in self._names_by_parts:
            self._names_by_parts[parts] = [name for _, name in sorted(self.names.items()) if name.part in parts]
        return [name for name in self._names_by_parts[parts] if text is None or text == name]

    def last_before(self, start: int, stops: frozenset[str]) -> int:
        """Return the last token before the first of these keywords, or before the enclosing bracket closes."""
        at = start
        while at <= self.last and self.keywords[at] != ")":
            key = self.keywords[at]
            is_call = key in ("left", "right") and self.keywords[at + 1] == "("
            if key in stops and not is_call and (self.keywords[at - 1], key) not in _NO_CLAUSE:
                break
            if key == "[":
                at = self.last_before(at + 1, frozenset("]")) + 1
            at = self.closers.get(at, at) + 1
        return at - 1


_NO_CLAUSE = frozenset((("distinct", "from"), ("distinct", "on"), ("within", "group"), ("collation", "for")))
"""After the first word of a pair, the second does not start a clause."""


def _part_of_field(kind: str, key: str, outer: str) -> str:
    """Return the part that a name plays in the field `key` of a node of this kind."""
    if key in ("String", "sval"):
        return outer
    if key == "name" and kind in ("ResTarget", "IndexElem"):
        return OUTPUT
    return _PART_BY_FIELD.get(key, OTHER)


def _parts_of_list(field: str, length: int, outer: str) -> list[str]:
    """Return the part of each element of a list. In a dotted name, the part depends on the distance from the end."""
    if field == "fields" and 0 < length <= 4:
        return [OTHER, SCHEMA, QUALIFIER, COLUMN][-length:]
    if field == "funcname" and 0 < length <= 2:
        return [SCHEMA, FUNCTION][-length:]
    return [outer] * length


@lru_cache(maxsize=512)
def outline_of(sql: str) -> Outline:
    try:
        return Outline(sql)
    except RecursionError:
        raise UnreadableError from None


def apply_edits(sql: str, edits: list[Edit]) -> str:
    """Return the edited text.

    Edits at one place keep their order. A space goes between two tokens that would otherwise run together.
    """
    parts = []
    done = 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        parts += [sql[done:start], text]
        done = end
    whole = ""
    for part in filter(None, (*parts, sql[done:])):
        if _joins_neighbour(whole[-1:]) and _joins_neighbour(part[0]):
            whole += " "
        whole += part
    return whole


def _joins_neighbour(character: str) -> bool:
    return character.isalnum() or not character.isascii() or character in ("_", "$", '"', "'")
