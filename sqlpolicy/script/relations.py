"""What reading or writing a relation sets off: its view query, row policies, rules, defaults and checks."""

from __future__ import annotations

from sqlpolicy import rules
from sqlpolicy.catalog import objects as o
from sqlpolicy.catalog.needs import Analysis, Extent, How, Use
from sqlpolicy.ddl import columns
from sqlpolicy.script.trail import Context, Trail


def follow(trail: Trail, use: Use, relation: o.Relation, context: Context) -> None:
    if relation.row_security:
        _row_security(trail, use, relation, context)
    if use.action in ("INSERT", "UPDATE", "DELETE", "TRUNCATE"):
        _write(trail, use, relation, context)
    elif relation.view and relation.kind == "view":
        _read_view(trail, use, relation.view, _within_view(trail, context, relation))
    elif relation.view and use.action == "REFRESH":
        as_owner = trail.inside(context, relation)._replace(checker=relation.owner, user=relation.owner)
        trail.include(relation.view.analysis, as_owner)


def _within_view(trail: Trail, context: Context, view: o.Relation) -> Context:
    # An invoker's view goes by the current role even from inside an owner's view.
    return trail.inside(context, view)._replace(checker=context.user if view.view and view.view.invoker else view.owner)


def _read_view(trail: Trail, use: Use, view: o.View, context: Context) -> None:
    trail.include(view.analysis, context)
    for oid in view.tables if use.action == "ROW LOCK" else ():
        table = trail.catalog.existing(o.Relation, oid)
        trail.require("UPDATE", table, Extent.ANY, context, How.ROW_LOCK)
        trail.pending.append((Use("ROW LOCK", table, context.at), context))


def _row_security(trail: Trail, use: Use, table: o.Relation, context: Context) -> None:
    rights = trail.rights(context.checker)
    if use.action in ("TRUNCATE", "REFRESH") or rights.bypasses_row_security(table):
        return
    name = trail.catalog.describe(table)
    if not trail.state.settings.row_security:
        trail.report(rules.STATEMENT_DENIED, f"row security applies to {name}, and row_security is off", context)
    command = "UPDATE" if use.action == "ROW LOCK" else use.action
    policies = [
        each
        for each in trail.catalog.parts(o.RowPolicy, table.oid)
        if each.command in ("ALL", command) and rights.is_subject_of(each.roles)
    ]
    # Restrictive policies are not even consulted unless a permissive one lets some rows through.
    if command != "INSERT" and any(each.permissive and each.analysis for each in policies):
        for policy in policies:
            trail.include(policy.analysis, trail.inside(context, policy))
    if use.action in ("INSERT", "UPDATE") and any(
        each.permissive and (each.check or each.analysis) for each in policies
    ):
        for policy in policies:
            trail.include(policy.check or policy.analysis, trail.inside(context, policy))
    elif command == "INSERT":
        trail.report(
            rules.STATEMENT_DENIED, f"{name} has row security, and no row policy lets this role insert", context
        )


def _write(trail: Trail, use: Use, table: o.Relation, context: Context) -> None:
    name = trail.catalog.describe(table)
    if table.oid < o.FIRST_USER_OID:
        trail.report(rules.UNANALYZABLE, f"a write to the system {name} is not followed", context)
        return
    if table.kind not in ("table", "foreign table", "view"):
        trail.report(rules.INVALID_STATEMENT, f"{name} cannot be written", context)
    if use.action == "TRUNCATE":
        return
    applied = [rule for rule in trail.catalog.parts(o.Rule, table.oid) if rule.command == use.action]
    for rule in applied:
        trail.include(rule.analysis, trail.inside(context, rule)._replace(checker=table.owner))
    if use.action != "DELETE":
        _new_row(trail, use, table, context)
    if not table.view or table.kind != "view":
        return
    if any(rule.replaces for rule in applied) or any(
        use.action in each.replaces for each in trail.catalog.parts(o.Trigger, table.oid)
    ):
        if use.action != "INSERT":  # the rows to change are found through the view
            trail.include(table.view.analysis, _within_view(trail, context, table))
    else:
        _write_through(trail, use, table, table.view, context)


def _write_through(trail: Trail, use: Use, table: o.Relation, view: o.View, outside: Context) -> None:
    context = _within_view(trail, outside, table)
    base = trail.catalog.get(o.Relation, view.base)
    defaults = {each.number for each in table.columns if each.default and use.action == "INSERT"}
    if not base or not view.base_columns.keys() >= use.assigned | defaults:
        trail.charge(Analysis(problems=view.analysis.problems), context)
        what = "these columns of " if base else ""
        trail.report(
            rules.INVALID_STATEMENT, f"{what}{trail.catalog.describe(table)} cannot be written through", outside
        )
        return
    trail.require(use.action, base, Extent.OBJECT if use.action == "DELETE" else Extent.ANY, context)
    for number in use.assigned:
        trail.require(use.action, base, base.by_number[view.base_columns[number]], context)
    given = frozenset(view.base_columns[number] for number in use.assigned | defaults)
    defaulted = frozenset(view.base_columns[n] for n in use.defaulted - defaults if use.action == "INSERT")
    trail.pending.append((Use(use.action, base, context.at, given, defaulted), context))
    # The view's own reads of its table are free unless the statement reads the view too. All else in it may run.
    analysis = view.analysis
    if not view.has_subquery:
        needs = [need for need in analysis.needs if need.target.oid != base.oid]
        analysis = Analysis(needs, [each for each in analysis.uses if each.target.oid != base.oid], analysis.problems)
    trail.include(analysis, context)


def _new_row(trail: Trail, use: Use, table: o.Relation, outside: Context) -> None:
    """Defaults, generated columns, checks and index expressions all run as the current role."""
    context = outside._replace(checker=outside.user)
    for column in table.columns:
        omitted = use.action == "INSERT" and column.number not in use.assigned
        if omitted or column.generated or column.number in use.defaulted:
            domain = trail.catalog.get(o.DataType, column.type.oid) if column.type and not column.type.array else None
            if default := column.default or (domain and domain.default):
                trail.include(
                    default,
                    trail.inside(
                        context,
                        f"the default of {trail.catalog.spell(table)}.{trail.catalog.dialect.quote(column.name)}",
                    ),
                )
        if (use.action == "INSERT" or column.number in use.assigned) and table.kind != "view":
            trail.check_value(column.type, context)
    for member in _relatives(trail, table, use.action):
        parts: list[o.Constraint | o.Index] = [*trail.catalog.parts(o.Constraint, member.oid)]
        for part in parts + trail.catalog.parts(o.Index, member.oid):
            if part.analysis:
                trail.include(part.analysis, trail.inside(context, part))


def _relatives(trail: Trail, table: o.Relation, action: str) -> list[o.Relation]:
    """The tables whose constraints may meet the row: those that it inherits from, and those that it may land in."""
    found = list(columns.family(trail.state, table)) if table.partitioned or action == "UPDATE" else [table]
    ancestors = [table]
    for each in ancestors:
        ancestors += [trail.catalog.existing(o.Relation, oid) for oid in each.parents]
    return found + ancestors[1:]
