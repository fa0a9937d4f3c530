"""Words the reasons why a statement is refused: each missing privilege once, with the policy line that decides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from sqlpolicy import rules
from sqlpolicy.analysis.secrets import statement_secrets
from sqlpolicy.catalog.needs import CREATEROLE, MEMBER, OWN, SUPERUSER, Cause, Extent, Need
from sqlpolicy.catalog.objects import Column, Database, Relation, Routine, Schema
from sqlpolicy.pasted import pasting_hint
from sqlpolicy.policy.checker import Caller, Decision
from sqlpolicy.policy.roles import Reason, spell_paths
from sqlpolicy.problems import InTrigger, Problem
from sqlpolicy.records import Record
from sqlpolicy.wording import closest, join_words

_MOST_SUGGESTIONS = 20
"""The most names in one statement that get a suggestion. Each suggestion searches the whole catalog."""
_WHOLE_OBJECT_EXTENTS = (Extent.ANY, Extent.OBJECT)
_EXPLANATIONS = {
    Cause.STAR: "* reads every column",
    Cause.ROW: "a whole-row reference reads every column",
    Cause.USING: "USING reads the column on both sides",
    Cause.NATURAL: "NATURAL JOIN reads the columns that both sides have",
    Cause.POSITION: "without a column list, columns are taken in order",
    Cause.NUMBER: "a column's number reads it",
    Cause.ROW_ID: "a row id reads the table's key",
    Cause.PIVOT: "a pivot reads every column",
    Cause.UNLISTED: "its columns are not all known, and this may use one of the unknown ones",
    Cause.WRITE: "Databricks asks for it with every write",
    Cause.HISTORY: "FOR SYSTEM_TIME reads the history table too",
    Cause.UPSERT: "MariaDB asks for it with ON DUPLICATE KEY UPDATE",
    Cause.RETURNING: "MariaDB asks for it with RETURNING",
    Cause.REPLACE: "replacing rows deletes them",
    Cause.ROW_LOCK: "locking rows needs it",
}


class Violation(Record):
    """One reason why a statement is refused, in words. It becomes a Finding once its line and column are known."""

    rule: rules.Rule
    message: str
    at: int
    """A byte offset into the text that the statement came from."""
    help: str = ""
    reason: Reason | None = None
    privilege: str | None = None
    object: str | None = None
    columns: tuple[str, ...] = ()
    trigger: InTrigger | None = None

    @property
    def key(self) -> tuple[str, int]:
        """Two violations with the same key are duplicates."""
        return self.message, self.at


def violations(caller: Caller, decision: Decision, data: bytes = b"", *, names_labels: bool = True) -> list[Violation]:
    """The decision's problems and unmet needs as violations, without duplicates, in the order of the text.

    `data` is the text that the statement came from. No message repeats a part of it that may be a secret.
    Without `names_labels`, a column that a label takes away reads like any other that is not granted.
    """
    statement = decision.analyzed.statement
    worded = _word_problems(caller, decision, data) if decision.problems else []
    ungranted = decision.unmet
    labelled: Sequence[Need] = ()
    if names_labels and caller.roles.denies_labels:
        ungranted, labelled = _split_by_labels(caller, decision.unmet)
    for needs in _group_needs(caller, ungranted):
        worded.append(_word_denial(caller, decision, needs))
    if labelled:
        worded += [_word_label_denial(caller, decision, needs) for needs in _group_needs(caller, labelled)]
    for violation in worded:
        violation.at = statement.start if violation.at < 0 else statement.base + violation.at
        violation.message += pasting_hint(violation.rule, data, statement.start, violation.at)
    if len(worded) < 2:
        return worded
    return sorted({violation.key: violation for violation in worded}.values(), key=attrgetter("at"))


def _word_problems(caller: Caller, decision: Decision, data: bytes) -> list[Violation]:
    """Only a problem quotes the text, so only here are secrets masked. A denial names objects of the catalog."""
    problems = decision.problems
    worded = [_word_problem(problem, suggest=index < _MOST_SUGGESTIONS) for index, problem in enumerate(problems)]
    if not all(problem.is_limit or problem.quotes_only_names for problem in problems):
        secrets = statement_secrets(caller.catalog, data, decision.analyzed.statement, problems)
        for violation in worded:
            violation.message = secrets.masked_message(violation.message)
            violation.help = secrets.masked_message(violation.help)
    return worded


def _via_suffix(via: Sequence[str]) -> str:
    """The end of a message that names the views and functions which lead to the fault. A long chain is cut short."""
    if not via:
        return ""
    steps = via if len(via) < 5 else [*via[:2], "...", via[-1]]
    return f" (through {', then '.join(steps)})"


def _word_problem(problem: Problem, *, suggest: bool) -> Violation:
    if problem.rule is rules.ROWS_UNCONFINED:
        from sqlpolicy.policy.rows.proof.judging import Unconfined

        assert isinstance(problem, Unconfined)
        message = problem.message + _via_suffix(problem.via)
        return Violation(
            problem.rule, message, problem.at, problem.help, problem.reason, problem.privilege, problem.table
        )
    match = closest(problem.name, problem.known()) if problem.name and suggest else None
    help = f"did you mean {match}? {problem.help[:1].upper()}{problem.help[1:]}".rstrip() if match else problem.help
    return Violation(
        problem.rule, problem.message + _via_suffix(problem.via), problem.at, help, trigger=problem.trigger
    )


def _split_by_labels(caller: Caller, unmet: Sequence[Need]) -> tuple[Sequence[Need], Sequence[Need]]:
    """Return the needs that no grant meets, and those that are unmet only because of `deny_labels`."""
    ungranted: list[Need] = []
    labelled: list[Need] = []
    for need in unmet:
        names = _roles_that_need(caller, need)
        parts = _column_needs(caller, need) or [need]
        others: list[Need] = []
        for part in parts:
            (labelled if caller.roles.denied_label(names, part) else others).append(part)
        ungranted += others if len(others) < len(parts) else [need]
    # Where a column is named, the finding belongs there, and not at its table or inside its view.
    labelled = [need for need in labelled if not need.via] or labelled
    named = {need.target.oid for need in labelled if isinstance(need.column, Column)}
    return ungranted, [need for need in labelled if isinstance(need.column, Column) or need.target.oid not in named]


def _group_needs(caller: Caller, unmet: Sequence[Need]) -> Iterator[list[Need]]:
    """Yield the unmet needs in groups. Each group becomes one violation."""
    if len(unmet) == 1 and unmet[0].privilege != "USAGE" and unmet[0].column is not Extent.EVERY:
        yield [*unmet]
        return
    by_object: dict[object, list[Need]] = {}
    for need in unmet:
        by_object.setdefault((need.privilege, need.target.oid, need.role), []).append(need)
    implied = _implied_usage(unmet) if caller.roles.is_declared() else set()
    for needs in by_object.values():
        if needs[0].privilege == "USAGE" and needs[0].target.oid in implied:
            continue
        needs.sort(key=attrgetter("at"))
        yield from _group_needs_of_object(caller, needs)


def _group_needs_of_object(caller: Caller, needs: list[Need]) -> Iterator[list[Need]]:
    """Yield one group if the caller lacks the object as a whole, or else one for each position with other columns."""
    whole = next((need for need in needs if need.column in _WHOLE_OBJECT_EXTENTS), None)
    if whole and whole.cause is Cause.UNLISTED and any(need.column is Extent.ANY for need in needs):
        whole = next(need for need in needs if need.column is Extent.ANY)  # The role has no column of the table.
    by_position: dict[int, dict[object, Need]] = {}
    for need in needs:
        position = 0 if whole else need.at
        for column_need in _column_needs(caller, need):
            by_position.setdefault(position, {}).setdefault(_column_key(column_need), column_need)
    if whole is None:
        seen: set[frozenset[object]] = set()
        for columns in by_position.values():
            if frozenset(columns) not in seen:
                seen.add(frozenset(columns))
                yield list(columns.values())
    elif whole.column is Extent.ANY:
        yield [whole, *by_position.get(0, {}).values()]
    else:
        yield [whole]


def _column_needs(caller: Caller, need: Need) -> list[Need]:
    """The needs of single columns that a need stands for. A need of every column gives those that are missing."""
    if isinstance(need.column, Column):
        return [need]
    if need.column is not Extent.EVERY:
        return []
    if not isinstance(need.target, Relation):
        return [need]
    rights = caller.settings.rights if need.role is None else caller.settings.rights.of(need.role)
    column_needs = (replace(need, column=column) for column in need.target.columns)
    return [column_need for column_need in column_needs if not rights.meets(column_need)] or [need]


def _column_key(need: Need) -> object:
    return need.column.number if isinstance(need.column, Column) else need.column


def _implied_usage(unmet: Sequence[Need]) -> set[int]:
    """The oids of the schemas and sequences whose USAGE would come with another of the missing grants."""
    oids = {need.target.parent for need in unmet}
    if any(need.privilege in ("INSERT", "UPDATE") for need in unmet):
        oids.update(need.target.oid for need in unmet if need.via and need.target.noun == "sequence")
    return oids


def _word_denial(caller: Caller, decision: Decision, needs: list[Need]) -> Violation:
    """The violation for one group of unmet needs. It is about an owner, or a role that was set, if that lacks them."""
    need = needs[0]
    catalog = decision.analyzed.catalog
    owner = _other_role(caller, need)
    names = _roles_that_need(caller, need)
    columns = tuple(missing.column.name for missing in needs if isinstance(missing.column, Column))
    rule, lacks = _rule_and_wording(decision, need, columns)
    message = f"{_subject(names)} {lacks}{_via_suffix(need.via)}{_cause_suffix(need, ': {}')}"
    name = None if isinstance(need.target, Database) else catalog.spell(need.target)
    is_table_ownership = need.privilege == OWN and isinstance(need.target, Relation)
    grantable = (is_table_ownership or need.privilege == "TEMPORARY") and caller.roles.is_declared()
    if rule is rules.STATEMENT_DENIED and (not grantable or owner):
        return Violation(rule, message, need.at, "run it as a role that may", None, need.privilege, name)
    reason = caller.roles.reason(names, needs)
    help = f"{_advice(rule, need, columns)}, or {reason.help}"
    return Violation(rule, message, need.at, help, reason, need.privilege, name, columns)


def _word_label_denial(caller: Caller, decision: Decision, needs: list[Need]) -> Violation:
    """The violation for one group of needs that labels deny, with the path that each labelled value takes."""
    need = needs[0]
    catalog = decision.analyzed.catalog
    names = _roles_that_need(caller, need)
    denials = list(filter(None, (caller.roles.denied_label(names, missing) for missing in needs)))
    columns = tuple(missing.column.name for missing in needs if isinstance(missing.column, Column))
    labels = list(dict.fromkeys(denial.label for denial in denials))
    paths = spell_paths([denial.path for denial in denials])
    verb = "call a function that returns" if isinstance(need.target, Routine) else "read"
    noun = "label" if len(labels) == 1 else "labels"
    context = _via_suffix(need.via) + _cause_suffix(need, " ({})")
    message = f"{_subject(names)} may not {verb} data with the {noun} {join_words(labels)}{context}: {paths}"
    reason = denials[0].reason()
    help = f"{_advice(rules.COLUMN_DENIED if columns else rules.LABEL_DENIED, need, columns)}, or {reason.help}"
    return Violation(
        rules.LABEL_DENIED, message, need.at, help, reason, need.privilege, catalog.spell(need.target), columns
    )


def _other_role(caller: Caller, need: Need) -> str | None:
    """The name of the owner, or of the role that was set, if the need falls on that one and not on the caller."""
    rights = caller.settings.rights
    return rights.of(need.role).name if need.role is not None and need.role != rights.role else None


def _roles_that_need(caller: Caller, need: Need) -> tuple[str, ...]:
    other = _other_role(caller, need)
    return (other,) if other else caller.names


def _subject(names: Sequence[str]) -> str:
    return f"role {names[0]}" if len(names) == 1 else f"a caller with the roles {join_words(names)}"


def _cause_suffix(need: Need, template: str) -> str:
    """Why the statement has the need, where its text does not name the column."""
    return template.format(_EXPLANATIONS[need.cause]) if need.cause in _EXPLANATIONS and not need.via else ""


def _advice(rule: rules.Rule, need: Need, columns: Sequence[str]) -> str:
    """How to change the statement so that it does without the privilege."""
    if need.cause is Cause.UNLISTED:
        return "name only known columns, or list the table's columns under `schema`"
    if rule is not rules.COLUMN_DENIED:
        return "change the statement"
    if need.cause in (Cause.STAR, Cause.ROW) and not need.via:
        return "name only the columns that the role may read"
    return "leave them out" if len(columns) > 1 else "leave it out"


def _rule_and_wording(decision: Decision, need: Need, columns: Sequence[str]) -> tuple[rules.Rule, str]:
    """The rule that an unmet need breaks, and what to say of the role, such as `lacks SELECT on table orders`."""
    catalog = decision.analyzed.catalog
    target = need.target
    privilege = need.privilege
    if privilege == SUPERUSER:
        return rules.STATEMENT_DENIED, "is not a superuser"
    if privilege == CREATEROLE:
        return rules.STATEMENT_DENIED, "may not create roles"
    if privilege == MEMBER:
        return rules.STATEMENT_DENIED, f"is not a member of {catalog.spell(target)}"
    if privilege == OWN:
        return rules.STATEMENT_DENIED, f"does not own {catalog.describe(target)}"
    if isinstance(need.column, Column):
        spelled = [f"{catalog.spell(target)}.{catalog.dialect.quote(name)}" for name in columns]
        noun = "columns" if len(columns) > 1 else "column"
        return rules.COLUMN_DENIED, f"lacks {privilege} on {noun} {join_words(spelled)}"
    rule = {Schema: rules.SCHEMA_DENIED, Routine: rules.FUNCTION_DENIED}.get(type(target), rules.STATEMENT_DENIED)
    if isinstance(target, Relation) and target.kind != "type":
        rule = rules.SEQUENCE_DENIED if target.kind == "sequence" else rules.TABLE_DENIED
    return rule, f"lacks {privilege} on {catalog.describe(target)}"
