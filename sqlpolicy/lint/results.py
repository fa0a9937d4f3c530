"""What a run of the linter gives the reports."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlpolicy.policy.findings import Finding


class Excerpt(NamedTuple):
    """A line of source that is safe to print, and the characters of it to underline."""

    text: str
    start: int
    end: int


class Located(NamedTuple):
    finding: Finding
    excerpt: Excerpt | None = None


@dataclass(slots=True)
class FileResult:
    path: str
    statements: int = 0
    found: list[Located] = field(default_factory=list)


@dataclass(slots=True)
class Results:
    checked: list[FileResult] = field(default_factory=list)
    other: list[Located] = field(default_factory=list)
    """About files that were not checked."""

    @property
    def found(self) -> list[Located]:
        everything = [*self.other, *(each for file in self.checked for each in file.found)]
        return sorted(everything, key=lambda each: (each.finding.path, each.finding.line, each.finding.column))

    def summary(self) -> dict[str, int]:
        severities = [each.finding.severity for each in self.found]
        return {
            "files": len(self.checked),
            "statements": sum(file.statements for file in self.checked),
            "errors": severities.count("error"),
            "warnings": severities.count("warning"),
        }
