"""Runs the queries of one file as one caller."""

from collections.abc import Iterator

from sqlpolicy import rules
from sqlpolicy.policy.checker import Caller, Outcome, refusals
from sqlpolicy.saved.document import Document, Saved
from sqlpolicy.script.session import FileSession
from sqlpolicy.sql.postgres.lower import QUERIES


def outcomes(caller: Caller, document: Document) -> Iterator[Outcome]:
    """Each query may run in a new session, or after those before it, and must be allowed either way.

    One that names a table which only an earlier query makes can only run after that.
    """
    alone = [each for query in document.queries for each in refusals(caller, query, FileSession)]
    if len(document.queries) < 2 or not any(map(_may_leave_traces, document.statements)):
        yield from alone
        return
    dependent = {id(each.statement) for each in alone if any(p.rule is rules.UNKNOWN_TABLE for p in each.problems)}
    yield from (each for each in alone if id(each.statement) not in dependent)
    for each in refusals(caller, document.statements, FileSession):
        if id(each.statement) not in dependent:
            each.problems = ()
        yield each


def _may_leave_traces(statement: Saved) -> bool:
    return statement.kind not in QUERIES or "intoClause" in statement.node or b"set_config" in statement.snippet.data
