"""A role's effective privileges, keyed by object name rather than oid, so that two catalogs can be compared."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from sqlpolicy.catalog.acl import COLUMN_PRIVILEGES, OWNER, PRIVILEGES, TEMPORARY
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import AGGREGATE, MEMBER, OWN
from sqlpolicy.catalog.objects import DATABASE, FIRST_USER_OID, Database, Object, Relation, Role, Routine, Schema
from sqlpolicy.catalog.rights import Rights, has_column_grants
from sqlpolicy.grants.rows import managed
from sqlpolicy.policy.dbt.private import is_private
from sqlpolicy.policy.effective_grants import DeclaredRights
from sqlpolicy.policy.names import TEMP_SCHEMA_NAME
from sqlpolicy.wording import join_words

_PRIVILEGE_ORDER = (
    "SELECT",
    AGGREGATE,
    "INSERT",
    "UPDATE",
    "DELETE",
    "TRUNCATE",
    "REFERENCES",
    "TRIGGER",
    "MAINTAIN",
    "USAGE",
    "CREATE",
    TEMPORARY,
    "EXECUTE",
    OWN,
)
_RANKS = {privilege: position for position, privilege in enumerate(_PRIVILEGE_ORDER)}
_ROLES_SHOWN_AS_PRIVILEGES = ("pg_read_all_data", "pg_write_all_data", "pg_maintain", "pg_database_owner")
"""The predefined roles whose whole effect shows in other privileges."""


class Securable(NamedTuple):
    """The name of an object that a privilege can be held on."""

    kind: str
    """`schema`, `table`, `sequence`, `function`, `database`, or `role` for a predefined one."""
    name: tuple[str, ...]
    signature: str = ""


THE_DATABASE = Securable("database", (TEMP_SCHEMA_NAME,))
"""The current database, under the name that a policy gives it. Its only privilege in a policy is TEMPORARY."""
MYSQL_TEMPORARY = "CREATE TEMPORARY TABLES"


class Coverage(NamedTuple):
    """How much of an object a privilege covers. `whole` includes the columns that are added later."""

    whole: bool
    columns: frozenset[str] = frozenset()

    def minus(self, other: "Coverage | None") -> "Coverage | None":
        """Return what `other` does not cover, or None if nothing is left."""
        if not other:
            return self
        rest = Coverage(self.whole and not other.whole, self.columns - other.columns)
        return rest if rest.whole or rest.columns else None

    def plus(self, other: "Coverage | None") -> "Coverage":
        return Coverage(self.whole or other.whole, self.columns | other.columns) if other else self


_WHOLE = Coverage(True)
Permission = tuple[Securable, str]
"""An object and the name of a privilege on it."""
Access = dict[Permission, Coverage]


def minus(access: Mapping[Permission, Coverage], other: Mapping[Permission, Coverage]) -> Access:
    """Return what `access` has and `other` lacks, column by column."""
    return {
        permission: rest for permission, coverage in access.items() if (rest := coverage.minus(other.get(permission)))
    }


def uncovered(access: Mapping[Permission, Coverage], other: Mapping[Permission, Coverage]) -> Access:
    """Like `minus`, but a privilege that `other` has on a whole table covers any column of that table."""
    rest: Access = {}
    for permission, coverage in access.items():
        covering = other.get(permission)
        if covering is None:
            rest[permission] = coverage
        elif not covering.whole and (left := coverage.minus(covering)):
            rest[permission] = left
    return rest


def union(parts: Iterable[Mapping[Permission, Coverage]]) -> Access:
    combined: Access = {}
    for part in parts:
        shared = {permission: part[permission].plus(combined[permission]) for permission in combined.keys() & part}
        combined.update(part)
        combined.update(shared)
    return combined


def in_order(access: Mapping[Permission, Coverage]) -> list[tuple[Securable, str, Coverage]]:
    """List the privileges for output: those on schemas first, those on functions last, and otherwise by name."""

    def key(permission: Permission) -> tuple[object, ...]:
        (kind, name, signature), privilege = permission
        return kind != "schema", kind == "function", name, signature, rank(privilege)

    return [(*permission, access[permission]) for permission in sorted(access, key=key)]


def rank(privilege: str) -> int:
    """Return the position of a privilege in the order in which privileges are listed."""
    return _RANKS.get(privilege, len(_RANKS))


class Inventory:
    """The objects of a catalog that a policy can grant privileges on, by name."""

    def __init__(self, catalog: Catalog, builtins: Iterable[Securable] = ()) -> None:
        """The server's built-in objects are left out, except those named in `builtins`, and so are export's views."""
        self.catalog = catalog
        self.objects: dict[Securable, Object] = {THE_DATABASE: catalog.database}
        for db_object in catalog.all(Object):
            if db_object.oid < FIRST_USER_OID and not _is_public_schema(db_object):
                continue
            securable = securable_for(catalog, db_object)
            if securable and securable.name[:-1] != (managed.SCHEMA,) and not is_private(catalog, db_object):
                self.objects[securable] = db_object
        if missing := set(builtins) - self.objects.keys():
            for db_object in catalog.all(Object):
                securable = securable_for(catalog, db_object)
                if securable and securable in missing:
                    self.objects[securable] = db_object
        self.predefined_roles = {
            Securable("role", (role.name,)): role
            for role in catalog.all(Role)
            if role.oid < FIRST_USER_OID and role.name.startswith("pg_") and role.name not in _ROLES_SHOWN_AS_PRIVILEGES
        }
        self._privileges = _privileges_by_kind(catalog)
        self._spellings: dict[Securable, str] = {}
        self._full_coverage: dict[Securable, Coverage] = {}
        for securable, db_object in self.objects.items():
            if securable.kind == "table" and isinstance(db_object, Relation):
                self._full_coverage[securable] = Coverage(True, frozenset(db_object.by_name))
            else:
                self._full_coverage[securable] = _WHOLE

    def privileges(self, securable: Securable) -> tuple[str, ...]:
        """Return the privileges that can be granted on the object."""
        return self._privileges[securable.kind]

    def access(self, rights: Rights) -> Access:
        """Return every privilege that the rights include on these objects, with ownership and predefined roles."""
        access: Access = {}
        for securable, role in self.predefined_roles.items():
            if rights.has(MEMBER, role):
                access[securable, MEMBER] = Coverage(True)
        if temporary := self._temporary_coverage(rights):
            access[THE_DATABASE, TEMPORARY] = temporary
        with_ownership = {kind: (*privileges, OWN) for kind, privileges in self._privileges.items()}
        if not self.catalog.dialect.is_postgres:
            with_ownership["schema"] = self._privileges["schema"]
        for securable, db_object in self._within_reach(rights).items():
            if securable is THE_DATABASE:
                continue
            privileges = with_ownership[securable.kind]
            held = rights.held(privileges, db_object)
            for privilege in held:
                access[securable, privilege] = self.whole(securable, privilege)
            if not isinstance(db_object, Relation):
                continue
            for privilege in rights.column_privileges(db_object):
                if privilege in privileges and privilege not in held:
                    names = frozenset([column.name for column in rights.granted_columns(privilege, db_object)])
                    if names:
                        access[securable, privilege] = Coverage(False, names)
        return access

    def _within_reach(self, rights: Rights) -> Mapping[Securable, Object]:
        """Return the objects on which the rights may include anything. Most roles have only what was granted."""
        has_only_grants = type(rights) is Rights and not (rights.superuser or rights.on_all_relations)
        return self._granted_objects if has_only_grants and rights.roles.isdisjoint(self._owners) else self.objects

    @cached_property
    def _owners(self) -> set[int]:
        return {db_object.owner for db_object in self.objects.values()}

    @cached_property
    def _granted_objects(self) -> dict[Securable, Object]:
        """The objects on which anything is granted to another role than the owner."""
        is_shared = cache(lambda acl: any(grant.grantee != OWNER for grant in acl.grants))
        return {
            securable: db_object
            for securable, db_object in self.objects.items()
            if is_shared(db_object.acl) or (isinstance(db_object, Relation) and has_column_grants(db_object))
        }

    def _temporary_coverage(self, rights: Rights) -> Coverage | None:
        """Return where the rights allow temporary tables.

        MySQL grants that for each of its databases. If only some have it, `columns` holds their names.
        """
        database = self.catalog.database
        if database.owners_have_all_privileges or isinstance(rights, DeclaredRights):
            return Coverage(True) if rights.has(TEMPORARY, database) else None
        schemas = self.mysql_databases()
        names = frozenset(schema.name for schema in schemas if rights.has(MYSQL_TEMPORARY, schema))
        if len(names) == len(schemas):
            return Coverage(True)
        return Coverage(False, names) if names else None

    def mysql_databases(self) -> list[Schema]:
        """Return MySQL's databases. The one without a name counts only while it is the default."""
        schemas = (db_object for db_object in self.objects.values() if isinstance(db_object, Schema))
        return [schema for schema in schemas if schema.name or not self.catalog.dialect.default_schema]

    def whole(self, securable: Securable, privilege: str) -> Coverage:
        """Return the coverage of a privilege that is granted on the whole object."""
        return self._full_coverage[securable] if privilege in COLUMN_PRIVILEGES else _WHOLE

    def has_column(self, securable: Securable, name: str) -> bool:
        db_object = self.objects[securable]
        return isinstance(db_object, Relation) and db_object.any_column(name) is not None

    def columns(self, securable: Securable, names: Iterable[str]) -> list[str]:
        """Sort column names into the table's order. Names that the table lacks come last."""
        wanted = frozenset(names)
        db_object = self.objects.get(securable)
        known = db_object.by_name if wanted and isinstance(db_object, Relation) else {}
        ordered = [name for name in known if name in wanted]
        return ordered if len(ordered) == len(wanted) else ordered + sorted(wanted.difference(known))

    def spell(self, securable: Securable) -> str:
        """Return the object's name as SQL spells it, without the default schema."""
        if securable not in self._spellings:
            self._spellings[securable] = self._spell(securable)
        return self._spellings[securable]

    def _spell(self, securable: Securable) -> str:
        dialect = self.catalog.dialect
        name = securable.name
        if securable == THE_DATABASE:
            return TEMP_SCHEMA_NAME
        if securable.kind != "schema" and name[:-1] == (dialect.default_schema,):
            name = name[1:]
        if securable.kind == "function" and dialect.is_postgres:
            return f"{dialect.spell(name)}({securable.signature})"
        return dialect.spell(name)

    def describe(self, securable: Securable, privilege: str, coverage: Coverage) -> str:
        """Word a privilege for a reader, such as `SELECT on users (id and name)`."""
        if privilege == MEMBER:
            return f"membership in {securable.name[0]}"
        noun = "" if securable.kind == "table" else f"{securable.kind} "
        name = "the database" if securable == THE_DATABASE else noun + self.spell(securable)
        text = f"{privilege} on {name}"
        if coverage.whole and (securable not in self._full_coverage or coverage == self.whole(securable, privilege)):
            return text
        names = [self.catalog.dialect.quote(column) for column in self.columns(securable, coverage.columns)]
        if coverage.whole:
            names.append("any later column")
        return f"{text} ({join_words(names, 30)})"


def _privileges_by_kind(catalog: Catalog) -> dict[str, tuple[str, ...]]:
    privileges = {"database": (TEMPORARY,), "function": ("EXECUTE",), "sequence": ("USAGE",), "schema": ("CREATE",)}
    if not catalog.dialect.is_postgres:
        return {**privileges, "table": (*COLUMN_PRIVILEGES, "DELETE", "TRUNCATE")}
    table = tuple(name for name in PRIVILEGES["table"] if name != "MAINTAIN" or catalog.version >= 17)
    return {**privileges, "table": table, "sequence": PRIVILEGES["sequence"], "schema": PRIVILEGES["schema"]}


def _is_public_schema(db_object: Object) -> bool:
    return isinstance(db_object, Schema) and db_object.name == "public"


def securable_for(catalog: Catalog, db_object: Object) -> Securable | None:
    """Return the name of a catalog object, or None if it takes no grants, as with an index."""
    if db_object.oid == DATABASE:
        return THE_DATABASE
    if isinstance(db_object, Relation) and db_object.kind not in ("index", "type"):
        return Securable("sequence" if db_object.kind == "sequence" else "table", _qualified_name(catalog, db_object))
    if isinstance(db_object, Routine):
        return Securable(
            "function", _qualified_name(catalog, db_object), ", ".join(map(catalog.spell_type, db_object.signature))
        )
    return Securable("schema", _qualified_name(catalog, db_object)) if isinstance(db_object, Schema) else None


def _qualified_name(catalog: Catalog, db_object: Object) -> tuple[str, ...]:
    key = _qualified_name, db_object.parent
    qualifier: tuple[str, ...] | None = catalog.memo.get(key)
    if qualifier is None:
        parent = catalog.get(Schema, db_object.parent) or catalog.get(Database, db_object.parent)
        qualifier = catalog.memo[key] = _qualified_name(catalog, parent) if parent else ()
    return (*qualifier, db_object.name)
