"""The effective access that a policy file gives each of its roles."""

from collections.abc import Iterable, Iterator
from functools import cache

from sqlpolicy.catalog.needs import AGGREGATE
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.grants.access import Access, Coverage, Inventory, Securable, securable_for
from sqlpolicy.grants.rows.limits import Limits, limits_of
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.effective_grants import DeclaredRights, effective_grants
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.rows.expressions import PolicyExpression


def declared_roles(policy: PolicyFile) -> DeclaredRoles:
    roles = policy.checker.roles
    assert isinstance(roles, DeclaredRoles)
    return roles


def mentioned_builtins(policy: PolicyFile) -> Iterator[Securable]:
    """Yield the server's built-in objects that the policy grants or denies a privilege on."""
    roles = declared_roles(policy)
    targets = {entry.target for role in roles.roles.values() for entry in (*role.grants, *role.denials)}
    return filter(None, (securable_for(roles.catalog, target) for target in targets if target.oid < FIRST_USER_OID))


def default_access(inventory: Inventory) -> Access:
    """Return the privileges of a role that is granted nothing."""
    catalog = inventory.catalog
    return inventory.access(DeclaredRights(catalog, [effective_grants(catalog, (), (), ())], (), ()))


class PolicyAccess:
    """A policy with its objects and roles. `access(role)` and `limits(role)` are cached."""

    def __init__(self, policy: PolicyFile, builtins: Iterable[Securable] = (), *, ignore_rows: bool = False) -> None:
        """With `ignore_rows`, the roles have their masks, but no conditions."""
        self.policy = policy
        self.roles = declared_roles(policy)
        self.catalog = self.roles.catalog
        self.inventory = Inventory(self.catalog, [*mentioned_builtins(policy), *builtins])
        self.access = cache(self._access)
        self.limits = cache(self._limits)
        self._ignores_rows = ignore_rows

    def rights(self, role: str) -> Rights:
        return self.policy.checker.caller(role).settings.rights

    def _access(self, role: str) -> Access:
        return self.inventory.access(self.rights(role))

    def _limits(self, role: str) -> Limits:
        limits = limits_of(self.policy.checker.caller(role))
        return Limits(masks=limits.masks) if self._ignores_rows else limits

    def usable_masks(self, role: str, table: Securable) -> dict[str, PolicyExpression]:
        """Return the masks through which the role may read columns of the table, under `confine`."""
        rules = self.policy.checker.caller(role).rows
        relation = self.inventory.objects.get(table)
        if not rules or not isinstance(relation, Relation):
            return {}
        masks = self.limits(role).masks.get(table, {})
        return {name: mask for name, mask in masks.items() if rules.may_name_masked(relation, relation.by_name[name])}

    def aggregates(self, role: str) -> Access:
        """Return the columns that the role may aggregate. No database has that privilege, so `access` leaves it out."""
        rights = self.rights(role)
        lineage = (self.roles.roles[name] for name in self.roles.with_ancestors([role]))
        access: Access = {}
        for table in {
            grant.target for declared in lineage for grant in declared.grants if grant.privilege == AGGREGATE
        }:
            securable = securable_for(self.catalog, table)
            assert securable and isinstance(table, Relation)
            if names := frozenset(
                column.name for column in table.columns if rights.has_column(AGGREGATE, table, column)
            ):
                access[securable, AGGREGATE] = Coverage(False, names)
        return access

    def parents_first(self) -> list[str]:
        """Return the names of the roles, each after the roles that it inherits from."""
        return sorted(self.roles.roles, key=lambda name: len(self.roles.with_ancestors([name])))
