"""What an operator should know before queries run: about the database, and about likely gaps in the policy."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.guard.database import GuardedDatabase
from sqlpolicy.guard.guard import Guard
from sqlpolicy.guard.keys import keys_of
from sqlpolicy.guard.read_tables import read_tables
from sqlpolicy.policy import aggregates
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.rows.declarations import may_use
from sqlpolicy.wording import join_words

_MOST_NAMES = 5


def about_database(database: GuardedDatabase) -> Iterator[str]:
    """Yield how queries will run, if that is not simply as the role, and what will make some of them fail."""
    guard = database._guard  # See the comment on Guard's private fields.
    caller = guard._caller
    needs_login = aggregates.may_aggregate(caller) or bool(caller.rows and caller.rows.masked_tables)
    yield from database._database.cautions(read_tables(caller, guard._tables), needs_login=needs_login)
    for name, places in database._settings.places.items():
        if not places:
            yield f"the database is not told {name}, as no setting was found in its expression under `context`"


def about_unconfined_tables(guard: Guard) -> Iterator[str]:
    """Yield a remark if the caller reads all rows of tables that have the column by which others are confined."""
    caller = guard._caller
    if not caller.rows:
        return
    catalog = caller.catalog
    tenant_columns = _tenant_columns(caller)
    unconfined = [
        catalog.spell(table)
        for table in _with_tables_behind_views(catalog, guard._tables)
        if not tenant_columns.isdisjoint(table.by_name) and table.oid not in caller.rows.tables
    ]
    if unconfined:
        yield (
            f"every row of {join_words(sorted(unconfined), _MOST_NAMES)} can be read, directly or through a view; "
            f"other tables are confined by {join_words(sorted(tenant_columns), _MOST_NAMES)}, so these may need `rows`"
        )


def _tenant_columns(caller: Caller) -> set[str]:
    """The names of the columns that the caller's conditions compare with the context, apart from tables' own ids."""
    from sqlpolicy.analysis.rows.stored import new_walk
    from sqlpolicy.catalog.term_operations import subterms
    from sqlpolicy.catalog.terms import ColumnValue, Comparison, ContextValue
    from sqlpolicy.policy.rows.terms import expression_term

    assert caller.rows
    catalog = caller.catalog
    names = set()
    for condition in set(caller.rows.all_conditions):
        walk = new_walk(catalog, {}, condition.search_path)
        term = expression_term(walk, condition, catalog.existing(Relation, condition.table))
        for comparison in (part for part in subterms(term) if isinstance(part, Comparison)):
            for column, value in permutations((comparison.left, comparison.right)):
                if isinstance(column, ColumnValue) and isinstance(value, ContextValue):
                    table = catalog.existing(Relation, column.row.table)
                    primary_keys = [key.columns for key in keys_of(caller, table) if key.kind == "PRIMARY KEY"]
                    if (column.column,) not in primary_keys:
                        names.add(table.by_number[column.column].name)
    return names - {"id"}


def _with_tables_behind_views(catalog: Catalog, visible: Sequence[Relation]) -> Iterator[Relation]:
    """Yield each table once, with the tables that a view reads in the place of that view."""
    pending = [table.oid for table in visible]
    seen = set(pending)
    while pending:
        relation = catalog.get(Relation, pending.pop())
        if relation and relation.view:
            read = {need.target.oid for need in relation.view.analysis.needs} - seen
            seen |= read
            pending += read
        elif relation:
            yield relation


def about_combined_roles(callers: Sequence[Caller]) -> Iterator[str]:
    """Yield the pairs of roles that together read what neither does: one's columns, in the other's rows."""
    for narrow, wide in permutations(callers, 2):
        oids = narrow.rows.tables if narrow.rows else ()
        tables = (narrow.catalog.existing(Relation, oid) for oid in oids)
        if names := sorted(narrow.catalog.spell(table) for table in tables if _is_widened(table, narrow, wide)):
            yield (
                f"a token with both {narrow.names[0]} and {wide.names[0]} reads the first role's columns of "
                f"{join_words(names, _MOST_NAMES)} in the second role's rows; --one-role refuses such tokens"
            )


def _is_widened(table: Relation, narrow: Caller, wide: Caller) -> bool:
    """Whether `narrow` has a column that `wide` lacks, and a condition that `wide` is free of."""
    if not may_use(wide.settings.rights, "SELECT", table):
        return False
    return not _conditions(table, narrow) <= _conditions(table, wide) and any(
        narrow.settings.rights.has_column("SELECT", table, column)
        and not wide.settings.rights.has_column("SELECT", table, column)
        for column in table.columns
    )


def _conditions(table: Relation, caller: Caller) -> set[str]:
    """The texts of the conditions that a row must all meet, for a caller with one role."""
    alternatives = caller.rows.conditions(table.oid, "SELECT") if caller.rows else None
    return {condition.text for conditions in alternatives or () for condition in conditions}
