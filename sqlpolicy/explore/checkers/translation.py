"""Carries a statement between another dialect and PostgreSQL's, which is the only one that the rewrites read.

Only quoted names, the default schema, comments and parameters are respelled. The engine judges the text that it gets,
so a difference in meaning between the two dialects cannot make a verdict wrong.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from sqlpolicy.catalog.ddl import ColumnDefinition, create_table
from sqlpolicy.explore.plain_tables import PUBLIC, Table, Tables
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.outline import FUNCTION, OF_TABLES, SCHEMA, Edit, Outline, apply_edits
from sqlpolicy.sql.dialect import POSTGRES, Dialect
from sqlpolicy.sql.generic import lexer
from sqlpolicy.sql.generic.lexer import Kind

MYSQL = ("mariadb", "mysql")
_CALLED_KEYWORDS = ("cast", "extract", "position", "substring", "trim")
MAIN = "main"
"""A target knows the default schema by this name. In MySQL and MariaDB, it is the current database."""


def to_postgres(dialect: Dialect, sql: str, tables: Tables, home: str) -> str:
    """Return the statement in PostgreSQL's spelling. `home` is the default schema, which becomes `public`."""
    data = sql.encode()
    tokens = [token for token in lexer.tokens(dialect.name, data) if token.kind is not Kind.COMMENT]
    table_names = {table.name for table in tables}
    parts = []
    for before, token, after in zip([lexer.END, *tokens], tokens, [*tokens[1:], lexer.END], strict=False):
        text = data[token.start : token.end].decode()
        if token.is_name and after.key == "." and dialect.fold_table(token.text, True) == home not in table_names:
            text = PUBLIC
        elif token.is_name and token.text in table_names and POSTGRES.fold(token.text) != token.text:
            text = POSTGRES.quoted(token.text)
        elif token.kind is Kind.QUOTED:
            text = POSTGRES.quoted(dialect.fold(token.text, True))
        elif token.kind is Kind.STRING and text.startswith('"'):
            text = "'" + token.text.replace("'", "''") + "'"
        elif token.kind is Kind.PARAMETER:
            text = "1" if before.key in ("limit", "offset") else "'1'"
        parts.append(f" {text}" if before is not lexer.END and before.end < token.start else text)
    return "".join(parts)


def from_postgres(dialect: Dialect, case: Case, home: str = MAIN) -> str:
    """Return the statement with the dialect's quotes, and with `home` for the schema `public`."""
    outline = case.outline
    is_mysql = dialect.name in MYSQL
    edits = list(_closed_calls(outline)) if is_mysql else []
    for at, name in outline.names.items():
        if name.part == SCHEMA and name == PUBLIC:
            edits.append(outline.replace(at, home))
        elif name.part == FUNCTION and is_mysql and name.isidentifier() and outline.text(at).startswith('"'):
            edits.append(outline.replace(at, name))
        elif outline.text(at).startswith('"'):
            edits.append(outline.replace(at, dialect.quoted(name)))
        elif name.part in OF_TABLES and dialect.fold_table("A") == "A":  # The engine would not fold it.
            edits.append(outline.replace(at, name))
    return apply_edits(case.sql, edits)


def _closed_calls(outline: Outline) -> Iterator[Edit]:
    """MySQL takes `count (*)` for a call of a stored function, so nothing may stand before a call's bracket."""
    calls = [name.at for name in outline.find_names((FUNCTION,))]
    calls += [at for at, keyword in enumerate(outline.keywords) if keyword in _CALLED_KEYWORDS]
    return (outline.replace_gap(at, "") for at in calls if outline.keywords[at + 1] == "(")


def moved_to_public(tables: Iterable[Table], home: str) -> Tables:
    return tuple(
        replace(table, schema=PUBLIC) if table.schema == home else table
        for table in tables
        if table.schema == home or table.schema != PUBLIC
    )


def table_name(dialect: Dialect, table: Table) -> str:
    name = dialect.quoted(table.name)
    return name if table.schema == PUBLIC else f"{dialect.quoted(table.schema)}.{name}"


def create_statement(dialect: Dialect, table: Table, types: Iterable[str]) -> str:
    names = map(dialect.quoted, table.names)
    return create_table(table_name(dialect, table), [*map(ColumnDefinition, names, types)], ())
