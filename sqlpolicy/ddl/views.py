"""Relations that are made from a query: views, materialized views and CREATE TABLE AS."""

from dataclasses import replace

from sqlpolicy import rules
from sqlpolicy.access.analyzer import Analyzer
from sqlpolicy.access.expressions import settled
from sqlpolicy.access.scope import UNKNOWN, Result, Scope
from sqlpolicy.catalog.needs import Analysis
from sqlpolicy.catalog.objects import SYSTEM_COLUMNS, TEMP_SCHEMA, Column, Relation, Routine, View
from sqlpolicy.ddl import columns, creation, stored
from sqlpolicy.ddl.state import State, invalid
from sqlpolicy.problems import NOWHERE, Problem, RefusedError
from sqlpolicy.sql import tree
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.lower import lower_query
from sqlpolicy.sql.postgres.native import Node


def _resolve(state: State, node: Node) -> tuple[View, Result]:
    def resolve(r: Analyzer) -> tuple[tree.Query, Result, bool]:
        query = lower_query(*nodes.untag(node))
        return query, r.query(query, Scope()), bool(r.labels)

    analysis, found = state.bind(resolve)
    if not found:
        return View(analysis), Result([UNKNOWN])
    query, result, has_subquery = found
    if UNKNOWN in result.columns and not analysis.problems:
        analysis.problems.append(Problem(rules.UNANALYZABLE, "its columns are only known at run time"))
    view = View(analysis, tables=tuple(relation.oid for relation, _ in result.locks), has_subquery=has_subquery)
    if (
        not isinstance(query, tree.Select)
        or query.merges_rows
        or len(result.sources) != 1
        or _aggregates(analysis, has_subquery)
    ):
        return view, result
    source = result.sources[0]
    if not source.relation or source.relation.kind not in ("table", "view", "foreign table"):
        return view, result
    by_origin = {source.origin(item): source.reads(item)[0][1].number for item in source.columns}
    passed = {
        n: by_origin[each.origin]
        for n, each in enumerate(result.columns, 1)
        if isinstance(each.origin, tuple) and each.origin in by_origin
    }
    return replace(view, base=source.relation.oid, base_columns=passed), result


def _aggregates(analysis: Analysis, has_subquery: bool) -> bool:
    return not has_subquery and any(
        isinstance(need.target, Routine) and need.target.kind == "aggregate" for need in analysis.needs
    )


def _columns(result: Result, names: tree.Name) -> tuple[Column, ...]:
    outputs = result.columns[: result.columns.index(UNKNOWN)] if UNKNOWN in result.columns else result.columns
    if len(names) > len(outputs) and UNKNOWN not in result.columns:
        raise invalid("more column names are given than the query has columns")
    found: dict[str, Column] = {}
    for index in range(max(len(outputs), len(names))):
        name = names[index] if index < len(names) else outputs[index].name
        columns.append(found, Column(0, name, settled(outputs[index].type) if index < len(outputs) else None))
    return tuple(found.values())


def create_view(state: State, node: Node) -> None:
    view, result = _resolve(state, node["query"])
    view = replace(view, invoker=nodes.is_on(nodes.options(node).get("security_invoker", False)))
    target, at = node["view"], nodes.position(node["view"])
    if any(need.target.parent == TEMP_SCHEMA and isinstance(need.target, Relation) for need in view.analysis.needs):
        target = target | {"relpersistence": "t"}
    schema = creation.schema_for_relation(state, target)
    found = _columns(result, nodes.strings(node.get("aliases")))
    old = state.catalog.find(Relation, schema, target["relname"])
    if old and old.kind == "view" and "replace" in node:
        if not state.loading and list(old.by_name) != [each.name for each in found[: len(old.columns)]]:
            raise invalid(f"the columns of {state.catalog.describe(old)} cannot be dropped, renamed or moved", at)
        kept = tuple(
            each._replace(acl=was.acl, default=was.default) if (was := old.by_name.get(each.name)) else each
            for each in found
        )
        state.change(state.own(old, at), view=view, columns=kept)
    else:
        creation.is_free(state, Relation, schema, target["relname"], {}, at)
        state.put(
            Relation(
                **creation.identity(state, "table", schema, target["relname"]), kind="view", view=view, columns=found
            )
        )


def create_table_as(state: State, node: Node) -> None:
    into = node["into"]
    name, at = into["rel"]["relname"], nodes.position(into["rel"])
    materialized = node.get("objtype") == "OBJECT_MATVIEW"
    schema = creation.schema_for_relation(state, into["rel"])
    if not creation.is_free(state, Relation, schema, name, node, at):
        return
    view = None
    if materialized or state.loading or "skipData" in into:
        view, result = _resolve(state, node["query"])
        if "skipData" not in into:
            stored.evaluate(state, view.analysis)
    else:
        result = state.names.query(lower_query(*nodes.untag(node["query"])), Scope())
    if UNKNOWN in result.columns and not state.analysis.problems:
        cause = (
            view.analysis.problems[0]
            if view
            else Problem(rules.UNANALYZABLE, "its columns are only known at run time", NOWHERE)
        )
        raise RefusedError.of(cause)
    found = _columns(result, nodes.strings(into.get("colNames")))
    state.put(
        Relation(
            **creation.identity(state, "table", schema, name),
            kind="materialized view" if materialized else "table",
            columns=found,
            system_columns=SYSTEM_COLUMNS,
            last_number=len(found),
            view=view if materialized else None,
            drops_at_commit=into.get("onCommit") == "ONCOMMIT_DROP",
        )
    )


def as_create_table(select: Node) -> Node | None:
    """`SELECT ... INTO t` as the CREATE TABLE AS that it is. INTO belongs to a set operation's first branch."""
    chain = [select]
    while "larg" in chain[-1]:
        chain.append(chain[-1]["larg"])
    if "intoClause" not in chain[-1]:
        return None
    query = {key: value for key, value in chain[-1].items() if key != "intoClause"}
    for outer in reversed(chain[:-1]):
        query = outer | {"larg": query}
    return {"into": chain[-1]["intoClause"], "query": {"SelectStmt": query}}
