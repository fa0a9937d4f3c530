"""The system tables that every user of MySQL, MariaDB or SQLite may read.

They are not kept in a catalog, so that patterns, exports and suggestions see only the schema's own tables.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from sqlpolicy.catalog.acl import PUBLIC, Acl, Grant
from sqlpolicy.catalog.objects import DATABASE_OWNER, SYSTEM_SCHEMA, Column, Relation
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.tree import Name

INFORMATION_SCHEMA = "information_schema"
_SQLITE_COLUMNS = ["type", "name", "tbl_name", "rootpage", "sql"]
_SQLITE_TEMPORARY_NAMES = ("sqlite_temp_master", "sqlite_temp_schema")
_SQLITE_NAMES = ("sqlite_master", "sqlite_schema", *_SQLITE_TEMPORARY_NAMES)


def system_table(dialect: Dialect, name: Name) -> Relation | None:
    """Return the system table of this name. Case does not matter, even where it does for other tables."""
    *qualifier, last = (part.lower() for part in name)
    if dialect.name in ("mysql", "mariadb") and qualifier == [INFORMATION_SCHEMA]:
        return information_schema().get(last)
    if dialect.name == "sqlite" and qualifier in ([], ["temp"], ["main"]):
        return None if qualifier == ["main"] and last in _SQLITE_TEMPORARY_NAMES else _sqlite_tables().get(last)
    return None


@cache
def information_schema() -> Mapping[str, Relation]:
    """Return the tables of MySQL's information_schema by their names in lower case."""
    lines = (Path(__file__).parent / "data/information_schema.txt").read_text("utf-8").splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return _readable_tables({table: columns for table, *columns in rows})


@cache
def _sqlite_tables() -> Mapping[str, Relation]:
    return _readable_tables(dict.fromkeys(_SQLITE_NAMES, _SQLITE_COLUMNS))


def _readable_tables(columns_by_table: Mapping[str, list[str]]) -> Mapping[str, Relation]:
    return {
        table: Relation(
            oid=oid,
            name=table,
            parent=SYSTEM_SCHEMA,
            acl=Acl([Grant(PUBLIC, "SELECT")]),
            columns=tuple(Column(number, column, None) for number, column in enumerate(columns, 1)),
        )
        for oid, (table, columns) in enumerate(columns_by_table.items(), DATABASE_OWNER + 1)
    }
