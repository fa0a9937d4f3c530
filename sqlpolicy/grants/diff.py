"""Compares a project's policies with an older version, and words the result, for `sqlpolicy diff`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from sqlpolicy.analysis.loader import Gap
from sqlpolicy.grants import history
from sqlpolicy.grants.commit import Commit
from sqlpolicy.grants.comparison.records import Change
from sqlpolicy.inputs import Recording, recorded
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.report.markdown import MAX_ROWS, code_span
from sqlpolicy.policy import reader
from sqlpolicy.policy.findings import Finding
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.unknown_names import UnknownNameError, skipping_unknown_names
from sqlpolicy.policy.validation import scalars
from sqlpolicy.text import display_path
from sqlpolicy.wording import join_words, with_count

ReportGaps = Callable[[Iterable[Gap]], None]
_OTHER_ROLES = "The schema changes the grants of roles that are not in the policy, and so are not compared"
_STALE_NAMES = "Names to mend in the policy, which other commands will not load"


@dataclass
class PolicyDiff:
    """The changes in access under one policy file, and the untouched queries that they break."""

    policy: str
    changes: list[Change]
    broken: list[Finding]
    other_roles: list[str] = field(default_factory=list)
    """The roles outside the policy whose grants in the schema have changed."""


@dataclass
class Diff:
    policies: list[PolicyDiff]
    stale_names: list[str]
    """A message for each name that a policy still lists, though its schema has lost it."""

    def count(self, direction: str) -> int:
        """Count the changes that are a `gain`, or a `loss`."""
        return sum(change.change == direction for policy in self.policies for change in policy.changes)

    @property
    def undecided(self) -> int:
        """The number of gains that are only possible ones."""
        return sum(change.undecided for policy in self.policies for change in policy.changes)

    @property
    def other_roles(self) -> list[str]:
        return list(dict.fromkeys(role for policy in self.policies for role in policy.other_roles))

    @property
    def broken_lines(self) -> int:
        return len({(finding.path, finding.line) for policy in self.policies for finding in policy.broken})


class CurrentSide(NamedTuple):
    """The project as it is in the working tree."""

    project: Project
    unknown_names: list[UnknownNameError]
    """The errors for the names that its schema lacks."""
    recording: Recording
    """What was read to load it."""


def load_current(find: Callable[[], Project]) -> CurrentSide:
    recording = Recording()
    with skipping_unknown_names() as unknown_names, recorded(recording):
        return CurrentSide(find(), unknown_names, recording)


def against_file(current: CurrentSide, old_path: Path, report_gaps: ReportGaps) -> Diff:
    """Compare the project's only policy with another policy file."""
    new = current.project.policies[0]
    with skipping_unknown_names():
        old = reader.from_file(old_path)
    stale_names = _stale_names(current.unknown_names, [old])
    return Diff([_compare(current, new.path, old, new, (), report_gaps)], stale_names)


def against_ref(current: CurrentSide, ref: str, report_gaps: ReportGaps, *, include_deleted: bool) -> Diff:
    """Compare each policy with its version at a git ref. `include_deleted` adds those that have left `policies/`."""
    project = current.project
    new: dict[Path, PolicyFile | None] = {policy.path: policy for policy in project.policies}
    commit = Commit(project.root, ref)
    if include_deleted and project.policies[0].path.parent != project.root:
        new = dict.fromkeys(history.policies_in(commit, project.root / "policies")) | new
    with history.partial_checkout(commit) as checkout:
        if all(new.values()) and history.loads_the_same(commit, current.recording):
            old = new
        else:
            with skipping_unknown_names():
                old = {path: checkout.policy(path, current.recording) for path in new}
        stale_names = _stale_names(current.unknown_names, filter(None, old.values()))
        touched = {commit.top / name for name in commit.touched}
        return Diff([_compare(current, path, old[path], new[path], touched, report_gaps) for path in new], stale_names)


def _stale_names(unknown_names: list[UnknownNameError], old_policies: Iterable[PolicyFile]) -> list[str]:
    """Return the messages for the unknown names that the old side has too. A new one is a misspelling, and raises."""
    old_names = {text for policy in old_policies for text in scalars(policy.document)}
    for error in unknown_names:
        if error.name not in old_names:
            raise error
    return list(dict.fromkeys(map(str, unknown_names)))


def _compare(
    current: CurrentSide,
    path: Path,
    old: PolicyFile | None,
    new: PolicyFile | None,
    touched: Collection[Path],
    report_gaps: ReportGaps,
) -> PolicyDiff:
    if new:
        report_gaps(new.gaps)
    diff = PolicyDiff(display_path(path), [], [])
    if old is new:
        return diff
    from sqlpolicy.grants.comparison.broken_queries import broken_queries  # Most changes leave the policy alone.
    from sqlpolicy.grants.comparison.changes import changes
    from sqlpolicy.grants.comparison.other_roles import other_roles

    diff.changes += changes(old, new, {error.name for error in current.unknown_names})
    if old and new:
        diff.broken += broken_queries(replace(current.project, policies=[new]), old, touched)
        diff.other_roles = other_roles(old, new)
    return diff


def as_json(diff: Diff) -> dict[str, object]:
    return {
        "changes": [
            {"policy": policy.policy, **asdict(change)} for policy in diff.policies for change in policy.changes
        ],
        "broken": [asdict(finding) for policy in diff.policies for finding in policy.broken],
        "stale_names": diff.stale_names,
        "other_roles": diff.other_roles,
        "summary": {
            "gains": diff.count("gain"),
            "losses": diff.count("loss"),
            "undecided": diff.undecided,
            "broken": diff.broken_lines,
        },
    }


def as_text(diff: Diff) -> Iterator[str]:
    for policy in diff.policies:
        for role, role_changes in groupby(policy.changes, lambda change: change.role):
            yield _role_label(diff, policy, role)
            for change in role_changes:
                sign = "+" if change.change == "gain" else "-"
                cause = f": {change.cause}" if change.cause else ""
                yield f"  {sign} {change.text}{' (undecided)' if change.undecided else ''}{cause}"
            yield ""
        if policy.broken:
            yield "Untouched queries that break"
            for finding in policy.broken:
                yield f"  {finding.path}:{finding.line}:{finding.column}: {finding.message}"
            yield ""
    if diff.stale_names:
        yield _STALE_NAMES
        yield from (f"  {message}" for message in diff.stale_names)
        yield ""
    if diff.other_roles:
        yield f"{_OTHER_ROLES}: {join_words(diff.other_roles)}."
    yield _summary(diff)


def as_markdown(diff: Diff) -> Iterator[str]:
    yield from ("## Access changes", "", _summary(diff))
    if diff.other_roles:
        yield from ("", f"{_OTHER_ROLES}: {join_words(list(map(code_span, diff.other_roles)))}.")
    all_changes = [(policy, change) for policy in diff.policies for change in policy.changes]
    change_rows = []
    for policy, change in sorted(all_changes, key=lambda pair: pair[1].change):  # Gains come first.
        verb = "**may gain**" if change.undecided else "**gains**" if change.change == "gain" else "loses"
        cause = code_span(change.cause) if change.cause else ""
        change_rows.append(
            f"| {code_span(_role_label(diff, policy, change.role))} | {verb} | {code_span(change.text)} | {cause} |"
        )
    yield from _markdown_table("| Role | | Access | Cause |", change_rows)
    broken = [finding for policy in diff.policies for finding in policy.broken]
    broken_rows = [
        f"| {code_span(f'{finding.path}:{finding.line}')} | {code_span(finding.message)} |" for finding in broken
    ]
    yield from _markdown_table("| Untouched query | Finding |", broken_rows)
    yield from _markdown_table(f"| {_STALE_NAMES} |", [f"| {code_span(message)} |" for message in diff.stale_names])


def _markdown_table(header: str, rows: list[str]) -> Iterator[str]:
    if rows:
        yield from ("", header, "|---" * (header.count("|") - 1) + "|", *rows[:MAX_ROWS])
    if len(rows) > MAX_ROWS:
        yield from ("", f"Not shown: {len(rows) - MAX_ROWS:,} more.")


def _role_label(diff: Diff, policy: PolicyDiff, role: str) -> str:
    return f"{role} ({policy.policy})" if len(diff.policies) > 1 else role


def _summary(diff: Diff) -> str:
    gains = diff.count("gain")
    losses = diff.count("loss")
    if not (gains or losses or diff.broken_lines):
        return "No role gains or loses access, and no untouched query breaks."
    noun = "loss" if losses == 1 else "losses"
    broken = with_count(diff.broken_lines, "line")
    undecided = f" ({diff.undecided:,} undecided)" if diff.undecided else ""
    return f"{with_count(gains, 'gain')}{undecided}, {losses:,} {noun}, {broken} of untouched queries newly refused."
