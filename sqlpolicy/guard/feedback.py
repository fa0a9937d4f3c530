"""Tells a model how to repair a query. A hidden name reads as one that does not exist."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlpolicy import rules
from sqlpolicy.catalog.needs import Cause, Extent
from sqlpolicy.catalog.objects import FIRST_USER_OID, Column, Relation
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.policy import aggregates, plans
from sqlpolicy.policy.checker import Caller, Decision, decide
from sqlpolicy.policy.rows.expressions import qualified_name
from sqlpolicy.policy.rows.literals import literal
from sqlpolicy.policy.violations import violations
from sqlpolicy.positions import Lines
from sqlpolicy.sql.secrets import mentions_credential
from sqlpolicy.sql.statement import Statement
from sqlpolicy.wording import printable

_MOST_LINES = 10
_LAST_RESORT = "The query is not allowed. Use only the schema's tables and columns, and qualify each column."


def repair_advice(visible: Caller, data: bytes, on_visible: Sequence[Decision], on_real: Sequence[Decision]) -> str:
    """Return the feedback for the model, or "" if the only fault is one of rows, or cannot be told.

    `on_visible` has the refusals against the visible catalog, and `on_real` those against the real one. No hidden
    name and no position is taken from `on_real`.
    """
    lines = [*_aggregate_advice(visible, on_visible), *_messages_from_visible(visible, Lines(data), on_visible)]
    return _as_feedback(lines or [*_messages_from_real(visible, on_real)])


def rows_advice(visible: Caller, real: Caller, on_real: Sequence[Decision], context: Mapping[str, object]) -> str:
    """Return the feedback for a text that `repair_advice` has nothing to say about."""
    problems = (problem for decision in on_real for problem in decision.problems)
    unconfined = {problem.at for problem in problems if problem.rule is rules.ROWS_UNCONFINED}
    uses = (use for decision in on_real for use in decision.analyzed.uses if use.at in unconfined)
    actions = dict.fromkeys((use.target.oid, use.action) for use in uses)
    lines = []
    for oid, action in actions:
        if table := visible.catalog.get(Relation, oid):
            name = visible.catalog.spell(table)
            if condition := _visible_condition(visible, real, table, action, context):
                lines.append(f"Each use of {name} must be limited to the rows where {condition}.")
            else:
                lines.append(f"This use of {name} may reach rows that are not allowed.")
    return _as_feedback(lines) or _LAST_RESORT


def explain_advice(statements: Sequence[Statement]) -> str:
    """Return a further line, or "", for a caller who may ask for a plain plan and no other."""
    if all(explain.is_plain for explain in filter(None, map(plans.explain_of, statements))):
        return ""
    return "\nEXPLAIN is allowed only for a query, and without ANALYZE or SETTINGS."


def _visible_condition(
    visible: Caller, real: Caller, table: Relation, action: str, context: Mapping[str, object]
) -> str:
    """The table's row condition with the context's values, or "" unless the model could have written it itself."""
    alternatives = real.rows.conditions(table.oid, action) if real.rows else None
    names = {name for parts in alternatives or () for part in parts for name in part.names}
    if not alternatives or any(name not in context or mentions_credential(name.encode()) for name in names):
        return ""
    catalog = visible.catalog
    try:
        literals = {name: literal(catalog.dialect, name, context[name]) for name in names}
    except SqlPolicyError:
        return ""
    conjunctions = (" AND ".join(f"({part.render(literals.__getitem__)})" for part in parts) for parts in alternatives)
    condition = " OR ".join(conjunctions)
    probe = f"SELECT 1 FROM {qualified_name(catalog, table)} WHERE {condition}"
    decisions = decide(visible, visible.engine.statements(probe.encode()))
    return " ".join(condition.splitlines()) if all(decision.allowed for decision in decisions) else ""


def _as_feedback(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, list(dict.fromkeys(lines))[:_MOST_LINES]))


def _aggregate_advice(visible: Caller, decisions: Sequence[Decision]) -> Iterator[str]:
    for need in (need for decision in decisions for need in decision.unmet if need.privilege == "SELECT"):
        table, column = need.target, need.column
        if not (isinstance(table, Relation) and isinstance(column, Column)):
            continue
        if aggregates.is_aggregate_only(visible.settings.rights, table, column):
            name = visible.catalog.dialect.quote(column.name)
            yield f"Use {name} only as sum({name}), avg({name}) or count({name}), without FILTER or OVER."


def _messages_from_visible(visible: Caller, lines: Lines, decisions: Sequence[Decision]) -> Iterator[str]:
    """Yield each violation with its position. Advice about the policy is left out, but "did you mean" stays."""
    for decision in decisions:
        without_help = replace(decision, problems=[replace(problem, help="") for problem in decision.problems])
        for violation in violations(visible, without_help, lines.data, names_labels=False):
            line, column = lines.position(violation.at)
            message = f"Line {line}, column {column}: {violation.message}"
            if violation.help and not violation.privilege:
                message += f"; {violation.help}"
            yield message


def _messages_from_real(visible: Caller, decisions: Sequence[Decision]) -> Iterator[str]:
    """Explain what only the real catalog refuses: a limit of the guard, or a `*` that includes hidden columns."""
    catalog = visible.catalog
    for decision in decisions:
        messages = (problem.message for problem in decision.problems if problem.rule is rules.GUARDED)
        yield from (f"{message[:1].upper()}{message[1:]}." for message in messages)
        for need in decision.unmet:
            table = catalog.get(Relation, need.target.oid) if need.target.oid >= FIRST_USER_OID else None
            if table and not need.via and (need.cause in (Cause.STAR, Cause.ROW) or need.column is Extent.EVERY):
                readable = (
                    column for column in table.columns if visible.settings.rights.has_column("SELECT", table, column)
                )
                names = ", ".join(catalog.dialect.quote(column.name) for column in readable)
                yield f"Do not use * or a whole row of {catalog.spell(table)}. List the columns you need of: {names}."
