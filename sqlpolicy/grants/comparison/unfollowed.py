"""Finds the statements of a schema whose effect on access is not known, and that only one version has."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from sqlpolicy.analysis.loader import Gap, Script
from sqlpolicy.grants.actual_grants import DIALECTS_WITH_GRANTS
from sqlpolicy.grants.comparison.code_text import words
from sqlpolicy.grants.comparison.records import Change
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.positions import Lines
from sqlpolicy.sql import outline
from sqlpolicy.sql.outline import Kind

ANY_ROLE = "any role"
_LIMITING = ("revoke", "deny")
_ABOUT_ACCESS = frozenset(
    (
        *(
            ("access", "policy"),
            ("access", "policies"),
            ("masking", "policy"),
            ("security", "policy"),
            ("rls", "policy"),
        ),
        *(("row", "policy"), ("row", "filter"), ("level", "security"), ("set", "mask"), ("drop", "mask")),
        *(("add", "masked"), ("drop", "masked"), ("alter", "authorization"), ("add", "member"), ("add", "user")),
        *(("owner", "to"), ("create", "policy"), ("alter", "policy"), ("drop", "policy")),
    )
)
"""Pairs of words that mark a statement about roles, owners, row policies or masks, in the dialects without a model."""


class _Statement(NamedTuple):
    words: tuple[str, ...]
    place: str
    reason: str


def scripts_of(policy: PolicyFile) -> list[Script]:
    migrations = policy.build.scripts.migrations
    return [step for migration in migrations for step in migration.steps if isinstance(step, Script)]


def unfollowed_changes(old: PolicyFile, new: PolicyFile) -> Iterator[Change]:
    """Yield an undecided gain for each such statement that is new, or that is gone and may have set a limit."""
    before, after = list(_unfollowed(old)), list(_unfollowed(new))
    for statements, others, harmless in ((after, before, _LIMITING), (before, after, ("grant",))):
        matches = Counter(statement.words for statement in others)
        for statement in statements:
            matches[statement.words] -= 1
            if matches[statement.words] < 0 and statement.words[0] not in harmless:
                if statements is after:
                    text = f"whatever the statement at {statement.place} gives"
                else:
                    text = f"whatever a removed {statement.words[0].upper()} statement took away"
                yield Change(ANY_ROLE, "gain", "UNKNOWN", "statement", "", (), True, None, statement.reason, text, True)


def _unfollowed(policy: PolicyFile) -> Iterator[_Statement]:
    dialect = policy.empty.dialect
    has_grants = dialect.name in DIALECTS_WITH_GRANTS
    gaps: dict[str, dict[tuple[int, int], Gap]] = {}
    for gap in policy.build.tolerant().replay(keeps_grants=True)[1] if has_grants else policy.gaps:
        gaps.setdefault(gap.path, {})[gap.line, gap.column] = gap
    for script in scripts_of(policy):
        if dialect.is_postgres and script.name not in gaps and "pg_" not in script.text.lower():
            continue
        data = script.text.removeprefix("\ufeff").encode(errors="replace")
        lines = Lines(data)
        for tokens in outline.statements(dialect, data):
            code = [token for token in tokens if token.kind is not Kind.COMMENT and token.text != ";"]
            if not code:
                continue
            line, column = lines.position(code[0].start)
            line += script.first_line - 1
            if found := gaps.get(script.name, {}).pop((line, column), None):
                reason = found.message
            elif dialect.is_postgres and _writes_a_catalog([token.text for token in code[:5]]):
                reason = "it writes to a system catalog"
            elif not has_grants and _is_about_access([token.text for token in code]):
                reason = f"the grants and row policies of {dialect.title} are not followed"
            elif has_grants and not dialect.is_postgres and _grants_a_power([token.text for token in code]):
                reason = "it grants more than privileges on tables and routines"
            else:
                continue
            text = data[code[0].start : code[-1].end].decode(errors="replace")
            yield _Statement(tuple(words(dialect, text)), f"{script.name}:{line}", reason)
    for gap in (gap for in_file in gaps.values() for gap in in_file.values()):  # These lie in programs and templates.
        yield _Statement(("unread", gap.path.rpartition("/")[2], gap.message), f"{gap.path}:{gap.line}", gap.message)


def _writes_a_catalog(tokens: list[str]) -> bool:
    names = [token.strip('"') for token in tokens[1:] if token not in ("into", "from", "only")]
    return tokens[0] in ("insert", "update", "delete") and any(name.startswith("pg_") for name in names[:1])


def _grants_a_power(tokens: list[str]) -> bool:
    """Whether a MySQL statement grants something with which an account can get at data in other ways, such as FILE."""
    if tokens[0] != "grant":
        return False
    privileges = tokens[: tokens.index("on")] if "on" in tokens else []
    privileges = [
        word
        for word, depth in zip(
            privileges, accumulate((word == "(") - (word == ")") for word in privileges), strict=True
        )
        if not depth
    ]
    return tokens[-1] == "option" or not {"file", "super", "proxy", "replication", "user"}.isdisjoint(privileges)


def _is_about_access(tokens: list[str]) -> bool:
    """Whether a statement grants, revokes, or changes a role, a row policy or a mask."""
    if tokens[0] in ("create", "alter", "drop", "attach", "detach"):
        return not _ABOUT_ACCESS.isdisjoint(pairwise(tokens))
    return tokens[0] in ("grant", *_LIMITING)
