"""Asks SQLite, DuckDB, MariaDB or MySQL whether a role may run a case. Each works on empty tables of its own."""

import json
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sqlpolicy.catalog.live import duckdb as duckdb_files
from sqlpolicy.catalog.live import mysql
from sqlpolicy.catalog.live.source import driver, engine_of, is_address
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.checkers.translation import MAIN, MYSQL, create_statement, from_postgres, table_name
from sqlpolicy.explore.plain_tables import (
    DELETE,
    PUBLIC,
    SELECT,
    Table,
    Tables,
    find_needs,
    granted_privileges,
    replace_by_label,
)
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.outline import CTE
from sqlpolicy.guard.execution import read_only_sqlite, sqlite_path
from sqlpolicy.sql.dialect import Dialect

MYSQL_ACCESS_ERRORS = (1142, 1143, 1044, 1356, 1370, 1345)
_MYSQL_CLIENT_ERRORS = range(2000, 3000)
_SQLITE_ACTIONS = {
    sqlite3.SQLITE_READ: SELECT,
    sqlite3.SQLITE_UPDATE: "UPDATE",
    sqlite3.SQLITE_INSERT: "INSERT",
    sqlite3.SQLITE_DELETE: DELETE,
}


class Access(NamedTuple):
    """A privilege that an engine without roles says a statement uses. With no column, any column will do."""

    privilege: str
    schema: str
    table: str
    column: str


def sqlite_accesses(connection: sqlite3.Connection, sql: str) -> set[Access]:
    """Return what SQLite reports to its authorizer while it compiles the statement. Raise sqlite3.Error."""
    accesses = set()

    def authorize(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action in _SQLITE_ACTIONS and table:
            accesses.add(Access(_SQLITE_ACTIONS[action], MAIN, table, "" if column == "ROWID" else column or ""))
        return sqlite3.SQLITE_OK

    connection.set_authorizer(authorize)
    try:
        connection.execute(f"EXPLAIN {sql}")
    finally:
        connection.set_authorizer(None)
    return accesses


def duckdb_accesses(connection: Any, sql: str) -> set[Access]:
    """Return the columns that DuckDB's binder gives each scan, before any optimizer runs. Raise duckdb.Error."""
    accesses = set()

    def note_scan(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") == "LOGICAL_GET" and "table" in (scanned := node.get("function_data", ())):
            names = node["names"]
            for column in node["column_indexes"]:
                name = names[column["index"]] if column["index"] < len(names) else ""
                accesses.add(Access(SELECT, scanned["schema"], scanned["table"], name))
        return node

    (text,) = connection.execute("SELECT json_serialize_plan(?, optimize := false)", [sql]).fetchone()
    if not text:  # DuckDB gives no text for a plan with a constant that is not UTF-8, such as B'1'.
        raise driver("duckdb", "duckdb").Error("the plan cannot be written as JSON")
    plan = json.loads(text, object_hook=note_scan)
    if plan["error"]:
        raise driver("duckdb", "duckdb").Error(plan["error_message"])
    return accesses


class Engine:
    has_schemas = False
    judges_writes = True
    _errors: type[Exception]

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._staged: dict[str, str] = {}
        """The CREATE TABLE of each table that exists, by its name."""

    def allows(self, case: Case) -> bool | None:
        """Return None if the engine rejects the tables, or rejects the statement whoever sends it."""
        if not self.has_schemas and any(table.schema != PUBLIC for table in case.tables):
            return None
        try:
            self._stage(case.tables)
            return self._allows(case)
        except self._errors as error:
            self._raise_if_fatal(error)
            return None

    def with_needs(self, case: Case) -> Case | None:
        """Return the case with the privileges that the engine requires, or None if it rejects the statement."""
        unused = tuple(case.unused_tables)
        tables = find_needs(case.used_tables, lambda used: self.allows(Case(case.sql, (*used, *unused))))
        return None if tables is None else Case(case.sql, replace_by_label(case.tables, tables))

    def _stage(self, tables: Tables) -> None:
        wanted = {table_name(self.dialect, table): table for table in tables}
        statements = {name: create_statement(self.dialect, table, self._types(table)) for name, table in wanted.items()}
        for name, statement in list(self._staged.items()):
            if statements.get(name) != statement:
                self._execute(f"DROP TABLE {name}")
                del self._staged[name]
        for name, statement in statements.items():
            if name not in self._staged:
                if wanted[name].schema != PUBLIC:
                    self._execute(f"CREATE SCHEMA IF NOT EXISTS {self.dialect.quoted(wanted[name].schema)}")
                self._execute(statement)
                self._staged[name] = statement

    def _types(self, table: Table) -> list[str]:
        """An engine that converts values freely gets no type, and so no text of the user's in its DDL."""
        return ["text"] * len(table.columns)

    def _raise_if_fatal(self, error: Exception) -> None:
        """Raise an error that says nothing about the case."""

    def _execute(self, sql: str) -> None:
        raise NotImplementedError

    def _allows(self, case: Case) -> bool | None:
        raise NotImplementedError


class _EmbeddedEngine(Engine):
    """An engine without roles. It reports what a statement uses, which is compared with the role's grants here."""

    def __init__(self, dialect: Dialect, connection: Any) -> None:
        super().__init__(dialect)
        self._connection = connection
        self._last: tuple[str, set[Access]] | None = None

    def _execute(self, sql: str) -> None:
        self._last = None
        self._connection.execute(sql)

    def _accesses(self, sql: str) -> set[Access]:
        raise NotImplementedError

    def _unmet(self, case: Case) -> list[Access]:
        if not self._last or self._last[0] != case.sql:
            self._last = case.sql, self._accesses(from_postgres(self.dialect, case))
        fold = self.dialect.fold
        tables = {
            (MAIN if table.schema == PUBLIC else fold(table.schema), fold(table.name)): table for table in case.tables
        }
        return [
            access
            for access in self._last[1]
            if (table := tables.get((fold(access.schema), fold(access.table))))
            and not (
                access.column in table.granted_columns(access.privilege)
                if access.column
                else table.has_privilege(access.privilege)
            )
        ]

    def _allows(self, case: Case) -> bool | None:
        return not self._unmet(case)


class Sqlite(_EmbeddedEngine):
    _errors = sqlite3.Error

    def _accesses(self, sql: str) -> set[Access]:
        return sqlite_accesses(self._connection, sql)

    def _unmet(self, case: Case) -> list[Access]:
        """SQLite reports the target of UPDATE ... FROM as read, with no column, only because it joins that table."""
        unmet = super()._unmet(case)
        update = case.outline.tree.get("UpdateStmt", {})
        if "fromClause" not in update:
            return unmet
        target = Access(SELECT, MAIN, self.dialect.fold(update["relation"]["relname"]), "")
        return [access for access in unmet if access._replace(table=self.dialect.fold(access.table)) != target]

    def _allows(self, case: Case) -> bool | None:
        """SQLite reports a WITH query of which no column is used as it would report a table of that name."""
        unmet = self._unmet(case)
        queries = {self.dialect.fold(name) for name in case.outline.find_names((CTE,))}
        if unmet and all(not access.column and self.dialect.fold(access.table) in queries for access in unmet):
            return None
        return not unmet


class Duckdb(_EmbeddedEngine):
    has_schemas = True
    judges_writes = False

    def __init__(self, dialect: Dialect, connection: Any, file_types: Mapping[tuple[str, ...], str]) -> None:
        super().__init__(dialect, connection)
        self._errors = driver("duckdb", "duckdb").Error
        self._file_types = file_types
        self._type = cache(self._known_type)

    def typed(self, table: Table, home: str) -> list[str]:
        """Return the type of each column: the one in the database file, or else the policy's, or else VARCHAR."""
        schema = home if table.schema == PUBLIC else table.schema
        return [
            self._type(self._file_types.get((schema, table.name, column.name), column.type)) for column in table.columns
        ]

    def _known_type(self, text: str) -> str:
        with suppress(self._errors):
            return str(self._connection.sqltype(text))
        return "VARCHAR"

    def _types(self, table: Table) -> list[str]:
        return [self._type(column.type) for column in table.columns]

    def _accesses(self, sql: str) -> set[Access]:
        self._connection.execute(f"EXPLAIN {sql}")  # Some errors show only in the physical plan.
        return duckdb_accesses(self._connection, sql)


class Mysql(Engine):
    """Runs a statement as a user with every grant, to see that it is valid, and then with the case's grants."""

    def __init__(self, dialect: Dialect, stack: ExitStack, address: str) -> None:
        super().__init__(dialect)
        self._errors = driver("pymysql", "mysql").MySQLError
        self._admin = stack.enter_context(mysql.connected(address, autocommit=True))
        self._database = f"sqlpolicy_probe_{secrets.token_hex(4)}"
        self._granted: list[str] | None = None
        with self._admin.cursor() as cursor:
            cursor.execute("SELECT version(), substring_index(user(), '@', -1)")
            version, self._host = cursor.fetchone()
        if ("MariaDB" in version) != (dialect.name == "mariadb"):
            raise SqlPolicyError(f"the policy is for {dialect.name}, and the server is {version}")
        try:
            self._execute(f"CREATE DATABASE {self._database}")
            stack.callback(self._clean_up, address, f"DROP DATABASE {self._database}")
            self._execute(f"USE {self._database}")
            self._user, self._limited = self._new_user(stack, address, "", "EXECUTE")
            _, self._full = self._new_user(stack, address, "_all", "SELECT, INSERT, UPDATE, DELETE")
        except self._errors as error:
            raise SqlPolicyError(
                f"the login must be able to create a database and users, and to grant: {error.args[-1]}"
            ) from None

    def _new_user(self, stack: ExitStack, address: str, suffix: str, privileges: str) -> tuple[str, Any]:
        """Create a user with privileges on the scratch database alone. Return the account and a connection."""
        name, password = self._database + suffix, f"Aa1-{secrets.token_hex(16)}"
        account = f"{name}@{self.dialect.quoted(self._host)}"
        self._execute(f"CREATE USER {account} IDENTIFIED BY '{password}'")
        stack.callback(self._clean_up, address, f"DROP USER {account}")
        self._execute(f"GRANT {privileges} ON {self._database}.* TO {account}")
        url = urlsplit(address)
        own = url._replace(netloc=f"{name}:{password}@{url.netloc.rpartition('@')[2]}", path=f"/{self._database}")
        limit = "max_statement_time = 10" if self.dialect.name == "mariadb" else "max_execution_time = 10000"
        return account, stack.enter_context(mysql.connected(own.geturl(), init_command=f"SET SESSION {limit}"))

    @staticmethod
    def _clean_up(address: str, sql: str) -> None:
        """An interruption may have broken the first connection, so this makes its own."""
        with mysql.connected(address) as connection:
            connection.cursor().execute(sql)

    def _execute(self, sql: str) -> None:
        with self._admin.cursor() as cursor:
            cursor.execute(sql)

    def _raise_if_fatal(self, error: Exception) -> None:
        if not error.args or not error.args[0] or error.args[0] in _MYSQL_CLIENT_ERRORS:
            raise error

    def _grant(self, tables: list[Table]) -> None:
        wanted = [
            f"{', '.join(privileges)} ON {table_name(self.dialect, table)}"
            for table in tables
            if (privileges := granted_privileges(table, self.dialect))
        ]
        if wanted != self._granted:
            self._granted = None
            self._execute(f"REVOKE ALL, GRANT OPTION FROM {self._user}")
            for privileges_on_table in wanted:
                self._execute(f"GRANT {privileges_on_table} TO {self._user}")
            self._granted = wanted

    def _run(self, connection: Any, sql: str) -> None:
        try:
            with connection.cursor() as cursor:
                cursor.execute(sql)
        finally:
            connection.rollback()

    def _allows(self, case: Case) -> bool | None:
        sql = from_postgres(self.dialect, case, self._database)
        self._run(self._full, sql)
        names = {name.lower() for name in case.outline.names.values()}
        self._grant([table for table in case.tables if table.name.lower() in names])
        try:
            self._run(self._limited, sql)
        except self._errors as error:
            if error.args[0] not in MYSQL_ACCESS_ERRORS:
                raise
            return False
        return True


@contextmanager
def engine_at(dialect: Dialect, address: str | None) -> Iterator[Engine]:
    """Yield the dialect's engine. SQLite and DuckDB work in memory, and a file of theirs is only read."""
    kind = "sqlite"
    if address and is_address(address) and not address.startswith("sqlite:"):
        kind, address = engine_of(address)
    with ExitStack() as stack:
        if dialect.name in MYSQL:
            if not address or kind != "mysql":
                raise SqlPolicyError(f"the policy is for {dialect.name}, so --db must be mysql://USER@HOST/DATABASE")
            yield Mysql(dialect, stack, address)
        elif address and kind != dialect.name:
            raise SqlPolicyError(f"the policy is for {dialect.name}, so --db must be such a file, or be left out")
        elif dialect.name == "sqlite":
            if address:
                with read_only_sqlite(sqlite_path(address)):
                    pass
            connection = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
            yield Sqlite(dialect, stack.enter_context(closing(connection)))
        else:
            types = _duckdb_types(dialect, address) if address else {}
            settings = {"threads": 1, **duckdb_files.SETTINGS}
            yield Duckdb(dialect, stack.enter_context(driver("duckdb", "duckdb").connect(config=settings)), types)


def _duckdb_types(dialect: Dialect, file: str) -> dict[tuple[str, ...], str]:
    with duckdb_files.connected(file) as connection:
        query = "SELECT schema_name, table_name, column_name, data_type FROM system.main.duckdb_columns()"
        return {tuple(map(dialect.fold, names)): type_ for *names, type_ in connection.execute(query).fetchall()}
