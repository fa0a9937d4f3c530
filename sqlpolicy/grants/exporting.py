"""The script that enforces a policy on a database that has been built from its schema."""

from dataclasses import replace
from functools import cache

from sqlpolicy.catalog.acl import OWNER, Acl
from sqlpolicy.catalog.catalog import with_changes
from sqlpolicy.catalog.history import HistorySchema, HistoryTable
from sqlpolicy.catalog.objects import NO_PARENT, Relation, Role, Routine, Schema
from sqlpolicy.catalog.rights import has_column_grants
from sqlpolicy.grants import actual_grants
from sqlpolicy.grants.actual_grants import ActualGrants
from sqlpolicy.grants.dbt_grants import apply_dbt_grants
from sqlpolicy.grants.enforcing import Enforcer
from sqlpolicy.grants.postgres_plan import PostgresEnforcer
from sqlpolicy.grants.rows.policy_writer import TablePlan, statements_of
from sqlpolicy.grants.statements import Script
from sqlpolicy.policy.listed_tables import with_columns
from sqlpolicy.policy.policy_file import PolicyFile


def enforcer(policy: PolicyFile, actual: ActualGrants, *, ignore_rows: bool = False) -> Enforcer:
    """Return the planner for the database's dialect."""
    if actual.catalog.dialect.is_postgres:
        return PostgresEnforcer(policy, actual, ignore_rows=ignore_rows)
    from sqlpolicy.grants.mysql_plan import MysqlEnforcer

    return MysqlEnforcer(policy, actual, ignore_rows=ignore_rows)


def as_built(policy: PolicyFile) -> ActualGrants:
    """Return the grants of a database built from the policy's schema files, with the objects that it only lists."""
    actual_grants.require_grants(policy.empty.dialect)
    actual = actual_grants.from_build(policy.build)
    catalog = policy.checker.roles.catalog
    for kind in (Relation, Routine):
        for db_object in catalog.all(kind):
            if actual.catalog.get(kind, db_object.oid) is db_object:
                continue
            schema = catalog.existing(Schema, db_object.parent)
            is_listed = db_object.declared if isinstance(db_object, Routine) else db_object.noun == "table"
            if isinstance(db_object, HistoryTable):
                is_listed = _names_history_table(policy, db_object, schema)
            built_schema = actual.catalog.find(Schema, NO_PARENT, schema.name)
            built = actual.catalog.find(kind, built_schema.oid, db_object.name) if built_schema else None
            if isinstance(built, Relation) and isinstance(db_object, Relation):
                if db_object.is_model or db_object.has_unknown_columns:  # It may have more columns than the files show.
                    actual.loader.put(with_columns(built, db_object.columns))
            elif is_listed and not built:
                built_schema = built_schema or actual.loader.put(replace(schema, oid=actual.loader.edit().new_oid()))
                actual.loader.put(replace(db_object, oid=actual.loader.edit().new_oid(), parent=built_schema.oid))
    if policy.empty.dialect.is_postgres:
        apply_dbt_grants(policy, actual)
    actual.run(())
    return actual


def _names_history_table(policy: PolicyFile, table: HistoryTable, schema: Schema) -> bool:
    """Whether a grant names the table or its tool's schema. A mere `*` must not export a GRANT that may fail."""
    names = {table.name.lower(), schema.name.lower()} if isinstance(schema, HistorySchema) else {table.name.lower()}
    keys = (key for role in policy.document["roles"].values() if role for key in role.get("grants") or ())
    return any(part.strip('"`') in names for key in keys for part in key.lower().split("."))


def export(policy: PolicyFile, *, ignore_rows: bool = False) -> tuple[Script, bool]:
    """Return the script, and whether it enforces all of the policy.

    The script revokes what the schema files grant beyond the policy. In PostgreSQL it spells out every grant, even
    one that the files already make.
    """
    first = enforcer(policy, as_built(policy), ignore_rows=ignore_rows)
    first.withhold()
    first.plan()
    row_statements = enforce_rows(first, plan_rows(first))
    is_complete = first.finish()
    script = first.script
    if policy.empty.dialect.is_postgres:
        grants = _grants_in(script)
        if _remove_grants(first.actual, first.names):
            second = first.starting_over()
            second.plan()
            grants = _grants_in(second.script)
        non_grants = [statement for statement in script.statements if not statement.startswith("GRANT ")]
        script.statements = non_grants + grants
        script.statements += row_statements
        script.is_transaction = bool(row_statements)  # No role has a grant before the row policies hold.
    return script, is_complete


def _grants_in(script: Script) -> list[str]:
    return [statement for statement in script.statements if statement.startswith("GRANT ")]


def plan_rows(planned: Enforcer) -> list[TablePlan]:
    """Plan the row policies, once the grants are planned."""
    if not planned.has_conditions or not planned.actual.catalog.dialect.is_postgres:
        return []
    from sqlpolicy.grants.rows.row_policies import RowPolicyPlanner

    planned.apply_grants()
    return RowPolicyPlanner(planned).plan()


def enforce_rows(planned: Enforcer, plans: list[TablePlan]) -> list[str]:
    """Add the plans' notes to the script, with the ways around `rows` and `masks`. Return the plans' statements."""
    for plan in plans:
        planned.script.notes += plan.notes
        planned.unenforced += plan.unenforced
    for role in filter(planned.policy_access.limits, planned.names):
        from sqlpolicy.grants.rows.ways_around import WaysAround

        planned.unenforced += WaysAround(planned.policy_access).in_code(role)
    return statements_of(plans)


def _remove_grants(actual: ActualGrants, names: list[str]) -> bool:
    """Remove every grant and membership of the named roles from the catalog. Return whether there was any."""
    catalog = actual.loader.edit()
    revision = catalog.revision
    roles = [role for role in catalog.all(Role) if role.name in names]
    oids = {role.oid for role in roles}

    @cache
    def without_these_roles(acl: Acl, owner: int) -> Acl:
        grantees = oids | ({OWNER} if owner in oids else set())
        theirs = [grant for grant in acl.grants if grant.grantee in grantees]
        return acl.minus(theirs) if theirs else acl

    for role in roles:
        if role.member_of:
            catalog.put(replace(role, member_of={}))
    for db_object in (catalog.database, *catalog.all(Schema), *catalog.all(Routine), *catalog.all(Relation)):
        changes: dict[str, object] = {}
        if (acl := without_these_roles(db_object.acl, db_object.owner)) is not db_object.acl:
            changes["acl"] = acl
        if isinstance(db_object, Relation) and has_column_grants(db_object):
            changes["columns"] = tuple(
                column._replace(acl=without_these_roles(column.acl, db_object.owner)) for column in db_object.columns
            )
        if changes:
            catalog.put(with_changes(db_object, changes))
    return catalog.revision != revision
