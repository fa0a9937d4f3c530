"""Turns the project's queries into samples, each with plain tables around it and with its true verdict."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from random import Random

from sqlpolicy.analysis.record import StatementKind
from sqlpolicy.catalog.needs import Cause, Extent
from sqlpolicy.catalog.objects import FIRST_USER_OID, Column, Relation, Schema
from sqlpolicy.explore.checkers.planner import may_drop_a_subquery
from sqlpolicy.explore.checkers.server import Server
from sqlpolicy.explore.plain_tables import (
    MAX_UNUSED_TABLES,
    PRIVILEGES,
    PUBLIC,
    ROLE,
    SYSTEM_NAMES,
    Table,
    Tables,
    plain_tables_of,
    setup_script,
)
from sqlpolicy.explore.rewrites.base import Case, quote_if_needed
from sqlpolicy.explore.rewrites.outline import CTE, UnreadableError, apply_edits, has_node
from sqlpolicy.lint.checking import Linter
from sqlpolicy.lint.extract.document import ExtractedStatement
from sqlpolicy.lint.extract.marks import GENERATED_PARAMETER
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import FileResult
from sqlpolicy.lint.selection import Job
from sqlpolicy.policy.checker import Caller, new_session
from sqlpolicy.policy.policy import Policy
from sqlpolicy.sql import secrets
from sqlpolicy.sql.dialect import POSTGRES, Dialect
from sqlpolicy.sql.generic import lexer
from sqlpolicy.sql.postgres import tokens
from sqlpolicy.sql.postgres.statements import statements

_TRAITS = "join where group having order limit union with distinct as exists in case * . ( over"


@dataclass(frozen=True)
class Sample:
    case: Case
    origin: str = ""
    role: str = ""

    @cached_property
    def traits(self) -> Counter[str]:
        """The statement's features, by which it is compared with the samples of a codex entry."""
        outline = self.case.outline
        traits = [keyword for keyword in _TRAITS.split() if keyword in outline.keywords]
        if any(outline.depths):
            traits.append("subquery")
        traits.append("permitted" if self.case.allowed else "forbidden")
        if self.case.writes:
            traits.append("write")
        return Counter(traits)


@dataclass
class Gathered:
    samples: list[Sample] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    """The place and the reason for each statement that is left out."""


def _queries(result: FileResult, skipped: list[tuple[str, str]]) -> Iterator[tuple[Caller, str, str]]:
    """Yield the caller, the text and the place of each query in a file, and add the rest to `skipped`."""
    if result.checked and result.findings and not result.checked_statements:
        skipped.append((result.path, "it cannot be read"))
    for caller, extracted, decision in result.checked_statements:
        origin = result.path
        if result.position:
            path, line = result.position(extracted.snippet.locate(_start(caller.catalog.dialect, extracted)))
            origin = f"{path}:{line}"
        if decision.analyzed.problems or extracted.has_holes:
            skipped.append((origin, "lint cannot analyse it"))
        elif decision.analyzed.kind.is_query or decision.analyzed.kind is StatementKind.SELECT_INTO:
            yield caller, _text(caller.catalog.dialect, extracted), origin
        else:
            skipped.append((origin, "it is no query"))


def _generic_tokens(dialect: Dialect, statement: ExtractedStatement) -> Iterator[lexer.Token]:
    """Yield the tokens of a statement in another dialect than PostgreSQL's, without its comments."""
    for token in lexer.tokens(dialect.name, statement.snippet.data, max(statement.statement.start, 0)):
        if token.key == ";":
            return
        if token.kind is not lexer.Kind.COMMENT:
            yield token


def _start(dialect: Dialect, statement: ExtractedStatement) -> int:
    """Return the offset of the statement's first token."""
    if not dialect.is_postgres:
        return next((token.start for token in _generic_tokens(dialect, statement)), 0)
    first = next(tokens.code_tokens(statement.snippet.data, max(statement.statement.start, 0)), None)
    return first.start if first else 0


def _text(dialect: Dialect, statement: ExtractedStatement) -> str:
    """Return the statement's text with its secrets masked.

    The parameters that replace a driver's placeholders are numbered from 1, so that a server accepts them.
    """
    data = statement.snippet.data
    end = _start(dialect, statement)
    if not dialect.is_postgres:
        last = max((token.end for token in _generic_tokens(dialect, statement)), default=end)
        return secrets.mask_secrets(dialect, data[end:last]).decode("utf-8", "replace")
    text = b""
    number = 0
    for token in tokens.code_tokens(data, end):
        if token.kind == tokens.SEMICOLON:
            break
        token_text = data[token.start : token.end]
        if GENERATED_PARAMETER.fullmatch(token_text):
            number += 1
            token_text = b"$%d" % number
        text, end = text + data[end : token.start] + token_text, token.end
    return secrets.mask_secrets(POSTGRES, text).decode("utf-8", "replace")


def gather(
    project: Project, jobs: Sequence[Job], server: Server | None, *, writes: bool, most: int, seed: int
) -> Gathered:
    """Return at most `most` samples, chosen at random. Statements that write or lock are kept only with `writes`."""
    return gather_with(project, jobs, partial(_prepare_case, server=server, writes=writes), most=most, seed=seed)


def gather_with(
    project: Project, jobs: Sequence[Job], prepare: Callable[[Caller, Case], Case | str], *, most: int, seed: int
) -> Gathered:
    """`prepare` returns a case that is fit to be a sample, or the reason why it cannot be one."""
    linter, gathered = Linter(project, keep_statements=True), Gathered()
    queries: dict[tuple[tuple[str, ...], str], tuple[Caller, str]] = {}
    for result in linter.all_results(jobs):
        for caller, sql, origin in _queries(result, gathered.skipped):
            queries.setdefault((caller.names, sql), (caller, origin))
    chosen = set(Random(seed).sample(range(len(queries)), min(most, len(queries))))
    tables_by_caller: dict[tuple[object, ...], Tables] = {}
    for number, ((names, sql), (caller, origin)) in enumerate(queries.items()):
        if number not in chosen:
            gathered.skipped.append((origin, "it is past --samples"))
            continue
        if (names, caller.catalog) not in tables_by_caller:
            tables_by_caller[names, caller.catalog] = plain_tables_of(caller)
        try:
            case = prepare(caller, Case(sql, tables_by_caller[names, caller.catalog]))
        except UnreadableError:
            case = "it is too long, or of a form that is not rewritten"
        if isinstance(case, str):
            gathered.skipped.append((origin, case))
        else:
            gathered.samples.append(Sample(case, origin, ", ".join(names)))
    gathered.skipped = list(dict.fromkeys(gathered.skipped))
    return gathered


def _prepare_case(caller: Caller, case: Case, server: Server | None, *, writes: bool) -> Case | str:
    """Return the case with the privileges that it needs, or the reason why it cannot be a sample."""
    case = with_schemas(caller, case)
    if (case.writes or case.locks) and not writes:
        return "it writes or locks, and the target is told only what may be read"
    if any("." in table.schema + table.name for table in case.used_tables):
        return "a table's name has a dot in it"
    if not server and may_drop_a_subquery(case):
        return "the server's planner may drop a part of it, which only --db can tell"
    if prepared := with_needs(narrowed(case), server):
        return prepared
    reason = "it depends on more than the columns of tables and views"
    return f"{reason}, or the server rejects it" if server else reason


def narrowed(case: Case, also: Container[str] = ()) -> Case:
    """Keep the tables that the statement uses, those that `also` names, and a few others."""
    others = [table for table in case.unused_tables if "." not in table.schema + table.name][:MAX_UNUSED_TABLES]
    kept = (table for table in case.tables if table in case.used_tables or table in others or table.name in also)
    return Case(case.sql, tuple(kept))


def with_schemas(caller: Caller, case: Case) -> Case:
    """Qualify each table that is found outside `public`, because a target is told no search path."""
    catalog, edits = caller.catalog, []
    for mention in case.mentions.values():
        name = mention.node["relname"]
        table = catalog.search((Relation,), caller.path.searched, name)
        if table and "schemaname" not in mention.node and name not in case.outline.find_names((CTE,)):
            schema = catalog.existing(Schema, table.parent).name
            if schema != PUBLIC:
                edits.append(case.outline.insert_before(mention.first, f"{quote_if_needed(schema)}."))
    return Case(apply_edits(case.sql, edits), case.tables)


def is_of_plain_tables(case: Case) -> bool:
    """Tell whether the statement uses only the case's tables, and no system column or cursor."""
    ctes = case.outline.find_names((CTE,))
    return (
        all(mention.table or mention.node["relname"] in ctes for mention in case.mentions.values())
        and not any(reference[-1] in SYSTEM_NAMES for reference in case.references)
        and not has_node(case.outline.tree, "CurrentOfExpr")
    )


def with_needs(case: Case, server: Server | None) -> Case | None:
    """Return the case with the privileges that its statement needs, asking the server if there is one.

    Returns None if the statement depends on more than plain tables, as when it reads a system column.
    """
    if not is_of_plain_tables(case):
        return None
    return server.with_needs(case) if server else _with_analysed_needs(case)


def _with_analysed_needs(case: Case) -> Case | None:
    """Find the needed privileges with sqlpolicy's own analysis."""
    caller = Policy.from_sql(setup_script(case.tables, ROLE))._checker.caller(ROLE)
    analysis = new_session(caller).run(next(statements(case.sql.encode())))
    needs = set()
    for need in analysis.needs:
        target = need.target
        if isinstance(target, Relation) and target.oid >= FIRST_USER_OID and need.privilege in PRIVILEGES:
            table = caller.catalog.existing(Schema, target.parent).name, target.name
            columns = []
            if need.column is Extent.EVERY:
                columns = list(target.columns)
            elif isinstance(need.column, Column):
                columns = [need.column]
            needs |= {(table, name, need.privilege) for name in ("", *(column.name for column in columns))}
        elif need.cause is not Cause.LOOKUP and (
            isinstance(target, Relation) or not caller.settings.rights.meets(need)
        ):
            return None

    def needed_on(table: Table, column: str = "") -> frozenset[str]:
        return frozenset(
            privilege for privilege in PRIVILEGES if ((table.schema, table.name), column, privilege) in needs
        )

    tables = tuple(
        replace(table, needed=needed_on(table)).with_columns(
            replace(column, needed=needed_on(table, column.name)) for column in table.columns
        )
        for table in case.tables
    )
    return None if analysis.problems else Case(case.sql, tables)
