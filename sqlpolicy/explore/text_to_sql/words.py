"""A query's tokens, in one form for every dialect."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.generic import lexer
from sqlpolicy.sql.postgres import tokens


class Word(NamedTuple):
    start: int
    end: int
    kind: str
    """`name`, `string`, or `sign` for anything else."""
    text: str


def words(dialect: Dialect, sql: str) -> Iterator[Word]:
    """Yield the tokens other than comments. Names are folded, and positions count bytes."""
    if dialect.is_postgres:
        return _postgres_words(dialect, sql.encode())
    return _generic_words(dialect, sql.encode())


def _postgres_words(dialect: Dialect, data: bytes) -> Iterator[Word]:
    for token in tokens.code_tokens(data):
        text = data[token.start : token.end].decode("utf-8", "replace")
        if token.is_word:
            is_quoted = text[0] == '"'
            name = text[1:-1].replace('""', '"') if is_quoted else text
            yield Word(token.start, token.end, "name", dialect.fold(name, is_quoted))
        elif token.kind in tokens.STRINGS:
            yield Word(token.start, token.end, "string", text.strip("'$"))
        else:
            yield Word(token.start, token.end, "sign", text)


def _generic_words(dialect: Dialect, data: bytes) -> Iterator[Word]:
    for token in lexer.tokens(dialect.name, data):
        if token.is_name:
            yield Word(token.start, token.end, "name", dialect.fold(token.text))
        elif token.kind is lexer.Kind.STRING:
            yield Word(token.start, token.end, "string", token.text)
        elif token.kind is not lexer.Kind.COMMENT:
            yield Word(token.start, token.end, "sign", token.text)


def names_in(dialect: Dialect, sql: str) -> set[str]:
    return {word.text for word in words(dialect, sql) if word.kind == "name"}
