"""Turns one node into the SQL that dbt may run for it, in every scenario."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateError, TemplateSyntaxError

from sqlpolicy import rules
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.policy.dbt import adapters, holes, own_table, settings
from sqlpolicy.policy.dbt.body import Body, to_bytes
from sqlpolicy.policy.dbt.context import CompilerError, Context
from sqlpolicy.policy.dbt.nodes import Kind, Node, Place, Rendered, TableName, Variant, Warehouse
from sqlpolicy.policy.dbt.relations import Relation, name_of
from sqlpolicy.policy.dbt.sandbox import offset_in
from sqlpolicy.policy.dbt.scenarios import Result, Scenario, explore
from sqlpolicy.policy.dbt.unknowns import Unknowns
from sqlpolicy.policy.dbt.yaml_values import as_list
from sqlpolicy.policy.templates.sandbox import RenderError
from sqlpolicy.policy.templates.scanning import code_spans
from sqlpolicy.problems import Problem
from sqlpolicy.snippet import Edit, Snippet

if TYPE_CHECKING:
    from sqlpolicy.policy.dbt.project import DbtProject

_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*")
"""dbt takes an argument of a generic test that looks like this for an expression."""
_TABLE_NAME = re.compile(rb"""\b(?:from|join)\s+([\w"`\[\]-]+(?:\.[\w"`\[\]-]+){1,2})(?![.\w])""", re.IGNORECASE)
_SHORT_TEXT = 2000
_MOST_NAMES = 8
_MAX_PARTITION = b"_dbt_max_partition"
"""A variable that dbt declares before an incremental model runs on BigQuery."""


@dataclass(slots=True)
class _Outcome:
    """What rendering a node in one scenario gives."""

    scenario: Scenario
    sql: Snippet | None = None
    statements: list[Snippet] = field(default_factory=list)
    dependencies: list[Node] = field(default_factory=list)
    has_unknown_columns: bool = False
    steps: int = 0
    is_enabled: bool = True
    is_stopped: bool = False
    """The template itself refuses this scenario."""
    problem: Problem | None = None
    hook_problem: Problem | None = None


def render(project: DbtProject, node: Node, warehouse: Warehouse, body: Body) -> Rendered:
    outcomes: list[_Outcome] = []

    def run(scenario: Scenario) -> Result:
        outcome = _Run(Context(project, node, scenario, warehouse), body).outcome()
        outcomes.append(outcome)
        cost = outcome.steps + (len(outcome.sql.data) if outcome.sql else 0)
        return Result(outcome.is_enabled and not outcome.is_stopped, cost)

    is_complete = explore(Unknowns(), run)
    # A node that no scenario enables is checked all the same.
    running = [outcome for outcome in outcomes if not outcome.is_stopped] or outcomes[:1]
    chosen = [outcome for outcome in running if outcome.is_enabled] or running
    if chosen[0].problem and (compiled := _from_manifest(project, node, warehouse, body)):
        chosen = [compiled, *(replace(other, sql=None, problem=None) if other.problem else other for other in chosen)]
    rendered = _merged(project, node, chosen)
    if not is_complete and not rendered.problem:
        message = "the template has too many variants, and only some of them were checked"
        help = "pin some of its variables under `dbt: vars:`, or list the `targets`, in the policy"
        rendered.problem = Problem(rules.UNANALYZABLE, message, body.tag_at(0), help, quotes_only_names=True)
    if cycle := project.cycle_through(node):
        rendered.problem = _cycle_problem(cycle, body)
    return rendered


def _cycle_problem(cycle: list[Node], body: Body) -> Problem:
    names = [node.name for node in (*cycle, cycle[0])]
    shown = names if len(names) <= _MOST_NAMES else [*names[: _MOST_NAMES - 2], "...", names[-1]]
    message = f"the models refer to each other in a cycle: {' -> '.join(shown)}"
    at = body.tag_at(max(body.text.find(names[1]), 0))
    help = "dbt runs no project that has a cycle; remove one of these `ref`s"
    return Problem(rules.UNANALYZABLE, message, at, help, quotes_only_names=True)


def _merged(project: DbtProject, node: Node, outcomes: list[_Outcome]) -> Rendered:
    variants: dict[bytes, Variant] = {}
    statements: dict[bytes, Snippet] = {}
    for outcome in outcomes:
        scenario = outcome.scenario
        if outcome.sql and outcome.sql.data not in variants:
            variants[outcome.sql.data] = Variant(outcome.sql, scenario.describe(), scenario.is_combination)
        for statement in outcome.statements:
            statements.setdefault(statement.data, statement)
    with_code = [
        variant
        for data, variant in variants.items()
        if len(data) > _SHORT_TEXT or any(code_spans(project.dialect, data))
    ]
    dependencies = dict.fromkeys(other for outcome in outcomes for other in outcome.dependencies if other is not node)
    problems = (problem for outcome in outcomes for problem in (outcome.problem, outcome.hook_problem))
    return Rendered(
        with_code or list(variants.values())[:1],
        [statement for data, statement in statements.items() if data.strip()],
        list(dependencies),
        any(outcome.has_unknown_columns for outcome in outcomes),
        next(filter(None, problems), None),
    )


class _Run:
    """Renders a node in one scenario."""

    def __init__(self, context: Context, body: Body) -> None:
        self._context = context
        self._node = context.node
        self._body = body
        self._outcome = _Outcome(context.scenario)

    def outcome(self) -> _Outcome:
        context, outcome = self._context, self._outcome
        with context.running():
            try:
                self._render_body()
            except SqlPolicyError:
                raise
            except Exception as error:  # A template can raise anything that Python can.
                outcome.is_stopped = isinstance(error, CompilerError)
                outcome.problem = self._failure(error)
            with context.scenario.working_out("enabled"):
                outcome.is_enabled = context.is_enabled()
            if not outcome.is_stopped:
                self._render_statements(context.settings())
            outcome.steps = context.sandbox.steps
        if context.unknown_macros:
            text, offset = context.unknown_macros[0]
            outcome.problem = self._problem(text.description, self._body.tag_at(offset), text.help)
        if outcome.statements and (this := self._own_relation()):
            outcome.statements = [own_table.as_reads(sql, str(this), context.dialect) for sql in outcome.statements]
        outcome.dependencies = list(context.dependencies)
        outcome.has_unknown_columns |= context.unknown_column_lists > 0
        return outcome

    def _own_relation(self) -> Relation | None:
        """Return the table that the node builds, or that of the seed whose hook it is, if the template has used it."""
        node = self._node.subject if self._node.kind is Kind.OPERATION else self._node
        builds_a_table = node and node.kind in (Kind.MODEL, Kind.SEED, Kind.SNAPSHOT)
        return self._context.this if builds_a_table else None

    def _render_body(self) -> None:
        context, node = self._context, self._node
        if node.kind is Kind.TEST and node.subject and node.template is None:
            sql = Snippet.at(to_bytes(self._generic_test(node.subject)), self._body.tag_at(0))
        else:
            if node.subject:
                context.dependencies[node.subject] = context.relation_of(node.subject)
            context.template = self._body.template
            sql = self._body.place(context.run(context.template))
        settled, self._outcome.problem = self._settled(sql)
        self._outcome.has_unknown_columns = settled.has_unknown_names
        if node.kind is Kind.OPERATION:
            self._outcome.statements.append(settled.sql)
        else:
            self._outcome.sql = settled.sql

    def _generic_test(self, subject: Node) -> str:
        context, test = self._context, self._node.properties

        def as_template(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(as_template, value))
            if isinstance(value, dict):
                return {key: as_template(element) for key, element in value.items()}
            return f"{{{{ {value} }}}}" if isinstance(value, str) and _CALL.fullmatch(value) else value

        arguments = {str(key): context.evaluate(as_template(value)) for key, value in test["arguments"].items()}
        if test["quotes_column"] and "column_name" in arguments:
            arguments["column_name"] = context.dialect.quoted(arguments["column_name"])
        relation = context.dependencies[subject] = context.relation_of(subject)
        arguments["model"] = context.call("get_where_subquery", relation)
        package, _, name = test["macro"].rpartition(".")
        names = context.namespace.names
        macro = names.get(package, {}).get(f"test_{name}") if package else names.get(f"test_{name}")
        if not macro:
            raise RenderError(f"the test {test['macro']} is not known", "if it comes from a package, run `dbt deps`")
        return str(macro(**arguments))

    def _render_statements(self, config: Mapping[str, Any]) -> None:
        """Render what runs besides the node's own SQL. Findings in a hook point at the node's `config`."""
        context, outcome = self._context, self._outcome
        at = self._body.source.locate(max(self._body.source.data.find(b"config"), 0))
        context.template = None
        hooks = []
        for template in self._hooks(config):
            try:
                hooks.append(Snippet.at(to_bytes(str(context.render_text(template))), at))
            except SqlPolicyError:
                raise
            except CompilerError:
                continue
            except Exception as error:  # A template can raise anything that Python can.
                outcome.hook_problem = outcome.hook_problem or replace(self._failure(error), at=at)
        for sql in hooks:
            settled, problem = self._settled(sql)
            outcome.statements.append(settled.sql)
            outcome.hook_problem = outcome.hook_problem or problem
        for query, offset in context.queries:
            settled, problem = self._settled(
                Snippet.at(to_bytes(query), at if offset is None else self._body.tag_at(offset))
            )
            outcome.statements.append(settled.sql)
            outcome.problem = outcome.problem or problem

    def _hooks(self, config: Mapping[str, Any]) -> Iterator[str]:
        context, node = self._context, self._node
        if node.kind not in (Kind.MODEL, Kind.SNAPSHOT, Kind.ANALYSIS, Kind.TEST) or node.subject:
            return
        for key in ("sql_header", *settings.HOOKS):
            hooks = list(settings.hook_texts(config.get(key)))
            # dbt calls `config` while it parses, so a hook may be set only when `execute` is false.
            parsed = list(settings.hook_texts(context.project.config(node).get(key)))
            yield from hooks
            if not context.scenario.assumed and len(parsed) > len(hooks):
                yield from parsed
        for predicate in map(str, as_list(config.get("incremental_predicates") or config.get("predicates"))):
            if "select" in predicate.lower():  # Only a subquery can read more than the model's own rows.
                yield _with_predicate(context.relation_of(node), predicate)
        if config.get("incremental_strategy") == "microbatch":
            for other, relation in context.dependencies.items():
                if context.project.config(other).get("event_time"):
                    yield f"select * from {relation}"  # dbt filters such a table in a subquery of this form.

    def _settled(self, sql: Snippet) -> tuple[holes.Settled, Problem | None]:
        context = self._context
        for relation in dict.fromkeys(context.spelled_out):
            sql = _with_located_name(sql, relation)
        if context.uses_the_graph:
            sql = sql.edited(list(_names_from_the_graph(sql.data, context)))
        if context.dialect.name == "bigquery" and _MAX_PARTITION in sql.data:
            spans = code_spans(context.dialect, sql.data)
            sql = sql.edited([Edit(*span, b"(NULL)") for span in spans if sql.data[slice(*span)] == _MAX_PARTITION])
        settled = holes.settle(sql, context.scenario.unknowns, context.dialect)
        if not settled.hole:
            return settled, None
        at, unknown = settled.hole
        context.project.note_missing(unknown)
        return settled, self._problem(unknown.description, at, unknown.help)

    def _problem(self, cause: str, at: int, help: str, *, may_quote_values: bool = False) -> Problem:
        if assumptions := self._context.scenario.describe():
            help = "; ".join(filter(None, (f"this is so when {' and '.join(assumptions)}", help)))
        message = f"the template cannot be rendered: {cause}"
        return Problem(rules.UNANALYZABLE, message, at, help, quotes_only_names=not may_quote_values)

    def _failure(self, error: Exception) -> Problem:
        """Describe a failed rendering, at the tag of the node that was running."""
        template = self._context.template
        if template:
            offset = offset_in(template, reversed(list(walk_tb(error.__traceback__))))
        else:
            offset = error.lineno - 1 if isinstance(error, TemplateSyntaxError) else 0
        cause = str(error) if isinstance(error, RenderError | TemplateError) else type(error).__name__
        help = error.help if isinstance(error, RenderError) else ""
        may_quote_values = isinstance(error, CompilerError | TemplateError)
        return self._problem(cause, self._body.tag_at(offset), help, may_quote_values=may_quote_values)


def _with_predicate(this: Relation, predicate: str) -> str:
    aliases = [alias for alias in ("DBT_INTERNAL_DEST", "DBT_INTERNAL_SOURCE") if alias in predicate.upper()]
    tables = ", ".join(f"{this} AS {alias}" for alias in aliases) or str(this)
    return f"SELECT 1 FROM {tables} WHERE {predicate}"


def _names_from_the_graph(sql: bytes, context: Context) -> Iterator[Edit]:
    """Where a template has spelled the table of a node in the graph, put the name that the catalog has for it."""
    for name in _TABLE_NAME.finditer(sql):
        *database, schema, identifier = (part.strip('"`[]') for part in name[1].decode().split("."))
        if relation := context.relation_in_the_graph(next(iter(database), None), schema, identifier):
            yield Edit(*name.span(1), to_bytes(str(relation)))


def _with_located_name(sql: Snippet, relation: Relation) -> Snippet:
    """Where a template has spelled a relation's name from its parts, put the name that the catalog has for it."""
    database, schema, identifier = (
        rb"""["`\[]?%s["`\]]?""" % re.escape(to_bytes(part or "")) for part in name_of(relation)[:3]
    )
    pattern = rb"""(?<![\w."`\]])(?:%s\.)?%s\.%s(?!\w)""" % (database, schema, identifier)
    located = to_bytes(str(relation))
    return sql.edited([Edit(*name.span(), located) for name in re.finditer(pattern, sql.data, re.IGNORECASE)])


def _from_manifest(project: DbtProject, node: Node, warehouse: Warehouse, body: Body) -> _Outcome | None:
    """Return the SQL that `dbt compile` gave for a node's text, if the manifest has it."""
    if not project.has_sql_file(node) or not project.manifest:
        return None
    outcome = _Outcome(Scenario(Unknowns()))
    dialect = project.dialect

    def local_name(entry: dict[str, Any]) -> str:
        if entry.get("resource_type") == "source":
            parts = (entry.get(part) for part in ("database", "schema", "identifier"))
            database, schema, identifier = (adapters.fold_name(dialect, (str(part or ""),))[0] for part in parts)
            source = project.resolve_source(node.package, str(entry.get("source_name")), str(entry.get("name")), None)
            outcome.dependencies += filter(None, [source])
            source = source or Node(Kind.SOURCE, node.package, identifier, Place(node.place.path, 1), schema)
            return dialect.spell(warehouse.locate(source, TableName(database or None, schema, identifier)))
        stem = PurePosixPath(str(entry.get("original_file_path")).replace("\\", "/")).stem
        version = entry.get("version")
        other = project.resolve_ref(node.package, entry.get("name") or stem, None, version and str(version), None)
        if other is None:
            return dialect.spell(warehouse.locate_undeclared((stem,)))
        outcome.dependencies.append(other)
        return dialect.spell(warehouse.locate(other, project.table_name(other)))

    outcome.sql = project.manifest.compiled_sql(node.place.path, body.source, local_name)
    return outcome if outcome.sql else None
