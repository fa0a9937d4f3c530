"""FROM items: tables, subqueries and functions."""

from collections.abc import Sequence

from sqlpolicy import rules
from sqlpolicy.access import calls, columns, joins
from sqlpolicy.access.expressions import settled
from sqlpolicy.access.resolver import Resolver
from sqlpolicy.access.scope import UNKNOWN, CommonTable, Output, Scope, Source
from sqlpolicy.catalog.needs import Extent, Need, Use
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.catalog.types import BIGINT, RECORD, SCALAR, Type
from sqlpolicy.problems import NOWHERE, RefusedError
from sqlpolicy.sql import limits, tree


def from_clause(
    r: Resolver, items: Sequence[tree.FromItem], outer: Scope, before: Sequence[Source] = ()
) -> list[Source]:
    """The sources of a FROM clause, after those in `before`."""
    sources = list(before)
    for item in items:
        added = _item(r, item, outer, sources)
        if sources:
            joins.check_names(r, sources, added)
        sources += added
    return sources


def _item(r: Resolver, item: tree.FromItem, outer: Scope, left: list[Source]) -> list[Source]:
    """`left` is what a LATERAL item may refer to."""
    if len(left) > limits.SOURCES:
        raise limits.exceeded("tables in one FROM clause", limits.SOURCES)
    if type(item) is tree.Table:
        return [_table(r, item, outer)]
    if isinstance(item, tree.Joined):
        sources = _item(r, item.first, outer, left)
        for join in item.joins:
            for source in sources:
                source.reachable = join.kind in ("inner", "left")
            right = _item(r, join.right, outer, left + sources)
            for source in sources:
                source.reachable = True
            sources = joins.join(r, join, sources, right, outer)
        return sources
    if isinstance(item, tree.Derived):
        result = r.query(item.query, Scope(outer, left) if item.lateral else outer)
        source = derived(r, item.alias, result.columns)
        source.locks = result.locks
        return [source]
    assert isinstance(item, tree.Functions)
    return [_functions(r, item, Scope(outer, left))]


def _table(r: Resolver, node: tree.Table, outer: Scope) -> Source:
    if len(node.name) == 1 and (cte := outer.cte(node.name[0])):
        return _common_table(r, node, cte)
    source = table_source(r, node)
    if relation := source.relation:
        source.scan = read_table(r, relation, node.at)
        source.locks = ((relation, node.at),)
    r.optional(node.sample, outer)
    return source


def read_table(r: Resolver, relation: Relation, at: int) -> Need:
    need = Need("SELECT", relation, at, Extent.ANY)
    r.needs.append(need)
    r.analysis.uses.append(Use("SELECT", relation, at))
    return need


def table_source(r: Resolver, node: tree.Table) -> Source:
    """A table under its alias. A missing one has unknown columns, so that it alone is reported."""
    relation = r.relation(node.name, node.at)
    alias = node.alias
    name = alias.name if alias else node.name[-1]
    if relation and relation.kind in ("index", "type"):
        r.report(rules.INVALID_STATEMENT, f"{r.catalog.describe(relation)} is not a table", node.at)
    elif relation:
        source = Source(name, node.at, relation.columns, relation)
        source.renamed = alias is not None
        if alias and alias.columns:
            return Source(name, node.at, joins.rename(r, source, alias), relation)
        return source
    return Source(name, node.at, [UNKNOWN])


def _common_table(r: Resolver, node: tree.Table, cte: CommonTable) -> Source:
    if cte.resolve:
        cte.resolve()
    if cte.columns is None or node.sample:
        raise RefusedError(rules.INVALID_STATEMENT, f"the WITH query {r.spell(node.name)} cannot be read here", node.at)
    source = derived(r, node.alias or tree.Alias(node.name[0]), cte.columns, node.at)
    if cte.unlisted:
        source.by_name = {**{each.name: each for each in cte.unlisted}, **source.by_name}
    return source


def derived(r: Resolver, alias: tree.Alias | None, outputs: Sequence[Output], at: int = NOWHERE) -> Source:
    """The rows of a query, which has paid for what it reads."""
    r.spend(len(outputs))
    own = [Output(each.name, settled(each.type)) if each.name else UNKNOWN for each in outputs]
    source = Source(alias.name if alias else None, at, own)
    return Source(alias.name, at, joins.rename(r, source, alias)) if alias and alias.columns else source


def _functions(r: Resolver, node: tree.Functions, scope: Scope) -> Source:
    alone = len(node.functions) == 1
    outputs: list[Output] = []
    type_ = None
    for function in node.functions:
        type_, own_name = _function_result(r, function, scope)
        if function.columns is not None:
            outputs += [Output(name, r.resolve_type(each) if each else SCALAR) for name, each in function.columns]
            type_ = None
            for output in outputs:
                calls.check_domain(r, output.type, NOWHERE)
        elif r.catalog.may_hold_rows(type_) and not (type_ and r.catalog.base_type(type_).array):
            outputs += columns.expand_row(r, type_, NOWHERE)
        else:
            outputs.append(Output(own_name or (node.alias.name if node.alias and alone else function.name), type_))
    if node.ordinality:
        outputs.append(Output("ordinality", BIGINT))
    source = derived(r, node.alias or tree.Alias(node.functions[0].name), outputs)
    if alone and not node.ordinality and type_ and type_.name != RECORD.name:
        source.type = settled(type_)
    return source


def _function_result(r: Resolver, function: tree.RowFunction, scope: Scope) -> tuple[Type | None, str]:
    """Its type, and the name of its one OUT parameter if it has one. None where its overloads differ in either."""
    if not isinstance(function.value, tree.Call):
        return r.expression(function.value, scope), ""
    type_, found = calls.resolve_call(r, function.value, scope, precise=True)
    names = {each.routine.outputs[0][0] if len(each.routine.outputs) == 1 else "" for each in found}
    return (type_, names.pop() if names else "") if len(names) < 2 else (None, "")
