"""SET, DECLARE and PRAGMA. A setting is allowed only if it is known to change neither names nor how text is read."""

from sqlpolicy.sql import commands as c
from sqlpolicy.sql import tree
from sqlpolicy.sql.glot import accounts, columns
from sqlpolicy.sql.glot.cursor import Cursor, column_name
from sqlpolicy.sql.glot.grammar import words
from sqlpolicy.sql.glot.lexer import Kind
from sqlpolicy.sql.glot.queries import selected

_HARMLESS = words(
    """autocommit foreign_key_checks group_concat_max_len innodb_lock_wait_timeout lock_wait_timeout max_execution_time
    max_statement_time sql_notes sql_safe_updates sql_select_limit time_zone timezone transaction_isolation
    unique_checks memory_limit threads preserve_insertion_order enable_progress_bar query_group statement_timeout"""
)
_TSQL = words(
    """ansi_null_dflt_on ansi_nulls ansi_padding ansi_warnings arithabort committed concat_null_yields_null datefirst
    dateformat deadlock_priority dmy high io isolation level lock_timeout low mdy nocount normal numeric_roundabort off
    on read repeatable rowcount serializable snapshot statistics time transaction uncommitted xact_abort ymd , -"""
)
_ISOLATION = words("committed isolation level only read repeatable serializable uncommitted write ,")
_SAFE_ENCODINGS = words("ascii latin1 utf8 utf8mb3 utf8mb4")
"""In others, such as GBK, the byte of a backslash can be a part of a character."""
_PRAGMAS = words("busy_timeout cache_size defer_foreign_keys foreign_keys journal_mode optimize synchronous temp_store")
_CHANGES = "this setting is not known to leave names and quoting as they are"


def set_(cursor: Cursor) -> c.Command | None:
    cursor.next()
    dialect = cursor.dialect.name
    if cursor.sees("default role") and dialect in ("mysql", "mariadb"):
        return accounts.default_role(cursor)
    if cursor.sees("role", "session authorization"):
        return c.Unfollowed("a change of role is not followed; check the SQL as that role")
    if dialect == "tsql" and cursor.peek().kind is not Kind.PARAMETER:
        keys = [each.key for each in cursor.tokens[1:] if each.kind is not Kind.NUMBER]
        return c.Several() if _TSQL.issuperset(keys) or keys == ["quoted_identifier", "on"] else c.Unfollowed(_CHANGES)
    if cursor.take("transaction", "session transaction"):
        return c.Several() if _ISOLATION.issuperset(each.key for each in cursor.rest()) else None
    if dialect in ("redshift", "duckdb") and cursor.take("search_path", "schema"):
        cursor.take("to", "=")
        name = cursor.next()
        if cursor or not name.text.isidentifier():
            return c.Unfollowed("a search path of several schemas is not followed", may_define=True)
        return c.Use((column_name(cursor.dialect, name),), "schema", name.start)
    return c.Several([_assignment(each) for each in cursor.items()])


def _assignment(item: Cursor) -> c.Command:
    dialect = item.dialect.name
    if item.take("names"):
        encoding, rest = item.next().text.lower(), [each.key for each in item.rest()]
        is_safe = encoding in _SAFE_ENCODINGS and (not rest or (len(rest) == 2 and rest[0] == "collate"))
        return c.Several() if is_safe else c.Unfollowed(_CHANGES)
    is_variable = bool(dialect in ("duckdb", "databricks") and item.take("variable", "var"))
    item.take("session", "local")
    name = item.next()
    setting = name.text.lower().removeprefix("@@").removeprefix("session.")
    is_variable |= name.kind is Kind.PARAMETER and not name.text.startswith("@@")
    is_variable |= name.is_name and dialect in ("snowflake", "bigquery")
    item.take("+", "-", "*", "/")
    if not (is_variable or setting in _HARMLESS) or not item.take("=", ":=", "to"):
        scope = name.key in ("global", "persist", "persist_only") or setting.startswith(("global.", "persist"))
        return c.Unfollowed(_CHANGES, may_define=scope and "sql_mode" in (item.key, setting.rpartition(".")[2]))
    if not is_variable and item.index + 1 == len(item.tokens):
        return c.Several()
    return selected(item)


def declare(cursor: Cursor) -> c.Command | None:
    if cursor.dialect.name in ("bigquery", "databricks"):
        return _bare_variables(cursor)
    if cursor.dialect.name != "tsql" or cursor.peek(1).kind is not Kind.PARAMETER:
        return None
    cursor.next()
    found: list[c.Command] = []
    for item in cursor.items():
        name = item.next()
        item.take("as")
        if item.take("table"):
            table = tree.Table((column_name(item.dialect, name),), None, name.start)
            found.append(definition := c.CreateTable(table=table, temporary=True, replaces=True))
            columns.read_list(item.group(), definition)
            item.finish()
            continue
        if name.kind is not Kind.PARAMETER or any(each.key in ("select", "cursor") for each in item.until("=").tokens):
            return None
        found += [selected(item)] if item.take("=") else []
    return c.Several(found)


def _bare_variables(cursor: Cursor) -> c.Command | None:
    cursor.next()
    cursor.take("or replace")
    cursor.take("variable", "var")
    names = [cursor.column()]
    while cursor.take(","):
        names.append(cursor.column())
    if any(each.key in ("select", "cursor", "handler") for each in cursor.until("default", "=").tokens):
        return None
    value = [selected(cursor)] if cursor.take("default", "=") else []
    return c.Several([*value, c.Declare(tuple(names))])


def pragma(cursor: Cursor) -> c.Command | None:
    return (
        c.Several()
        if cursor.dialect.name == "sqlite" and cursor.peek(1).key in _PRAGMAS and cursor.peek(2).key != "."
        else None
    )
