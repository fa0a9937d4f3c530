"""Rewrites that change the role's privileges."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sqlpolicy.explore.options import IRRELEVANT, PRIVILEGE
from sqlpolicy.explore.plain_tables import DELETE, READ, SELECT, Table, Tables, replace_table
from sqlpolicy.explore.rewrites.base import Case, Change, rewrite
from sqlpolicy.explore.rewrites.outline import OF_COLUMNS, TABLE, Name


def _describe_site(case: Case, names: list[Name], privilege: str) -> str:
    """Describe where the statement needs the privilege, given the places that name the table or column."""
    outline = case.outline
    if privilege != SELECT:
        return f"{privilege} privilege"
    if not names:
        return "not named"
    # A target that overlooks a name has overlooked it in each clause, so the first one will do.
    return next((f"in {outline.clauses[name.at]}" for name in names if not outline.depths[name.at]), "in a subquery")


def grant_needed(table: Table) -> Table:
    """Return the table with every privilege granted that the statement needs."""
    if table.has_needed_privileges:
        return table
    table = table.with_columns(replace(column, granted=column.granted | column.needed) for column in table.columns)
    lacking = {privilege for privilege in table.needed if not table.has_privilege(privilege)}
    first, *others = table.columns
    table = table.with_columns((replace(first, granted=first.granted | lacking - {DELETE}), *others))
    return replace(table, may_delete=table.may_delete or DELETE in lacking)


@rewrite("withhold", PRIVILEGE, ("column", "table"), is_single=True, by_site=True)
def withhold(case: Case, variant: str) -> Iterator[Change]:
    """A privilege that the statement needs is taken away.

    A role that lacked others is given those, so that this one alone decides.
    """
    tables = tuple(map(grant_needed, case.tables))

    def revoking(table: Table, privilege: str, column: str | None = None) -> Callable[[Tables], Tables]:
        return lambda _: replace_table(tables, table, table.revoke(privilege, column))

    for table in tables:
        if variant == "table":
            for privilege in sorted(table.needed):
                site = f"table {_describe_site(case, case.outline.find_names((TABLE,), table.name), privilege)}"
                yield Change(site, tables=revoking(table, privilege))
            continue
        for column in table.columns:
            for privilege in sorted(column.needed):
                site = f"column {_describe_site(case, case.outline.find_names(OF_COLUMNS, column.name), privilege)}"
                yield Change(site, tables=revoking(table, privilege, column.name))


def _revoke_unneeded(table: Table) -> Table:
    """Return the table without the grants that the statement does not need.

    A privilege that is needed on the table but on no particular column, as for `count(*)`, stays on one column.
    """
    columns = [replace(column, granted=column.granted & column.needed) for column in table.columns]
    for privilege in table.needed - {DELETE}:
        if table.has_privilege(privilege) and not any(privilege in column.granted for column in columns):
            at = next(index for index, column in enumerate(table.columns) if privilege in column.granted)
            columns[at] = replace(columns[at], granted=columns[at].granted | {privilege})
    return replace(table.with_columns(columns), may_delete=table.may_delete and DELETE in table.needed)


def _grant_unneeded(table: Table) -> Table:
    """Return the table with SELECT granted on the columns that are not read, unless that would change the verdict."""
    if SELECT in table.needed and not table.has_privilege(SELECT):
        return table
    return table.with_columns(
        column if SELECT in column.needed else replace(column, granted=column.granted | READ)
        for column in table.columns
    )


@rewrite("other-grants", IRRELEVANT, ("none", "all"), is_single=True)
def other_grants(case: Case, variant: str) -> Iterator[Change]:
    """The role holds none, or all, of what the statement does not need."""
    changed = tuple(map(_revoke_unneeded if variant == "none" else _grant_unneeded, case.tables))
    if changed != case.tables:
        yield Change("role", tables=lambda _: changed)
