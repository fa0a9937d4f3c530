"""Finds tables, types and functions by name. Each lookup records the schema privilege that it needs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from sqlpolicy import rules
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Analysis, Cause, Construct, ConstructKind, Extent, Need
from sqlpolicy.catalog.objects import NO_PARENT, SYSTEM_SCHEMA, TEMP_SCHEMA, DataType, Object, Relation, Routine, Schema
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.catalog.system_tables import system_table
from sqlpolicy.catalog.types import Type
from sqlpolicy.problems import Problem, RefusedError
from sqlpolicy.sql.tree import Name, TypeName

T = TypeVar("T", bound=Object)

_RELATIONS = (Relation,)
_SERVER_TYPES = ("internal", "cstring")
_MOST_REMEMBERED = 100_000
"""The size of a catalog's cache past which no lookup is added. Checked scripts can set any number of search paths."""


class SearchPath(NamedTuple):
    """The schemas in which one role's unqualified names are looked up."""

    searched: tuple[int, ...]
    """The oids of the schemas that are searched, in order."""
    unusable: tuple[int, ...] = ()
    """Schemas on the path that the role may not use. A name found only there is denied, not unknown."""
    creation: int | None = None
    """The schema in which an object with an unqualified name is created."""
    database: Name = ()

    @classmethod
    def of(cls, catalog: Catalog, setting: Name, rights: Rights, database: Name = ()) -> SearchPath:
        """Build the path from a `search_path` setting, for the role that has these rights."""
        names = (rights.name if name == "$user" else name for name in setting)
        schemas = list(
            filter(None, (catalog.schema((*database, name)) for name in dict.fromkeys(names) if name is not None))
        )
        usable = [schema.oid for schema in schemas if rights.searches(schema)]
        implicit = [oid for oid in (TEMP_SCHEMA, SYSTEM_SCHEMA) if oid not in usable]
        passed_over = tuple(schema.oid for schema in schemas if schema.oid not in usable)
        return cls((*implicit, *usable), passed_over, usable[0] if usable else None, database)


class Names:
    """Looks names up in a catalog, and records the needs and problems of each lookup in `analysis`."""

    __slots__ = ("analysis", "catalog", "path")

    def __init__(self, catalog: Catalog, path: SearchPath, analysis: Analysis) -> None:
        self.catalog = catalog
        self.path = path
        self.analysis = analysis

    def report(self, rule: rules.Rule, message: str, at: int, help: str = "") -> None:
        self.analysis.problems.append(Problem(rule, message, at, help))

    def spell(self, name: Name) -> str:
        return self.catalog.dialect.spell(name)

    def schema_of(self, name: Name, at: int) -> Schema | None:
        """Return the schema of a qualified name, if it exists, and record the need for USAGE on it."""
        if len(name) > 2 and (self.catalog.dialect.is_postgres or not self.catalog.database.name or len(name) > 3):
            self.check_database(name[:-2], at)
        schema = (
            self.catalog.find(Schema, NO_PARENT, name[-2])
            if self.catalog.dialect.is_postgres
            else self.schema_named(name[:-1])
        )
        if schema:
            self._record_usage(schema, at)
        return schema

    def require_schema(self, name: Name, at: int) -> None:
        """Check only the schema of a name, for an object that the catalog does not list, such as a collation."""
        if len(name) > 1 and not self.schema_of(name, at) and self.catalog.database.complete:
            self.report(rules.UNKNOWN_OBJECT, f"schema {self.spell(name[-2:-1])} does not exist", at)

    def schema_named(self, name: Name) -> Schema | None:
        """Return the schema that `schema` or `database.schema` names, without recording a need."""
        schema = self.catalog.schema((*self.path.database, *name) if len(name) == 1 else name)
        if not schema and len(name) == 1 and self.catalog.dialect.skips_schema:
            return self.catalog.schema((*name, self.catalog.dialect.default_schema))
        return schema

    def _record_usage(self, schema: Schema, at: int) -> None:
        self.analysis.needs.append(Need("USAGE", schema, at, Extent.OBJECT, Cause.LOOKUP))

    def check_database(self, name: Name, at: int) -> None:
        """Refuse a database qualifier, unless it is known to name the current database."""
        known = self.catalog.database.name
        if len(name) > 1 or not self.catalog.dialect.has_databases or (known and name != (known,)):
            raise RefusedError(rules.INVALID_STATEMENT, f"{self.spell(name)} is not this database", at)
        if not known:
            message = f"whether {self.spell(name)} is this database is not known"
            raise RefusedError(rules.UNANALYZABLE, message, at, "leave its name out, or set `database` in the policy")

    def _qualifier_schemas(self, name: Name, at: int) -> tuple[int, ...]:
        """Return the schemas to search for a qualified name: its own, or none if that does not exist."""
        schema = self.schema_of(name, at)
        return (schema.oid,) if schema else ()

    def find(self, kinds: tuple[type[T], ...], name: Name, at: int) -> T | None:
        """Return the first object of this name on the search path."""
        schemas = self.path.searched if len(name) == 1 else self._qualifier_schemas(name, at)
        key = kinds, schemas, name[-1]
        match: T | None = self.catalog.memo.get(key)
        if match:
            return match
        if match := self.catalog.search(*key):
            self.remember(key, match)
            return match
        hidden = self._find_in_unusable_schemas(kinds, name, at)
        return hidden[0] if hidden else None

    def overloads(self, kind: type[T], name: Name, at: int) -> tuple[T, ...]:
        """Return every function or operator of this name, in the order of the search path."""
        schemas = self.path.searched if len(name) == 1 else self._qualifier_schemas(name, at)
        key = kind, schemas, name
        matches: tuple[T, ...] = self.catalog.memo.get(key, ())
        if matches:
            return matches
        for schema in schemas:
            if schema != TEMP_SCHEMA or len(name) > 1 or not self.catalog.dialect.is_postgres:
                matches += self.catalog.overloads(kind, schema, name[-1])
        if matches:
            self.remember(key, matches)
        return matches or self._find_in_unusable_schemas((kind,), name, at)

    def remember(self, key: object, found: object) -> None:
        """Keep the result of a lookup until the catalog changes, unless its cache is full."""
        if len(self.catalog.memo) < _MOST_REMEMBERED:
            self.catalog.memo[key] = found

    def _find_in_unusable_schemas(self, kinds: tuple[type[T], ...], name: Name, at: int) -> tuple[T, ...]:
        """Look a name up in the schemas that the role may not use. A match records the USAGE that it lacks."""
        if len(name) != 1:
            return ()
        for schema in self.path.unusable:
            for kind in kinds:
                if matches := self.catalog.overloads(kind, schema, name[0]):
                    self._record_usage(self.catalog.existing(Schema, schema), at)
                    return matches
        return ()

    def relation(self, name: Name, at: int) -> Relation | None:
        """Return the relation of this name, or report that it does not exist."""
        relation = self.find(_RELATIONS, name, at)
        if relation is None:
            return self._system_table_or_report(name, at)
        if not self.catalog.dialect.is_postgres and self.catalog.database.guessed:
            self._report_ambiguous_database(name, relation, at)
        return relation

    def _system_table_or_report(self, name: Name, at: int) -> Relation | None:
        """Return the engine's own table for a name that the catalog lacks. If there is none, report the name."""
        dialect = self.catalog.dialect
        if system := system_table(dialect, name):
            return system
        help = ""
        if len(name) == 2 and not (dialect.default_schema or dialect.has_databases):
            help = f"if the schema is that of {self.spell(name[:1])}, set `database` in the policy"
        self.analysis.problems.append(
            self.missing_object_problem(rules.UNKNOWN_TABLE, "table", Relation, name, at, help)
        )
        return None

    def _report_ambiguous_database(self, name: Name, table: Relation, at: int) -> None:
        """Report a table name that several databases have, for use when the current database is only a guess."""
        table_schema = self.catalog.existing(Schema, table.parent)
        dialect = self.catalog.dialect
        parts_without_database = 2 if dialect.has_databases else 1
        if len(name) > parts_without_database or self.path.database:
            return
        others = (schema for schema in self.catalog.all(Schema) if schema is not table_schema)
        namesakes = (
            schema
            for schema in others
            if (schema.name if dialect.has_databases else dialect.default_schema) == table_schema.name
        )
        if any(self.catalog.find(Relation, schema.oid, table.name) for schema in namesakes):
            message = f"more than one database has a table {self.spell(name)}"
            self.report(rules.UNANALYZABLE, message, at, "name its database, or set `database` in the policy")

    def named_type(self, name: Name, at: int) -> DataType | Relation | None:
        """Return the data type of this name, or the relation whose row type has it."""
        match = self.find((DataType, Relation), name, at)
        if isinstance(match, DataType) or (isinstance(match, Relation) and match.kind not in ("index", "sequence")):
            return match
        return None

    def _array_type(self, name: Name, at: int) -> Type | None:
        """Return the array type that a name such as `_int4` stands for."""
        element = self.named_type((*name[:-1], name[-1][1:]), at) if name[-1].startswith("_") else None
        return element.type.array_of() if element else None

    def cast_by_name(self, name: Name, at: int) -> Type | None:
        """Return the type that `name(x)` or `(x).name` casts to. It is never a row type, but may be an array of one."""
        named = self.named_type(name, at)
        if isinstance(named, Relation):
            return None
        type_ = named.type if named else self._array_type(name, at)
        if type_:
            self.analysis.constructs.append(Construct(ConstructKind.TYPE, at, type_))
        return type_

    def resolve_type(self, name: TypeName) -> Type | None:
        """Return the type of this name. A missing one is reported only if the catalog is known to have every type."""
        named = self.named_type(name.name, name.at)
        type_ = named.type if named else self._array_type(name.name, name.at)
        if type_:
            self.analysis.constructs.append(Construct(ConstructKind.TYPE, name.at, type_))
            return type_.array_of() if name.array else type_
        if self.catalog.database.complete:
            self.analysis.problems.append(
                self.missing_object_problem(rules.UNKNOWN_OBJECT, "type", DataType, name.name, name.at)
            )
        return None

    def missing_object_problem(
        self, rule: rules.Rule, noun: str, kind: type[Object], name: Name, at: int, help: str = ""
    ) -> Problem:
        """Return the problem for an object that does not exist, with the names from which to suggest another."""
        spelled = self.spell(name)
        catalog = self.catalog
        return Problem(rule, f"{noun} {spelled} does not exist", at, help, spelled, lambda: _known_names(catalog, kind))


def _known_names(catalog: Catalog, kind: type[Object]) -> Iterable[str]:
    from sqlpolicy.misspellings import KnownNames

    known: KnownNames | None = catalog.memo.get((KnownNames, kind))
    if known is None:
        names = {catalog.spell(object_).partition("(")[0] for object_ in filter(_is_for_users, catalog.all(kind))}
        known = catalog.memo[KnownNames, kind] = KnownNames(names)
    return known


def _is_for_users(object_: Object) -> bool:
    """Whether a query could have meant the object. An index is not, and nor is a function that the server calls."""
    if isinstance(object_, Routine):
        return not any(type_ and type_.name in _SERVER_TYPES for type_ in (*object_.signature, object_.returns))
    return object_.noun != "index"
