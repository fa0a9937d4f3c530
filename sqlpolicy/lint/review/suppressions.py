"""The comments in schema files that suppress the review's findings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from sqlpolicy import rules
from sqlpolicy.analysis.loader import Script
from sqlpolicy.catalog.changes import Origin
from sqlpolicy.lint import collector
from sqlpolicy.lint.extract.document import Suppression
from sqlpolicy.lint.results import ReportedFinding
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.positions import Lines
from sqlpolicy.sql import outline
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.outline import Kind
from sqlpolicy.sql.statement import encode
from sqlpolicy.wording import closest

_REVIEW_RULES = [rule.id for rule in rules.RULES.values() if rule.is_review]
_HELP = "write it as `sqlpolicy: ignore[rule] reason`, above the statement"

_Position = tuple[str, int, int]
"""A path, a line and a column."""
UsedSuppressions = set[tuple[_Position, str]]
"""Each comment that has suppressed a finding, with the rule. Policies that share a schema share this too."""


class _Comment(NamedTuple):
    suppression: Suppression
    position: _Position


class Suppressions:
    """A suppression applies to the statement that it is above or inside of."""

    def __init__(self, policy: PolicyFile, used: UsedSuppressions) -> None:
        self._are_allowed = policy.options.allows_suppressions
        self._comments: dict[_Position, _Comment] = {}
        self._by_statement: dict[_Position, list[_Comment]] = {}
        self._last_path = ""
        self._used = used
        steps = (step for migration in policy.build.scripts.migrations for step in migration.steps)
        for script in (step for step in steps if isinstance(step, Script)):
            self._last_path = script.name
            if "sqlpolicy" in script.text.lower():
                self._read(policy.empty.dialect, script)

    def _read(self, dialect: Dialect, script: Script) -> None:
        lines = Lines(encode(script.text.removeprefix("\ufeff"))[0])
        code_line = 0
        """The line on which the previous statement ends."""
        for tokens in outline.statements(dialect, lines.data):
            code = [token for token in tokens if token.kind is not Kind.COMMENT]
            start = _position(script.name, script.first_line, lines, code[0].start) if code else None
            for token in tokens:
                text = lines.data[token.start : token.end].decode() if token.kind is Kind.COMMENT else ""
                if not (suppression := Suppression.read(text, token.start)):
                    continue
                position = _position(script.name, script.first_line, lines, token.start)
                is_before = not code or token.start < code[0].start
                suppression.follows_statement = is_before and position[1] == code_line and text.startswith("--")
                comment = self._comments[position] = _Comment(suppression, position)
                if start and not suppression.follows_statement:
                    self._by_statement.setdefault(start, []).append(comment)
            code_line = _position(script.name, script.first_line, lines, tokens[-1].start)[1]

    def suppress(self, origin: Origin, rule: rules.Rule) -> bool:
        """Whether a comment on the statement suppresses the rule. Such a comment then counts as used."""
        comments = self._by_statement.get(_position(origin.path, origin.first_line, origin.lines, origin.start), ())
        used = {
            (position, rule.id)
            for suppression, position in comments
            if suppression.reason and rule.id in suppression.rules
        }
        self._used |= used
        return bool(used) and self._are_allowed

    def faults(self) -> Iterator[ReportedFinding]:
        """Yield a finding for each comment that is meant for the review and suppresses nothing. Call it last."""
        for suppression, position in self._comments.values():
            for name in suppression.rules:
                if fault := self._fault(suppression, position, name):
                    rule, message, help = fault
                    yield collector.file_finding(rule, position[0], message, position[1], position[2], help)

    def _fault(self, suppression: Suppression, position: _Position, name: str) -> tuple[rules.Rule, str, str] | None:
        if name not in _REVIEW_RULES:
            meant = None if name in rules.RULES else closest(name, rules.RULES)
            message = f"unknown rule {name[:60]}; did you mean {meant}?"
            return (rules.BAD_SUPPRESSION, message, "") if meant in _REVIEW_RULES else None
        if not self._are_allowed:
            return rules.BAD_SUPPRESSION, "the policy forbids suppressions", "mend the schema in a later migration"
        if suppression.follows_statement:
            return rules.BAD_SUPPRESSION, "the suppression follows a statement", "put it above"
        if not suppression.reason:
            return rules.BAD_SUPPRESSION, "the suppression gives no reason", _HELP
        # A later migration may mend what an earlier one suppressed, and the earlier one can no longer be edited.
        if (position, name) not in self._used and position[0] == self._last_path:
            return rules.UNUSED_SUPPRESSION, f"the next statement has no {name} finding to suppress", "remove it"
        return None


def _position(path: str, first_line: int, lines: Lines, offset: int) -> _Position:
    line, column = lines.position(offset)
    return path, line + first_line - 1, column
