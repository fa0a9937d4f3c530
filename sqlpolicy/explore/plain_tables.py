"""Models a database as plain tables, with the privileges that one role has and that one statement needs.

A decoy is a table or column that a perturbation has added, and that the real database lacks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlpolicy.catalog import objects
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.ddl import ColumnDefinition, KeyDefinition, create_table
from sqlpolicy.guard.keys import Key, keys_of
from sqlpolicy.policy.checker import Caller
from sqlpolicy.sql.dialect import POSTGRES, Dialect

SELECT, DELETE = "SELECT", "DELETE"
ON_COLUMNS = (SELECT, "INSERT", "UPDATE")
PRIVILEGES = (*ON_COLUMNS, DELETE)
NOTHING: frozenset[str] = frozenset()
READ = frozenset((SELECT,))
PUBLIC = "public"
ROLE = "explorer"
SYSTEM_NAMES = frozenset(column.name for column in objects.SYSTEM_COLUMNS)
MAX_UNUSED_TABLES = 20
"""At most this many of the tables that a sample does not use stay in its database."""
_KINDS = ("table", "foreign table", "view", "materialized view")


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str = "text"
    granted: frozenset[str] = NOTHING
    needed: frozenset[str] = NOTHING
    number: int = 0
    """The number by which keys refer to the column. A decoy has 0."""
    comment: str = ""
    confines: bool = False
    """A condition on the role's rows reads a column of this name."""


class Confinement(NamedTuple):
    """The condition that a row must meet for the role to read it."""

    condition: str
    bound: str
    """The condition with a constant for each `:name`."""
    context: tuple[tuple[str, object], ...]


@dataclass(frozen=True, slots=True)
class Table:
    schema: str
    name: str
    columns: tuple[Column, ...]
    may_delete: bool = False
    needed: frozenset[str] = NOTHING
    """The privileges that the statement needs on the table, or on any one of its columns."""
    keys: tuple[Key, ...] = ()
    oid: int = 0
    """The oid of the real table. A decoy has 0."""
    comment: str = ""
    rows: Confinement | None = None
    """This is set only where row confinement is explored."""

    @property
    def label(self) -> str:
        """The name by which reports and targets know the table. It has a schema unless that is `public`."""
        return self.name if self.schema == PUBLIC else f"{self.schema}.{self.name}"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)

    def granted_columns(self, privilege: str) -> list[str]:
        return [column.name for column in self.columns if privilege in column.granted]

    def has_privilege(self, privilege: str) -> bool:
        """Tell whether the role has the privilege on the table or on any of its columns."""
        return self.may_delete if privilege == DELETE else bool(self.granted_columns(privilege))

    @property
    def has_needed_privileges(self) -> bool:
        return all(map(self.has_privilege, self.needed)) and all(
            column.needed <= column.granted for column in self.columns
        )

    def with_columns(self, columns: Iterable[Column]) -> Table:
        return replace(self, columns=tuple(columns))

    def fully_granted(self) -> Table:
        everything = frozenset(ON_COLUMNS)
        return replace(
            self.with_columns(replace(column, granted=everything) for column in self.columns), may_delete=True
        )

    def revoke(self, privilege: str, column_name: str | None = None) -> Table:
        """Return a copy without the privilege on the named column, or on every column."""
        if privilege == DELETE:
            return replace(self, may_delete=False)
        return self.with_columns(
            replace(column, granted=column.granted - {privilege}) if column_name in (None, column.name) else column
            for column in self.columns
        )


Tables = tuple[Table, ...]


def replace_table(tables: Tables, old: Table, new: Table) -> Tables:
    return tuple(new if table is old else table for table in tables)


def find_needs(tables: Sequence[Table], allows: Callable[[list[Table]], bool | None]) -> list[Table] | None:
    """Return the tables with the privileges that an engine requires, found by revoking each in turn.

    Returns None if it rejects the statement even with every privilege.
    """
    granted = [table.fully_granted() for table in tables]

    def is_needed(index: int, privilege: str, column: str | None = None) -> bool:
        return not allows([*granted[:index], granted[index].revoke(privilege, column), *granted[index + 1 :]])

    def with_needs(index: int, table: Table) -> Table:
        needed = frozenset(privilege for privilege in PRIVILEGES if is_needed(index, privilege))
        return replace(table, needed=needed).with_columns(
            replace(
                column,
                needed=frozenset(
                    privilege for privilege in needed - {DELETE} if is_needed(index, privilege, column.name)
                ),
            )
            for column in table.columns
        )

    return [with_needs(index, table) for index, table in enumerate(tables)] if allows(granted) else None


def replace_by_label(tables: Tables, changed: Iterable[Table]) -> Tables:
    by_label = {table.label: table for table in changed}
    return tuple(by_label.get(table.label, table) for table in tables)


def plain_tables_of(caller: Caller) -> Tables:
    """Return the caller's database as plain tables. Views become tables, and user-defined types become text."""
    catalog, rights = caller.catalog, caller.settings.rights
    converted = []
    for table in catalog.all(objects.Relation):
        if table.oid < objects.FIRST_USER_OID or table.kind not in _KINDS or not table.columns:
            continue
        schema = catalog.existing(objects.Schema, table.parent)
        privileges = ON_COLUMNS if rights.searches(schema) else ()
        columns = tuple(
            Column(
                column.name,
                _type(catalog, column),
                frozenset(privilege for privilege in privileges if rights.has_column(privilege, table, column)),
                number=column.number,
                comment=column.comment,
            )
            for column in table.columns
        )
        may_delete, keys = bool(privileges) and rights.has(DELETE, table), tuple(keys_of(caller, table))
        converted.append(Table(schema.name, table.name, columns, may_delete, NOTHING, keys, table.oid, table.comment))
    return tuple(sorted(converted, key=lambda table: (table.schema, table.name)))


def _type(catalog: Catalog, column: objects.Column) -> str:
    if not catalog.dialect.is_postgres:
        return column.type_text
    base = catalog.base_type(column.type) if column.type else None
    if base is None or base.oid or base.name in ("?", "record", "unknown"):
        return "text[]" if base and base.array else "text"
    return catalog.qualified_type(base)


def create_statements(tables: Iterable[Table]) -> Iterator[str]:
    """Yield a CREATE TABLE for PostgreSQL for each table.

    Primary and unique keys are kept, because ON CONFLICT and GROUP BY depend on them.
    """
    for table in tables:
        names = {column.number: POSTGRES.quoted(column.name) for column in table.columns}
        columns = [ColumnDefinition(POSTGRES.quoted(column.name), column.type) for column in table.columns]
        keys = [
            KeyDefinition(key.kind, [names[number] for number in key.columns])
            for key in table.keys
            if not key.target and key.columns and all(key.columns)
        ]
        yield create_table(qualified_name(table), columns, keys)


def granted_privileges(table: Table, dialect: Dialect) -> list[str]:
    """Return the role's privileges on the table, as a GRANT lists them."""
    privileges = []
    for privilege in ON_COLUMNS:
        if columns := table.granted_columns(privilege):
            privileges.append(f"{privilege} ({', '.join(map(dialect.quoted, columns))})")
    if table.may_delete:
        privileges.append(DELETE)
    return privileges


def grant_statements(tables: Iterable[Table], role: str) -> Iterator[str]:
    for table in tables:
        if privileges := granted_privileges(table, POSTGRES):
            yield f"GRANT {', '.join(privileges)} ON {qualified_name(table)} TO {role};"


def setup_script(tables: Tables, role: str) -> str:
    """Return the SQL that creates the role, the schemas, the tables and the grants in an empty database."""
    lines = [f"CREATE ROLE {role};"]
    for name in sorted({table.schema for table in tables} - {PUBLIC}):
        schema = POSTGRES.quoted(name)
        lines.append(f"CREATE SCHEMA {schema}; GRANT USAGE ON SCHEMA {schema} TO {role};")
    return "\n".join((*lines, *create_statements(tables), *grant_statements(tables, role)))


def qualified_name(table: Table) -> str:
    return f"{POSTGRES.quoted(table.schema)}.{POSTGRES.quoted(table.name)}"
