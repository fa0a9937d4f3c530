"""Adds a comment that suppresses a finding, in the syntax of the file."""

from collections.abc import Iterator
from pathlib import Path

from sqlpolicy import rules
from sqlpolicy.lint.editor.fixes.fix import Fix, Target
from sqlpolicy.lint.editor.strings import statement_around
from sqlpolicy.lint.editor.texts import Text
from sqlpolicy.lint.extract.document import REASON_TO_FILL_IN
from sqlpolicy.paths import is_sql
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.programs.loading import family_of
from sqlpolicy.snippet import Edit

_TRIAL_REASON = "to try the comment out"
_FAMILIES_WITH_HASH_COMMENTS = ("python", "ruby")


def suppress(target: Target) -> Fix | None:
    """The protocol cannot ask for a text. So the comment has a placeholder, and works once that is replaced."""
    rule = target.diagnostic.rule
    if not rule or not all(policy.options.allows_suppressions for policy in _policies(target)):
        return None
    directive = f"sqlpolicy: ignore[{rule}] {REASON_TO_FILL_IN}"
    title = f"Suppress {rule} here, with a reason"
    if rules.RULES[rule].is_review and is_sql(target.path.name):
        edit = next(_sql_comments(target.report.text, target.diagnostic.span.start, directive))
        return Fix(title, target.diagnostic, target.path, [edit])
    for path, edit in _comments(target, directive):
        start, end, comment = edit
        trial = Edit(start, end, comment.replace(REASON_TO_FILL_IN.encode(), _TRIAL_REASON.encode()))
        change = target.rules_after(path, trial)
        if change[rule] < 0 and max(change.values()) <= 0:
            return Fix(title, target.diagnostic, path, [edit])
    return None


def _comments(target: Target, directive: str) -> Iterator[tuple[Path, Edit]]:
    """Yield the places that may take the comment, the most usual first."""
    if not target.statements:
        return
    report = target.report
    checked = target.statements[0]
    whole = checked.extracted.part_of or checked.extracted
    sql = whole.snippet.data
    first = whole.snippet.locate(max(whole.statement.start, len(sql) - len(sql.lstrip())))
    if report.sources:
        holder = report.sources.file_at(first)
        for path, offset in ((holder.path, first - holder.base), (target.path, target.diagnostic.span.start)):
            yield from ((path, edit) for edit in _code_comments(path, target.snapshot.text(path), offset, directive))
        yield holder.path, _inline(first - holder.base, directive)
        return
    for offset in (first, target.diagnostic.span.start):
        if offset <= len(report.text.data):
            yield from ((target.path, edit) for edit in _sql_comments(report.text, offset, directive))
    yield target.path, _line_above(report.text, 0, f"{{# {directive} #}}")


def _sql_comments(text: Text, offset: int, directive: str) -> Iterator[Edit]:
    """A comment on a line of its own, if the offset starts its line, and one that needs no line break."""
    if not text.data[text.line_around(offset).start : offset].strip():
        yield _line_above(text, offset, f"-- {directive}")
    yield _inline(offset, directive)


def _inline(offset: int, directive: str) -> Edit:
    return Edit(offset, offset, f"/* {directive} */ ".encode())


def _code_comments(path: Path, text: Text, offset: int, directive: str) -> Iterator[Edit]:
    """A comment above the statement of a program that holds the offset, and one after it."""
    mark = "#" if family_of(path).lower() in _FAMILIES_WITH_HASH_COMMENTS else "//"
    if statement := statement_around(path, text, offset):
        yield _line_above(text, statement.start, f"{mark} {directive}")
        end = text.line_around(statement.end).end
        yield Edit(end, end, f"  {mark} {directive}".encode())


def _line_above(text: Text, offset: int, comment: str) -> Edit:
    start, end = text.line_around(offset)
    line = text.data[start:end]
    return Edit(start, start, line.removesuffix(line.lstrip()) + comment.encode() + text.line_break)


def _policies(target: Target) -> list[PolicyFile]:
    """The policies whose schema has the file. In a query, trying the comment out shows whether it is allowed."""
    return [policy for policy in target.snapshot.project.policies if target.path in policy.files]
