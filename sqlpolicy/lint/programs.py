"""Checks the source files of programs. They are read together, because their SQL crosses from file to file."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from sqlpolicy import inputs, memo, rules
from sqlpolicy.lint import collector
from sqlpolicy.lint.cache.base import PROGRAMS
from sqlpolicy.lint.extract.document import Document, Suppression
from sqlpolicy.lint.extract.notebooks import is_databricks_source
from sqlpolicy.lint.extract.notebooks.reading import NotebookReader
from sqlpolicy.lint.extract.programs.reading import ProgramReader, ProgramSql
from sqlpolicy.lint.extract.style import PlaceholderStyle
from sqlpolicy.lint.forking import forked_map
from sqlpolicy.lint.garbage import without_garbage_collection
from sqlpolicy.lint.named_queries import NamedQueries
from sqlpolicy.lint.program_file import FileChecker, FileOutcome, new_collector
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import FileResult
from sqlpolicy.lint.selection import Job, RoleCheck
from sqlpolicy.policy.file_roles import ReadOptions
from sqlpolicy.policy.options import Options
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.loading import load_program
from sqlpolicy.policy.programs.module import Module
from sqlpolicy.policy.programs.program import Program
from sqlpolicy.policy.programs.sources import SourceFile
from sqlpolicy.positions import Lines
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.text import display_path


def check_programs(
    project: Project,
    jobs: Sequence[Job],
    processes: int = 1,
    *,
    keep_statements: bool = False,
    loaded: tuple[Program, dict[Path, str]] | None = None,
) -> list[FileResult]:
    """Return a result for each source file that has SQL or a finding, in the order of their paths.

    A finding goes to the file that holds its token. That may be a file of constants which is not among the jobs.
    `loaded` is used in place of what `load_program` would give.
    """
    with without_garbage_collection():
        return _ProgramLinter(project, jobs, processes, keep_statements, loaded).run()


class _ProgramLinter:
    def __init__(
        self,
        project: Project,
        jobs: Sequence[Job],
        processes: int,
        keep_statements: bool,
        loaded: tuple[Program, dict[Path, str]] | None,
    ) -> None:
        self.project = project
        self.jobs = {job.path: job for job in jobs if job.path}
        self.processes = processes
        self.keep_statements = keep_statements
        with inputs.scope(PROGRAMS):
            self.program, self.unreadable = loaded or load_program(project.root, self.jobs, self._is_mapped)
        self.collectors: dict[Path, collector.FindingCollector] = {}
        self.lines: dict[int, tuple[str, Lines]] = {}
        """The name and the lines of each file that a position was asked in, by its `base`."""
        self.used_suppressions: set[tuple[int, str]] = set()
        self.suppressions: dict[Path, list[Suppression]] = {}

    def _is_mapped(self, path: Path) -> bool:
        return any(policy.file_roles.query_paths(path) for policy in self.project.policies)

    def run(self) -> list[FileResult]:
        groups = {
            (check.policy_index, check.read_options): check for job in self.jobs.values() for check in job.role_checks
        }
        for (policy_index, read_options), role_check in groups.items():
            self._check_group(policy_index, read_options, role_check)
        for path, suppressions in self.suppressions.items():
            self.collectors[path].report_ineffective_suppressions(suppressions, self._options(path))
        results = [findings.result for findings in self.collectors.values()]
        for path, cause in self.unreadable.items():
            results.append(FileResult(self.jobs[path].name))
            finding = collector.file_finding(rules.UNANALYZABLE, results[-1].path, f"the file {cause}")
            collector.add_finding(results[-1], self._options(path), finding)
        for result in results:
            result.findings.sort(key=lambda reported: (reported.finding.line, reported.finding.column))
        return sorted(results, key=lambda result: result.path)

    def _options(self, path: Path) -> Options:
        """The first policy that covers a file sets the severity of the findings that are not about a role."""
        return self.project.policies[self.jobs[path].role_checks[0].policy_index].options

    def _check_group(self, policy_index: int, read_options: ReadOptions, any_check: RoleCheck) -> None:
        """Check the files that one policy reads with the same options."""
        policy = self.project.policies[policy_index]
        caller = policy.checker.caller(any_check.role or ())
        declared = policy.options.placeholders if read_options.placeholders is None else read_options.placeholders
        style = PlaceholderStyle.for_catalog(caller.catalog).with_declared(declared)
        steps = None if self.keep_statements else memo.active()
        group_key = (steps.project_key, policy_index, read_options, any_check.role) if steps else None
        reader = ProgramReader(self.program, style, caller, group_key)

        @cache
        def role_checks(path: Path) -> list[RoleCheck]:
            checks = self.jobs[path].role_checks if path in self.jobs else ()
            return [
                check for check in checks if (check.policy_index, check.read_options) == (policy_index, read_options)
            ]

        @cache
        def is_excluded(path: Path) -> bool:
            return path not in self.jobs and any(glob.matches(path) for glob in policy.options.exclude)

        def is_covered(path: Path) -> bool:
            return bool(role_checks(path))

        variables = {**policy.options.variables, **dict(read_options.variables)}
        functions = policy.options.sql_functions
        map_tasks = partial(forked_map, process_count=self.processes)
        queries: dict[Path, list[ProgramSql]] = {}
        for sql in reader.read(self.program.modules, variables, functions, is_covered, is_excluded, map_tasks):
            first, *others = sql.files
            for path in (first, *(path for path in others if role_checks(path) != role_checks(first))):
                queries.setdefault(path, []).append(sql)

        named_queries = NamedQueries(self.project.root, policy)

        def check(module: Module) -> FileOutcome | None:
            document = Document()
            for sql in queries.get(module.path, ()):
                document.add(sql.read())
            if is_databricks_source(module.file.data):
                notebook = NotebookReader(module.path, style, caller, variables, functions)
                document.add(notebook.read(module.file.data, module.file.base))
            document = named_queries.without_references(document, [check.role for check in role_checks(module.path)])
            checker = FileChecker(module, self.program.sources, policy, partial(self._dialect, policy))
            return checker.check(document, role_checks(module.path), reader, keep_statements=self.keep_statements)

        def check_and_note_names(module: Module) -> tuple[FileOutcome | None, dict[str, set[str]]]:
            named_queries.asked = {}
            return check(module), named_queries.asked

        def check_unless_remembered(module: Module) -> FileOutcome | None:
            if not group_key or module.path not in queries or is_databricks_source(module.file.data):
                return check(module)
            key = group_key, role_checks(module.path), self._step_key(module, queries[module.path], policy)
            outcome, names = memo.remembered(key, partial(check_and_note_names, module))
            is_current = all(named_queries.roles_of(name) == roles for name, roles in list(names.items()))
            return outcome if is_current else check(module)

        modules = [module for module in self.program.modules if is_covered(module.path)]
        outcomes = forked_map(check_unless_remembered, modules, 1 if self.keep_statements else self.processes)
        for module, outcome in zip(modules, outcomes, strict=True):
            if outcome:
                self._add(module.file, outcome, policy)

    def _step_key(self, module: Module, queries: Sequence[ProgramSql], policy: PolicyFile) -> object:
        """Return what the check of a file takes from the program: its queries, and the files that they lie in."""
        from sqlpolicy.lint.cache.step_keys import files_reached

        def describe(file: SourceFile) -> object:
            return file.path, file.base, inputs.digest(file.data), self._dialect(policy, file).name

        end = module.file.base + len(module.file.data)
        too_deep = sorted(start for start in module.too_deep if module.file.base <= start <= end)
        found = module.file.base, [sql.origin for sql in queries], too_deep
        return found, files_reached(found, self.program.sources, describe)

    def _add(self, file: SourceFile, outcome: FileOutcome, policy: PolicyFile) -> None:
        """Add a file's outcome under one policy to the results. A violation that is there already is not repeated."""
        findings = self._collector(file, policy)
        result = findings.result
        result.checked = True
        result.statements = max(result.statements, outcome.counts.statements)
        result.skipped += outcome.counts.skipped
        result.with_holes += outcome.counts.with_holes
        result.not_analysed += outcome.counts.not_analysed
        if self.keep_statements:
            result.checked_statements += outcome.counts.checked_statements
            result.position = self._position
        for message, at in outcome.failures:
            findings.add_problem(rules.UNANALYZABLE, message, at, policy.options)
        for suppression in outcome.suppressions:
            holder = self.program.sources.file_at(suppression.at)
            if holder.path in self.jobs:
                self._collector(holder, policy)
                self.suppressions.setdefault(holder.path, []).append(suppression)
        self.used_suppressions |= outcome.used_suppressions
        for base, reported in outcome.reported.items():
            self._collector(self.program.sources.file_at(base), policy).add_reported(reported)

    def _collector(self, file: SourceFile, policy: PolicyFile) -> collector.FindingCollector:
        if file.path not in self.collectors:
            self.collectors[file.path] = new_collector(file, self._dialect(policy, file), self.used_suppressions)
        return self.collectors[file.path]

    def _dialect(self, policy: PolicyFile, file: SourceFile) -> Dialect:
        """The first policy that has a result in a file sets the dialect in which its statements are identified."""
        findings = self.collectors.get(file.path)
        return findings.dialect if findings else policy.checker.roles.catalog.dialect

    def _position(self, offset: int) -> tuple[str, int]:
        file = self.program.sources.file_at(offset)
        if file.base not in self.lines:
            self.lines[file.base] = display_path(file.path), Lines(file.data)
        name, lines = self.lines[file.base]
        return name, lines.position(offset - file.base)[0]
