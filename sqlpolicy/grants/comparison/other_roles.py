"""Finds the roles outside the policy to which a schema grants something anew. `diff` names them, and no more."""

from collections.abc import Hashable

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Relation, Role, RowPolicy
from sqlpolicy.catalog.provided import is_from_platform
from sqlpolicy.grants.dbt_grants import grants_to_others
from sqlpolicy.grants.indirect import own_objects
from sqlpolicy.policy.policy_file import PolicyFile


def other_roles(old: PolicyFile, new: PolicyFile) -> list[str]:
    compared = {*old.checker.roles.names, *new.checker.roles.names}
    before, after = (_grants_by_role(policy.checker.roles.catalog) for policy in (old, new))
    for policy, granted in ((old, before), (new, after)):
        for name, grant in grants_to_others(policy):
            granted.setdefault(name, set()).add(grant)
    return sorted(name for name in after.keys() - compared if after[name] - before.get(name, set()))


def _grants_by_role(catalog: Catalog) -> dict[str, set[Hashable]]:
    """Return what each of the project's own roles is granted directly, in a form that serves only to compare."""
    roles = {role.oid: role for role in own_objects(catalog, Role) if not is_from_platform(catalog, role)}
    granted: dict[str, set[Hashable]] = {}
    for role in roles.values():
        parents = filter(None, (catalog.get(Role, oid) for oid in role.member_of))
        granted[role.name] = {*(parent.name for parent in parents), *(role.attributes - {"inherit"})}
    for table in own_objects(catalog, Relation):
        for column, acl in (("", table.acl), *((column.name, column.acl) for column in table.columns)):
            for grant in acl.grants:
                if grant.grantee in roles:
                    granted[roles[grant.grantee].name].add((catalog.spell(table), column, grant.privilege))
    for policy in own_objects(catalog, RowPolicy):
        for oid in policy.roles.intersection(roles):
            granted[roles[oid].name].add((catalog.describe(policy), policy.using_text[0], policy.check_text[0]))
    return granted
