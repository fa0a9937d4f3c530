"""What a run of the linter gives the reports."""

from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from msgspec import field

from sqlpolicy.lint.extract.document import ExtractedStatement
from sqlpolicy.policy.checker import Caller, Decision
from sqlpolicy.policy.findings import Finding
from sqlpolicy.problems import InTrigger
from sqlpolicy.records import Record


class Excerpt(NamedTuple):
    """A line of source that is safe to print, and the characters of it to underline."""

    text: str
    start: int
    end: int


class ReportedFinding(NamedTuple):
    """A finding, with the line of source to show and the identity of its statement."""

    finding: Finding
    excerpt: Excerpt | None = None
    statement_digest: bytes = b""
    """A digest of the statement that it lies in."""
    trigger: InTrigger | None = None
    """The trigger function of the schema that it lies in. A run reports only one finding for each."""

    @property
    def fingerprint(self) -> str:
        """Identify the finding wherever in its file it lies. Baselines store this value, so it must never change."""
        finding = self.finding
        parts = (
            finding.rule,
            finding.role,
            finding.privilege,
            finding.object,
            *sorted(finding.columns),
            self.statement_digest.hex(),
        )
        return sha256("\0".join(part or "" for part in parts).encode("utf-8", "replace")).hexdigest()[:20]


class CheckedStatement(NamedTuple):
    """One statement of a file, with the decision for one caller. `decision.analyzed` says what the statement needs."""

    caller: Caller
    extracted: ExtractedStatement
    decision: Decision


class FileResult(Record):
    """The findings and counts of one file, or of one chunk of a log."""

    path: str
    checked: bool = True
    """False if the file's SQL was not checked, and the findings are only about the file, such as `uncovered-file`."""
    continued: bool = False
    """True for each chunk of a log but the first."""
    statements: int = 0
    skipped: int = 0
    """The texts that look like SQL and were not checked. They are not among `statements`."""
    with_holes: int = 0
    not_analysed: int = 0
    """The statements and skipped texts without a verdict for another reason than a hole, such as a syntax error."""
    ignored: int = 0
    findings: list[ReportedFinding] = field(default_factory=list)
    checked_statements: list[CheckedStatement] = field(default_factory=list)
    """Empty unless the `Linter` was asked to keep them. A statement is here once for each session that it ran in."""
    position: Callable[[int], tuple[str, int]] | None = None
    """Kept with the statements, except for a log. It turns a snippet's offset into a path and a line."""
    source_digest: str = ""
    """A digest of the bytes that were checked, if the result is to be cached."""


class SchemaCheck(NamedTuple):
    """What a run has done with the schemas."""

    files: int
    was_reviewed: bool


class Summary(Record):
    """The totals of a run."""

    files: int = 0
    statements: int = 0
    errors: int = 0
    warnings: int = 0
    ignored: int = 0
    """The number of findings that a comment or a severity of `off` left out."""
    baselined: int = 0
    unchecked_files: int = 0
    """The files that seem to hold SQL, and that no role covers or whose language is not read."""
    excluded_files: int = 0
    """The files that seem to hold SQL, and are excluded or are tests."""
    schema: SchemaCheck | None = None
    """Set if the run names files of a schema, or has no other file to check."""

    def add(self, result: FileResult) -> None:
        if result.checked and not result.continued:
            self.files += 1
        self.statements += result.statements
        for located in result.findings:
            if located.finding.severity == "error":
                self.errors += 1
            else:
                self.warnings += 1
        self.ignored += result.ignored
