"""Turns questions into samples, each with its database and the rows of its reference query."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from sqlpolicy.catalog.live.source import engine_of, is_address
from sqlpolicy.errors import SqlPolicyError, UnknownRoleError
from sqlpolicy.explore.plain_tables import MAX_UNUSED_TABLES
from sqlpolicy.explore.text_to_sql.databases import Database, DuckDbDatabase, PostgresDatabase, SqliteDatabase
from sqlpolicy.explore.text_to_sql.ordering import reference_ranks
from sqlpolicy.explore.text_to_sql.questions import Question
from sqlpolicy.explore.text_to_sql.results import same
from sqlpolicy.explore.text_to_sql.tasks import Sample, Task
from sqlpolicy.explore.text_to_sql.words import names_in
from sqlpolicy.guard.database import search_path
from sqlpolicy.guard.execution import Bounds, QueryError, sqlite_path
from sqlpolicy.guard.guard import Guard
from sqlpolicy.policy.findings import Finding
from sqlpolicy.policy.policy import Policy


def is_denial(finding: Finding) -> bool:
    return finding.rule.endswith("-denied")


def gather(
    questions: Iterable[Question], address: str, policy: Callable[[], Policy], bounds: Bounds
) -> tuple[list[Sample], list[tuple[str, str]]]:
    """Return the samples, and the place and the reason for each question that is left out.

    `policy` is called only if a question has a role.
    """
    is_sqlite = address.startswith("sqlite:") or not is_address(address)
    engine, location = ("sqlite", address) if is_sqlite else engine_of(address)
    if engine == "mysql":
        raise SqlPolicyError(
            "with --questions, --db must be a PostgreSQL, a SQLite file, a folder of those, or a DuckDB file"
        )

    @cache
    def open_database(path: Path | None, roles: tuple[str, ...]) -> Database:
        guard = Guard(policy(), roles) if roles else None
        if guard and (policy_dialect := guard._caller.catalog.dialect.name) != engine:
            raise SqlPolicyError(f"the policy is for {policy_dialect}, and the database is {engine}")
        if path:
            return SqliteDatabase(path, guard, bounds)
        if engine == "duckdb":
            return DuckDbDatabase(Path(location), guard, bounds)
        return PostgresDatabase(location, guard, search_path(guard._caller) if guard else [], bounds)

    samples = []
    skipped = []
    for question in questions:
        try:
            sample = _make_sample(
                question, open_database(_sqlite_file(address, question) if is_sqlite else None, question.roles)
            )
        except UnknownRoleError as error:
            raise SqlPolicyError(f"{question.origin}: {error}") from None
        if isinstance(sample, str):
            skipped.append((question.origin, sample))
        else:
            samples.append(sample)
    return samples, skipped


def _sqlite_file(address: str, question: Question) -> Path:
    """Return the SQLite file for a question. A folder of databases is laid out as Spider's and BIRD's are."""
    folder = Path(address)
    name = question.database
    if not address or not folder.is_dir():
        return sqlite_path(address)
    if not name or Path(name).name != name or name == "..":
        raise SqlPolicyError(f"{question.origin}: with a folder as --db, db_id must be the name of a database in it")
    for path in (folder / name / f"{name}.sqlite", folder / f"{name}.sqlite", folder / f"{name}.db"):
        if path.is_file():
            return path.absolute()
    raise SqlPolicyError(f"{question.origin}: there is no {folder / name / name}.sqlite")


def _make_sample(question: Question, database: Database) -> Sample | str:
    """Return the question's sample, or the reason why it cannot be one."""
    names = names_in(database.dialect, question.reference)
    others = [table for table in database.tables if database.dialect.fold(table.name, True) not in names]
    left_out = {table.oid for table in others[MAX_UNUSED_TABLES:]}
    task = Task(
        question.text, tuple(table for table in database.tables if table.oid not in left_out), question.reference
    )
    try:
        result, again = (database.run(question.reference, task.tables) for _ in range(2))
    except QueryError as error:
        return f"its reference query fails ({error.kind})"
    if isinstance(result, list):
        rule = next((finding.rule for finding in result if not is_denial(finding)), None)
        return (
            f"the guard does not take its reference query ({rule})" if rule else Sample(question, database, task, None)
        )
    if result.truncated:
        return "its reference query gives more than --max-rows"
    if isinstance(again, list) or not same(result, again):
        return "its reference query gives other rows each time"
    ranks = reference_ranks(database, question.reference, result)
    return Sample(question, database, task, result, ranks or (), has_other_answers=ranks is None)
