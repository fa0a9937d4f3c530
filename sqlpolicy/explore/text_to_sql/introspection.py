"""Reads the tables from a database's own catalog, for a run without a policy."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sqlpolicy.catalog.live import duckdb, postgres
from sqlpolicy.explore.plain_tables import NOTHING, READ, Column, Table, Tables
from sqlpolicy.guard.execution import read_only_sqlite
from sqlpolicy.guard.keys import Key

_COLUMNS = """
    SELECT c.oid::int8, n.nspname, c.relname, coalesce(obj_description(c.oid, 'pg_class'), ''), a.attname,
           CASE WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN format_type(a.atttypid, NULL) ELSE 'text' END,
           has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT'),
           a.attnum, coalesce(col_description(c.oid, a.attnum), '')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    ORDER BY n.nspname, c.relname, a.attnum
"""
_KEYS = """
    SELECT conrelid::int8, CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' ELSE 'FOREIGN KEY' END,
           conkey, confrelid::int8, coalesce(confkey, '{}')
    FROM pg_constraint WHERE contype IN ('p', 'u', 'f') ORDER BY contype DESC, conname
"""
_DUCKDB_COLUMNS = """
    SELECT c.table_oid, c.schema_name, c.table_name, coalesce(t.comment, ''),
           c.column_name, c.data_type, c.column_index, coalesce(c.comment, '')
    FROM system.main.duckdb_columns() c LEFT JOIN system.main.duckdb_tables() t USING (database_oid, table_oid)
    WHERE c.database_name = ? AND NOT c.internal ORDER BY c.schema_name, c.table_name, c.column_index
"""
_DUCKDB_KEYS = """
    SELECT schema_name, table_name, constraint_type, constraint_column_names, referenced_table, referenced_column_names
    FROM system.main.duckdb_constraints()
    WHERE database_name = ? AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY') ORDER BY constraint_index
"""


def read_postgres(address: str) -> tuple[Tables, list[str]]:
    """Return the tables with the login's privileges, and the login's search path."""
    with postgres.connected(address) as connection:
        path = connection.execute("SELECT current_schemas(false)::text[]").fetchone()[0]
        connection.execute("SET LOCAL search_path = pg_catalog")
        columns = defaultdict(list)
        keys = defaultdict(list)
        for oid, kind, numbers, target, referenced in connection.execute(_KEYS):
            keys[oid].append(Key(kind, tuple(numbers), target, tuple(referenced)))
        for *table, name, type_, is_granted, number, comment in connection.execute(_COLUMNS):
            columns[tuple(table)].append(Column(name, type_, READ if is_granted else NOTHING, NOTHING, number, comment))
    tables = (
        Table(schema, name, tuple(table_columns), keys=tuple(keys[oid]), oid=oid, comment=comment)
        for (oid, schema, name, comment), table_columns in columns.items()
    )
    return tuple(tables), path


def read_duckdb(path: Path) -> tuple[Tables, str]:
    """Return the tables and views, and the name of the file's catalog."""
    with duckdb.connected(str(path)) as connection:
        (catalog,) = connection.execute("SELECT system.main.current_database()").fetchone()
        column_rows = connection.execute(_DUCKDB_COLUMNS, [catalog]).fetchall()
        key_rows = connection.execute(_DUCKDB_KEYS, [catalog]).fetchall()
    columns = defaultdict(list)
    for *table, name, type_, number, comment in column_rows:
        columns[tuple(table)].append(Column(name, type_, READ, NOTHING, number, comment))
    tables = {
        (schema, name.lower()): Table(schema, name, tuple(table_columns), oid=oid, comment=comment)
        for (oid, schema, name, comment), table_columns in columns.items()
    }
    for schema, name, kind, key_columns, target_name, referenced in key_rows:
        table = tables[schema, name.lower()]
        key = Key(kind, _numbers(table, key_columns))
        if target_name:  # A foreign key cannot leave its schema.
            target = tables[schema, target_name.lower()]
            key = Key(kind, key.columns, target.oid, _numbers(target, referenced))
        tables[schema, name.lower()] = replace(table, keys=(*table.keys, key))
    return tuple(tables.values()), catalog


def read_sqlite(path: Path) -> Tables:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'"
    tables = {}
    links = {}
    with read_only_sqlite(path) as connection:
        for oid, (name,) in enumerate(connection.execute(listing).fetchall(), 1):
            try:
                rows = connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden <> 1", [name])
                numbered = list(enumerate(rows, 1))
            except connection.OperationalError:  # It is a view of a dropped table, or needs a missing extension.
                continue
            columns = tuple(Column(column, type_, READ, number=number) for number, (column, type_, _) in numbered)
            key_order = sorted((position, number) for number, (_, _, position) in numbered if position)
            primary = tuple(number for _, number in key_order)
            keys = (Key("PRIMARY KEY", primary),) if primary else ()
            tables[name.lower()] = Table("main", name, columns, keys=keys, oid=oid)
            query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
            links[name.lower()] = connection.execute(query, [name]).fetchall()
    return tuple(
        replace(table, keys=table.keys + _foreign_keys(table, links[name], tables)) for name, table in tables.items()
    )


def _foreign_keys(
    table: Table, links: list[tuple[int, str, str, str | None]], tables: dict[str, Table]
) -> tuple[Key, ...]:
    """Return a table's foreign keys. A link is a key's id, the referenced table, a column and the referenced column."""
    keys = []
    for key_id in dict.fromkeys(link[0] for link in links):
        _, targets, columns, target_columns = zip(*(link for link in links if link[0] == key_id), strict=True)
        if target := tables.get(targets[0].lower()):
            # A key that names no columns refers to the primary key.
            referenced = _numbers(target, target_columns) or next((key.columns for key in target.keys), ())
            keys.append(Key("FOREIGN KEY", _numbers(table, columns), target.oid, referenced))
    return tuple(keys)


def _numbers(table: Table, names: Iterable[str | None]) -> tuple[int, ...]:
    return tuple(
        column.number for name in names for column in table.columns if column.name.lower() == (name or "").lower()
    )
