"""Resolves stars in the dialects where they take modifiers, such as EXCEPT, and columns named by their number."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile

from sqlpolicy import rules
from sqlpolicy.analysis.resolver import columns, generic_columns
from sqlpolicy.analysis.resolver.resolver import Resolver
from sqlpolicy.analysis.resolver.scope import UNKNOWN, Output, Scope, Source
from sqlpolicy.catalog.needs import Cause
from sqlpolicy.catalog.types import Type
from sqlpolicy.problems import RefusedError
from sqlpolicy.sql import tree

_NO_CHANGES = tree.StarChanges()


def in_expression(resolver: Resolver, star: tree.Star, scope: Scope) -> Type | None:
    """Resolve a star inside an expression, as in `f(t.*)`, in any dialect."""
    if resolver.postgres_scoping:
        return columns.row_star(resolver, star, scope)
    list(expand(resolver, star, scope))  # Running the generator records the reads.
    return None


def expand(resolver: Resolver, star: tree.Star, scope: Scope) -> Iterator[Output]:
    """Yield the columns of a star after its modifiers, and record a read of each that is not dropped or replaced."""
    changes = star.changes or _NO_CHANGES
    sources = _star_sources(resolver, star, scope)
    for target in changes.replaced:
        resolver.expression(target.value, scope)
    dropped = _dropped_columns(resolver, changes, sources, scope)
    replaced = {target.name for target in changes.replaced}
    renamed = {ref.name: name for ref, name in changes.renamed}
    for source in sources:
        resolver.count_steps(len(source.columns))
        for column in source.columns:
            if column is UNKNOWN:
                columns.record_read(resolver, source, column, star.at, Cause.STAR)
                yield UNKNOWN
            elif column.name in replaced:
                replaced.remove(column.name)
                yield Output(renamed.get(column.name, column.name), None)
            elif (
                column.name not in dropped
                and source.origin(column) not in dropped
                and _is_like(column.name, changes.like)
            ):
                if star.passes_on and not resolver.trace:
                    yield source.output(column, renamed.get(column.name))
                    continue
                columns.record_read(resolver, source, column, star.at, Cause.STAR)
                if changes.like is None:
                    yield Output(renamed.get(column.name, column.name), None, (), source.origin(column))
    if changes.like is not None or not sources:
        yield UNKNOWN


def _star_sources(resolver: Resolver, star: tree.Star, scope: Scope) -> list[Source]:
    """Return the sources that a star expands. If it expands a nested value, record a read of that and return none."""
    name = star.qualifier
    if not name:
        if not (sources := [source for source in scope.inputs if source.columns_visible]):
            raise RefusedError(rules.INVALID_STATEMENT, "* needs a table in FROM", star.at)
        return sources
    for level in scope.levels():
        if sources := generic_columns.sources_named(resolver, level, name):
            return sources
        if resolver.scoping.fields and any(
            source.columns_visible and name[0] in source.by_name for source in level.sources
        ):
            break
    if resolver.scoping.fields:
        generic_columns.resolve_reference(resolver, tree.ColumnRef(name[-1], name[:-1], star.at), scope)
    else:
        columns.report_unknown_source(resolver, name, scope, star.at)
    return []


def _dropped_columns(resolver: Resolver, changes: tree.StarChanges, sources: list[Source], scope: Scope) -> set[object]:
    """Return the columns that EXCEPT or EXCLUDE drops: an unqualified one by name, a qualified one by origin."""
    dropped: set[object] = set()
    for ref in changes.without:
        if ref.qualifier:  # If this is not a table's column it is a field, and its column is still read.
            tables = generic_columns.sources_named(resolver, Scope(None, scope.inputs), ref.qualifier)
            dropped |= {table.origin(table.by_name[ref.name]) for table in tables if ref.name in table.by_name}
        elif not sources or any(source.has_unknown_columns or ref.name in source.by_name for source in sources):
            dropped.add(ref.name)
        else:
            columns.report_unknown_column(resolver, ref, sources)
    return dropped


def _is_like(name: str, pattern: str | None) -> bool:
    """Whether a column name matches a LIKE pattern in any case. If that is hard to tell, the answer is True."""
    if pattern is None or "\\" in pattern or not (name + pattern).isascii() or pattern.count("%") > 4:
        return True
    wild = pattern.lower().replace("[", "?").replace("_", "?").replace("%", "*")
    return fnmatchcase(name.lower(), wild)


def position(resolver: Resolver, node: tree.Position, scope: Scope) -> Type | None:
    """Resolve a column that is named by its number, such as `$2`.

    Where the numbering is uncertain, as after USING, every column that the number might refer to is read.
    """
    for level in scope.levels():
        if level.is_lambda:
            continue
        sources = generic_columns.sources_named(resolver, level, node.qualifier) if node.qualifier else level.sources
        numbered = [(source, column) for source in sources for column in source.columns]
        resolver.count_steps(len(numbered))
        is_numbered_in_order = len(sources) == 1 or resolver.scoping.allows_duplicate_names
        known_count = sum(
            len(source.columns) for source in takewhile(lambda item: not item.has_unknown_columns, sources)
        )
        if (
            is_numbered_in_order
            and 0 < node.number <= known_count
            and all(source.columns_visible for source in sources)
        ):
            columns.record_read(resolver, *numbered[node.number - 1], node.at, Cause.NUMBER)
            return None
        for source, column in numbered:
            columns.record_read(resolver, source, column, node.at, Cause.NUMBER)
    if not any(level.sources for level in scope.levels()):
        resolver.report(rules.UNKNOWN_COLUMN, f"there is no column number {node.number}", node.at)
    return None
