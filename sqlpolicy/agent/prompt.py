"""Compact DDL of a visible database."""

from collections.abc import Iterator

from sqlpolicy.catalog.objects import FIRST_USER_OID, Index, Relation, Schema
from sqlpolicy.policy.checker import Caller

_KEYS = {"pkey": "PRIMARY KEY", "key": "UNIQUE"}


def ddl(visible: Caller) -> str:
    tables = (each for each in visible.catalog.all(Relation) if each.oid >= FIRST_USER_OID and each.kind == "table")
    return "".join(
        sorted(f"CREATE TABLE {_name(visible, each)} ({', '.join(_parts(visible, each))});\n" for each in tables)
    )


def _name(visible: Caller, table: Relation) -> str:
    """Without its schema, if the role's search path finds it."""
    catalog = visible.catalog
    if (
        catalog.search((Relation,), visible.path.searched, table.name) is table
        and table.parent == visible.path.creation
    ):
        return catalog.dialect.quote(table.name)
    schema = catalog.existing(Schema, table.parent)
    return f"{catalog.spell(schema)}.{catalog.dialect.quote(table.name)}" if schema.name else catalog.spell(table)


def _parts(visible: Caller, table: Relation) -> Iterator[str]:
    catalog, quote = visible.catalog, visible.catalog.dialect.quote
    for column in table.columns:
        type_ = catalog.spell_type(column.type)
        yield quote(column.name) + f" {type_}" * (type_ not in ("", "?", "[]"))
    for index in catalog.parts(Index, table.oid):
        if index.constraint in _KEYS:
            yield f"{_KEYS[index.constraint]} ({', '.join(quote(table.by_number[each].name) for each in index.keys)})"
