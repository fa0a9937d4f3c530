"""Works out the privileges of a role that a policy file declares, and of a caller who has such roles."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

from msgspec import field

from sqlpolicy.catalog.acl import COLUMN_PRIVILEGES, PUBLIC
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import AGGREGATE, OWN
from sqlpolicy.catalog.objects import FIRST_USER_OID, Column, DataType, Object, Relation, Role
from sqlpolicy.catalog.rights import ANONYMOUS, Rights, is_member
from sqlpolicy.policy.entries import Entry
from sqlpolicy.records import Record

Key = tuple[str, int]
"""A privilege, and the oid of what it is on."""


class EffectiveGrants(Record):
    """The privileges of one declared role, after inheritance and denials."""

    defaults: Rights
    """What the role has without any grant."""
    whole: set[Key] = field(default_factory=set)
    """The privileges on whole objects."""
    columns: dict[Key, set[int]] = field(default_factory=dict)
    """The privileges on only some columns of a table, with the numbers of those columns."""
    denied: set[Key] = field(default_factory=set)
    """The privileges that are denied in whole or in part. `defaults` does not give these."""

    def with_aggregate_as_select(self) -> EffectiveGrants:
        """These grants, and SELECT on whatever may be aggregated."""
        whole = self.whole | {("SELECT", oid) for privilege, oid in self.whole if privilege == AGGREGATE}
        columns = dict(self.columns)
        for (privilege, oid), numbers in self.columns.items():
            if privilege == AGGREGATE:
                columns["SELECT", oid] = numbers | self.columns.get(("SELECT", oid), set())
        return EffectiveGrants(self.defaults, whole, columns, self.denied)


class _DefaultRights(Rights):
    """What a declared role has without any grant: what it creates, and what the server gives to everyone."""

    def __init__(self, catalog: Catalog, predefined: Iterable[Role]) -> None:
        super().__init__(catalog, predefined)
        self.role = ANONYMOUS
        self.roles |= {ANONYMOUS}

    def _needs_policy_grant(self, privilege: str, target: Object) -> bool:
        """Whether only the policy can give the privilege, whatever the schema's own GRANTs say."""
        if target.owner == ANONYMOUS:
            return False
        is_table = isinstance(target, Relation) and target.kind != "type" and not target.extension
        return privilege == "CREATE" or (is_table and target.oid >= FIRST_USER_OID)

    def is_grantee(self, privilege: str, holders: set[int] | None, target: Object) -> bool:
        return not self._needs_policy_grant(privilege, target) and super().is_grantee(privilege, holders, target)


def effective_grants(
    catalog: Catalog, grants: Iterable[Entry], denials: Iterable[Entry], predefined: Sequence[Role]
) -> EffectiveGrants:
    """Combine a role's grants and denials with the predefined roles that it inherits, such as pg_read_all_data."""
    effective = EffectiveGrants(_DefaultRights(catalog, predefined))
    for entry in grants:
        key = entry.privilege, entry.target.oid
        if entry.columns is None:
            effective.whole.add(key)
        else:
            effective.columns.setdefault(key, set()).update(entry.columns)
    for entry in denials:
        _apply_denial(effective, entry)
    effective.columns = {key: numbers for key, numbers in effective.columns.items() if numbers}
    effective.whole |= set(_implied_usage(catalog, [*effective.whole, *effective.columns])) - effective.denied
    return effective


def _apply_denial(effective: EffectiveGrants, denial: Entry) -> None:
    """Take a privilege away. A privilege on a whole table is first turned into one on each of its columns."""
    key = denial.privilege, denial.target.oid
    if key in effective.whole or (
        key not in effective.denied and effective.defaults.has(denial.privilege, denial.target)
    ):
        effective.whole.discard(key)
        effective.columns[key] = {column.number for column in getattr(denial.target, "columns", ())}
    effective.denied.add(key)
    if denial.columns is None:
        effective.columns.pop(key, None)
    elif key in effective.columns:
        effective.columns[key] -= denial.columns


def _implied_usage(catalog: Catalog, keys: list[Key]) -> Iterator[Key]:
    """Yield USAGE on the schema of each granted object, and on the sequences of each table that may be written."""
    written = {oid for privilege, oid in keys if privilege in ("INSERT", "UPDATE")}
    for oid in {oid for _, oid in keys}:
        target = catalog.existing(Object, oid)
        yield "USAGE", target.parent or oid
        table = target if oid in written else None
        while isinstance(table, Relation):
            yield from (("USAGE", sequence) for sequence in _filling_sequences(catalog, table))
            updatable = table.view and table.view.updatable
            table = catalog.get(Relation, updatable.base) if updatable and updatable.base != oid else None


def _filling_sequences(catalog: Catalog, table: Relation) -> Iterator[int]:
    """Yield the oids of the sequences that the table owns, or that the defaults of its columns use."""
    yield from (sequence.oid for sequence in catalog.sequences(table.oid))
    for column in table.columns:
        domain = catalog.get(DataType, column.type.oid) if column.type and column.type.oid else None
        default = column.default or (domain and domain.default)
        if default:
            yield from (need.target.oid for need in default.needs if need.target.noun == "sequence")


class Owners(NamedTuple):
    """The roles that a policy grants `own`."""

    by_object: Mapping[int, int]
    """The oid of each owned object, with the oid of its owner."""
    rights: Callable[[int], Rights]
    """Gives the rights of the owner with an oid."""
    declared: frozenset[str] = frozenset()
    """The names of all the policy's roles. `rights` works for any of them."""


class DeclaredRights(Rights):
    """The union of the privileges of a caller's declared roles, which are called `names`.

    Row policies apply by `catalog_roles`: the schema's roles with the names of those roles and of their ancestors.
    """

    def __init__(
        self,
        catalog: Catalog,
        grants_by_role: Sequence[EffectiveGrants],
        catalog_roles: Sequence[Role],
        names: Sequence[str],
        owners: Owners | None = None,
    ) -> None:
        super().__init__(catalog, ())
        self.owners = owners
        self.name = names[0] if len(names) == 1 else None
        self.grants_by_role = grants_by_role
        self._catalog_rights = Rights(catalog, catalog_roles)
        self._bypasses_row_policies = any(
            role.name in names and role.attributes & {"bypassrls", "superuser"} for role in catalog_roles
        )
        self._names = names
        self._after_set_role: dict[int, DeclaredRights] = {}

    @cached_property
    def _script_rights(self) -> Rights:
        """The rights on what another role has created in a checked script. The script's own GRANTs count there."""
        rights = Rights(self.catalog, ())
        oids = [role.oid for role in self._catalog_rights.direct_roles]
        rights.roles = frozenset((PUBLIC, *oids, *(ANONYMOUS - oid for oid in oids)))
        return rights

    def has(self, privilege: str, target: Object) -> bool:
        if target.owner < 0 and self._is_another_roles(target):
            return self._script_rights.has(privilege, target)
        key = privilege, target.oid
        for grants in self.grants_by_role:
            if key in grants.whole or (key not in grants.denied and grants.defaults.has(privilege, target)):
                return True
        return False

    def held(self, privileges: tuple[str, ...], target: Object) -> Sequence[str]:
        if target.owner < 0 or len(self.grants_by_role) != 1:
            return [privilege for privilege in privileges if self.has(privilege, target)]
        grants = self.grants_by_role[0]
        by_default = grants.defaults.held(privileges, target)
        oid = target.oid
        if not by_default:
            return [privilege for privilege in privileges if (privilege, oid) in grants.whole]
        return [
            privilege
            for privilege in privileges
            if (privilege, oid) in grants.whole or (privilege in by_default and (privilege, oid) not in grants.denied)
        ]

    def column_privileges(self, relation: Relation) -> Sequence[str]:
        oid = relation.oid
        if oid < FIRST_USER_OID or relation.extension or len(self.grants_by_role) != 1:
            return COLUMN_PRIVILEGES
        columns = self.grants_by_role[0].columns
        return [privilege for privilege in COLUMN_PRIVILEGES if (privilege, oid) in columns] if columns else ()

    def has_column(self, privilege: str, relation: Relation, column: Column) -> bool:
        if relation.owner < 0 and self._is_another_roles(relation):
            return self._script_rights.has_column(privilege, relation, column)
        key = privilege, relation.oid
        for grants in self.grants_by_role:
            if key in grants.whole or column.number in grants.columns.get(key, ()):
                return True
            if key not in grants.denied and grants.defaults.has_column(privilege, relation, column):
                return True
        return False

    def _is_another_roles(self, target: Object) -> bool:
        """Whether SET ROLE is in effect, or was when a checked script created the object."""
        return not target.owner == self.role == ANONYMOUS

    def granted_columns(self, privilege: str, relation: Relation) -> list[Column]:
        columns = relation.columns + relation.system_columns
        if relation.oid < FIRST_USER_OID or relation.extension or relation.owner < 0:  # It may have default grants.
            return [column for column in columns if self.has_column(privilege, relation, column)]
        numbers: set[int] = set()
        for grants in self.grants_by_role:
            numbers.update(grants.columns.get((privilege, relation.oid), ()))
        return [column for column in columns if column.number in numbers]

    def bypasses_row_security(self, relation: Relation) -> bool:
        if self._bypasses_row_policies:
            return True
        return self.has(OWN, relation) and not relation.forces_row_security

    def is_subject_of(self, roles: frozenset[int]) -> bool:
        return self._catalog_rights.is_subject_of(roles)

    def may_set_role(self, role: Role) -> bool:
        """A role may become those that it inherits from.

        A policy has no word for a membership without inheritance, as PostgREST's login has. There the schema decides.
        """
        known = self._catalog_rights.direct_roles
        if role in known or any(own.name in self._names and "superuser" in own.attributes for own in known):
            return True
        return role.oid not in self._catalog_rights.roles and is_member(self.catalog, known, role)

    def after_set_role(self, role: Role) -> Rights | None:
        """Their `role` is `ANONYMOUS - oid`, because the oid itself stands for an owner that the schema names."""
        if role.name == self.name and self.role == ANONYMOUS:
            return self
        if not self.owners or role.name not in self.owners.declared:
            return None
        if role.oid not in self._after_set_role:
            rights = copy(self.owners.rights(role.oid))
            assert isinstance(rights, DeclaredRights)
            rights.role = ANONYMOUS - role.oid
            rights._coverage_cache = {}
            self._after_set_role[role.oid] = rights
        return self._after_set_role[role.oid]

    def owner(self, item: Object) -> int:
        if item.owner < 0:
            return item.owner
        if self.owners and item.oid in self.owners.by_object:
            return self.owners.by_object[item.oid]
        return self.role if self.has(OWN, item) else item.owner

    def of(self, role: int) -> Rights:
        if role < ANONYMOUS:
            return self.after_set_role(self.catalog.existing(Role, ANONYMOUS - role)) or self
        if self.owners and role in self.owners.by_object.values():
            return self.owners.rights(role)
        return self if role == self.role else _AssumedOwnerRights.get(self.catalog, role)


class _AssumedOwnerRights(Rights):
    """Unless the policy says who owns a view or a function, its owner is assumed to have every privilege."""

    def has(self, privilege: str, target: Object) -> bool:
        return True
