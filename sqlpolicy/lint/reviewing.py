"""Decides whether a run of the linter reviews a policy's schema. The review is imported only if it has work to do."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlpolicy.catalog.acl import PUBLIC
from sqlpolicy.catalog.objects import FIRST_USER_OID, Object, Relation, Role, RowPolicy, Schema
from sqlpolicy.lint.cache.base import NO_CACHE, Cache
from sqlpolicy.lint.garbage import without_garbage_collection
from sqlpolicy.lint.not_checked import FileFinding
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.rules import RULES


class Review(NamedTuple):
    findings: list[FileFinding]
    suppressed: int
    is_enough: bool
    """Whether the run has checked what it was meant to, even if it has no query to check."""
    files: int
    """The number of schema files that were reviewed."""


def review_schemas(policies: Sequence[PolicyFile], named: Collection[Path] | None, cache: Cache = NO_CACHE) -> Review:
    """Review each schema of which the run includes a file. `named` has the run's paths, or is None for the project."""
    chosen = [policy for policy in policies if _is_on(policy) and (named is None or _is_named(policy, named))]
    is_enough = any("review" in policy.document and (named or "queries" not in policy.document) for policy in chosen)
    key = "review", *(str(policy.path) for policy in chosen)
    findings, suppressed = cache.value(key, lambda: _review(chosen)) if chosen else ([], 0)
    return Review(findings, suppressed, is_enough, len({file for policy in chosen for file in policy.files}))


def _review(policies: Sequence[PolicyFile]) -> tuple[list[FileFinding], int]:
    chosen = [policy for policy in policies if _concerns_access(policy)]
    if not chosen:
        return [], 0
    with without_garbage_collection():
        from sqlpolicy.lint.review.run import review

        return review(chosen)


def _is_on(policy: PolicyFile) -> bool:
    return policy.empty.dialect.name in ("postgres", "mysql", "mariadb") and any(
        policy.options.severity(rule) != "off" for rule in RULES.values() if rule.is_review
    )


def _is_named(policy: PolicyFile, named: Collection[Path]) -> bool:
    folders = {file.parent for file in policy.files}
    return not {*policy.files, *folders, *(outer for folder in folders for outer in folder.parents)}.isdisjoint(named)


def _concerns_access(policy: PolicyFile) -> bool:
    if not policy.empty.dialect.is_postgres or policy.unread_grants:
        return bool(policy.account_statements or policy.unread_grants)
    if policy.skipped_access and "review" in policy.document:
        return True
    return any(_sets_up_access(policy.changes.current(oid)) for oid in policy.changes.oids())


def _sets_up_access(item: Object | None) -> bool:
    if item is None or isinstance(item, (Role, RowPolicy)):
        return item is not None
    if isinstance(item, Relation):
        return item.row_security or any(
            PUBLIC in holders
            for acl in (item.acl, *(column.acl for column in item.columns))
            for holders in acl.holders.values()
        )
    return PUBLIC in item.acl.holders.get("CREATE", ()) if isinstance(item, Schema) else item.oid < FIRST_USER_OID
