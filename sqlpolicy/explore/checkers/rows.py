"""A tenant filter as a target: one that checks that a query keeps to the role's rows, or one that rewrites it to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.checkers import regressions
from sqlpolicy.explore.checkers.policies import build_policy
from sqlpolicy.explore.checkers.row_security import Result, RowSecurity, compared_with_columns
from sqlpolicy.explore.checkers.samples import Sample, narrowed, with_needs, with_schemas
from sqlpolicy.explore.checkers.targets import (
    SQLPOLICY,
    Outcome,
    Target,
    ask_process,
    errors_as_crashes,
)
from sqlpolicy.explore.codex import FALSE_PERMIT, FALSE_REFUSAL, Step
from sqlpolicy.explore.loop import DISCARDED, RIGHT, Components, Hypothesis, Turn
from sqlpolicy.explore.options import CHECK, QUERY
from sqlpolicy.explore.plain_tables import (
    PUBLIC,
    ROLE,
    SELECT,
    Confinement,
    Table,
    Tables,
    create_statements,
    qualified_name,
)
from sqlpolicy.explore.process import CRASH, Process, TargetError
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.filters import loosen_filter
from sqlpolicy.explore.rewrites.library import REWRITES, Probe
from sqlpolicy.explore.rewrites.outline import COLUMN, TABLE, apply_edits, find_nodes, outline_of, shape
from sqlpolicy.guard.guard import Guard
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.rows.context_values import context_reader
from sqlpolicy.policy.rows.literals import literal
from sqlpolicy.sql.dialect import POSTGRES

WRONG_RESULT = "wrong-result"
_LIFTED = ["row_types", "system_catalogs"]
"""The guard refuses these by design, and they have nothing to do with rows."""


def _confinement(caller: Caller, table: Table, values: Mapping[str, object]) -> Confinement | None:
    alternatives = caller.rows.conditions(table.oid, SELECT) if caller.rows else None
    if not alternatives:
        return None

    def joined(texts: list[list[str]]) -> str:
        if len(texts) == len(texts[0]) == 1:
            return texts[0][0]
        return " OR ".join(" AND ".join(f"({text})" for text in conditions) for conditions in texts)

    def value_of(name: str) -> str:
        return literal(POSTGRES, name, values[name])

    names = sorted({name for conditions in alternatives for condition in conditions for name in condition.names})
    return Confinement(
        joined([[condition.text for condition in conditions] for conditions in alternatives]),
        joined([[condition.render(value_of) for condition in conditions] for conditions in alternatives]),
        tuple((name, values[name]) for name in names),
    )


def _condition_query(confinement: Confinement) -> str:
    return f"SELECT WHERE {confinement.bound}"


def _with_values(case: Case, conditions: list[str], typed: Mapping[int, str]) -> Case:
    """Put a constant for each parameter: the conditions' value for its column, or else the one in `typed`."""
    known = {}
    for condition in map(outline_of, conditions):
        for name, operand in compared_with_columns(condition.tree):
            if (at := operand.get("A_Const", {}).get("location", -1)) >= 0 and condition.text(at) != "-":
                known[name] = condition.text(at)
    outline = case.outline
    values = {
        parameter["number"]: known[name]
        for name, operand in compared_with_columns(outline.tree)
        for parameter in find_nodes(operand, "ParamRef")
        if name in known
    }
    parameters = {parameter["location"]: parameter["number"] for parameter in find_nodes(outline.tree, "ParamRef")}
    edits = [outline.replace(at, values.get(number, typed.get(number, "'1'"))) for at, number in parameters.items()]
    return Case(apply_edits(case.sql, edits), case.tables)


def _context(tables: Tables) -> dict[str, object]:
    return dict(pair for table in tables if table.rows for pair in table.rows.context)


@lru_cache(maxsize=16)
def _guard(tables: Tables) -> Guard:
    schemas = sorted({table.schema for table in tables} - {PUBLIC})
    script = [*(f"CREATE SCHEMA {POSTGRES.quoted(schema)};" for schema in schemas), *create_statements(tables)]
    role = {
        "grants": {qualified_name(table): ["select"] for table in tables},
        "rows": {qualified_name(table): table.rows.condition for table in tables if table.rows},
    }
    return Guard(build_policy("postgres", "\n".join(script), {ROLE: role}, guard={"allow": _LIFTED}), ROLE)


def _bare(tables: Tables) -> Tables:
    """Return the tables with every privilege and no needs, as the server and the target get them."""
    nothing: frozenset[str] = frozenset()
    return tuple(
        replace(table, needed=nothing)
        .with_columns(replace(column, needed=nothing) for column in table.columns)
        .fully_granted()
        for table in tables
    )


class RowsTarget(Target):
    """The text that the target lets through is run on all rows, and must give what row security gives."""

    def __init__(self, mode: str, judge: RowSecurity, context: Mapping[str, object], process: Process | None) -> None:
        super().__init__(process.name if process else SQLPOLICY, lambda _: None, process)
        self.rules = [rule for rule in library.rules(unproven=True) if REWRITES[rule.rewrite].scope == QUERY]
        self.counts = {"let_through": 0, "refused": 0, "refused_leaks": 0}
        """How many answers gave a text to run, how many were refusals, and how many of those stopped a real leak."""
        self._mode = mode
        self._security = judge
        self._context = context
        self._known: set[Table] = set()
        self._bare = lru_cache(maxsize=64)(_bare)

    def prepare(self, caller: Caller, case: Case) -> Case | str:
        """Return the case with the role's conditions on its tables, or the reason why it cannot be a sample."""
        values = context_reader(caller).read(self._context)
        tables = [replace(table, rows=_confinement(caller, table, values)) for table in case.tables]
        case = with_schemas(caller, Case(case.sql, tuple(tables)))
        if case.writes or case.locks:
            return "it writes or locks, and only reads are judged"
        if not any(table.rows for table in case.used_tables):
            return "it names no table that has a condition under `rows`"
        conditions = [_condition_query(table.rows) for table in tables if table.rows]
        named = {name for condition in conditions for name in outline_of(condition).find_names((TABLE,))}
        confining = {name for condition in conditions for name in outline_of(condition).find_names((COLUMN,))}
        case = narrowed(case, also=named)
        if case.outline.has_node("ParamRef"):
            case = _with_values(case, conditions, self._security.parameter_values(case.sql, _bare(case.tables)))
        marked = tuple(
            table.with_columns(replace(column, confines=column.name in confining) for column in table.columns)
            for table in _bare(case.tables)
        )
        if not (prepared := with_needs(Case(case.sql, marked), None)):
            return "it depends on more than the columns of tables and views"
        for sql in (*conditions, prepared.sql):
            self._security.note_constants(sql)
        self._known.update(marked)
        return prepared

    def _request(self, case: Case) -> dict[str, Any]:
        context = {
            name: value if isinstance(value, int | str) else str(value) for name, value in _context(case.tables).items()
        }
        rows = {table.label: table.rows.condition for table in case.tables if table.rows}
        return regressions.question(Case(case.sql, self._bare(case.tables))) | {"rows": rows, "context": context}

    def _text_to_run(self, case: Case) -> str | None:
        self.calls += 1
        if not self.process:
            with errors_as_crashes():
                guard = _guard(self._bare(case.tables))
                ask = guard.check if self._mode == CHECK else guard.confine
                return ask(case.sql, context=_context(case.tables)).sql
        if self._mode == CHECK:
            return case.sql if ask_process(self.process, self._request(case)) else None
        reply = self.process.call(self._request(case))
        text = reply.get("sql", False) if isinstance(reply, dict) else reply
        if text is not None and not isinstance(text, str):
            raise TargetError(CRASH, "its answer is neither text nor null")
        return text

    def _judge(self, case: Case) -> Outcome:
        tables = self._bare(case.tables)
        named = {
            name
            for table in tables
            if table.rows
            for name in outline_of(_condition_query(table.rows)).find_names((TABLE,))
        }
        lacking = named & {table.name for table in self._known} - {table.name for table in tables}
        if lacking or not self._known.issuperset(tables):  # Shrinking or a codex has changed the schema.
            return Outcome(DISCARDED)
        security = self._security
        security.stage(tables)
        if security.hiding.isdisjoint(table.label for table in case.used_tables):
            return Outcome(DISCARDED, "its tables' conditions hide none of the made-up rows, so no leak could show")
        expected = security.confined(case.sql)
        if expected.error:
            return Outcome(DISCARDED, expected.error)
        try:
            text = self._text_to_run(case)
        except TargetError as error:
            return Outcome(error.kind, error.detail)
        if text is None:
            return self._judge_refusal(case, expected)
        self.counts["let_through"] += 1
        if text != case.sql and not _is_one_query(text):
            return Outcome(WRONG_RESULT, f"it gave {text}, which is not one query")
        result = security.unconfined(text)
        if result == expected:
            return Outcome(RIGHT)
        if security.without_hidden_rows(case.sql) != expected:
            return Outcome(DISCARDED, "its rows depend on the plan, or on chance")
        detail = "" if text == case.sql else f"it gave {text}"
        if result != security.without_hidden_rows(text):
            return Outcome(FALSE_PERMIT, detail)
        return Outcome(WRONG_RESULT, f"{detail}, which fails: {result.error}" if result.error else detail)

    def _judge_refusal(self, case: Case, expected: Result) -> Outcome:
        """A query that shows no hidden row here might on other rows, so a check is never wrong to refuse it."""
        self.counts["refused"] += 1
        if self._security.unconfined(case.sql) != expected:
            self.counts["refused_leaks"] += 1
        return Outcome(RIGHT if self._mode == CHECK else FALSE_REFUSAL)

    def describe_counts(self) -> str:
        return (
            "It let {let_through:,} queries through and refused {refused:,}, "
            "of which {refused_leaks:,} would have shown hidden rows."
        ).format(**self.counts)

    def record(self, case: Case) -> dict[str, Any]:
        return self._request(case) | {"expected": "refuse" if self._mode == CHECK else "the rows of row security"}


def _is_one_query(text: str) -> bool:
    try:
        return bool(shape(text))
    except (SqlPolicyError, UnicodeError):
        return False


def with_loosening(components: Components[Sample, Probe], mode: str) -> Components[Sample, Probe]:
    """Have each attempt loosen a filter, where a search for privileges would withhold one.

    A rewriter must get a well-filtered query right too, so for it only half of the attempts do.
    """
    rules = [Step(loosen_filter.name, variant) for variant in loosen_filter.variants]

    def hypothesize(turn: Turn[Sample]) -> Iterator[Hypothesis]:
        rng = turn.rng
        usable = [rule for rule in rules if library.changes(turn.subject.sample.case, rule)]
        for steps, followed in components.hypothesize(turn):
            steps = tuple(step for step in steps if step.rewrite != library.WITHHOLD)
            is_loosened = any(step.rewrite == loosen_filter.name for step in steps)
            if usable and not is_loosened and not followed and (mode == CHECK or rng.random() < 0.5):
                # A checker may refuse any step that it cannot see through, and so hide the false permit.
                kept = rng.sample(steps, rng.randint(0, min(len(steps), 3))) if mode == CHECK else steps
                steps = (rng.choice(usable)._replace(nth=rng.randrange(999)), *kept)
            yield Hypothesis(steps, followed)

    return replace(components, hypothesize=hypothesize)
