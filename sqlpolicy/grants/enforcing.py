"""Plans the statements that bring a database's grants in line with a policy.

Each step is applied to a copy of the database's catalog, so that the next step sees its effect.
"""

from collections.abc import Iterable, Sequence
from copy import copy

from sqlpolicy.catalog.history import HistorySchema, HistoryTable
from sqlpolicy.catalog.needs import MEMBER, OWN
from sqlpolicy.catalog.objects import NO_PARENT, Relation, Role
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.grants.access import (
    Access,
    Coverage,
    Inventory,
    Securable,
    in_order,
    minus,
    securable_for,
    uncovered,
    union,
)
from sqlpolicy.grants.actual_grants import ActualGrants, changed_builtins
from sqlpolicy.grants.policy_access import PolicyAccess, default_access, mentioned_builtins
from sqlpolicy.grants.rows import managed
from sqlpolicy.grants.rows.withholding import Withholder
from sqlpolicy.grants.statements import Script, grant_clauses
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.wording import join_words

_ROWS_SCHEMA = Securable("schema", (managed.SCHEMA,))


class Enforcer:
    """The part of the planning that PostgreSQL and MySQL share. `wanted` has the access that each role should have."""

    def __init__(self, policy: PolicyFile, actual: ActualGrants, *, ignore_rows: bool = False) -> None:
        self.actual = actual
        self.builtins = [*mentioned_builtins(policy), *changed_builtins(actual.catalog)]
        self.policy_access = PolicyAccess(policy, self.builtins, ignore_rows=ignore_rows)
        self.names = self.policy_access.parents_first()
        self.script = Script()
        self._reread_catalog()
        known = self.policy_access.inventory.objects
        defaults = {} if self.inventory.objects.keys() <= known.keys() else default_access(self.inventory)
        self._defaults_on_unknown_objects = {
            permission: coverage for permission, coverage in defaults.items() if permission[0] not in known
        }
        self.wanted = {name: self._wanted_access(name) for name in self.names}
        self.tolerated: dict[str, Access] = {}
        """The privileges that each role may have, though the policy does not give them."""
        self.unenforced: list[str] = []
        """What the policy says and the script does not bring about."""
        self.has_conditions = any(self.policy_access.limits(name).conditions for name in self.names)

    def withhold(self) -> None:
        """Take out of `wanted` what would give a role more than its `rows` and `masks`."""
        withholder = Withholder(self.policy_access, self.inventory, self.wanted)
        for name in filter(self.policy_access.limits, self.names):
            for access, reason in list(withholder.withheld(name)):
                self.wanted[name] = minus(self.wanted[name], access)
                self.unenforced.append(f"{name} is not granted {join_words(self.describe(access))}: {reason}")

    def starting_over(self) -> "Enforcer":
        """Return a planner with the same goal and an empty script, for the catalog as it is now."""
        other = copy(self)
        other.script = Script()
        other._reread_catalog()
        return other

    def _reread_catalog(self) -> None:
        self.inventory = Inventory(self.actual.catalog, self.builtins)
        self._current_access: dict[int, Access] = {}

    def _wanted_access(self, name: str) -> Access:
        """Return the policy's access for a role, limited to the objects and columns that the database has.

        On an object that the policy does not know, the role keeps the privileges that every role starts with.
        """
        inventory = self.inventory
        wanted: Access = {}
        for permission, coverage in self.policy_access.access(name).items():
            securable, privilege = permission
            if securable in inventory.predefined_roles:
                wanted[permission] = coverage
            elif self._database_supports(securable, privilege) and securable != _ROWS_SCHEMA:
                whole = inventory.whole(securable, privilege)
                if coverage.whole:
                    wanted[permission] = whole
                elif coverage.columns <= whole.columns:
                    wanted[permission] = coverage
                elif columns := frozenset(name for name in coverage.columns if inventory.has_column(securable, name)):
                    wanted[permission] = Coverage(False, columns)
        declared = self.policy_access.inventory
        # A policy for a server before PostgreSQL 17 cannot name MAINTAIN, but its `all` is meant to include it.
        if inventory.catalog.version >= 17 > declared.catalog.version:
            rights = self.policy_access.rights(name)
            for securable in inventory.objects:
                table = declared.objects.get(securable)
                if securable.kind == "table" and table and rights.has("MAINTAIN", table):
                    wanted[securable, "MAINTAIN"] = inventory.whole(securable, "MAINTAIN")
        return wanted | self._defaults_on_unknown_objects

    def _database_supports(self, securable: Securable, privilege: str) -> bool:
        """Whether the database has the object, and knows this privilege on it."""
        if securable not in self.inventory.objects:
            return False
        if privilege == OWN:
            return self.inventory.catalog.dialect.is_postgres
        return privilege in self.inventory.privileges(securable)

    def role(self, name: str) -> Role | None:
        """Return the database's role of this name, if there is one."""
        return self.actual.catalog.find(Role, NO_PARENT, name)

    def current_access(self, role: Role | None) -> Access:
        """Return the access that a role has after the steps so far. For None, return that of PUBLIC."""
        oid = role.oid if role else 0
        if oid not in self._current_access:
            self._current_access[oid] = self.inventory.access(Rights(self.actual.catalog, [role] if role else []))
        return self._current_access[oid]

    def extra(self, name: str) -> Access:
        extra = uncovered(self.current_access(self.role(name)), self.wanted[name])
        extra = uncovered(extra, self.tolerated.get(name, {}))
        for securable, privilege in list(extra):
            if privilege == OWN and (self._table_of_sequence(securable), OWN) in self.wanted[name]:
                del extra[securable, privilege]  # PostgreSQL lets no other role than the table's owner own it.
        return extra

    def _table_of_sequence(self, securable: Securable) -> Securable | None:
        """Return the table that a sequence belongs to, as that of a serial column does."""
        sequence = self.inventory.objects.get(securable)
        if not (isinstance(sequence, Relation) and sequence.owned_by):
            return None
        catalog = self.inventory.catalog
        return securable_for(catalog, catalog.existing(Relation, sequence.owned_by[0]))

    def missing(self, name: str) -> Access:
        return uncovered(self.wanted[name], self.current_access(self.role(name)))

    def differences(self) -> list[tuple[str, str, Access]]:
        """List the differences from the policy, each as a role, `absent`, `extra` or `missing`, and the privileges."""
        differences: list[tuple[str, str, Access]] = []
        for name in self.policy_access.roles.roles:
            if not self.role(name):
                differences.append((name, "absent", {}))
                continue
            if extra := self.extra(name):
                differences.append((name, "extra", extra))
            if missing := self.missing(name):
                differences.append((name, "missing", missing))
        return differences

    def describe(self, access: Access) -> list[str]:
        return [self.inventory.describe(*grant) for grant in in_order(access)]

    def unshared_objects(self) -> Iterable[tuple[str, Securable, Sequence[str]]]:
        """Yield what only one side has: `database` or `policy`, an object, and its columns if only those differ."""
        declared = self.policy_access.inventory
        for side, inventory, other in (("database", self.inventory, declared), ("policy", declared, self.inventory)):
            objects = inventory.objects.items()
            for securable in sorted(name for name, db_object in objects if other.objects.get(name) is not db_object):
                if securable == _ROWS_SCHEMA:
                    continue
                if isinstance(declared.objects.get(securable), HistoryTable | HistorySchema):
                    continue  # Whether the migration tool has run is no difference in the schema.
                if securable not in other.objects:
                    is_only_listed = securable.kind == "function" and getattr(
                        inventory.objects[securable], "declared", False
                    )
                    if not is_only_listed:
                        yield side, securable, ()
                elif columns := inventory.whole(securable, "SELECT").columns - other.whole(securable, "SELECT").columns:
                    yield side, securable, inventory.columns(securable, columns)

    def run(self, statements: Iterable[str]) -> None:
        """Add statements to the script, and apply them to the copy of the catalog."""
        if distinct := list(dict.fromkeys(statements)):
            self.actual.run(distinct)
            self.script.statements += distinct
            self._reread_catalog()

    def spell_role(self, name: str) -> str:
        raise NotImplementedError

    def create_role(self, name: str) -> str:
        raise NotImplementedError

    def granting_parents(self, name: str) -> Iterable[str]:
        """Return the roles of the policy whose new grants this role inherits in the database."""
        return ()

    def missing_grants(self, name: str) -> Access:
        """Return what must be granted to a role, if its parents are granted what they lack too."""
        missing = uncovered(self.missing(name), union(self.wanted[parent] for parent in self.granting_parents(name)))
        wanted = self.wanted[name]
        return {
            permission: wanted[permission] if coverage.whole else coverage
            for permission, coverage in missing.items()
            if permission[1] not in (OWN, MEMBER)
        }

    def grant_statements(self, name: str, access: Access) -> list[str]:
        role = self.spell_role(name)
        return [f"GRANT {clause} TO {role}" for clause in grant_clauses(self.inventory, access)]

    def grant_missing(self) -> None:
        self.run(grant for name in self.names for grant in self.grant_statements(name, self.missing_grants(name)))

    def apply_grants(self) -> None:
        """Bring the copy of the catalog up to date with the grants in the script, if `grant_missing` has not."""

    def plan(self) -> None:
        """Fill the script with the statements that remove the differences."""
        raise NotImplementedError

    def finish(self) -> bool:
        """Add a note for each difference that no statement could remove. Return whether there is none."""
        remaining = self.differences()
        for name, kind, access in remaining:
            verb = "keeps" if kind == "extra" else "still lacks"
            self.script.notes += [f"NOT ENFORCED: {name} {verb} {description}" for description in self.describe(access)]
        self.script.notes += [f"NOT ENFORCED: {text}" for text in self.unenforced]
        return not remaining and not self.unenforced
