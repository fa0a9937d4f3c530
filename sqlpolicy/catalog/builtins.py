"""What a new PostgreSQL database holds, from data that tools/generate_builtins.py read off real servers."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from sqlpolicy.catalog import objects as o
from sqlpolicy.catalog.acl import DEFAULT_ACLS, NO_GRANTS, OWNER, PUBLIC, USABLE_SCHEMA, Acl, Grant
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Analysis, Need
from sqlpolicy.catalog.types import Fields, Type
from sqlpolicy.problems import NOWHERE
from sqlpolicy.sql.dialect import POSTGRES

VERSIONS = range(14, 19)
_ROUTINE_KINDS = {"f": "function", "w": "function", "a": "aggregate", "p": "procedure"}
_RELATION_KINDS = {"r": "table", "v": "view", "c": "type"}
_PUBLIC_SELECT = Acl([Grant(PUBLIC, "SELECT")])

Sections = dict[str, list[list[Any]]]


@cache
def _data(name: str) -> Any:
    return json.loads((Path(__file__).parent / "data" / f"{name}.json").read_bytes())


def _rows(sections: Sections, section: str, version: int) -> list[list[Any]]:
    return [row[2:] for row in sections.get(section, ()) if row[0] <= version <= row[1]]


@cache
def new_database(version: int) -> Catalog:
    """The catalog of an empty database. It is shared: fork it before any change."""
    data = _data("postgres")
    catalog = Catalog(
        POSTGRES, version, frozenset((source, target) for source, target in _rows(data, "casts", version))
    )
    oids = count(o.DATABASE_OWNER + 1)
    rows = _rows(data, "roles", version)
    roles = {name: o.DATABASE_OWNER if name == "pg_database_owner" else next(oids) for name, _ in rows}
    public = o.Schema(oid=next(oids), name="public", acl=USABLE_SCHEMA, owner=o.DATABASE_OWNER)
    if version < 15:
        public = replace(public, acl=USABLE_SCHEMA.plus([Grant(PUBLIC, "CREATE")]), owner=o.BOOTSTRAP)
    catalog.fill(
        [
            o.Role(oid=o.BOOTSTRAP, name="postgres", attributes=frozenset(("superuser", "inherit"))),
            *(o.Role(oid=roles[name], name=name, member_of={roles[r]: True for r in of.split()}) for name, of in rows),
            o.Database(oid=o.DATABASE, name=""),
            o.Schema(oid=o.SYSTEM_SCHEMA, name="pg_catalog", acl=USABLE_SCHEMA),
            o.Schema(oid=o.TEMP_SCHEMA, name="pg_temp", acl=USABLE_SCHEMA),
            o.Schema(oid=next(oids), name="information_schema", acl=USABLE_SCHEMA),
            public,
            *(o.Language(oid=next(oids), name=name) for name in ("sql", "plpgsql")),
            *(
                o.Setting(oid=next(oids), name=name, context=context, secret=bool(secret))
                for name, context, secret in _rows(data, "settings", version)
            ),
        ]
    )
    catalog.fill(list(_Reader(catalog, data, 0, oids.__next__).objects()))
    return catalog


def contrib(name: str, version: int) -> tuple[list[str], bool] | None:
    """The extensions that a contrib extension requires, and whether others than superusers may install it."""
    rows = _rows(_data("postgres_contrib").get(name, {}), "extensions", version)
    return (rows[0][0].split(), bool(rows[0][1])) if rows else None


def install(catalog: Catalog, name: str, schema: int) -> tuple[int, ...]:
    """Add a contrib extension's objects."""
    reader = _Reader(catalog, _data("postgres_contrib")[name], schema, catalog.new_oid)
    return tuple(catalog.put(item).oid for item in reader.objects())


def expose_operators(catalog: Catalog, routine: o.Routine) -> None:
    """Add a shipped function's operators once it is closed to PUBLIC. Until then they need nothing."""
    if not routine.builtin or PUBLIC in routine.acl.holders.get("EXECUTE", ()):
        return
    for name in _data("postgres_operators").get(routine.builtin, ()):
        if not any(each.function == routine.oid for each in catalog.overloads(o.Operator, routine.parent, name)):
            oid, schema = catalog.new_oid(), routine.parent
            catalog.put(o.Operator(oid=oid, name=name, parent=schema, operands=routine.signature, function=routine.oid))


class _Reader:
    """Makes objects of rows."""

    def __init__(self, catalog: Catalog, sections: Sections, home: int, new_oid: Callable[[], int]) -> None:
        self.catalog = catalog
        self.sections = sections
        self.new_oid = new_oid
        self.schemas = {schema.name: schema.oid for schema in catalog.all(o.Schema)} | {"": home}
        self.types = {
            each.name: each.type for each in catalog.all(o.DataType) if each.parent in (home, o.SYSTEM_SCHEMA)
        }
        self.acl = cache(self._acl)
        self.known_fields: dict[str, Fields] = {"": ()}

    def rows(self, section: str) -> list[list[Any]]:
        return _rows(self.sections, section, self.catalog.version)

    def objects(self) -> Iterator[o.Object]:
        relations = [(self.new_oid(), row) for row in self.rows("relations")]
        self.types |= {row[1]: Type("", oid) for oid, row in relations}
        for schema, name, category, base in self.rows("types"):
            base_type = self.type(base) if base else None
            made = o.DataType(
                oid=self.new_oid(), name=name, parent=self.schemas[schema], category=category, base=base_type
            )
            self.types[name] = made.type
            yield made
        routines = [self.routine(*row) for row in self.rows("functions")]
        yield from routines
        restricted = [each for each in routines if each.acl is not DEFAULT_ACLS["function"]]
        yield from (self.relation(oid, restricted, *row) for oid, row in relations)

    def type(self, text: str) -> Type:
        if text not in self.types:
            self.types[text] = self.type(text[:-2]).array_of() if text.endswith("[]") else Type(text)
        return self.types[text]

    def fields(self, text: str) -> Fields:
        if text not in self.known_fields:
            pairs = (pair.split(":") for pair in text.split(","))
            self.known_fields[text] = tuple((name, self.type(type_)) for name, type_ in pairs)
        return self.known_fields[text]

    def _acl(self, kind: str, text: str) -> Acl:
        grants = [grant for grant in DEFAULT_ACLS[kind].grants if grant.grantee == OWNER]
        for privilege, grantee in (each.split(":") for each in text.split()):
            role = self.catalog.find(o.Role, 0, grantee)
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
    ) -> o.Routine:
        signature = tuple(map(self.type, types.split()))
        return o.Routine(
            oid=self.new_oid(),
            name=name,
            parent=self.schemas[schema],
            acl=DEFAULT_ACLS["function"] if acl is None else self.acl("function", acl),
            kind=_ROUTINE_KINDS[kind],
            parameters=tuple(zip(names.split() or "-" * len(signature), signature, strict=True)),
            signature=signature,
            optional=optional,
            variadic=bool(variadic),
            returns=self.type(returns),
            outputs=self.fields(outputs),
            builtin=name,
        )

    def relation(
        self,
        oid: int,
        restricted: list[o.Routine],
        schema: str,
        name: str,
        kind: str,
        columns: str,
        acl: str,
        *more: str,
    ) -> o.Relation:
        readable, calls = (each.split() for each in more)
        analysis = Analysis(
            [Need("EXECUTE", each, NOWHERE) for each in restricted if each.name in calls] if calls else []
        )
        return o.Relation(
            oid=oid,
            name=name,
            parent=self.schemas[schema],
            kind=_RELATION_KINDS[kind],
            acl=DEFAULT_ACLS["type"] if kind == "c" else self.acl("table", acl),
            columns=tuple(
                o.Column(number, column, type_, _PUBLIC_SELECT if column in readable else NO_GRANTS)
                for number, (column, type_) in enumerate(self.fields(columns), 1)
            ),
            system_columns=o.SYSTEM_COLUMNS if kind == "r" else (),
            view=o.View(analysis) if kind == "v" else None,
        )
