"""Asks PostgreSQL about a case. The tables are created in a transaction that is rolled back; no case is executed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlpolicy.catalog.live.postgres import connected
from sqlpolicy.catalog.live.source import driver, engine_of, is_address
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.plain_tables import (
    PUBLIC,
    Table,
    create_statements,
    find_needs,
    grant_statements,
    qualified_name,
    replace_by_label,
)
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.sql.dialect import POSTGRES

_DENIED = b"42501"
_SETTINGS = """
    SET LOCAL search_path = public; SET LOCAL standard_conforming_strings = on; SET LOCAL client_min_messages = error;
    SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL lock_timeout = '10s'; SET LOCAL statement_timeout = '30s';
"""


class Answer(NamedTuple):
    allowed: bool
    types: tuple[int, ...]
    """The type oids of the result's columns."""


@contextmanager
def server_at(address: str) -> Iterator["Server"]:
    if not is_address(address) or address.startswith("sqlite:") or engine_of(address)[0] != "postgres":
        raise SqlPolicyError("to explore a checker, --db must be a PostgreSQL: postgresql://USER@HOST/DATABASE")
    with connected(engine_of(address)[1], autocommit=True, prepare_threshold=None) as connection:
        yield Server(connection)


class Server:
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.role = f"sqlpolicy_probe_{connection.info.backend_pid}"
        self._psycopg = driver("psycopg", "postgres")
        self._schemas = {name for (name,) in connection.execute("SELECT nspname FROM pg_catalog.pg_namespace")}
        try:
            with self.staged([]):
                connection.execute(f"SET LOCAL ROLE {self.role}")
        except self._psycopg.errors.InsufficientPrivilege:
            raise SqlPolicyError(
                "the login must be a superuser, or own the database and its schemas and have CREATEROLE; "
                "an empty scratch database will do"
            ) from None

    @contextmanager
    def staged(self, tables: list[Table]) -> Iterator[None]:
        """Create the tables and a role for the length of the block.

        The database's own schemas of the same names are renamed meanwhile, which no other session sees.
        """
        script = [_SETTINGS, f"CREATE ROLE {self.role}; GRANT {self.role} TO CURRENT_USER;"]
        for number, name in enumerate(sorted({PUBLIC, *(table.schema for table in tables)})):
            schema = POSTGRES.quoted(name)
            if name in self._schemas:
                script.append(f"ALTER SCHEMA {schema} RENAME TO {self.role}_{number};")
            script.append(f"CREATE SCHEMA {schema}; GRANT USAGE ON SCHEMA {schema} TO {self.role};")
        script += create_statements(tables)
        script += [
            f"REVOKE ALL ON {qualified_name(table)} FROM PUBLIC;" for table in tables
        ]  # Undoes default privileges.
        try:
            self.connection.execute("\n".join(("BEGIN;", *script)))
            yield
        finally:
            if not self.connection.broken:
                self.connection.execute("ROLLBACK; DEALLOCATE ALL")

    def _answer(self, case: Case, tables: list[Table]) -> Answer | None:
        """Have the statement planned with these tables' grants. Return None if it fails whoever sends it."""
        libpq = self.connection.pgconn
        grants = "".join(grant_statements(tables, self.role))
        self.connection.execute(f"SAVEPOINT asking; {grants} SET LOCAL ROLE {self.role}")
        try:
            if libpq.prepare(b"probe", case.sql.encode()).error_message:
                return None
            description = libpq.describe_prepared(b"probe")
            values = f"({', '.join(['NULL'] * description.nparams)})" if description.nparams else ""
            sqlstate = libpq.exec_(f"EXPLAIN EXECUTE probe{values}".encode()).error_field(ord("C"))
            return (
                Answer(not sqlstate, tuple(map(description.ftype, range(description.nfields))))
                if sqlstate in (None, _DENIED)
                else None
            )
        finally:
            self.connection.execute("ROLLBACK TO asking; DEALLOCATE ALL")

    def answer(self, case: Case) -> Answer | None:
        tables = named_tables(case)
        try:
            with self.staged(tables):
                return self._answer(case, tables)
        except (self._psycopg.ProgrammingError, self._psycopg.NotSupportedError):  # A type may allow no key, for one.
            return None

    def with_needs(self, case: Case) -> Case | None:
        """Return the case with the privileges that the server requires, found by revoking each in turn."""
        named = named_tables(case)

        def allows(tables: list[Table]) -> bool:
            answer = self._answer(case, tables)
            return answer is not None and answer.allowed

        try:
            with self.staged(named):
                tables = find_needs(named, allows)
        except (self._psycopg.ProgrammingError, self._psycopg.NotSupportedError):
            return None
        return None if tables is None else Case(case.sql, replace_by_label(case.tables, tables))


def named_tables(case: Case) -> list[Table]:
    """Return the tables whose names occur in the statement. No other table can matter to the server."""
    names = set(case.outline.names.values())
    return [table for table in case.tables if table.name in names]
