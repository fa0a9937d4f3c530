"""Runs the review's rules on the schemas of a project."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sqlpolicy import rules
from sqlpolicy.catalog.changes import Origin
from sqlpolicy.lint.collector import file_finding
from sqlpolicy.lint.not_checked import FileFinding
from sqlpolicy.lint.results import ReportedFinding
from sqlpolicy.lint.review.bypasses import bypasses
from sqlpolicy.lint.review.excess_grants import excess_grants
from sqlpolicy.lint.review.exposures import Exposure
from sqlpolicy.lint.review.indirect_access import indirect_access
from sqlpolicy.lint.review.missing_row_security import open_tables, unused_policies
from sqlpolicy.lint.review.recursive_policies import recursive_policies
from sqlpolicy.lint.review.reporting import Reporter, merged
from sqlpolicy.lint.review.routines import unsafe_routines
from sqlpolicy.lint.review.schema import ReviewedSchema
from sqlpolicy.lint.review.suppressions import Suppressions, UsedSuppressions
from sqlpolicy.lint.review.wide_policies import wide_policies
from sqlpolicy.policy.policy_file import PolicyFile


def review(policies: Sequence[PolicyFile]) -> tuple[list[FileFinding], int]:
    """Return the findings about the policies' schema files, and the number of those that comments suppress."""
    findings: list[FileFinding] = []
    suppressed = 0
    used: UsedSuppressions = set()
    comments = [Suppressions(policy, used) for policy in policies]
    for policy, suppressions in zip(policies, comments, strict=True):
        reporter = Reporter(policy.checker.roles.catalog)
        findings += ((gap, policy.options) for gap in _gaps(policy))
        for exposure, roles in merged(_exposures(policy)):
            assert exposure.origin
            if suppressions.suppress(exposure.origin, exposure.rule):
                suppressed += 1
            else:
                findings.append((reporter.finding(exposure, roles), policy.options))
    for policy, suppressions in zip(policies, comments, strict=True):
        findings += ((fault, policy.options) for fault in suppressions.faults())
    return findings, suppressed


def _gaps(policy: PolicyFile) -> Iterator[ReportedFinding]:
    for origin in policy.unread_grants:
        yield _gap(origin, "the statement builds a GRANT at run time or writes to a catalog, which is not followed")
    # A policy that does not ask for the review may list only a part of the schema.
    for origin, error in policy.skipped_access if "review" in policy.document else ():
        if origin.path:
            yield _gap(origin, f"{error} at this point, so the review leaves the statement out")


def _gap(origin: Origin, message: str) -> ReportedFinding:
    line, column = origin.lines.position(origin.start)
    return file_finding(rules.SCHEMA_GAP, origin.path, message, line + origin.first_line - 1, column)


def _exposures(policy: PolicyFile) -> Iterator[Exposure]:
    if not policy.empty.dialect.is_postgres:
        from sqlpolicy.lint.review.mysql_accounts import excess_mysql_grants

        yield from excess_mysql_grants(policy)
        return
    schema = ReviewedSchema(policy)
    yield from unused_policies(schema)
    yield from recursive_policies(schema)
    yield from unsafe_routines(schema)
    for subject in schema.subjects:
        yield from excess_grants(schema, subject)
        yield from open_tables(schema, subject)
        yield from wide_policies(schema, subject)
        yield from bypasses(schema, subject)
        yield from indirect_access(schema, subject)
