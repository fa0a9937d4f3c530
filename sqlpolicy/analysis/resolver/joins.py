"""Resolves joins, and the renaming of columns by an alias."""

from collections.abc import Sequence

from sqlpolicy import rules
from sqlpolicy.analysis.resolver import calls, columns, unknown_columns
from sqlpolicy.analysis.resolver.overloads import common_type
from sqlpolicy.analysis.resolver.resolver import Resolver
from sqlpolicy.analysis.resolver.scope import UNKNOWN, Output, Scope, Source
from sqlpolicy.catalog.needs import Cause, Need
from sqlpolicy.problems import Problem, RefusedError
from sqlpolicy.sql import tree


def join(resolver: Resolver, node: tree.Join, left: list[Source], right: list[Source], outer: Scope) -> list[Source]:
    """Resolve the condition of a join, and return the sources that the rest of the query sees in place of its sides."""
    check_names(resolver, left, right)
    sources = left + right
    if node.on:
        resolver.expression(node.on, Scope(outer, sources))
    if resolver.has_open_tables:
        unknown_columns.record_join(resolver, node, left, right)
    if node.kind == "semi":
        if node.using or node.natural:
            _merge_columns(resolver, node, _side_columns(resolver, left), _side_columns(resolver, right), right[0].at)
        return left
    for source in sources:
        source.joined = True
    if not (node.using or node.natural or node.alias):
        return sources  # Such a join has just the columns of its sides, so it needs no source of its own.
    at = right[0].at if right[0].at >= 0 else left[0].at
    merged, rest = _merge_columns(resolver, node, _side_columns(resolver, left), _side_columns(resolver, right), at)
    result = Source(node.alias.name if node.alias else None, at, merged + rest)
    result.open_tables = [table for source in sources if source.columns_visible for table in source.open_tables]
    if resolver.trace:
        resolver.trace.add_join(node, result, merged, left, right)
    if resolver.bindings and merged and node.kind == "full":
        resolver.bindings.full_joins.add(node, result)
    shared = [Source(node.using_alias, at, merged)] if node.using_alias else []
    check_names(resolver, sources, shared)
    if node.alias:
        renamed = Source(node.alias.name, at, rename(resolver, result, node.alias))
        renamed.open_tables = result.open_tables
        renamed.locks = [lock for source in sources for lock in source.locks]
        renamed.hidden = [inner for source in sources for inner in (*source.hidden, source)]
        return [renamed]
    for source in sources + shared:
        source.columns_visible = False
    return [*(source for source in sources if source.name or source.locks), *shared, result]


def _side_columns(resolver: Resolver, side: list[Source]) -> list[Output]:
    """Return the columns of one side of a join."""
    outputs = [source.output(column) for source in side if source.columns_visible for column in source.columns]
    resolver.count_steps(len(outputs))
    return outputs


def _merge_columns(
    resolver: Resolver, node: tree.Join, left: list[Output], right: list[Output], at: int
) -> tuple[list[Output], list[Output]]:
    """Record the reads of USING or NATURAL. Return the columns that it merges, and the remaining columns."""
    names = _natural_join_names(resolver, left, right, at) if node.natural else node.using
    how = Cause.NATURAL if node.natural else Cause.USING
    if resolver.scoping.allows_duplicate_names:
        names = tuple(dict.fromkeys(names))
    if len(set(names)) < len(names):
        raise RefusedError(rules.INVALID_STATEMENT, "USING names a column twice", at)
    merged = []
    used = set()
    compared: list[tuple[object, object]] = []
    if resolver.bindings:
        resolver.bindings.merged.add(node, compared)
    for name in names:
        resolver.count_steps((len(left) + len(right)) // 8)
        left_column = _join_column(resolver, name, left, "left", at)
        right_column = _join_column(resolver, name, right, "right", at)
        used |= {left_column, right_column}
        compared.append((left_column.origin, right_column.origin))
        resolver.needs += [
            Need("SELECT", relation, at, column, how) for relation, column in left_column.reads + right_column.reads
        ]
        if resolver.catalog.has_operators:
            calls.apply_operator(resolver, ("=",), [left_column.type, right_column.type], at)
        origin = {"right": right_column.origin, "full": None}.get(node.kind, left_column.origin)
        merged.append(Output(name, common_type(resolver.catalog, [left_column.type, right_column.type]), (), origin))
    merged_names = () if resolver.scoping.allows_duplicate_names else set(names)
    return merged, [output for output in left + right if output.name not in merged_names and output not in used]


def _natural_join_names(resolver: Resolver, left: list[Output], right: list[Output], at: int) -> tree.Name:
    """Return the column names that both sides have, and report it if those cannot be known."""
    if (UNKNOWN in left or UNKNOWN in right) and not resolver.has_open_tables:
        columns.report_unknowable(resolver, "NATURAL JOIN", at)
    elif not resolver.postgres_scoping and any(column.name == tree.UNNAMED for column in left + right):
        message = "NATURAL JOIN depends on the name that the engine gives to an expression"
        resolver.report(rules.UNANALYZABLE, message, at, "give each column an alias")
    on_right = {column.name for column in right}
    return tuple(dict.fromkeys(column.name for column in left if column.name and column.name in on_right))


def _join_column(resolver: Resolver, name: str, side: list[Output], which: str, at: int) -> Output:
    """Return the column of this name on one side of a join. If it is missing or ambiguous, report that."""
    matches = [column for column in side if column.name == name]
    spelled = resolver.spell((name,))
    if len(matches) == 1 or (matches and resolver.scoping.allows_duplicate_names):
        return matches[0]
    if not matches and UNKNOWN in side and (resolver.has_open_tables or not resolver.postgres_scoping):
        return Output(name, None)
    if matches:
        resolver.report(rules.AMBIGUOUS_COLUMN, f"the {which} side of the join has more than one column {spelled}", at)
    elif UNKNOWN in side:
        columns.report_unknowable(resolver, f"USING ({spelled})", at)
    else:
        message = f"the {which} side of the join has no column {spelled}"
        resolver.analysis.problems.append(
            Problem(rules.UNKNOWN_COLUMN, message, at, "", spelled, lambda: [column.name for column in side])
        )
    return Output(name, None)


def rename(resolver: Resolver, source: Source, alias: tree.Alias) -> list[Output]:
    """Return the source's columns under the names that an alias such as `t(a, b)` gives them."""
    outputs = [source.output(column) for column in source.columns]
    resolver.count_steps(len(outputs))
    count = len(alias.columns)
    if UNKNOWN in outputs[:count]:  # It is not known which columns after the unknown ones are renamed.
        known = outputs.index(UNKNOWN)
        if source.open_tables:  # Each name may be any column's.
            columns.whole_row(resolver, source, source.at)
        elif any(output.reads for output in outputs[known:]):
            columns.report_unknowable(resolver, f"the column list of {alias.name}", source.at)
        if resolver.scoping.ignores_extra_aliases and not source.open_tables:
            count = known + 1  # A later alias may name nothing, and then would not hide an outer query's column.
        outputs = [*outputs[:known], *(Output("?", None) for _ in range(count - known)), UNKNOWN]
    elif count > len(outputs):
        message = f"{resolver.spell((alias.name,))} has {len(outputs)} columns, but {count} are named"
        raise RefusedError(rules.INVALID_STATEMENT, message, source.at)
    for output, name in zip(outputs, alias.columns[:count], strict=False):
        output.name = name
    if resolver.scoping.numbers_repeated_names:
        number_repeated_names(outputs)
    return outputs


def number_repeated_names(outputs: Sequence[Output]) -> None:
    """Give each output whose name an earlier one has the first name of `a_1`, `a_2` and so on that is free."""
    last_numbers: dict[str, int] = {}
    for output in outputs:
        if output is UNKNOWN or output.name in (tree.UNNAMED, "?"):
            continue
        name = output.name
        while output.name in last_numbers:
            last_numbers[name] += 1
            output.name = f"{name}_{last_numbers[name]}"
        last_numbers[output.name] = 0


def check_names(resolver: Resolver, earlier: Sequence[Source], added: Sequence[Source]) -> None:
    """Refuse a repeated source name, unless the two are tables of different schemas and have no aliases."""
    if resolver.scoping.allows_duplicate_names:
        return
    for new in added:
        for old in earlier:
            if old.name == new.name and new.name and (old.is_aliased or new.is_aliased or old.relation is new.relation):
                message = f"the table name {resolver.spell((new.name,))} is used twice"
                raise RefusedError(rules.INVALID_STATEMENT, message, new.at, "give one of them an alias")
