"""Compares a DuckDB file with a policy's schema. DuckDB has no grants, so only its schema can drift."""

from collections.abc import Iterator

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Analysis
from sqlpolicy.catalog.objects import FIRST_USER_OID, Column, Object, Relation, Routine
from sqlpolicy.records import FrozenRecord
from sqlpolicy.wording import join_words


class SchemaDifference(FrozenRecord, frozen=True):
    """An object that differs. `difference` is `extra` or `missing`, as seen from the database, or `changed`."""

    difference: str
    kind: str
    object: str
    columns: list[str]
    text: str


def differences(declared: Catalog, actual: Catalog) -> Iterator[SchemaDifference]:
    """Yield the tables, views, macros and columns that only one side has, and the code that reads other columns."""
    in_schema, in_database = _objects(declared), _objects(actual)
    for kind, name in sorted(in_schema.keys() | in_database.keys()):
        old, new = in_schema.get((kind, name)), in_database.get((kind, name))
        for difference, side, own, other in (("extra", "database", new, old), ("missing", "schema", old, new)):
            if own and not other:
                yield SchemaDifference(difference, kind, name, [], f"only the {side} has {kind} {name}")
            elif columns := _own_columns(own, other):
                text = f"only the {side} has {join_words(columns)} in {kind} {name}"
                yield SchemaDifference(difference, kind, name, columns, text)
        if old and new and _reads(declared, old) != _reads(actual, new):
            yield SchemaDifference("changed", kind, name, [], f"{kind} {name} does not read what it does in the schema")


def _objects(catalog: Catalog) -> dict[tuple[str, str], Object]:
    members: list[Object] = [*catalog.all(Relation), *catalog.all(Routine)]
    return {(member.noun, catalog.spell(member)): member for member in members if member.oid >= FIRST_USER_OID}


def _own_columns(own: Object | None, other: Object | None) -> list[str]:
    if not (isinstance(own, Relation) and isinstance(other, Relation)) or other.has_unknown_columns:
        return []
    return [name for name in own.by_name if name not in other.by_name]


def _reads(catalog: Catalog, member: Object) -> set[tuple[str, str]]:
    """Return the objects and columns that a view or a macro uses."""
    analysis: Analysis | None = None
    if isinstance(member, Relation) and member.view:
        analysis = member.view.analysis
    elif isinstance(member, Routine) and member.code:
        analysis = member.code.analysis
    return {
        (catalog.spell(need.target), need.column.name if isinstance(need.column, Column) else "")
        for need in (analysis.needs if analysis else ())
    }
