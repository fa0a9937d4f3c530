"""Replays DDL files, migrations and dumps into a catalog. This is the part that every engine shares."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

from sqlpolicy import rules
from sqlpolicy.analysis.secrets import schema_message
from sqlpolicy.analysis.state import Settings, State
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.changes import Origin
from sqlpolicy.catalog.objects import BOOTSTRAP, Object, Role
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.errors import PolicyError
from sqlpolicy.pasted import pasting_hint
from sqlpolicy.positions import Lines, Place
from sqlpolicy.problems import Problem, RefusedError
from sqlpolicy.records import FrozenRecord
from sqlpolicy.sql.statement import Statement, encode
from sqlpolicy.sql.tree import Name
from sqlpolicy.wording import did_you_mean

if TYPE_CHECKING:
    from sqlpolicy.sql import commands

_LONGEST_VARIABLE = 100
_VARIABLE = re.compile(rb"\$?\{([A-Za-z_][\w.:-]*)\}")


class Gap(FrozenRecord, frozen=True):
    """A statement of the schema whose effect could not be followed."""

    path: str
    line: int
    column: int
    message: str


class Script(NamedTuple):
    """SQL to run, with the name of the file that it is in and the line on which it starts there."""

    name: str
    text: str
    first_line: int = 1
    may_fail: bool = False
    """Whether a statement that the database would reject is skipped, because its migration tool would skip it."""
    condition: str = ""
    """If it is not known whether the script runs, the message of the gap that is left where it changes the schema."""
    is_from_program: bool = False
    """It is a string in a program, which may skip it. A statement that fails is then a gap, and no error."""


class AccountStatement(NamedTuple):
    """A statement about MySQL's accounts or their privileges, which the catalog does not keep."""

    origin: Origin
    command: "commands.AccountChange | commands.Grant"
    database: str
    """The database that was current."""


class ExternalObject(ABC):
    """A table or function that the schema files may use, though something else creates it."""

    name: str
    """The object's name without its schema, in lower case."""

    @abstractmethod
    def find(self, catalog: Catalog, session_path: Name) -> Object | None:
        """Return the catalog's object of this name, whoever created it."""

    @abstractmethod
    def create(self, catalog: Catalog, session_path: Name) -> Object:
        """Add the object to the catalog."""


class _InstallerRights(Rights):
    """Whoever runs a schema file is taken to be allowed to, so the search path skips no schema."""

    def searches(self, schema: object) -> bool:
        return True


class SchemaLoader(State, ABC):
    """Runs schema files as the engine's own client would. Rows and queries in them are skipped.

    With `exact`, the files' own GRANTs are the policy, as in `Policy.from_sql`. A statement that cannot be followed is
    then an error. Without `exact` it is a `Gap`, and loading goes on.
    """

    loading = True

    def __init__(self, catalog: Catalog, search_path: Name, *, exact: bool) -> None:
        self.catalog = catalog
        self.exact = exact
        self._keeps_grants = False
        self.depends_on_keeping_grants = False
        """Whether a statement has asked for `keeps_grants`. Until one does, `keep_grants` makes no difference."""
        self.has_gaps = False
        """Whether there has been a gap, which may have made or dropped what a later statement names."""
        self.failures_are_gaps = False
        """Whether a statement that fails is left out with a gap, where it would otherwise raise PolicyError."""
        self.external_objects: Sequence[ExternalObject] = ()
        self._gap_messages: list[str] = []
        """The gaps that the current statement has left so far."""
        self.account_statements: list[AccountStatement] = []
        self.skipped_access: list[tuple[Origin, str]] = []
        """The statements about grants and row policies that fail and are left out, each with the error."""
        self.unread_grants: list[Origin] = []
        """The statements that build a GRANT at run time or write to a system catalog. Only the review reports them."""
        self._origin: Origin | None = None
        self._statement_count = 0
        self.bulk_grants = {}
        self._current: tuple[Script, Lines, Statement] | None = None
        self.restart(search_path)

    @property
    def place(self) -> Place | None:
        if not self._current:
            return None
        script, lines, statement = self._current
        return Place(script.name, *_locate(script, lines, statement.start)) if script.name else None

    def restart(self, search_path: Name) -> None:
        """Start a new session, as the superuser, on the catalog as it is now."""
        State.__init__(self, self.catalog, Settings(self.rights_of(BOOTSTRAP), search_path))

    def edit(self) -> Catalog:
        catalog = super().edit()
        catalog.origin = self._origin
        return catalog

    def keep_grants(self) -> None:
        """Follow the GRANTs as `exact` does, but leave a gap where that is not possible."""
        self._keeps_grants = True

    @property
    def keeps_grants(self) -> bool:
        """Reading this sets `depends_on_keeping_grants`, so no code can depend on it unnoticed."""
        self.depends_on_keeping_grants = True
        return self._keeps_grants

    def rights_of(self, role: int) -> Rights:
        return _InstallerRights(self.catalog, [self.catalog.existing(Role, role)])

    def load(self, text: str, name: str) -> list[Gap]:
        """Run the text of the file `name`, and return its gaps. A statement that fails raises PolicyError."""
        gaps = self.run(Script(name, text))
        self.end_session()
        return gaps

    def run(self, script: Script) -> list[Gap]:
        """Run a script in the current session, and return its gaps. A statement that fails raises PolicyError."""
        data, unreadable = encode(script.text.removeprefix("\ufeff"))
        lines = Lines(data)
        if unreadable:
            raise _error(script, lines, unreadable, unreadable.at)
        lower_case_text = data.decode().lower() if self.external_objects else ""
        mentioned = [external for external in self.external_objects if external.name in lower_case_text]
        gaps = []
        for statement, following in pairwise(chain(self._statements(data), [None])):
            assert statement
            externals = []
            if mentioned:
                text = data[statement.start : following.start if following else None].decode(errors="ignore").lower()
                externals = [external for external in mentioned if external.name in text]
            self._current = script, lines, statement
            self._statement_count += 1
            end = following.start if following and following.start > statement.start else len(data)
            self._origin = Origin(self._statement_count, script.name, script.first_line, lines, statement.start, end)
            self._load_statement(statement, externals, script, lines)
            if self._gap_messages:
                self.has_gaps = True
                line, column = _locate(script, lines, statement.start)
                for message in dict.fromkeys(self._gap_messages):
                    gaps.append(Gap(script.name, line, column, schema_message(self.catalog, data, statement, message)))
                self._gap_messages.clear()
        self._origin = self.catalog.origin = None
        return gaps

    def end_session(self) -> None:
        self._drop_temporary_objects()

    def finish(self, *, has_path: bool) -> Catalog:
        """The catalog after the last file. `has_path` says whether the policy gives a search path."""
        return self.catalog

    @abstractmethod
    def _statements(self, data: bytes) -> Iterable[Statement]:
        """Parse a file, with the commands of the engine's own client in it."""

    @abstractmethod
    def _execute(self, statement: Statement) -> None:
        """Apply one statement to the catalog. Raises RefusedError if it fails."""

    @abstractmethod
    def _drop_temporary_objects(self) -> None:
        """Drop what the end of a session drops."""

    def _load_statement(
        self, statement: Statement, externals: list[ExternalObject], script: Script, lines: Lines
    ) -> None:
        before = self.snapshot() if script.may_fail or script.condition else None
        try:
            self._execute_with_externals(statement, externals)
        except RecursionError:
            problem = Problem(rules.UNANALYZABLE, "the statement is nested too deeply")
            raise _error(script, lines, problem, statement.start) from None
        except RefusedError as error:
            if before and script.may_fail and error.problem.rule not in (rules.SYNTAX_ERROR, rules.UNANALYZABLE):
                self.restore(before)
                return
            at = self._position(statement, error.problem)
            message = (
                None if self.exact else self._gap_for_failure(error.problem, lines.data[at : at + _LONGEST_VARIABLE])
            )
            if (script.is_from_program and not self.exact) or (self.failures_are_gaps and not message):
                message = f"the statement fails, and is left out: {error.problem.message}"
            hint = pasting_hint(error.problem.rule, lines.data, statement.start, at)
            if not message:
                shown = schema_message(self.catalog, lines.data, statement, error.problem.message)
                raise _error(script, lines, replace(error.problem, message=shown), at, hint) from None
            self._gap_messages.append(message + hint)
        if before and script.condition and self.catalog.revision != before.catalog.revision:
            self._gap_messages.append(script.condition)

    def _execute_with_externals(self, statement: Statement, externals: list[ExternalObject]) -> None:
        """Apply a statement whose text has the names of these external objects, creating those that it uses.

        They cannot simply be created before the first file: the files may create or drop objects of the same names, or
        create their schemas and types. So the statement is tried both without them and with them.
        """
        path = self.settings.search_path
        missing = [external for external in externals if not external.find(self.catalog, path)]
        if not missing:
            self._execute(statement)
            return
        before = self.snapshot()
        failed_without = self._fails(statement)
        missing = [external for external in missing if not external.find(self.catalog, path)]
        without = self.snapshot()
        gaps_without = self._gap_messages
        self._gap_messages = []
        self.restore(before)
        created = {external: external.create(self.edit(), path) for external in missing}
        if failed_without:
            self._execute(statement)
        elif not created or self._fails(statement) or not self._remove_unused(created, path):
            self.restore(without)
            self._gap_messages = gaps_without

    def _fails(self, statement: Statement) -> bool:
        try:
            self._execute(statement)
        except RefusedError:
            return True
        return False

    def _remove_unused(self, created: dict[ExternalObject, Object], path: Name) -> bool:
        """Remove the objects that the last statement has neither changed nor built on. Return whether any is left."""
        is_any_used = False
        for external, original in created.items():
            current = external.find(self.catalog, path)
            if current is original and not self.catalog.dependents(Object, original.oid):
                self.edit().remove(original.oid)
            elif current:
                is_any_used = True
        return is_any_used

    def _position(self, statement: Statement, problem: Problem) -> int:
        """The offset in the file at which the statement's problem is reported."""
        return statement.start if problem.at < 0 else statement.base + problem.at

    def _gap_for_failure(self, problem: Problem, text: bytes) -> str | None:
        """The message of a gap, if the statement may have worked when its migration tool ran it.

        `text` is the start of the text at which the statement fails.
        """
        if problem.rule is rules.SYNTAX_ERROR:
            if variable := _VARIABLE.match(text):
                return (
                    f"the variable {variable[1].decode()} has no value under `variables`, so the statement is left out"
                )
            if text.startswith((b"${", b"{", b":")):
                return "the statement has a variable, and is left out"
        elif self.has_gaps:
            return f"after an earlier gap the statement fails, and is left out: {problem.message}"
        return None

    def _leave_gap(self, message: str) -> None:
        """Record that the current statement could not be followed. With `exact`, that is an error."""
        if self.exact:
            raise RefusedError(rules.UNANALYZABLE, self._gap_as_error(message))
        self._gap_messages.append(message)

    @abstractmethod
    def _gap_as_error(self, message: str) -> str:
        """Word a gap as the error that it is with `exact`."""


def _locate(script: Script, lines: Lines, at: int) -> tuple[int, int]:
    """Return the line and column in the script's file of an offset in its text."""
    line, column = lines.position(at)
    return line + script.first_line - 1, column


def _error(script: Script, lines: Lines, problem: Problem, at: int, hint: str = "") -> PolicyError:
    line, column = _locate(script, lines, at)
    if problem.name:
        hint = did_you_mean(problem.name, problem.known()) + hint
    return PolicyError(f"{script.name}:{line}:{column}: {problem.message}{hint}")
