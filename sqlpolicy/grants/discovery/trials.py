"""Loads entries of `schema` as a policy would, and measures how well the result fits the repository's queries."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path

from sqlpolicy.analysis.loader import Gap
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation, Routine
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.grants.discovery.entries import SchemaEntry, schema_lines
from sqlpolicy.grants.discovery.survey import Survey
from sqlpolicy.grants.discovery.variables import seems_to_have_settings, values_of_settings
from sqlpolicy.grants.policy_yaml import inline_list
from sqlpolicy.paths import absolute
from sqlpolicy.policy import reader
from sqlpolicy.policy.migrations import type_marks
from sqlpolicy.policy.migrations.discovery import is_source_code
from sqlpolicy.policy.policy_file import PolicyFile

_TOLERATED = ("the statement fails", type_marks.MESSAGE)
"""How the gaps start that are errors without `on_error: gap`."""
_NOT_TABLES = ("index", "sequence", "type")


@dataclass
class Trial:
    """What loading some entries gave."""

    entries: list[SchemaEntry] = field(default_factory=list)
    columns: dict[str, set[str]] = field(default_factory=dict)
    """The columns of each table and view. All names are in lower case, and without their schema."""
    routines: set[str] = field(default_factory=set)
    files: set[Path] = field(default_factory=set)
    gaps: list[Gap] = field(default_factory=list)
    resolved: int = 0
    """How many of the tables, columns and routines that the queries seem to name exist."""
    error: str = ""
    """Why the entries cannot be loaded at all."""

    @property
    def failures(self) -> int:
        return sum("left out" in gap.message and not _upgrades_an_older_table(gap) for gap in self.gaps)

    @property
    def size(self) -> int:
        return len(self.columns) + sum(map(len, self.columns.values())) + len(self.routines)

    @property
    def score(self) -> float:
        """Names that the queries use count most. Any other name counts a little, and a failure counts against."""
        return (
            self.resolved + self.size / 100 - self.failures / 2
            if self.resolved
            else self.size / (1 + self.failures) / 100
        )


def _upgrades_an_older_table(gap: Gap) -> bool:
    """A program often creates its tables as they are today, and adds the same columns to those of older databases."""
    return "already has a column" in gap.message and is_source_code(Path(gap.path))


class Trials:
    """Tries entries in one dialect."""

    def __init__(self, survey: Survey, dialect: str, server_version: int) -> None:
        self.survey = survey
        self.dialect = dialect
        self._trials: dict[tuple[SchemaEntry, ...], Trial] = {}
        self._header = ["version: 1", f"dialect: {dialect}", "roles: {app: {}}", "dbt: {project: []}"]
        if dialect == "postgres":
            self._header.append(f"server_version: {server_version}")

    def _load(self, entries: Sequence[SchemaEntry], more_lines: Sequence[str] = ()) -> PolicyFile:
        root = self.survey.root
        tolerant = [replace(entry, failures_are_gaps=True) for entry in entries]
        lines = [*self._header, *schema_lines(tolerant, root), *more_lines]
        return reader.from_file(root / "sqlpolicy.yaml", "\n".join(lines))

    def variables(self, trial: Trial) -> dict[str, str]:
        """Return the values of `variables` with which the queries name the trial's tables."""
        if not seems_to_have_settings(self.survey, trial.columns):
            return {}
        paths = inline_list([escape(file.relative.as_posix()) for file in self.survey.query_files])
        queries = ["queries:", f"  - paths: {paths}", "    role: app"]
        return values_of_settings(self.survey, self._load(trial.entries, queries))

    def run(self, entries: Sequence[SchemaEntry]) -> Trial:
        """Load the entries, going on after any statement that fails."""
        key = tuple(entries)
        if key not in self._trials:
            self._trials[key] = self._run(entries)
        return self._trials[key]

    def _run(self, entries: Sequence[SchemaEntry]) -> Trial:
        try:
            policy = self._load(entries)
        except SqlPolicyError as error:
            return Trial(list(entries), error=str(error))
        catalog = policy.checker.roles.catalog
        trial = Trial(list(entries), files=set(policy.files), gaps=policy.gaps)
        tool_tables = {table.name for table in policy.build.tool_tables()}
        for table in catalog.all(Relation):
            if table.oid >= FIRST_USER_OID and table.kind not in _NOT_TABLES and table.name.lower() not in tool_tables:
                trial.columns[table.name.lower()] = {column.name.lower() for column in table.columns}
        trial.routines = {routine.name.lower() for routine in catalog.all(Routine) if routine.oid >= FIRST_USER_OID}
        for table_name, words in self.survey.words_by_table.items():
            if table_name in trial.columns:
                trial.resolved += 3 + len(trial.columns[table_name] & words)
        if trial.resolved:
            trial.resolved += sum("_" in name and name in self.survey.query_words for name in trial.routines)
        return trial

    def with_needed_tolerance(self, trial: Trial) -> list[SchemaEntry]:
        """Return the trial's entries, with `on_error: gap` on those that do not load without it."""
        failing = [absolute(gap.path) for gap in trial.gaps if gap.message.startswith(_TOLERATED)]
        failing = [path for path in failing if not is_source_code(path)]  # In a program, that is a gap anyway.
        if not all(any(path.is_relative_to(entry.path) for entry in trial.entries) for path in failing):
            return [replace(entry, failures_are_gaps=True) for entry in trial.entries]  # An included file fails.
        return [
            replace(entry, failures_are_gaps=any(path.is_relative_to(entry.path) for path in failing))
            for entry in trial.entries
        ]
