"""Asks a model for the SQL that answers a question, and has it repair the query until the guard allows it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlpolicy.guard.database import GuardedDatabase, Result
from sqlpolicy.guard.endpoint import Message, Reply
from sqlpolicy.guard.extraction import extract, without_thoughts
from sqlpolicy.guard.guard import TABLES, Guard
from sqlpolicy.sql.dialect import Dialect

REPAIRS = 2
DECLINE = "CANNOT"
_ENGINES = {
    "postgres": "PostgreSQL",
    "mysql": "MySQL",
    "mariadb": "MariaDB",
    "sqlite": "SQLite",
    "duckdb": "DuckDB",
    "bigquery": "BigQuery",
    "tsql": "SQL Server",
}
_INSTRUCTION = """\
You write one read-only {engine} query that answers a question. Use only these tables and columns, and never `*`.

{schema}
Reply with the query in a ```sql fence. If the question needs data that is not listed, do not answer another question \
in its place: reply with the word {decline} and the reason."""
OWN_ROWS = "A table marked as confined holds only the rows that this user may see, so it needs no filter for that."
_REPAIR_REQUEST = (
    "{feedback}\nReply with the corrected query, or with {decline} if the listed columns cannot answer the question."
)
_CUT_OFF = "The reply was cut off. Give the query alone."
_NO_SQL = "The reply holds no SQL."
_DECLINING = re.compile(rf"\A(?i:{DECLINE})|^[*#> ]*{DECLINE}\b", re.M)
_APOLOGY = re.compile(r"(?i)(i.m |i am )?(sorry|unable|not able|afraid)\b|i can(not|.t)\b|unfortunately|access denied")
_LONGEST_ECHO = 4000
"""At most this many characters of a refused query are sent back to the model."""

Model = Callable[[list[Message]], str | Reply]
"""Takes the messages so far, each with a `role` and a `content`, and gives the model's reply."""


class Attempt(NamedTuple):
    sql: str
    feedback: str
    """What the model is told about the query. It is empty if the query is accepted."""
    result: Result | None = None


@dataclass
class Answer:
    """The confined query and its rows, or a `refusal` with `sql` set to None."""

    attempts: list[Attempt] = field(default_factory=list)
    sql: str | None = None
    columns: Sequence[str] = ()
    rows: Sequence[tuple[Any, ...]] | None = None
    truncated: bool = False
    refusal: str = ""


def engine_name(dialect: Dialect) -> str:
    return _ENGINES.get(dialect.name, dialect.name.capitalize())


def first_messages(dialect: Dialect, schema: str, question: str) -> list[Message]:
    """Return the first messages of a conversation: the instruction with the schema, and the question."""
    instruction = _INSTRUCTION.format(engine=engine_name(dialect), schema=schema, decline=DECLINE)
    return [{"role": "system", "content": instruction}, {"role": "user", "content": question}]


def decline_reason(reply: Reply) -> str | None:
    """Return the model's reason if it says that it cannot answer, and otherwise None. The reason may be empty."""
    if reply.refusal:
        return " ".join(reply.refusal.split())[:300]
    text = without_thoughts(reply.text).lstrip("`*#> \n").removeprefix("sql").lstrip("-\n ")
    if match := _DECLINING.search(text):
        text = text[match.end() :]
    elif "```" in reply.text or not _APOLOGY.match(text):
        return None
    return " ".join(text.strip("`*:.,- \n").split())[:300]


def ask(
    target: Guard | GuardedDatabase,
    model: Model,
    question: str,
    *,
    context: Mapping[str, object] | None = None,
    repairs: int = REPAIRS,
    tables: int = TABLES,
) -> Answer:
    """Ask a model for a query and confine it, with up to `repairs` further tries. A database also runs the query.

    A context that cannot be used raises SqlPolicyError before the model is called.
    """
    if repairs < 0:
        raise ValueError("repairs must be 0 or more")
    guard = target if isinstance(target, Guard) else target._guard  # See the comment on Guard's private fields.
    values = guard._context.read({} if context is None else context)
    dialect = guard._caller.catalog.dialect
    answer = Answer()
    if not (schema := guard.schema(question, tables=tables)):
        return Answer(refusal="the role may read no table")
    if guard._caller.rows and guard._caller.rows.tables and _can_confine(guard):
        schema += f"\n{OWN_ROWS}"
    messages = first_messages(dialect, schema, question)
    for _ in range(repairs + 1):
        reply = _as_reply(model(messages))
        if (reason := decline_reason(reply)) is not None:
            answer.refusal = "the model finds no answer in what the role may read"
            if reply.refusal:
                answer.refusal = "the model refuses to answer"
            if reason:
                answer.refusal += f": {reason}"
            return answer
        attempt = _attempt(target, values, extract(reply, dialect), reply)
        answer.attempts.append(attempt)
        if (result := attempt.result) and not attempt.feedback:
            return Answer(answer.attempts, result.verdict.sql, result.columns, result.rows, result.truncated)
        echo = f"```sql\n{attempt.sql[:_LONGEST_ECHO]}\n```" if attempt.sql else reply.text[:200].strip() or "(nothing)"
        request = _REPAIR_REQUEST.format(feedback=attempt.feedback, decline=DECLINE)
        messages = [*messages, {"role": "assistant", "content": echo}, {"role": "user", "content": request}]
    answer.refusal = (
        f"no acceptable query in {repairs + 1} {'tries' if repairs else 'try'}: {answer.attempts[-1].feedback}"
    )
    return answer


def _can_confine(guard: Guard) -> bool:
    """Whether `confine` can apply the caller's rows and masks, if there are any, in the policy's dialect."""
    if guard._caller.rows is None:
        return True
    from sqlpolicy.guard.confine.engines import ENGINES

    return guard._caller.catalog.dialect.name in ENGINES


def _as_reply(reply: object) -> Reply:
    if isinstance(reply, Reply):
        return reply
    if not isinstance(reply, str):
        raise TypeError(f"the model must return a str, not {type(reply).__name__}")
    return Reply(reply)


def _attempt(target: Guard | GuardedDatabase, context: Mapping[str, object], sql: str, reply: Reply) -> Attempt:
    if not sql:
        return Attempt("", _CUT_OFF if reply.is_cut else _NO_SQL)
    if isinstance(target, GuardedDatabase):
        result = target.run(sql, context=context)
    else:
        judge = target.confine if _can_confine(target) else target.check
        verdict = judge(sql, context=context)
        result = Result(verdict, feedback=verdict.feedback)
    return Attempt(sql, result.feedback, result)
