"""Resolves FROM items: tables, CTEs, subqueries and functions."""

from collections.abc import Sequence

from sqlpolicy import rules
from sqlpolicy.analysis.resolver import calls, columns, generic_calls, generic_columns, generic_tables, joins
from sqlpolicy.analysis.resolver.bindings import BoundSource
from sqlpolicy.analysis.resolver.expressions import output_type
from sqlpolicy.analysis.resolver.resolver import Resolver
from sqlpolicy.analysis.resolver.scope import UNKNOWN, CommonTable, Output, Scope, Source
from sqlpolicy.catalog.needs import Cause, Extent, Need, Use
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.catalog.types import BIGINT, RECORD, SCALAR, Type
from sqlpolicy.problems import NOWHERE, RefusedError
from sqlpolicy.sql import limits, tree

_ANY_COLUMN = Extent.ANY  # Looking a member up on its enum is slow.


def from_clause(
    resolver: Resolver, from_items: Sequence[tree.FromItem], outer: Scope, before: Sequence[Source] = ()
) -> list[Source]:
    """Resolve a FROM clause. Return the sources in `before`, followed by those of the clause."""
    sources = [*before]
    for from_item in from_items:
        added = _from_item(resolver, from_item, outer, sources)
        if sources:
            joins.check_names(resolver, sources, added)
        sources += added
    return sources


def _from_item(resolver: Resolver, node: tree.FromItem, outer: Scope, left: list[Source]) -> list[Source]:
    """Resolve one FROM item, and return its sources. `left` holds the sources that a LATERAL item may refer to."""
    if len(left) > limits.SOURCES:
        raise limits.exceeded("tables in one FROM clause", limits.SOURCES)
    if type(node) is tree.Table:
        may_be_no_table = outer.parent or outer.ctes or not resolver.postgres_scoping
        if may_be_no_table and (source := _other_than_table(resolver, node, outer, left)):
            return [source]
        source = table_source(resolver, node)
        if relation := source.relation:
            source.scan = read_table(resolver, relation, node.at)
            source.locks = ((relation, node.at),)
        if node.sample:
            resolver.expression(node.sample, outer)
        return [source]
    if type(node) is tree.Joined:
        return _joined(resolver, node, outer, left)
    if type(node) is tree.Derived:
        return _derived(resolver, node, outer, left)
    if type(node) is tree.Unnest:
        return [_traced(resolver, node, _unnest(resolver, node, Scope(outer, left)))]
    if type(node) is tree.Pivot:
        return [_pivot(resolver, node, _from_item(resolver, node.source, outer, left), outer)]
    assert isinstance(node, tree.Functions)
    return [_bound(resolver, node, _functions(resolver, node, Scope(outer, left)))]


def _joined(resolver: Resolver, node: tree.Joined, outer: Scope, left: list[Source]) -> list[Source]:
    sources = _from_item(resolver, node.first, outer, left)
    condition_scope = Scope(outer, left) if resolver.scoping.on_sees_left else outer
    for join in node.joins:
        # A LATERAL item cannot refer to the left side of a RIGHT or FULL join.
        unreachable = sources if resolver.postgres_scoping and join.kind not in ("inner", "left") else ()
        for source in unreachable:
            source.reachable = False
        right = _from_item(resolver, join.right, outer, left + sources)
        for source in unreachable:
            source.reachable = True
        sources = joins.join(resolver, join, sources, right, condition_scope)
    return sources


def _derived(resolver: Resolver, node: tree.Derived, outer: Scope, left: list[Source]) -> list[Source]:
    outer = outer if resolver.scoping.derived_sees_outer_columns else outer.without_columns()
    result = resolver.query(node.query, Scope(outer, left) if node.lateral else outer)
    source = derived_source(resolver, node.alias, result.columns)
    source.locks = result.locks
    if not resolver.postgres_scoping and generic_tables.is_pipe_input(node.query):
        return generic_tables.pipe_input_sources(resolver, node, result, _bound(resolver, node, source))
    return [_bound(resolver, node, source)]


def _bound(resolver: Resolver, node: tree.FromItem, source: Source, cte: tree.Cte | None = None) -> Source:
    """Return the source, and record that it is the node's if the resolver records."""
    if resolver.bindings:
        resolver.bindings.sources.add(node, BoundSource(source, cte))
        if resolver.trace:
            resolver.trace.add_source(node, source, cte, ())
    return source


def _traced(resolver: Resolver, node: tree.FromItem, source: Source, inputs: Sequence[Source] = ()) -> Source:
    """Return the source, and report it if the resolver traces lineage. Bindings leave this kind of source out."""
    if resolver.trace:
        resolver.trace.add_source(node, source, None, inputs)
    return source


def _other_than_table(resolver: Resolver, node: tree.Table, outer: Scope, left: list[Source]) -> Source | None:
    """Resolve a name in FROM that is a CTE, or in some dialects a nested value or a wildcard. Otherwise return None."""
    if node.or_path and _is_nested_value(resolver, node, node.or_path, Scope(outer, left)):
        alias = node.alias or tree.Alias(node.or_path.name)
        return _traced(resolver, node, derived_source(resolver, alias, [UNKNOWN]))
    cte = None
    if len(node.name) == 1 and (outer.ctes or outer.parent):
        cte = outer.cte(node.name[0]) if resolver.postgres_scoping else find_cte(resolver, node, outer)
    if cte:
        if cte.resolve_at_use and cte.finished and cte.looks_outward:
            cte.resolve_at_use(outer)
        return _bound(resolver, node, _cte_source(resolver, node, cte), cte.definition)
    if not resolver.postgres_scoping and generic_tables.is_wildcard(resolver, node):
        resolver.optional(node.sample, outer)
        return generic_tables.wildcard_source(resolver, node)
    return None


def find_cte(resolver: Resolver, node: tree.Table, scope: Scope) -> CommonTable | None:
    """Return the CTE that a table name refers to, in a dialect other than PostgreSQL.

    Engines and their versions disagree about a CTE that is named before its definition ends, or in another letter case.
    Such a name is refused if a table has it too.
    """
    dialect = resolver.catalog.dialect
    cte = scope.cte(dialect.fold(node.name[0], quoted=True)) if len(node.name) == 1 else None
    depends_on_server = cte and (
        cte.spelling != node.name[0] or not (cte.finished or resolver.scoping.ctes_hide_tables)
    )
    if depends_on_server and resolver.find((Relation,), node.name, node.at):
        message = f"whether {resolver.spell(node.name)} is the WITH query or the table depends on the server"
        raise RefusedError(rules.UNANALYZABLE, message, node.at, "give the WITH query another name")
    return cte


def _is_nested_value(resolver: Resolver, node: tree.Table, path: tree.ColumnRef, scope: Scope) -> bool:
    """Whether `a.b` in FROM is a nested value of the earlier item `a`, and not a table.

    If there is such an item, the read of the value is recorded even if a table has that name too.
    """
    if not any(generic_columns.sources_named(resolver, level, path.qualifier[:1]) for level in scope.levels()):
        return False
    resolver.expression(path, scope)
    return not (resolver.schema_named(node.name[:-1]) and resolver.find((Relation,), node.name, node.at))


def _unnest(resolver: Resolver, node: tree.Unnest, scope: Scope) -> Source:
    names = node.columns
    alias = node.alias
    if isinstance(node.value, tree.Call):
        result_names = generic_calls.resolve(resolver, node.value, scope, "table function")
        names = names or result_names
        alias = alias or tree.Alias(resolver.catalog.dialect.fold_alias(node.value.name[-1], quoted=True))
    else:
        resolver.expression(node.value, scope)
    return derived_source(resolver, alias, [Output(name, None) for name in names] if names else [UNKNOWN])


def _pivot(resolver: Resolver, node: tree.Pivot, sources: list[Source], outer: Scope) -> Source:
    if not node.grouped:  # Without GROUP BY, it groups by or passes on every column that it does not name.
        for source in sources:
            resolver.count_steps(len(source.columns))
            for column in source.columns:
                columns.record_read(resolver, source, column, node.at, Cause.PIVOT)
    result = derived_source(resolver, node.alias or tree.Alias(sources[0].name or tree.UNNAMED), [UNKNOWN])
    resolver.expression(node.named, Scope(Scope(outer, [result]), sources))
    return _traced(resolver, node, result, sources)


def read_table(resolver: Resolver, relation: Relation, at: int) -> Need:
    """Record a scan of a table, which needs SELECT on at least one of its columns, and return that need."""
    need = Need("SELECT", relation, at, _ANY_COLUMN)
    resolver.needs.append(need)
    resolver.analysis.uses.append(Use("SELECT", relation, at))
    return need


def table_source(resolver: Resolver, node: tree.Table) -> Source:
    """Return a table as a source under its alias.

    A missing table gets unknown columns, so that references to them are not reported as well.
    """
    relation = resolver.relation(node.name, node.at)
    alias = node.alias
    if alias:
        name = alias.name
    elif resolver.postgres_scoping:
        name = node.name[-1]
    else:
        name = resolver.catalog.dialect.fold_alias(node.name[-1], quoted=True)
    if relation is None or (relation.kind != "table" and not _has_rows(resolver, relation, node.at)):
        return Source(name, node.at, [UNKNOWN])
    source = Source(name, node.at, relation.columns, relation, alias is not None)
    if source.open_tables:
        resolver.has_open_tables = True
    if alias and alias.columns:
        source = Source(name, node.at, joins.rename(resolver, source, alias), relation)
    if resolver.bindings and not resolver.bindings.sources.get(node):
        resolver.bindings.sources.add(node, BoundSource(source))
        resolver.bindings.table_count += 1
    return source


def _has_rows(resolver: Resolver, relation: Relation, at: int) -> bool:
    """Whether a query can read this kind of relation. If not, that is reported."""
    if relation.kind in (("index", "type") if resolver.postgres_scoping else ("sequence",)):
        resolver.report(rules.INVALID_STATEMENT, f"{resolver.catalog.describe(relation)} is not a table", at)
        return False
    return True


def _cte_source(resolver: Resolver, node: tree.Table, cte: CommonTable) -> Source:
    """Return a CTE as a source, resolving its query first if that has not been done."""
    if cte.resolve:
        cte.resolve()
    if cte.columns is None or node.sample:
        raise RefusedError(
            rules.INVALID_STATEMENT, f"the WITH query {resolver.spell(node.name)} cannot be read here", node.at
        )
    name = node.name[0] if resolver.postgres_scoping else resolver.catalog.dialect.fold_alias(node.name[0], quoted=True)
    source = derived_source(resolver, node.alias or tree.Alias(name), cte.columns, node.at)
    if cte.search_cycle_columns:
        source.by_name = {**{column.name: column for column in cte.search_cycle_columns}, **source.by_name}
    return source


def derived_source(
    resolver: Resolver, alias: tree.Alias | None, outputs: Sequence[Output], at: int = NOWHERE
) -> Source:
    """Return a query's output as a source. Its columns need no privileges: the query has recorded its own reads."""
    resolver.count_steps(len(outputs))
    source_columns = [Output(output.name, output_type(output.type)) if output.name else UNKNOWN for output in outputs]
    if resolver.scoping.numbers_repeated_names:
        if not (alias and alias.columns):  # Otherwise they are numbered after they are renamed.
            joins.number_repeated_names(source_columns)
    elif resolver.scoping.allows_duplicate_names:
        first = {output.name: output for output in reversed(source_columns)}
        source_columns = [
            output if first[output.name] is output else Output(tree.UNNAMED, None) for output in source_columns
        ]
    source = Source(alias.name if alias else None, at, source_columns)
    return Source(alias.name, at, joins.rename(resolver, source, alias)) if alias and alias.columns else source


def _functions(resolver: Resolver, node: tree.Functions, scope: Scope) -> Source:
    """Resolve a function in FROM, or the several functions of ROWS FROM, as one source."""
    alone = len(node.functions) == 1
    outputs: list[Output] = []
    type_ = None
    for function in node.functions:
        type_, out_name = _function_result(resolver, function, scope)
        if function.columns is not None:
            outputs += [
                Output(name, resolver.resolve_type(type_name) if type_name else SCALAR)
                for name, type_name in function.columns
            ]
            type_ = None
            for output in outputs:
                calls.check_domain(resolver, output.type, NOWHERE)
        elif resolver.catalog.may_hold_rows(type_) and not (type_ and resolver.catalog.base_type(type_).array):
            outputs += columns.expand_row(resolver, type_, NOWHERE)
        else:
            outputs.append(Output(out_name or (node.alias.name if node.alias and alone else function.name), type_))
    if node.ordinality:
        outputs.append(Output("ordinality", BIGINT))
    source = derived_source(resolver, node.alias or tree.Alias(node.functions[0].name), outputs)
    if alone and not node.ordinality and type_ and type_.name != RECORD.name:
        source.type = output_type(type_)
    return source


def _function_result(resolver: Resolver, function: tree.RowFunction, scope: Scope) -> tuple[Type | None, str]:
    """Return a function's result type, and the name of its OUT parameter if it has exactly one.

    The type is None if the possible overloads differ in their type or in that name.
    """
    if not isinstance(function.value, tree.Call):
        return resolver.expression(function.value, scope), ""
    type_, candidates = calls.resolve_call(resolver, function.value, scope, precise=True)
    if resolver.bindings:
        generic_calls.bind_call(resolver, function.value, type_)
    names = {candidate.routine.outputs[0][0] if len(candidate.routine.outputs) == 1 else "" for candidate in candidates}
    if len(names) > 1:
        return None, ""
    return type_, names.pop() if names else ""
