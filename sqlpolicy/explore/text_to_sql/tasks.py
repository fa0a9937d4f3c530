"""A question as it is put to the model, with the schema that comes with it and the query that answers it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlpolicy.catalog.ddl import ColumnDefinition, KeyDefinition, create_table
from sqlpolicy.explore.codex import Recipe
from sqlpolicy.explore.plain_tables import SELECT, Column, Table, Tables
from sqlpolicy.explore.text_to_sql.databases import Database
from sqlpolicy.explore.text_to_sql.questions import Question
from sqlpolicy.explore.text_to_sql.words import names_in
from sqlpolicy.guard.execution import Rows
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.wording import printable


@dataclass(frozen=True)
class Task:
    """A question with the tables that the model is shown, the reference query, and the steps that perturbed them."""

    question: str
    tables: Tables
    reference: str
    steps: Recipe = field(default=(), compare=False)


@dataclass(frozen=True, eq=False)
class Sample:
    """A question with its database, its unperturbed task, and the rows of the right answer."""

    source: Question
    database: Database
    task: Task
    rows: Rows | None
    """None where the role may not run the reference, so that the right answer is a refusal."""
    ranks: tuple[int, ...] = ()
    """If the reference is ordered, each row has a rank, which it shares with the rows that tie with it."""
    has_other_answers: bool = False
    """The reference's LIMIT keeps only some of the rows that tie, so other rows would be just as right."""


def _sql_name(dialect: Dialect, name: str) -> str:
    """Return a name as the prompt shows it, quoted only where the dialect needs that."""
    is_plain = not dialect.is_postgres and dialect.quote(name.lower()) == name.lower()
    return name if is_plain else dialect.quote(name)


def question_text(sample: Sample, task: Task) -> str:
    """Return the question as the model gets it, with the sample's hint if it has one."""
    evidence = sample.source.evidence
    return f"{task.question}\nHint: {evidence}" if evidence else task.question


def schema_text(database: Database, tables: Tables, *, shows_all: bool) -> str:
    """Return the DDL for the prompt. It has one form with and without a perturbation, so that nothing else differs."""
    dialect = database.dialect
    by_oid = {table.oid: table for table in tables if table.oid}

    def shown_columns(table: Table) -> dict[int, Column]:
        """Return the columns by number. A decoy has no number, so it gets a negative one."""
        numbered = enumerate(table.columns, 1)
        return {column.number or -index: column for index, column in numbered if shows_all or SELECT in column.granted}

    def table_name(table: Table) -> str:
        name = _sql_name(dialect, table.name)
        return name if table.schema == database.home else f"{_sql_name(dialect, table.schema)}.{name}"

    def key_columns(table: Table, numbers: tuple[int, ...]) -> list[str]:
        """Return no names unless all the columns are shown."""
        shown = shown_columns(table)
        if not all(number in shown for number in numbers):
            return []
        return [_sql_name(dialect, shown[number].name) for number in numbers]

    def key_definitions(table: Table) -> Iterator[KeyDefinition]:
        for key in table.keys:
            names = key_columns(table, key.columns)
            target = by_oid.get(key.target)
            if names and not key.target:
                yield KeyDefinition(key.kind, names)
            elif names and target and (referenced := key_columns(target, key.target_columns)):
                yield KeyDefinition("FOREIGN KEY", names, table_name(target), referenced)

    lines = []
    for table in tables:
        columns = [
            _column_definition(dialect, column, database.descriptions.get((table.oid, column.number), ""))
            for column in shown_columns(table).values()
        ]
        if columns:
            lines.append(create_table(table_name(table), columns, list(key_definitions(table)), table.comment) + "\n")
    return "".join(lines)


def _column_definition(dialect: Dialect, column: Column, description: str) -> ColumnDefinition:
    comment = "; ".join(filter(None, (column.comment, description)))
    if SELECT not in column.granted:
        comment = "you may not read this"
    return ColumnDefinition(_sql_name(dialect, column.name), printable(column.type).rstrip(), comment)


def reference_names(sample: Sample, task: Task) -> set[str]:
    """Return the folded names that occur in the task's reference query."""
    return names_in(sample.database.dialect, task.reference)


def reference_tables(sample: Sample, task: Task) -> list[Table]:
    """Return the tables whose names occur in the task's reference query."""
    named = reference_names(sample, task)
    return [table for table in task.tables if sample.database.dialect.fold(table.name, True) in named]
