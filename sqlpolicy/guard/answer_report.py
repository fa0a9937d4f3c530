"""Words the answer of `sqlpolicy ask` as text or as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from sqlpolicy import rules
from sqlpolicy.guard import asking
from sqlpolicy.guard.json_values import plain_rows
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.secrets import Secrets
from sqlpolicy.sql.statement import encode
from sqlpolicy.wording import printable, with_count

_WIDEST_COLUMN = 40
"""A longer value is shown whole, but does not widen its column."""


def as_text(answer: asking.Answer) -> Iterator[str]:
    """Yield the allowed query, and its rows if it was run. A refusal gives no lines."""
    if answer.sql is not None:
        yield from answer.sql.replace("\r\n", "\n").expandtabs(4).split("\n")
    if answer.rows is not None:
        yield from _table(answer)


def as_json(answer: asking.Answer, dialect: Dialect) -> dict[str, Any]:
    fields: dict[str, Any] = {"allowed": answer.sql is not None, "sql": answer.sql, "refusal": answer.refusal or None}
    if answer.rows is not None:
        fields |= {"columns": answer.columns, "rows": list(plain_rows(answer.rows)), "truncated": answer.truncated}
    fields["attempts"] = [_attempt_as_json(attempt, dialect) for attempt in answer.attempts]
    return fields


def _attempt_as_json(attempt: asking.Attempt, dialect: Dialect) -> dict[str, Any]:
    result = attempt.result
    findings = result.verdict.findings if result else []
    parses = all(finding.rule != rules.SYNTAX_ERROR.id for finding in findings)
    sql = "***" if result and result.verdict._is_past_a_limit() else attempt.sql
    secrets = Secrets(dialect, encode(sql)[0], parses=parses)
    return {
        "sql": secrets.masked_text().decode("utf-8", "replace") or None,
        "feedback": attempt.feedback,
        "findings": [asdict(finding) for finding in findings],
        "database_error": secrets.masked_message(result.failure) if result and result.failure else None,
    }


def _table(answer: asking.Answer) -> Iterator[str]:
    rows = answer.rows or ()
    cells = [
        [printable("NULL" if value is None else str(value)) for value in row]
        for row in (answer.columns, *plain_rows(rows))
    ]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    yield ""
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    more = "; there are more, past --max-rows" if answer.truncated else ""
    yield f"({with_count(len(rows), 'row')}{more})"
