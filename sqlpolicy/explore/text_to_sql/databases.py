"""Runs a query as if the database had another schema. The database itself is only ever read."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from sqlpolicy import rules
from sqlpolicy.analysis.engines import dialect_named, engine_for
from sqlpolicy.catalog.objects import Relation, Schema
from sqlpolicy.explore.plain_tables import (
    PUBLIC,
    ROLE,
    SELECT,
    Column,
    Table,
    Tables,
    plain_tables_of,
    qualified_name,
    setup_script,
)
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.blocks import Mention
from sqlpolicy.explore.rewrites.outline import Edit, UnreadableError, apply_edits
from sqlpolicy.explore.text_to_sql import introspection
from sqlpolicy.explore.text_to_sql.descriptions import Descriptions, read_descriptions
from sqlpolicy.explore.text_to_sql.words import names_in
from sqlpolicy.guard.drivers.duckdb import DuckDb
from sqlpolicy.guard.execution import Bounds, Postgres, Rows, read_only_sqlite, run_on_sqlite
from sqlpolicy.guard.guard import Guard
from sqlpolicy.guard.hidden import HiddenNames
from sqlpolicy.policy import reader
from sqlpolicy.policy.checker import new_session
from sqlpolicy.policy.findings import Finding
from sqlpolicy.policy.policy import Policy
from sqlpolicy.sql.dialect import POSTGRES, Dialect

_BEYOND_TABLES = (rules.UNKNOWN_FUNCTION.id, rules.UNKNOWN_OBJECT.id)
"""A changed schema has only tables, so these findings are left to the check against the real schema."""
_quoted = POSTGRES.quoted


def _tables_for_prompt(guard: Guard) -> Tables:
    """Return the guard's tables, without the comments that contain a hidden name, as in the guard's own schema."""
    hidden = HiddenNames(guard._caller.catalog, guard._visible.catalog)

    def safe_comment(comment: str) -> str:
        return "" if hidden.occur_in(comment) else comment

    return tuple(
        replace(table, comment=safe_comment(table.comment)).with_columns(
            replace(column, comment=safe_comment(column.comment)) for column in table.columns
        )
        for table in plain_tables_of(guard._caller)
    )


class Database:
    """One database, as one role sees it. A changed table keeps its `oid`, and a changed column its `number`."""

    dialect: Dialect
    home: str
    """The schema whose tables need no qualifier."""

    def __init__(self, tables: Tables, guard: Guard | None, bounds: Bounds) -> None:
        self.tables = tables
        self.descriptions: Descriptions = {}
        self._guard = guard
        self._bounds = bounds
        self._real = {table.oid: table for table in tables}
        self._plain_guard = lru_cache(maxsize=256)(lambda schema_tables: Guard(self._policy(schema_tables), ROLE))

    def changed(self, tables: Tables) -> list[Table]:
        """Return the tables that are new, or that differ from the real ones."""
        return [table for table in tables if table != self._real.get(table.oid)]

    def guard(self, tables: Tables) -> Guard:
        """Return the policy's own guard, or one made from these tables if the schema has changed."""
        if self.changed(tables):
            return self._plain_guard(tables)
        self._guard = self._guard or self._plain_guard(self.tables)
        return self._guard

    def _policy(self, tables: Tables) -> Policy:
        raise NotImplementedError

    def run(self, sql: str, tables: Tables) -> Rows | list[Finding]:
        """Return the query's rows as if the database had these tables, or the findings if the guard refuses it.

        Raises QueryError, or UnreadableError for a query that cannot be run on a changed schema.
        """
        raise NotImplementedError

    def _changed_tables_for(self, sql: str, tables: Tables) -> list[Table]:
        """Return the changed tables without the decoy columns that the query does not name, so a star omits them."""
        named = names_in(self.dialect, sql)
        fold = self.dialect.fold
        return [
            table.with_columns(
                column for column in table.columns if column.number or not table.oid or fold(column.name, True) in named
            )
            for table in self.changed(tables)
        ]

    def _query_for(self, table: Table) -> str:
        """Return a query that gives the changed table. Decoys and columns that the role may not read are NULL.

        A decoy table has no rows.
        """
        real = self._real.get(table.oid)
        names = (
            {column.number: _quoted(column.name) for column in real.columns if SELECT in column.granted} if real else {}
        )
        listed = ", ".join(
            f"{names.get(column.number) or self._null(column)} AS {_quoted(column.name)}" for column in table.columns
        )
        return f"SELECT {listed} " + (f"FROM {self._real_name(real)}" if real else "WHERE 1 = 0")

    def _real_name(self, table: Table) -> str:
        return qualified_name(table)

    def _null(self, column: Column) -> str:
        return f"CAST(NULL AS {column.type})" if column.type and self.dialect.name != "sqlite" else "NULL"


class FileDatabase(Database):
    """A database in a file. A changed table is a temporary view, which hides the real table of its name."""

    home = "main"

    def __init__(self, path: Path, tables: Tables, guard: Guard | None, bounds: Bounds) -> None:
        super().__init__(tables, guard, bounds)
        self._path = path
        self.descriptions = read_descriptions(path, tables)
        if guard:
            hidden = HiddenNames(guard._caller.catalog, guard._visible.catalog)
            self.descriptions = {key: text for key, text in self.descriptions.items() if not hidden.occur_in(text)}

    def _policy(self, tables: Tables) -> Policy:
        def name(table: Table) -> str:
            return _quoted(table.name) if table.schema == self.home else qualified_name(table)

        columns = {name(table): [*map(_quoted, table.names)] for table in tables}
        grants = {
            name(table): {"select": [*map(_quoted, table.granted_columns(SELECT))]}
            for table in tables
            if table.has_privilege(SELECT)
        }
        text = {"version": 1, "dialect": self.dialect.name, "tables": columns, "roles": {ROLE: {"grants": grants}}}
        return Policy(reader.from_file(self._path, json.dumps(text, ensure_ascii=False)).checker)

    def run(self, sql: str, tables: Tables) -> Rows | list[Finding]:
        """The views live in memory. They have no rowid, and cannot hide a table that needs its schema's name."""
        named = names_in(self.dialect, sql)
        if self.changed(tables) and not named.isdisjoint(("rowid", "_rowid_", "oid")):
            raise UnreadableError
        if findings := self.guard(tables).check(sql).findings:
            return findings
        views = []
        for table in self._changed_tables_for(sql, tables):
            if table.schema == self.home:
                views.append(f"CREATE TEMP VIEW {_quoted(table.name)} AS {self._query_for(table)}")
            elif self.dialect.fold(table.name, True) in named:
                raise UnreadableError
        return self._run_over(views, sql)

    def _run_over(self, views: list[str], sql: str) -> Rows:
        raise NotImplementedError


class SqliteDatabase(FileDatabase):
    def __init__(self, path: Path, guard: Guard | None, bounds: Bounds) -> None:
        self.dialect = dialect_named("sqlite")
        with read_only_sqlite(path):
            tables = _tables_for_prompt(guard) if guard else introspection.read_sqlite(path)
        super().__init__(path, tables, guard, bounds)

    def _run_over(self, views: list[str], sql: str) -> Rows:
        with read_only_sqlite(self._path) as connection:
            connection.execute("PRAGMA temp_store = MEMORY")
            for view in views:
                connection.execute(view)
            return run_on_sqlite(connection, sql, self._bounds)


class DuckDbDatabase(FileDatabase):
    def __init__(self, path: Path, guard: Guard | None, bounds: Bounds) -> None:
        self.dialect = dialect_named("duckdb")
        actual, self._catalog = introspection.read_duckdb(path)
        super().__init__(path, _tables_for_prompt(guard) if guard else actual, guard, bounds)
        caller = self.guard(self.tables)._caller
        self._file = DuckDb(str(path), [name for name in caller.settings.search_path if caller.catalog.schema((name,))])

    def _real_name(self, table: Table) -> str:
        """Temporary views are in a schema called `main` too, so only the catalog tells the real table from them."""
        return f"{_quoted(self._catalog)}.{qualified_name(table)}"

    def _run_over(self, views: list[str], sql: str) -> Rows:
        return self._file.run(";\n".join((*views, sql)), self._bounds)


class PostgresDatabase(Database):
    dialect = POSTGRES

    def __init__(self, address: str, guard: Guard | None, path: list[str], bounds: Bounds) -> None:
        actual, login_path = introspection.read_postgres(address)
        super().__init__(_tables_for_prompt(guard) if guard else actual, guard, bounds)
        roles = guard._caller.names if guard else ()
        self._path = path if guard else login_path
        self._server = Postgres(address, self._path, roles)
        self._column_order = {table.label: table.names for table in actual}
        self.home = next((schema for schema in self._path if schema != "pg_catalog"), PUBLIC)

    def _policy(self, tables: Tables) -> Policy:
        return Policy.from_sql(setup_script(tables, ROLE), search_path=[*map(_quoted, self._path)])

    def run(self, sql: str, tables: Tables) -> Rows | list[Finding]:
        """Translate the query back to the real schema, check it there too, and run it. No DDL is sent."""
        if self.changed(tables):
            if findings := [
                finding for finding in self.guard(tables).check(sql).findings if finding.rule not in _BEYOND_TABLES
            ]:
                return findings
            sql = apply_edits(sql, list(self._edits(Case(sql, ()), tables)))
        return self.guard(self.tables).check(sql).findings or self._server.run(sql, self._bounds)

    def _edits(self, case: Case, tables: Tables) -> Iterator[Edit]:
        """Yield the edits that replace each use of a changed table with its equivalent in the real schema."""
        outline = case.outline
        caller = self.guard(tables)._caller
        changed = {(table.schema, table.name): table for table in self._changed_tables_for(case.sql, tables)}
        places = {
            len(case.sql[: outline.tokens[mention.first].start].encode()): mention for mention in case.mentions.values()
        }
        (statement,) = engine_for(POSTGRES).statements(case.sql.encode())
        for use in new_session(caller).run(statement).uses:
            if not isinstance(use.target, Relation):
                continue
            table = changed.get((caller.catalog.existing(Schema, use.target.parent).name, use.target.name))
            if table and (mention := places.pop(statement.base + use.at, None)):
                if not mention.is_plain or case.has_long_references:
                    raise UnreadableError
                yield outline.replace(mention.first, self._stand_in(case, mention, table), mention.last)

    def _stand_in(self, case: Case, mention: Mention, table: Table) -> str:
        """Return the real table under an alias with a column list, or else a subquery.

        The alias is preferred because it keeps the primary key, on which GROUP BY may rely.
        """
        outline = case.outline
        real = self._real.get(table.oid)
        alias = outline.text(mention.name.at, mention.last)
        names = {column.number: column.name for column in table.columns}
        if real and self._column_order.get(real.label) == real.names and all(names) and not mention.is_renamed:
            column_list = ", ".join(_quoted(names[column.number]) for column in real.columns)
            return f"{qualified_name(real)} AS {alias} ({column_list})"
        return f"({self._query_for(table)}) AS {alias}"
