"""The access that the schema's own GRANTs give a role, whatever the policy says."""

from collections.abc import Iterable
from functools import cache, partial

from sqlpolicy.analysis.loader import SchemaLoader
from sqlpolicy.catalog.changes import ChangeLog
from sqlpolicy.catalog.objects import (
    NO_PARENT,
    Conversion,
    Object,
    Operator,
    Relation,
    Role,
    Routine,
    RowPolicy,
    Rule,
    Schema,
    Trigger,
)
from sqlpolicy.catalog.provided import is_from_platform
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.catalog.terms import FALSE, TRUE
from sqlpolicy.grants import actual_grants
from sqlpolicy.grants.access import Access, Inventory, Securable, minus
from sqlpolicy.grants.rows.limits import COMMANDS
from sqlpolicy.lint.review.causes import Causes
from sqlpolicy.lint.review.memberships import acting_rights
from sqlpolicy.lint.review.row_security import row_condition
from sqlpolicy.policy.checker import Caller, Checker
from sqlpolicy.policy.migrations.supabase_api import API_ROLES
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.roles import ImportedRoles

_PLATFORM_GRANTEES = (*API_ROLES, "service_role")


class SchemaAccess:
    """A policy's schema with its grants. `access(role)` is cached."""

    def __init__(self, policy: PolicyFile, builtins: Iterable[Securable] = ()) -> None:
        self.policy = policy
        self.catalog = policy.checker.roles.catalog
        self.changes = policy.changes
        self._granted_roles: dict[str, list[str]] = {}
        if not self.catalog.dialect.is_postgres:  # A policy is loaded without MySQL's GRANTs.
            loader = actual_grants.from_build(policy.build.tolerant()).loader
            self.catalog = loader.catalog.fork()
            self._granted_roles = _granted_roles(loader)
            for name in policy.checker.roles.names:
                if not self.catalog.find(Role, NO_PARENT, name):
                    self.catalog.put(Role(oid=self.catalog.new_oid(), name=name))
            self.changes = ChangeLog(self.catalog.last_change, partial(self.catalog.get, Object))
        self.inventory = Inventory(self.catalog, builtins)
        api_roles = API_ROLES if policy.build.supabase_api else ()
        self.roles = list(dict.fromkeys([*policy.checker.roles.names, *filter(self.role, api_roles)]))
        """The roles of the policy, and those that anyone can act as through Supabase's API."""
        self._checker = Checker(ImportedRoles(self.catalog, None))
        self._causes = Causes(self.catalog, self.changes)
        self.access = cache(self._access)

    def role(self, name: str) -> Role | None:
        return self.catalog.find(Role, NO_PARENT, name)

    def acting_roles(self, name: str) -> list[str]:
        """Return the role and each one that it can become with SET ROLE, or nothing if the schema lacks it."""
        record = self.role(name)
        if not record:
            return []
        if self.catalog.dialect.is_postgres:
            return [rights.name for rights in acting_rights(self.catalog, record) if rights.name]
        # An account's full name, such as `app@%`, may be a second role, which is a member of the first.
        aliases = (alias.name for alias in self.catalog.all(Role) if record.oid in alias.member_of)
        return [name, *(role for account in (name, *aliases) for role in self._granted_roles.get(account, ()))]

    def caller(self, role: str) -> Caller:
        return self._checker.caller(role)

    def _access(self, role: str) -> Access:
        return self.inventory.access(self.caller(role).settings.rights)

    def effective_access(self, role: str) -> Access:
        """Return the privileges with which the role can do something.

        That leaves out objects that it cannot name, commands that no row policy lets through, and `idle_defaults`.
        """
        rights = self.caller(role).settings.rights
        return {
            (securable, privilege): coverage
            for (securable, privilege), coverage in minus(self.access(role), self.idle_defaults(role)).items()
            if not (db_object := self.inventory.objects.get(securable))
            or (can_name(rights, db_object) and not has_no_rows(rights, db_object, privilege))
        }

    def platform_defaults(self, role: str) -> Access:
        """Return the privileges on tables and sequences that a role has from Supabase, and not from the project."""
        record = self.role(role)
        if not self.policy.build.supabase_api or not record or role not in _PLATFORM_GRANTEES:
            return {}

        return {
            (securable, privilege): coverage
            for (securable, privilege), coverage in self.access(role).items()
            if isinstance(table := self.inventory.objects.get(securable), Relation)
            and record.oid in table.acl.holders.get(privilege, ())
            and self._causes.is_platform_grant(table, record.oid, privilege)
        }

    def is_platform_role(self, name: str) -> bool:
        """Whether it is one of Supabase's own roles, to which the project's files grant nothing on a table."""
        record = self.role(name)
        if not record or name in API_ROLES or not is_from_platform(self.catalog, record):
            return False
        return all(
            self._causes.is_platform_grant(table, record.oid, grant.privilege)
            for table in self.inventory.objects.values()
            if isinstance(table, Relation)
            for grant in table.acl.grants
            if grant.grantee == record.oid
        )

    def idle_defaults(self, role: str) -> Access:
        """Return Supabase's default privileges that its API cannot use: those on sequences, TRUNCATE and the like."""
        return {
            (securable, privilege): coverage
            for (securable, privilege), coverage in self.platform_defaults(role).items()
            if securable.kind == "sequence" or not self._can_run(privilege, self.inventory.objects[securable])
        }

    def _can_run(self, command: str, relation: Object) -> bool:
        """Whether it is a command of the API that works on this kind of relation."""
        view = relation.view if isinstance(relation, Relation) else None
        if command == "SELECT" or command not in COMMANDS or not view:
            return command in COMMANDS
        has_reactions = any(self.catalog.parts(kind, relation.oid) for kind in (Trigger, Rule))
        return relation.noun == "view" and bool(view.updatable or view.analysis.problems or has_reactions)

    def limited_defaults(self, role: str, inventory: Inventory) -> Access:
        """Return Supabase's default privileges that row security limits in the database with this inventory."""
        record = inventory.catalog.find(Role, NO_PARENT, role)
        rights = Rights(inventory.catalog, [record] if record else [])
        return {
            (securable, privilege): coverage
            for (securable, privilege), coverage in self.platform_defaults(role).items()
            if (table := inventory.objects.get(securable))
            and (
                is_from_platform(self.catalog, self.inventory.objects[securable])
                or _limits_rows(rights, table, privilege)
            )
        }

    def unintended_defaults(self, role: str) -> Access:
        """Return Supabase's default privileges that nothing in the schema shows to be meant for an API role.

        Those are the idle ones, those for which no row policy lets a row through, and writes without row security.
        """
        unintended = self.idle_defaults(role)
        rights = self.caller(role).settings.rights if role in API_ROLES and self.role(role) else None
        for (securable, privilege), coverage in self.platform_defaults(role).items() if rights else ():
            assert rights
            table = self.inventory.objects[securable]
            is_open_write = privilege != "SELECT" and row_policies(rights, table, privilege) is None
            if is_open_write or has_no_rows(rights, table, privilege):
                unintended[securable, privilege] = coverage
        return unintended


def _granted_roles(loader: SchemaLoader) -> dict[str, list[str]]:
    """Return the roles of each MySQL account that are not in effect until SET ROLE."""
    from sqlpolicy.analysis.generic.loader import GenericLoader

    grantees = loader.grant_tables.grantees if isinstance(loader, GenericLoader) and loader.grant_tables else {}
    return {
        f"{account.user}@{account.host}": sorted(f"{role.user}@{role.host}" for role in grantee.roles - grantee.active)
        for account, grantee in grantees.items()
    }


def _limits_rows(rights: Rights, table: Object, command: str) -> bool:
    """A `security_invoker` view gives only what the role has on its tables."""
    if row_policies(rights, table, command) is None:
        return isinstance(table, Relation) and table.view is not None and table.view.invoker
    assert isinstance(table, Relation)
    return row_condition(rights.catalog, rights, table, command, new_row=command == "INSERT") != TRUE


def can_name(rights: Rights, db_object: Object) -> bool:
    """Whether the role may look into the object's schema. An operator or a cast is another name for its function."""
    catalog = rights.catalog
    schema = catalog.get(Schema, db_object.parent)
    if not schema or not catalog.dialect.is_postgres or rights.has("USAGE", schema):
        return True
    callers = catalog.dependents(Object, db_object.oid) if isinstance(db_object, Routine) else []
    return any(isinstance(caller, Operator | Conversion) and can_name(rights, caller) for caller in callers)


def row_policies(rights: Rights, table: Object, command: str) -> list[RowPolicy] | None:
    """Return the row policies that apply to the role's command, or None if it is not subject to row security."""
    if not isinstance(table, Relation) or command not in COMMANDS:
        return None
    if not table.row_security or rights.bypasses_row_security(table):
        return None
    policies = rights.catalog.parts(RowPolicy, table.oid)
    return [policy for policy in policies if policy.command in ("ALL", command) and rights.is_subject_of(policy.roles)]


def has_no_rows(rights: Rights, table: Object, command: str) -> bool:
    """Whether row security lets no row through for the role's command, whatever the rows and the session."""
    if not isinstance(table, Relation) or not table.row_security or command not in COMMANDS:
        return False
    return row_condition(rights.catalog, rights, table, command, new_row=command == "INSERT") == FALSE
