"""Edits the policy so that a role has all the privileges that a statement lacks, and as few others as it can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate

from sqlpolicy.catalog.needs import Cause, Need
from sqlpolicy.catalog.objects import Column, Relation
from sqlpolicy.errors import PolicyError
from sqlpolicy.lint.editor.fixes.fix import Fix, Target
from sqlpolicy.lint.editor.fixes.role_edits import RoleEdits
from sqlpolicy.lint.editor.fixes.yaml_editing import with_data
from sqlpolicy.lint.editor.fixes.yaml_nodes import read_nodes
from sqlpolicy.lint.editor.texts import Text
from sqlpolicy.lint.results import CheckedStatement
from sqlpolicy.policy import reader
from sqlpolicy.policy.checker import Caller, unmet_needs
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.snippet import Edit
from sqlpolicy.wording import join_words, printable

_MOST_ROUNDS = 4


def grant(target: Target) -> Fix | None:
    finding = target.diagnostic.reported.finding if target.diagnostic.reported else None
    if not finding or not finding.privilege:
        return None
    statements = [
        checked for checked in target.statements if checked.decision.unmet and finding.role in checked.caller.names
    ]
    policy = target.snapshot.policy_of(statements[0].caller) if statements else None
    if not policy:
        return None
    text = target.snapshot.text(policy.path)
    if text.data != target.snapshot.loaded.texts[policy.path].data:  # It is being edited, and does not load.
        return None
    statements = [checked for checked in statements if checked.caller.roles is policy.checker.roles]
    try:
        granted = _with_grants(policy, text.content, statements)
    except PolicyError:  # For instance, the table would let the role around its `rows` on a partition.
        return None
    if not granted:
        return None
    source, title = granted
    return Fix(title, target.diagnostic, policy.path, list(_line_edits(text, Text(source))))


def _with_grants(policy: PolicyFile, source: str, statements: Sequence[CheckedStatement]) -> tuple[str, str] | None:
    """Return the policy's new text and the fix's title, or None if no edit of grants and denials is enough.

    A grant may bring others with it, and lifting a deny may uncover one. So the policy is read again after each round.
    """
    role = statements[0].caller.names[0]
    granted: list[str] = []
    effects: list[str] = []
    for _ in range(_MOST_ROUNDS):
        caller = policy.checker.caller(role)
        unmet = [need for checked in statements for need in _unmet_needs(caller, checked)]
        if not unmet:
            title = f"Grant {join_words(list(dict.fromkeys(granted)), 3)}"
            return (source, printable("; ".join([title, *dict.fromkeys(effects)]))) if granted else None
        edits = RoleEdits(caller, policy.document, read_nodes(source).data)
        edits.meet([need for need in unmet if need.privilege != "USAGE"] or unmet)
        granted = granted or edits.granted
        effects += edits.effects
        edited = with_data(source, edits.document)
        if edited is None or edited == source:
            return None
        policy, source = reader.with_trial_grants(policy, edited), edited
    return None


def _unmet_needs(caller: Caller, checked: CheckedStatement) -> list[Need]:
    """What a statement needs, and a caller of the edited policy still lacks."""
    analyzed = checked.decision.analyzed
    needs = [_with_named_column(caller, checked, need) for need in analyzed.needs]
    return unmet_needs(caller, replace(analyzed, needs=needs))


def _with_named_column(caller: Caller, checked: CheckedStatement, need: Need) -> Need:
    """A column that a table does not list needs the whole table, but only until the policy names that column."""
    table = caller.catalog.get(Relation, need.target.oid)
    if need.cause is not Cause.UNLISTED or need.via or need.at < 0 or not table:
        return need
    sql = checked.extracted.snippet.data
    at = checked.extracted.statement.base + need.at
    end = caller.engine.name_end(sql, at)
    try:
        name = caller.catalog.dialect.parse(sql[at:end].decode())[-1]
    except ValueError:
        return need
    if name in ("*", table.name) or sql[end:].lstrip().startswith(b"."):
        return need
    return replace(need, target=table, column=table.by_name.get(name, Column(0, name, None)), cause=Cause.NAMED)


def _line_edits(old: Text, new: Text) -> Iterator[Edit]:
    """The edits that turn one text into the other. They leave alone the lines that stay."""
    old_lines, new_lines = old.data.splitlines(keepends=True), new.data.splitlines(keepends=True)
    starts = [0, *accumulate(map(len, old_lines))]
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if tag != "equal":
            yield Edit(starts[old_start], starts[old_end], b"".join(new_lines[new_start:new_end]))
