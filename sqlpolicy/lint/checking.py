"""Checks one file."""

import sys

from sqlpolicy import rules
from sqlpolicy.errors import UnreadableError
from sqlpolicy.lint.excerpts import Excerpts
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import FileResult, Located
from sqlpolicy.lint.selection import Job
from sqlpolicy.policy.checker import refusals
from sqlpolicy.policy.denials import faults
from sqlpolicy.policy.findings import Finding, finding
from sqlpolicy.script.session import FileSession
from sqlpolicy.sql.postgres.statements import encode, refused, statements
from sqlpolicy.sql.postgres.tokens import name_end
from sqlpolicy.text import Lines, decode, display_path, read_text


def about_file(rule: rules.Rule, path: str, message: str, line: int = 1, column: int = 1, help: str = "") -> Located:
    return Located(
        Finding(
            rule=rule.id,
            severity=rule.severity,
            path=path,
            line=line,
            column=column,
            end_line=line,
            end_column=column + 1,
            message=message,
            help=help or None,
        )
    )


def check(project: Project, job: Job) -> FileResult:
    result = FileResult(display_path(job.path) if job.path else "<stdin>")
    try:
        text = read_text(job.path) if job.path else decode(sys.stdin.buffer.read(), result.path)
    except UnreadableError as error:
        result.found.append(about_file(rules.UNANALYZABLE, result.path, f"the file {error.cause}", error.line or 1))
        return result
    data, problem = encode(text)
    parsed = [*([refused(problem)] if problem else ()), *statements(data)]
    result.statements = len(parsed) - bool(problem)
    lines = Lines(data)
    excerpts, seen = Excerpts(lines), set()
    for duty in job.duties:
        caller = project.policies[duty.policy].checker.caller(duty.role)
        for outcome in refusals(caller, parsed, FileSession):
            for fault in faults(caller, outcome):
                if fault.key not in seen:  # a syntax error is the same for every role
                    seen.add(fault.key)
                    span = fault.at, name_end(data, fault.at)
                    found = finding(fault, lines, span, duty.role, result.path)
                    result.found.append(Located(found, excerpts.at(found.line, *span)))
    return result
