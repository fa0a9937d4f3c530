"""Runs a query on PostgreSQL, as the role if it can."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from sqlpolicy.catalog.live import postgres
from sqlpolicy.catalog.live.source import driver
from sqlpolicy.guard.drivers.base import (
    PLAIN_REQUEST,
    Bounds,
    Database,
    QueryError,
    ReadTables,
    Request,
    Rows,
    limited_rows,
    search_path_setting,
    timeout_error,
)
from sqlpolicy.guard.drivers.pool import Pool
from sqlpolicy.guard.drivers.read_limit import read_limit
from sqlpolicy.guard.login import SetupError, refuse_differing_login
from sqlpolicy.wording import join_words

_NO_PRIVILEGE = "insufficient privilege"
_TABLES = """
    SELECT nspname, relname FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm')
"""


class Postgres(Database):
    dialects = ("postgres",)

    def __init__(
        self, address: str, search_path: Sequence[str], roles: Sequence[str], pool: Pool | None = None
    ) -> None:
        role = roles[0] if len(roles) == 1 else None
        self._roles = roles
        self._address = address
        self._search_path = search_path
        self._pool = pool
        with self._connected(None) as connection:
            privilege = "CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END"
            cursor = connection.execute(
                f"SELECT pg_has_role(oid, {privilege}) FROM pg_roles WHERE rolname = %s", [role]
            )
            found = cursor.fetchone()
            self._has_role = found is not None
            self.role = role if found and found[0] else None
            if not self.role:
                refuse_differing_login(connection, roles, {})

    def _connected(self, request: Request | None) -> AbstractContextManager[Any]:
        return self._pool.connected(self._address, request) if self._pool else postgres.connected(self._address)

    def run(self, sql: str, bounds: Bounds, request: Request = PLAIN_REQUEST) -> Rows:
        with self._connected(request) as connection:
            if self.role:
                try:
                    return _run_as(connection, sql, bounds, self._search_path, self.role, request)
                except QueryError as error:
                    if error.kind != _NO_PRIVILEGE or not request.may_run_as_login():
                        raise
                connection.rollback()
            # This is checked for each query, because row policies may have changed since the last one.
            refuse_differing_login(connection, self._roles, request.tables(), lacks_columns=bool(self.role))
            return _run_as(connection, sql, bounds, self._search_path, None, request)

    def cautions(self, tables: ReadTables, *, needs_login: bool) -> Iterator[str]:
        if not self.role:
            cause = "the login may not set the role" if self._has_role else "the database has no such role"
            if len(self._roles) > 1:
                cause = "a query can have only one role"
            yield f"queries run as the login, with its privileges and row policies, because {cause}"
        with self._connected(None) as connection:
            present = set(connection.execute(_TABLES))
            if missing := [f"{table.schema}.{table.name}" for table in tables if table not in present]:
                yield f"the database lacks {join_words(sorted(missing), 3)}"
            if needs_login or not self.role:
                try:
                    refuse_differing_login(connection, self._roles, tables, lacks_columns=bool(self.role))
                except SetupError as error:
                    yield str(error)


def _run_as(
    connection: Any, sql: str, bounds: Bounds, search_path: Sequence[str], role: str | None, request: Request
) -> Rows:
    """Run a query in the current transaction, which becomes read-only.

    The settings make the server resolve names and read strings as the check did.
    """
    settings = {
        **request.settings,
        "transaction_read_only": "on",
        "statement_timeout": str(max(int(bounds.seconds * 1000), 1)),
        "standard_conforming_strings": "on",
        "search_path": search_path_setting(search_path),
    }
    if role:
        settings["role"] = role
    calls = ", ".join(["pg_catalog.set_config(%s, %s, true)"] * len(settings))
    connection.execute(f"SELECT {calls}", [argument for pair in settings.items() for argument in pair])
    with read_limit(connection.fileno(), bounds, is_open=lambda: not connection.closed):
        return _fetch(connection, sql, bounds, is_plan=request.is_plan)


def _fetch(connection: Any, sql: str, bounds: Bounds, *, is_plan: bool) -> Rows:
    psycopg = driver("psycopg", "postgres")
    # A named cursor accepts only one query, and computes no more rows than are fetched. It cannot hold an EXPLAIN.
    cursor = connection.cursor() if is_plan else connection.cursor("sqlpolicy")
    # Python cannot represent some dates and ranges, so everything but booleans and numbers is fetched as text.
    for info in psycopg.postgres.types:
        is_native = info.name in ("bool", "int2", "int4", "int8", "float4", "float8", "numeric")
        for oid in filter(None, (0 if is_native else info.oid, info.array_oid)):
            cursor.adapters.register_loader(oid, psycopg.types.string.TextLoader)
    try:
        if is_plan:  # Unlike `execute`, `stream` uses the protocol in which a text is only one statement.
            return limited_rows(["QUERY PLAN"], list(cursor.stream(sql)), bounds)
        cursor.execute(sql)
        return limited_rows(
            [column.name for column in cursor.description or ()], cursor.fetchmany(bounds.rows + 1), bounds
        )
    except psycopg.errors.QueryCanceled:
        raise timeout_error(bounds) from None
    except psycopg.Error as error:
        if not error.sqlstate or connection.broken:
            raise
        kind = "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in type(error).__name__).strip()
        is_about_query_text = bool(error.diag.statement_position) and not error.diag.context
        raise QueryError(error.diag.message_primary or kind, kind, is_about_query_text=is_about_query_text) from None
    finally:
        cursor.close()
