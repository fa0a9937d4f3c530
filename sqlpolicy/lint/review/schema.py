"""The schema under review, with what every rule asks of it and of the policy."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sqlpolicy.catalog.acl import PUBLIC
from sqlpolicy.catalog.objects import (
    FIRST_USER_OID,
    Extension,
    Object,
    Relation,
    Role,
    Routine,
    RowPolicy,
    Rule,
    Schema,
    Trigger,
)
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.lint.review.causes import Causes, is_granted
from sqlpolicy.lint.review.declared_rows import DeclaredRows
from sqlpolicy.lint.review.exposures import ROLE
from sqlpolicy.lint.review.reach import acts_as_owner
from sqlpolicy.lint.review.subjects import Subject, subjects
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.rows.declarations import Conditions, may_use


class ReviewedSchema:
    def __init__(self, policy: PolicyFile) -> None:
        roles = policy.checker.roles
        assert isinstance(roles, DeclaredRoles)
        self.roles = roles
        catalog = self.catalog = roles.catalog
        self.causes = Causes(catalog, policy.changes)
        self.api = policy.build.supabase_api
        self.subjects = [
            self._without_platform_memberships(role) for role in subjects(roles, is_supabase=bool(self.api))
        ]
        self.subjects_by_oid = {subject.oid: subject for subject in self.subjects}
        self.declares_rows = any(role.rows.conditions for role in roles.roles.values())
        """Whether the policy has `rows` at all. If it does, a role with none on a table may have every row."""
        self._enforcing: dict[Subject, bool] = {}
        from_extensions = {oid for extension in catalog.all(Extension) for oid in extension.members}
        self.objects = [
            item
            for item in map(policy.changes.current, policy.changes.oids())
            if isinstance(item, (Relation, Routine, Schema))
            and item.noun not in ("index", "type")
            and item.oid not in from_extensions
        ]
        """What takes grants, and was created or changed by the schema files or the platform."""
        self.tables = [
            item for item in self.objects if isinstance(item, Relation) and item.kind in ("table", "foreign table")
        ]
        self.routines = [
            item
            for item in self.objects
            if isinstance(item, Routine)
            and item.oid >= FIRST_USER_OID
            and item.oid not in catalog.database.platform_oids
        ]
        """The project's own functions and procedures."""

    def _without_platform_memberships(self, subject: Subject) -> Subject:
        """Supabase's `authenticator` can become each API role. That is how the platform works, and no finding."""
        own, *others = subject.acting
        chosen = [rights for rights in others if self.causes.membership(subject.role, rights.role)]
        return replace(subject, acting=[own, *chosen])

    @cached_property
    def policies(self) -> dict[int, list[RowPolicy]]:
        """The row policies of each table that has any."""
        policies: dict[int, list[RowPolicy]] = {}
        for policy in self.catalog.all(RowPolicy):
            policies.setdefault(policy.parent, []).append(policy)
        return policies

    @cached_property
    def entries(self) -> list[Relation | Routine]:
        """The project's objects whose use may touch another table. Those that act as their owner come first."""
        catalog = self.catalog
        with_parts = {rule.parent for rule in catalog.all(Rule)} | {trigger.parent for trigger in catalog.all(Trigger)}
        parents = {parent for table in self.tables if table.row_security for parent in table.parents}
        relations = [
            item
            for item in self.objects
            if isinstance(item, Relation)
            and item.oid >= FIRST_USER_OID
            and (item.view or item.oid in with_parts or item.oid in parents)
        ]
        return sorted([*relations, *self.routines], key=lambda entry: not acts_as_owner(entry))

    @cached_property
    def declared_rows(self) -> DeclaredRows:
        return DeclaredRows(self.catalog, self.roles.context)

    def conditions(self, subject: Subject, table: Relation) -> Conditions | None:
        """The subject's `rows` on a table. They are the same for every command, since it is one role."""
        return subject.rows.conditions(table.oid, "SELECT") if subject.rows else None

    def holders(self, subject: Subject, rights: Rights, privileges: Sequence[str], item: Object) -> str:
        """The grantees through which a role has any of the privileges, as REVOKE takes them."""
        names = []
        for oid in sorted(rights.roles):
            if oid >= 0 and any(is_granted(item, oid, privilege) for privilege in privileges):
                role = self.catalog.get(Role, oid)
                names.append(ROLE if oid == subject.oid else self.catalog.spell(role) if role else "PUBLIC")
        return ", ".join(names) or ROLE

    @cached_property
    def _granted(self) -> dict[int, list[Object]]:
        granted: dict[int, list[Object]] = {}
        for item in self.objects:
            grantees = {item.owner}.union(*item.acl.holders.values())
            for column in item.columns if isinstance(item, Relation) else ():
                if column.acl.grants:
                    grantees.update(*column.acl.holders.values())
            for grantee in grantees:
                granted.setdefault(grantee, []).append(item)
        return granted

    def granted_to(self, grantees: Collection[int]) -> Iterator[Object]:
        """Yield the objects that any of the roles owns or is granted something on."""
        return iter(dict.fromkeys(item for grantee in sorted(grantees) for item in self._granted.get(grantee, ())))

    def may_name(self, rights: Rights, item: Object) -> bool:
        container = self.catalog.get(Schema, item.parent)
        return not container or rights.has("USAGE", container)

    def is_exposed(self, subject: Subject, item: Object) -> bool:
        """Whether the subject can name the object. Supabase's API roles can name only what is in an exposed schema."""
        container = self.catalog.get(Schema, item.parent)
        return not (self.api and subject.is_api and container) or self.api.exposes(container.name)

    def is_in_schema(self, subject: Subject) -> bool:
        """Whether the schema files or the platform know the role. If not, its access is set up somewhere else."""
        return subject.oid != PUBLIC and subject.role is not None and bool(self.causes.changes.creation(subject.role))

    def is_application_role(self, subject: Subject) -> bool:
        """Whether the schema knows the role, and it is not one that the platform's own services use."""
        is_internal = subject.oid in self.catalog.database.platform_oids and not subject.is_api
        return self.is_in_schema(subject) and not is_internal

    def enforces_rows(self, subject: Subject) -> bool:
        """Whether the schema uses row security for any of the subject's `rows`. If not, its queries keep to them."""
        if subject not in self._enforcing:
            tables = [table for table in self.tables if subject.rows and table.oid in subject.rows.tables]
            self._enforcing[subject] = any(table.row_security or table.oid in self.policies for table in tables) or any(
                self.causes.changes.ever(table, lambda version: version.row_security) for table in tables
            )
        return self._enforcing[subject]

    def is_meant_for(self, subject: Subject, command: str, relation: Relation) -> bool:
        """Whether the policy grants the command, and so shows that someone has thought about this relation.

        Supabase gives its API roles each new one, and a pattern covers each new one, so together they show nothing.
        """
        if not may_use(subject.declared, command, relation):
            return False
        is_listed = subject.is_api and subject.name in self.roles.roles
        return not (is_listed and self.roles.granted_only_by_pattern(subject.name, command, relation))

    def names_in_policy(self, subject: Subject, privilege: str, item: Object) -> bool:
        """Whether a line of the policy grants the subject the privilege on the object, or on any of its columns."""
        names = self.roles.with_ancestors([subject.name]) if subject.name in self.roles.roles else ()
        return any(self.roles.granted(name, privilege, item) for name in names)
