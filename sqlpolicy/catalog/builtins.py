"""What a new PostgreSQL database holds, from data that tools/generate_builtins.py read off real servers."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count, starmap
from pathlib import Path
from typing import Any, NamedTuple

from sqlpolicy.catalog.acl import DEFAULT_ACLS, NO_GRANTS, OWNER, PUBLIC, USABLE_SCHEMA, Acl, Grant
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Analysis, Need
from sqlpolicy.catalog.objects import (
    BOOTSTRAP,
    DATABASE,
    DATABASE_OWNER,
    NO_PARENT,
    SYSTEM_COLUMNS,
    SYSTEM_SCHEMA,
    TEMP_SCHEMA,
    Column,
    Conversion,
    Database,
    DataType,
    Language,
    Object,
    Operator,
    Relation,
    Role,
    Routine,
    Schema,
    Setting,
    View,
)
from sqlpolicy.catalog.types import Fields, Type
from sqlpolicy.problems import NOWHERE
from sqlpolicy.sql.dialect import POSTGRES

DATA = Path(__file__).parent / "data"
VERSIONS = range(14, 19)
_ROUTINE_KINDS = {"f": "function", "w": "function", "a": "aggregate", "p": "procedure"}
_RELATION_KINDS = {"r": "table", "v": "view", "c": "type"}
_PUBLIC_SELECT = Acl([Grant(PUBLIC, "SELECT")])

Sections = dict[str, list[list[Any]]]
"""The rows of a data file by section. A row starts with the first and last server version that it holds for."""


@cache
def load_data(name: str) -> Any:
    return json.loads((DATA / f"{name}.json").read_bytes())


def _rows(sections: Sections, section: str, version: int) -> list[list[Any]]:
    """The rows of a section that hold for the server version, without their two version numbers."""
    return [row[2:] for row in sections.get(section, ()) if row[0] <= version <= row[1]]


@cache
def new_database(version: int) -> Catalog:
    """The catalog of an empty database. It is shared: fork it before any change."""
    data = load_data("postgres")
    catalog = Catalog(
        POSTGRES, version, frozenset((source, target) for source, target in _rows(data, "casts", version))
    )
    oids = count(DATABASE_OWNER + 1)
    rows = _rows(data, "roles", version)
    roles = {name: DATABASE_OWNER if name == "pg_database_owner" else next(oids) for name, _ in rows}
    public = Schema(oid=next(oids), name="public", acl=USABLE_SCHEMA, owner=DATABASE_OWNER)
    if version < 15:
        public = replace(public, acl=USABLE_SCHEMA.plus([Grant(PUBLIC, "CREATE")]), owner=BOOTSTRAP)
    catalog.fill(
        [
            Role(oid=BOOTSTRAP, name="postgres", attributes=frozenset(("superuser", "inherit"))),
            *(
                Role(oid=roles[name], name=name, member_of={roles[parent]: True for parent in parents.split()})
                for name, parents in rows
            ),
            Database(oid=DATABASE, name=""),
            Schema(oid=SYSTEM_SCHEMA, name="pg_catalog", acl=USABLE_SCHEMA),
            Schema(oid=TEMP_SCHEMA, name="pg_temp", acl=USABLE_SCHEMA),
            Schema(oid=next(oids), name="information_schema", acl=USABLE_SCHEMA),
            public,
            *(Language(oid=next(oids), name=name) for name in ("sql", "plpgsql")),
            *(
                Setting(oid=next(oids), name=name, context=context, secret=bool(secret))
                for name, context, secret in _rows(data, "settings", version)
            ),
        ]
    )
    catalog.fill(list(ObjectBuilder(catalog, data, 0, oids.__next__).objects()))
    return catalog


@cache
def other_extensions() -> frozenset[str]:
    """The names of the extensions outside contrib that have a data file."""
    return frozenset(path.stem for path in (DATA / "extensions").glob("*.json"))


class Control(NamedTuple):
    """What an extension's control file says."""

    requires: list[str]
    trusted: bool
    """Whether a role that is no superuser may install it."""
    schema: str | None = None
    """The schema that it must be installed in, if there is one."""


def contrib(name: str, version: int) -> Control | None:
    """The control file of an extension in contrib or in `other_extensions`. None if its objects are not known."""
    if name in other_extensions():
        data = load_data(f"extensions/{name}")
        return Control(data["requires"], data["trusted"], data["schema"])
    rows = _rows(load_data("postgres_contrib").get(name, {}), "extensions", version)
    return Control(rows[0][0].split(), bool(rows[0][1])) if rows else None


def install(catalog: Catalog, name: str, schema: int) -> tuple[int, ...]:
    """Add a contrib extension's objects to a schema, and return their oids."""
    reader = ObjectBuilder(catalog, load_data("postgres_contrib")[name], schema, catalog.new_oid)
    return tuple(catalog.put(member).oid for member in reader.objects())


def expose_operators(catalog: Catalog, routine: Routine) -> None:
    """Add the operators and the cast of a shipped function once PUBLIC loses EXECUTE on it.

    Until then they need nothing.
    """
    if not (routine.builtin or routine.extension) or PUBLIC in routine.acl.holders.get("EXECUTE", ()):
        return
    if routine.is_cast and routine.returns and not catalog.dependents(Conversion, routine.oid):
        catalog.put(
            Conversion(
                oid=catalog.new_oid(),
                name=str(routine.returns.oid or routine.returns.name),
                source=routine.signature[0],
                target=routine.returns,
                function=routine.oid,
                implicit=True,
            )
        )
    for name in routine.operators or load_data("postgres_operators").get(routine.builtin, ()):
        if not any(operator.function == routine.oid for operator in catalog.overloads(Operator, routine.parent, name)):
            catalog.put(
                Operator(
                    oid=catalog.new_oid(),
                    name=name,
                    parent=routine.parent,
                    operands=routine.signature,
                    function=routine.oid,
                )
            )


class ObjectBuilder:
    """Builds catalog objects from the rows of a data file. Rows without a schema go into `target_schema`."""

    def __init__(self, catalog: Catalog, sections: Sections, target_schema: int, new_oid: Callable[[], int]) -> None:
        self.catalog = catalog
        self.sections = sections
        self.new_oid = new_oid
        self.schemas = {schema.name: schema.oid for schema in catalog.all(Schema)} | {"": target_schema}
        self.types = {
            data_type.name: data_type.type
            for data_type in catalog.all(DataType)
            if data_type.parent in (target_schema, SYSTEM_SCHEMA)
        }
        self.acl = cache(self._acl)
        self.field = cache(self._field)
        self.arguments = cache(self._arguments)
        self.known_fields: dict[str, Fields] = {"": ()}

    def rows(self, section: str) -> list[list[Any]]:
        return _rows(self.sections, section, self.catalog.version)

    def objects(self) -> Iterator[Object]:
        relations = [(self.new_oid(), row) for row in self.rows("relations")]
        self.types |= {row[1]: Type("", oid) for oid, row in relations}
        for schema, name, category, base in self.rows("types"):
            base_type = self.type(base) if base else None
            data_type = DataType(
                oid=self.new_oid(), name=name, parent=self.schemas[schema], category=category, base=base_type
            )
            self.types[name] = data_type.type
            yield data_type
        routines = list(self.routines())
        yield from routines
        restricted = self.restricted(routines)
        yield from (self.relation(oid, restricted, *row) for oid, row in relations)

    def routines(self) -> Iterator[Routine]:
        return starmap(self.routine, self.rows("functions"))

    def restricted(self, routines: list[Routine]) -> list[Routine]:
        """The functions for which a view that calls them needs EXECUTE."""
        return [routine for routine in routines if routine.acl is not DEFAULT_ACLS["function"]]

    def type(self, text: str) -> Type:
        if text not in self.types:
            self.types[text] = self.type(text[:-2]).array_of() if text.endswith("[]") else Type(text)
        return self.types[text]

    def fields(self, text: str) -> Fields:
        """Parse fields that are written as `name:type,name:type`."""
        if text not in self.known_fields:
            self.known_fields[text] = tuple(map(self.field, text.split(",")))
        return self.known_fields[text]

    def _field(self, text: str) -> tuple[str, Type]:
        name, type_ = text.split(":")
        return name, self.type(type_)

    def _arguments(self, types: str, names: str) -> tuple[tuple[Type, ...], Fields]:
        """A routine's signature and its parameters. Many routines have the same ones."""
        signature = tuple(map(self.type, types.split()))
        return signature, tuple(zip(names.split() or "-" * len(signature), signature, strict=True))

    def _acl(self, kind: str, text: str) -> Acl:
        """Parse grants that are written as `privilege:grantee`, and add the owner's default ones."""
        grants = [grant for grant in DEFAULT_ACLS[kind].grants if grant.grantee == OWNER]
        for privilege, grantee in (pair.split(":") for pair in text.split()):
            role = self.catalog.find(Role, NO_PARENT, grantee)
            grants.append(Grant(role.oid if role else PUBLIC, privilege))
        return Acl(grants)

    def routine(
        self,
        schema: str,
        name: str,
        kind: str,
        types: str,
        names: str,
        optional: int,
        variadic: int,
        returns: str,
        outputs: str,
        acl: str | None,
    ) -> Routine:
        signature, parameters = self.arguments(types, names)
        return Routine(
            oid=self.new_oid(),
            name=name,
            parent=self.schemas[schema],
            acl=DEFAULT_ACLS["function"] if acl is None else self.acl("function", acl),
            kind=_ROUTINE_KINDS[kind],
            parameters=parameters,
            signature=signature,
            optional=optional,
            variadic=variadic > 0,
            returns=self.types.get(returns) or self.type(returns),
            outputs=self.fields(outputs) if outputs else (),
            builtin=name,
        )

    def relation(
        self,
        oid: int,
        restricted: list[Routine],
        schema: str,
        name: str,
        kind: str,
        columns: str,
        acl: str,
        public_columns: str,
        called_functions: str,
    ) -> Relation:
        """Build a system table, view or row type. A view needs EXECUTE on the `restricted` functions it calls."""
        readable = public_columns.split()
        calls = called_functions.split()
        analysis = Analysis(
            [Need("EXECUTE", routine, NOWHERE) for routine in restricted if routine.name in calls] if calls else []
        )
        return Relation(
            oid=oid,
            name=name,
            parent=self.schemas[schema],
            kind=_RELATION_KINDS[kind],
            acl=DEFAULT_ACLS["type"] if kind == "c" else self.acl("table", acl),
            columns=tuple(
                Column(number, column, type_, _PUBLIC_SELECT if column in readable else NO_GRANTS)
                for number, (column, type_) in enumerate(self.fields(columns), 1)
            ),
            system_columns=SYSTEM_COLUMNS if kind == "r" else (),
            view=View(analysis) if kind == "v" else None,
        )
