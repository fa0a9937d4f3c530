"""Pairs the objects of two versions of a schema, so that a renamed table or column is still the same one."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.changes import ChangeLog
from sqlpolicy.catalog.objects import FIRST_USER_OID, DataType, Object, Relation, Role, Routine, Schema
from sqlpolicy.catalog.types import Type
from sqlpolicy.grants.indirect import own_objects

_Names = tuple[Hashable, ...]
"""The names that an object has had, from its first to its present one."""


class Version(NamedTuple):
    """A catalog, and the changes that led to it if those are known."""

    catalog: Catalog
    changes: ChangeLog | None = None

    def history(self, db_object: Object) -> list[Object]:
        return [*(self.changes.earlier_versions(db_object) if self.changes else ()), db_object]


class Counterparts:
    """Maps the oids and column numbers of the catalog `side` to those of `other`."""

    def __init__(self, side: Version, other: Version) -> None:
        self._side = side
        self._other = other
        self._oids: dict[int, int] = {}
        self._columns: dict[int, dict[int, int]] = {}
        for kind in (Role, Schema, DataType, Relation, Routine):  # A name may mention the kinds before its own.
            self._oids |= _pair(self._names_by_oid(side, kind), self._names_by_oid(other, kind))

    def oid(self, oid: int) -> int | None:
        return oid if oid < FIRST_USER_OID else self._oids.get(oid)

    def of(self, db_object: Object) -> Object | None:
        oid = self.oid(db_object.oid)
        return None if oid is None else self._other.catalog.get(Object, oid)

    def column(self, table: int, number: int) -> int | None:
        if number <= 0:
            return number
        if table not in self._columns:
            relation = self._side.catalog.get(Relation, table)
            counterpart = relation and self.of(relation)
            self._columns[table] = {}
            if relation and isinstance(counterpart, Relation):
                self._columns[table] = _pair(
                    _column_names(self._side, relation), _column_names(self._other, counterpart)
                )
        return self._columns[table].get(number)

    def _names_by_oid(self, version: Version, kind: type[Object]) -> dict[int, _Names]:
        def shared(oid: int) -> Hashable:
            """A schema or a type, in a form that is equal in both catalogs."""
            return (self.oid(oid) or ("new", oid)) if version is self._side else oid

        def type_key(type_: Type | None) -> Hashable:
            return type_ and (type_.name, shared(type_.oid) if type_.oid else 0, type_.array)

        def name(db_object: Object) -> Hashable:
            signature = tuple(map(type_key, db_object.signature)) if isinstance(db_object, Routine) else ()
            return shared(db_object.parent) if db_object.parent else 0, db_object.name, signature

        return {
            db_object.oid: _without_repeats(map(name, version.history(db_object)))
            for db_object in own_objects(version.catalog, kind)
            if db_object.noun != "index"
        }


def _without_repeats(names: Iterable[Hashable]) -> _Names:
    return tuple(name for name, _ in groupby(names))


def _column_names(version: Version, table: Relation) -> dict[int, _Names]:
    history = [relation.by_number for relation in version.history(table) if isinstance(relation, Relation)]
    return {
        column.number: _without_repeats(columns[column.number].name for columns in history if column.number in columns)
        for column in table.columns
    }


def _pair(side: Mapping[int, _Names], other: Mapping[int, _Names]) -> dict[int, int]:
    """Pair objects with the same history, then those of which one has been renamed since, then those with one name.

    The order matters where a migration gives the name of one column to another.
    """
    pairs: dict[int, int] = {}
    unpaired = {names: key for key, names in other.items()}
    for key, names in side.items():
        if names in unpaired:
            pairs[key] = unpaired.pop(names)
    if len(pairs) == len(side):
        return pairs
    renamed_since = {names[:length]: names for names in unpaired for length in range(1, len(names))}
    for key, names in side.items():
        candidates = [*(names[:length] for length in reversed(range(1, len(names)))), renamed_since.get(names)]
        if key not in pairs and (match := next(filter(unpaired.__contains__, candidates), None)):
            pairs[key] = unpaired.pop(match)
    by_name = {names[-1]: key for names, key in unpaired.items()}
    for key, names in side.items():
        if key not in pairs and names[-1] in by_name:
            pairs[key] = by_name.pop(names[-1])
    return pairs
