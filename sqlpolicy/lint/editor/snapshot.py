"""A project and its open files at one moment. It never changes, so any thread may check files against it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlpolicy.lint import collector, not_checked, trigger_findings
from sqlpolicy.lint.checking import Linter
from sqlpolicy.lint.editor.loading import LoadedProject
from sqlpolicy.lint.editor.long_files import without_distant_queries
from sqlpolicy.lint.editor.programs import ProgramIndex, check_sources, provisional
from sqlpolicy.lint.editor.reading import Files, saved_text
from sqlpolicy.lint.editor.reports import FileReport, Report, report_of_findings
from sqlpolicy.lint.editor.texts import Difference, Text
from sqlpolicy.lint.extract.file_kinds import has_known_suffix
from sqlpolicy.lint.not_checked import FileFinding
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import FileResult
from sqlpolicy.lint.run import uncovered_findings
from sqlpolicy.lint.selection import Selection, select_file
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.file_roles import SHARED_LOG_SUFFIXES
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.loading import family_of, is_source


@dataclass(frozen=True, slots=True)
class Snapshot:
    loaded: LoadedProject
    texts: Mapping[Path, Text]
    """The open files."""
    programs: ProgramIndex
    long_files: Mapping[Path, FileReport] = field(default_factory=dict)
    """For each open file that can be checked in part, the last check of all of it."""

    @property
    def project(self) -> Project:
        return self.loaded.project

    def text(self, path: Path) -> Text:
        return self.texts.get(path) or saved_text(path)

    def with_text(self, path: Path, text: Text) -> Snapshot:
        return replace(self, texts={**self.texts, path: text})

    def policy_of(self, caller: Caller) -> PolicyFile | None:
        """None for a caller of an earlier version of the policy."""
        return next((policy for policy in self.project.policies if policy.checker.roles is caller.roles), None)

    def callers(self, path: Path) -> list[Caller]:
        """The callers that a file is checked as."""
        checks = (check for job in select_file(self.project, path).jobs for check in job.role_checks)
        return [self.project.policies[check.policy_index].checker.caller(check.role) for check in checks if check.role]

    def check(self, path: Path, files: Files | None = None, related: Collection[Path] = ()) -> Report:
        """Check a file quickly. In a large program, the only other files that this reads are the `related` ones."""
        files = files or Files(self.texts)
        with files.overlaid():
            if not is_source(path):
                return self._check_document(path, files)
            if not self.programs.program_of(self.project, path).is_small:
                report = check_sources(self.project, {path, *related}, None, files)
                report[path].is_partial = True
                return report
        return self.check_program(path, files)

    def check_changes(self, path: Path) -> FileReport:
        """Check what has changed in one of the `long_files`. Only the statements near that are in the report."""
        earlier, text = self.long_files[path], self.texts[path]
        if is_source(path):
            files = Files(self.texts)
            with files.overlaid():
                part = check_sources(self.project, {path}, None, files, Difference(earlier.text, text).new)[path]
        else:
            part = self.with_text(path, without_distant_queries(text, earlier)).check(path)[path]
            part.text = text
        return provisional(part, earlier)

    def check_program(self, path: Path, files: Files) -> Report:
        """Check the whole program that a source file belongs to, and report on all its open files."""
        shown = {path, *(other for other in self.texts if is_source(other) and family_of(other) == family_of(path))}
        with files.overlaid():
            return check_sources(self.project, shown, self.programs.program_of(self.project, path), files)

    def _check_document(self, path: Path, files: Files) -> Report:
        selection = select_file(self.project, path)
        result = FileResult("")
        if selection.jobs and not selection.jobs[0].is_log:
            result = Linter(self.project, keep_statements=True).check(selection.jobs[0])
        elif path.is_relative_to(self.project.root):
            for reported, options in (*uncovered_findings(self.project, selection), *self._unread(path, selection)):
                collector.add_finding(result, options, reported)
        findings = (reported for part in trigger_findings.reported_once([result]) for reported in part.findings)
        report = report_of_findings(findings, files.text)
        report.setdefault(path, FileReport(files.text(path))).statements = result.checked_statements
        return report

    def _unread(self, path: Path, selection: Selection) -> Iterable[FileFinding]:
        """The warning for a covered file that seems to hold SQL, but is of a kind that is not read."""
        if has_known_suffix(path) or path.suffix.lower() in SHARED_LOG_SUFFIXES:
            return ()
        selection.walker.unwanted.append(path)
        return not_checked.findings(self.project, selection, [str(path)], ())
