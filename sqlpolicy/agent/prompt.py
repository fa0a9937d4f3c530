"""Compact DDL of a visible database."""

from collections.abc import Iterator

from sqlpolicy.catalog.objects import FIRST_USER_OID, Constraint, Index, Relation, Schema
from sqlpolicy.policy.checker import Caller
from sqlpolicy.text import printable

_KEYS = {"pkey": "PRIMARY KEY", "key": "UNIQUE"}


def tables(visible: Caller) -> list[Relation]:
    found = (each for each in visible.catalog.all(Relation) if each.oid >= FIRST_USER_OID and each.kind == "table")
    return sorted(found, key=visible.catalog.spell)


def ddl(visible: Caller, shown: list[Relation]) -> str:
    oids = {each.oid for each in shown}
    return "".join(
        f"CREATE TABLE {_name(visible, each)}{_remark(each.comment)} ({', '.join(_parts(visible, each, oids))});\n"
        for each in shown
    )


def _remark(comment: str) -> str:
    """It stays a comment, and on its line."""
    text = " ".join(comment.split()).replace("*/", "* /").replace("/*", "/ *")
    return f" /* {printable(text)} */" if text else ""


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


def _parts(visible: Caller, table: Relation, shown: set[int]) -> Iterator[str]:
    catalog, quote = visible.catalog, visible.catalog.dialect.quote
    for column in table.columns:
        type_ = catalog.spell_type(column.type)
        yield quote(column.name) + f" {type_}" * (type_ not in ("", "?", "[]")) + _remark(column.comment)
    for index in catalog.parts(Index, table.oid):
        if index.constraint in _KEYS:
            yield f"{_KEYS[index.constraint]} {_listed(visible, table, index.keys)}"
    for key in catalog.parts(Constraint, table.oid):
        if key.target in shown:
            target = catalog.existing(Relation, key.target)
            own, theirs = _listed(visible, table, key.columns), _listed(visible, target, key.keys)
            yield f"FOREIGN KEY {own} REFERENCES {_name(visible, target)} {theirs}"


def _listed(visible: Caller, table: Relation, numbers: tuple[int, ...]) -> str:
    return f"({', '.join(visible.catalog.dialect.quote(table.by_number[each].name) for each in numbers)})"
