"""The grants that dbt itself makes on its models, as `diff`, `drift` and `export` see them."""

from collections.abc import Iterator
from dataclasses import replace

from sqlpolicy.catalog.acl import PUBLIC, Grant
from sqlpolicy.catalog.objects import NO_PARENT, Relation, Role, Schema
from sqlpolicy.grants.access import Access, securable_for
from sqlpolicy.grants.actual_grants import ActualGrants
from sqlpolicy.grants.policy_access import PolicyAccess
from sqlpolicy.policy.policy_file import PolicyFile


def access_by_dbt(policy_access: PolicyAccess, role: str) -> Access:
    """Return what dbt grants to a role of the policy, to the roles that it inherits from, and to PUBLIC."""
    roles = policy_access.roles
    grantees = roles.with_ancestors([role]) if role in roles.roles else []
    access: Access = {}
    for grant in (grant for models in policy_access.policy.dbt_models for grant in models.grants):
        if grant.is_to_public or grant.role_in(roles) in grantees:
            securable = securable_for(roles.catalog, roles.catalog.existing(Relation, grant.oid))
            assert securable
            access[securable, grant.privilege] = policy_access.inventory.whole(securable, grant.privilege)
    return access


def grants_to_others(policy: PolicyFile) -> Iterator[tuple[str, tuple[str, str, str]]]:
    """Yield each grantee that is no role of the policy, with a table, no column and a privilege."""
    roles = policy.checker.roles
    for grant in (grant for models in policy.dbt_models for grant in models.grants):
        if not (grant.is_to_public or grant.role_in(roles)):
            yield grant.grantee, (roles.catalog.spell(roles.catalog.existing(Relation, grant.oid)), "", grant.privilege)


def apply_dbt_grants(policy: PolicyFile, actual: ActualGrants) -> None:
    """Give PUBLIC and the roles that a PostgreSQL database has what dbt grants them when it runs."""
    declared = policy.checker.roles
    for grant in (grant for models in policy.dbt_models for grant in models.grants):
        model = declared.catalog.existing(Relation, grant.oid)
        schema = actual.catalog.find(Schema, NO_PARENT, declared.catalog.existing(Schema, model.parent).name)
        table = actual.catalog.find(Relation, schema.oid, model.name) if schema else None
        role = actual.catalog.find(Role, NO_PARENT, grant.role_in(declared) or "")
        if table and (role or grant.is_to_public):
            granted = Grant(role.oid if role and not grant.is_to_public else PUBLIC, grant.privilege)
            actual.loader.put(replace(table, acl=table.acl.plus([granted])))
