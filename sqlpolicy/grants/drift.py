"""Compares a policy with the actual grants, and words the result, for `sqlpolicy drift`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import product

from sqlpolicy.analysis.loader import Gap
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.live.source import HEADING, is_address
from sqlpolicy.catalog.objects import NO_PARENT, Column, Object, Relation, Role
from sqlpolicy.catalog.provided import is_provided
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.grants import actual_grants, exporting, schema_drift
from sqlpolicy.grants.access import Access, in_order
from sqlpolicy.grants.actual_grants import ActualGrants
from sqlpolicy.grants.enforcing import Enforcer
from sqlpolicy.grants.rows.limits import COMMANDS, condition_text, on_one_line
from sqlpolicy.grants.rows.policy_writer import TablePlan
from sqlpolicy.grants.schema_drift import SchemaDifference
from sqlpolicy.paths import absolute
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.records import FrozenRecord
from sqlpolicy.text import display_path, read_text
from sqlpolicy.wording import join_words

_MOST_NOTES = 20


class AbsentRole(FrozenRecord, frozen=True):
    """A role of the policy that the database lacks. `difference` is `absent`."""

    role: str
    difference: str
    text: str


class PrivilegeDifference(FrozenRecord, frozen=True):
    """A privilege on which the database and the policy disagree. `difference` is `extra` or `missing`."""

    role: str
    difference: str
    privilege: str
    kind: str
    object: str
    columns: list[str]
    whole: bool
    text: str


class Drift(FrozenRecord, frozen=True):
    gaps: list[Gap]
    differences: Sequence[AbsentRole | PrivilegeDifference | SchemaDifference]
    schema_differences: list[str]
    """The differences that the script does not remove, such as a table that only one side has."""
    script: str
    """The SQL that brings the grants in line with the policy."""


def find_drift(policy: PolicyFile, location: str | None, *, ignore_rows: bool = False) -> Drift:
    """Compare with the file, folder or database URL at `location`, or else with the policy's own schema files."""
    if location and policy.empty.dialect.name == "duckdb" and is_address(location):
        return _find_schema_drift(policy, location)
    actual = _read_grants(policy, location)
    gaps = list(actual.gaps)  # Planning the script may add to them.
    enforcer = exporting.enforcer(policy, actual, ignore_rows=ignore_rows)
    enforcer.withhold()
    enforcer.tolerated = _tolerated_defaults(policy, enforcer)
    schema_differences = [*_object_differences(enforcer), *_role_differences(enforcer)]
    if location:
        schema_differences += _row_policy_differences(enforcer)
    differences = list(_grant_differences(enforcer))
    differences += _changed_functions(enforcer) if location else ()
    before = actual.loader.snapshot().catalog
    if differences or enforcer.has_conditions:
        enforcer.plan()
    plans = exporting.plan_rows(enforcer)
    row_differences = list(_row_differences(enforcer, before, plans))
    differences += (difference for _, difference in row_differences)
    differing = {plan.table for plan, _ in row_differences}
    script = enforcer.script
    script.statements += exporting.enforce_rows(enforcer, [plan for plan in plans if plan.table in differing])
    if not differences:
        return Drift(gaps, [], schema_differences + [f"not enforced: {text}" for text in enforcer.unenforced], "")
    script.notes[:0] = [difference.text for difference in differences]
    script.is_transaction = actual.catalog.dialect.is_postgres
    enforcer.finish()
    return Drift(gaps, differences, schema_differences, script.text())


def _find_schema_drift(policy: PolicyFile, location: str) -> Drift:
    """Compare a DuckDB file with the policy's schema. No script can mend that, so the script has only comments."""
    actual = actual_grants.from_database(location)
    if actual.catalog.dialect.name != "duckdb":
        raise SqlPolicyError(f"the policy is for DuckDB, and the database is {actual.catalog.dialect.title}")
    differences = list(schema_drift.differences(policy.checker.roles.catalog, actual.catalog))
    script = "".join(f"-- {on_one_line(difference.text)}\n" for difference in differences)
    return Drift(actual.gaps, differences, [], script)


def _tolerated_defaults(policy: PolicyFile, enforcer: Enforcer) -> dict[str, Access]:
    """Return Supabase's default privileges that do no harm, unless the policy limits the role to some columns."""
    if not policy.build.supabase_api:
        return {}
    from sqlpolicy.grants.schema_access import SchemaAccess

    schema = SchemaAccess(policy)
    return {
        role: {
            permission: enforcer.inventory.whole(*permission)
            for permission in schema.idle_defaults(role) | schema.limited_defaults(role, enforcer.inventory)
            if permission[0] in enforcer.inventory.objects and permission not in enforcer.policy_access.access(role)
        }
        for role in enforcer.names
    }


def _changed_functions(enforcer: Enforcer) -> Iterator[PrivilegeDifference]:
    """Yield the functions that a condition calls, and whose code in the database is not that of the schema files."""
    declared = enforcer.policy_access
    catalog = declared.catalog
    if not enforcer.has_conditions or not catalog.dialect.is_postgres:
        return
    from sqlpolicy.grants.rows.comparing import RowComparison
    from sqlpolicy.grants.rows.policy_sql import policy_sql

    comparison = RowComparison(enforcer.actual.loader.snapshot().catalog, catalog)
    context = declared.roles.context
    for role in enforcer.names:
        conditions = (condition for conditions in declared.limits(role).conditions.values() for condition in conditions)
        known = dict.fromkeys(condition for condition in conditions if context.keys() >= set(condition.names))
        for routine in dict.fromkeys(
            routine for condition in known for routine in policy_sql(catalog, condition, context, "").routines
        ):
            is_own = routine.code and not routine.declared and not is_provided(catalog, routine)
            if is_own and not comparison.means_the_same(role, routine):
                text = f"the rows of {role} depend on {catalog.describe(routine)}, which is not as in the schema"
                enforcer.unenforced.append(f"{catalog.describe(routine)} must be created again from the schema files")
                yield PrivilegeDifference(role, "extra", "ROWS", "function", catalog.spell(routine), [], True, text)


def _row_differences(
    enforcer: Enforcer, before: Catalog, plans: list[TablePlan]
) -> Iterator[tuple[TablePlan, PrivilegeDifference]]:
    """Compare the rows that each role reaches with those that it would reach after the plans."""
    if not plans:
        return
    from sqlpolicy.grants.rows.comparing import RowComparison

    after = enforcer.actual.catalog
    comparisons = {"extra": RowComparison(before, after), "missing": RowComparison(after, before)}
    for plan, role, (kind, comparison) in product(plans, enforcer.names, comparisons.items()):
        for relation in dict.fromkeys([plan.table, *plan.view_users.get(role, ())]):
            commands = [command for command in COMMANDS if (plan.table, command) in enforcer.wanted[role]]
            if relation != plan.table:
                commands = ["SELECT"]
            if not before.find(Role, NO_PARENT, role):
                differing = commands if kind == "missing" and role in plan.roles else []
            else:
                differing = [command for command in commands if not comparison.compare(role, relation, command).holds]
            if not differing:
                continue
            name = enforcer.inventory.spell(plan.table)
            way = (
                f"for {join_words(differing)}"
                if relation == plan.table
                else f"through view {enforcer.inventory.spell(relation)}"
            )
            conditions = enforcer.policy_access.limits(role).conditions.get(plan.table)
            wanted = f"those where {on_one_line(condition_text(conditions))}" if conditions else "all of them"
            verb = "gets more" if kind == "extra" else "gets fewer"
            text = f"{role} {verb} rows of {name} {way} than the policy gives, which is {wanted}"
            yield plan, PrivilegeDifference(role, kind, "ROWS", "table", name, [], True, text)


def _row_policy_differences(enforcer: Enforcer) -> Iterator[str]:
    """Describe the tables without `rows` whose row policies let more through in the database than in the schema."""
    from sqlpolicy.grants.rows.comparing import RowComparison

    declared = enforcer.policy_access
    protected = [
        securable for securable, table in declared.inventory.objects.items() if getattr(table, "row_security", False)
    ]
    comparison = RowComparison(enforcer.actual.catalog, declared.catalog) if protected else None
    for table, role in product(protected, enforcer.names):
        assert comparison
        commands = [command for command in COMMANDS if (table, command) in enforcer.wanted[role]]
        outcomes = (comparison.compare(role, table, command) for command in commands)
        if table not in declared.limits(role).conditions and any(outcome.example is not None for outcome in outcomes):
            yield f"the row policies of {declared.inventory.spell(table)} give {role} more rows than in the schema"


def _read_grants(policy: PolicyFile, location: str | None) -> ActualGrants:
    dialect = policy.empty.dialect
    actual_grants.require_grants(dialect)
    if location is None:
        for path in policy.files:
            if read_text(path).startswith(HEADING.strip()):
                raise SqlPolicyError(
                    f"{display_path(path)} is a snapshot without grants; name the database with --from"
                )
        return exporting.as_built(policy)
    if not is_address(location):
        return actual_grants.from_files(policy.empty, dict.fromkeys(actual_grants.files_at(absolute(location)), ()))
    actual = actual_grants.from_database(location)
    actual_dialect = actual.catalog.dialect
    if actual_dialect.is_postgres != dialect.is_postgres or actual_dialect.name == "duckdb":
        raise SqlPolicyError(f"the policy is for {dialect.title}, and the database is {actual_dialect.title}")
    if policy.checker.roles.catalog.dialect.default_schema != actual_dialect.default_schema:
        raise SqlPolicyError(
            f"the policy is not about the database {actual_dialect.default_schema}; set `database` in it"
        )
    return actual


def _grant_differences(enforcer: Enforcer) -> Iterator[AbsentRole | PrivilegeDifference]:
    inventory = enforcer.inventory
    for role, kind, access in enforcer.differences():
        if kind == "absent":
            yield AbsentRole(role, kind, f"{role} does not exist")
        for securable, privilege, coverage in in_order(access):
            grant = inventory.describe(securable, privilege, coverage)
            text = f"{role} has {grant}, which the policy does not give" if kind == "extra" else f"{role} lacks {grant}"
            name = inventory.spell(securable)
            columns = inventory.columns(securable, coverage.columns)
            yield PrivilegeDifference(role, kind, privilege, securable.kind, name, columns, coverage.whole, text)


def _object_differences(enforcer: Enforcer) -> Iterator[str]:
    """Describe the objects and columns that only one side has, and the views and row security that differ."""
    for side, securable, columns in enforcer.unshared_objects():
        name = f"{securable.kind} {enforcer.inventory.spell(securable)}"
        if columns:
            name = f"{join_words(columns)} in {name}"
        yield f"only the {side} has {name}"
    confined = {table for role in enforcer.names for table in enforcer.policy_access.limits(role).conditions}
    for securable, db_object in enforcer.inventory.objects.items():
        declared = enforcer.policy_access.inventory.objects.get(securable)
        if not declared or declared is db_object or securable in confined:
            continue
        if _exposure(db_object) != _exposure(declared):
            yield f"the query or row security of {enforcer.inventory.spell(securable)} is not as in the schema"


def _exposure(db_object: Object) -> tuple[object, ...]:
    """Return whether a relation has row security, and the columns that it reads if it is a view."""
    if not isinstance(db_object, Relation):
        return ()
    needs = db_object.view.analysis.needs if db_object.view else ()
    columns = {(need.target.name, need.column.name) for need in needs if isinstance(need.column, Column)}
    return db_object.row_security, columns


def _role_differences(enforcer: Enforcer) -> Iterator[str]:
    """Describe the attributes and memberships with which a role could get around its grants."""
    for role in filter(None, map(enforcer.role, enforcer.names)):
        attributes = role.attributes & {"bypassrls", "createrole"}
        if declared := enforcer.policy_access.catalog.find(Role, NO_PARENT, role.name):
            attributes -= declared.attributes
        for attribute in sorted(attributes):
            yield f"{role.name} has {attribute.upper()}, which the schema does not give it"
        for oid in role.member_of:
            parent = enforcer.actual.catalog.get(Role, oid)
            if parent and "superuser" in parent.attributes:
                yield f"{role.name} may become the superuser {parent.name}"


def notes(drift: Drift) -> Iterator[str]:
    """Yield the first differences in the schema, and a count of the others."""
    yield from drift.schema_differences[:_MOST_NOTES]
    if len(drift.schema_differences) > _MOST_NOTES:
        yield f"and {len(drift.schema_differences) - _MOST_NOTES} more"


def as_text(drift: Drift) -> str:
    return drift.script or "-- No drift.\n"


def as_json(drift: Drift) -> dict[str, object]:
    return {
        "differences": list(map(asdict, drift.differences)),
        "schema": drift.schema_differences,
        "script": drift.script,
    }
