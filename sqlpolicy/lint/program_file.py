"""Decides the SQL that one source file of a program runs, under one policy. No other file's verdicts affect it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlpolicy.lint import collector, sessions
from sqlpolicy.lint.extract.document import Document, ExtractedStatement, Suppression
from sqlpolicy.lint.extract.programs.reading import ProgramReader
from sqlpolicy.lint.results import CheckedStatement, FileResult
from sqlpolicy.lint.selection import RoleCheck
from sqlpolicy.lint.verdicts import VerdictCounter
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.options import Options
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.module import Module
from sqlpolicy.policy.programs.sources import SourceFile, SourceFiles
from sqlpolicy.policy.violations import violations
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.text import display_path


class FileOutcome(NamedTuple):
    """What checking a file has found. It can pass between processes, unless the statements are kept."""

    counts: FileResult
    """It has no findings."""
    failures: list[tuple[str, int]]
    """Why parts of the file could not be read, and where."""
    reported: dict[int, collector.Reported]
    """The violations, by the `base` of the file that holds their tokens."""
    suppressions: list[Suppression]
    used_suppressions: set[tuple[int, str]]


def new_collector(
    file: SourceFile, dialect: Dialect, used_suppressions: set[tuple[int, str]]
) -> collector.FindingCollector:
    result = FileResult(display_path(file.path), checked=False)
    findings = collector.FindingCollector(result, file.data, dialect, is_sql=False, base=file.base)
    findings.used_suppressions = used_suppressions
    return findings


class FileChecker:
    def __init__(
        self, module: Module, sources: SourceFiles, policy: PolicyFile, dialect_of: Callable[[SourceFile], Dialect]
    ) -> None:
        self._module = module
        self._sources = sources
        self._policy = policy
        self._dialect_of = dialect_of
        self._collectors: dict[int, collector.FindingCollector] = {}
        self._used_suppressions: set[tuple[int, str]] = set()

    def check(
        self, document: Document, role_checks: Sequence[RoleCheck], reader: ProgramReader, *, keep_statements: bool
    ) -> FileOutcome | None:
        """Return None for a file without SQL, suppressions or failures. The checks have the same `read_options`."""
        if document.queries and self._policy.file_roles.is_schema(self._module.path):
            document = _without_definitions(self._caller(role_checks[0]), document)
        comments = [placed.suppression for placed in reader.suppressions(self._module)]
        failures = list(_failures(self._module, reader, has_sql=bool(document.queries)))
        if not (document.queries or comments or failures):
            return None
        is_guarded = role_checks[0].read_options.guarded
        options = replace(self._policy.options, allows_suppressions=False) if is_guarded else self._policy.options
        counts = FileResult(display_path(self._module.path), statements=document.statement_count)
        verdicts = VerdictCounter(counts)
        for role_check in role_checks:
            checked = self._decide(document, role_check)
            self._add_findings(checked, role_check, options)
            for statement in checked:
                verdicts.add(statement)
            if keep_statements:
                counts.checked_statements += checked
        reported = {base: findings.reported for base, findings in self._collectors.items()}
        suppressions = [] if is_guarded else [*comments, *document.suppressions]
        return FileOutcome(counts, failures, reported, suppressions, self._used_suppressions)

    def _caller(self, role_check: RoleCheck) -> Caller:
        return self._policy.checker.caller(role_check.role or ())

    def _decide(self, document: Document, role_check: RoleCheck) -> list[CheckedStatement]:
        caller = self._caller(role_check)
        if not role_check.read_options.guarded:
            return sessions.check_document(caller, document)
        lifted = self._policy.options.lifted
        options = role_check.read_options
        return [
            checked for query in document.queries for checked in sessions.check_guarded(caller, query, lifted, options)
        ]

    def _add_findings(self, statements: Sequence[CheckedStatement], role_check: RoleCheck, options: Options) -> None:
        holes: set[object] = set()
        for checked in statements:
            caller, extracted, decision = checked
            if extracted.reports_a_hole and decision.problems:
                # Each variant of a query reports the hole again, and wording that means a search for secrets.
                hole = decision.problems[0].message, extracted.snippet.locate(0), *extracted.suppressions
                if hole in holes:
                    continue
                holes.add(hole)
            for violation in violations(caller, decision, extracted.snippet.data) if not decision.allowed else ():
                file = self._sources.file_at(extracted.snippet.locate(violation.at))
                if file.base not in self._collectors:
                    self._collectors[file.base] = new_collector(file, self._dialect_of(file), self._used_suppressions)
                self._collectors[file.base].add_violation(violation, checked, role_check.role, options)


def _without_definitions(caller: Caller, document: Document) -> Document:
    """Drop the DDL of a source file that is part of the schema. Its temporary tables are still needed."""

    def is_replayed(extracted: ExtractedStatement) -> bool:
        is_temporary = not {b"temp", b"temporary"}.isdisjoint(extracted.snippet.data.lower().split()[:4])
        return (
            not is_temporary and not extracted.statement.problem and sessions.belongs_to_the_schema(caller, extracted)
        )

    queries = [[extracted for extracted in query if not is_replayed(extracted)] for query in document.queries]
    return Document(queries, document.suppressions)


def _failures(module: Module, reader: ProgramReader, *, has_sql: bool) -> Iterator[tuple[str, int]]:
    """Yield why a part of a file that may hold SQL could not be read, and where."""
    if not has_sql and not (module.sql_offsets and reader.names_a_table(module.file.data)):
        return
    for start in sorted(module.too_deep):
        if module.main.start <= start <= module.main.end:
            yield "the code is nested too deeply to be read", start
    if (at := module.first_syntax_error()) is not None:
        yield f"the file does not parse as {module.language.name}, so some of its SQL may not have been checked", at
