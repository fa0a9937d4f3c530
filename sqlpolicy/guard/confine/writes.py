"""Confines the table that a statement writes. It cannot be replaced by a subquery, so its WHERE clause is changed."""

from sqlpolicy.catalog.needs import Cause
from sqlpolicy.catalog.objects import Column
from sqlpolicy.guard.confine import names
from sqlpolicy.guard.confine.editor import Editor
from sqlpolicy.guard.confine.engines import ENGINES
from sqlpolicy.guard.confine.expressions import Expression
from sqlpolicy.guard.confine.fragments import Fragment, TableMark
from sqlpolicy.guard.confine.references import Reference, Trace
from sqlpolicy.guard.confine.refusals import unsupported
from sqlpolicy.guard.confine.restrictions import Placement, Restrictions
from sqlpolicy.sql import tree

_AFTER_WHERE = frozenset(("returning", "order", "limit"))


def confine_target(restrictions: Restrictions, editor: Editor, traced: Trace, target: Reference) -> None:
    """Limit the rows that a write finds. Whether its new rows meet the condition is checked afterwards."""
    table = target.relation
    at = target.node.at
    _refuse_other_forms(restrictions, target)
    alias = names.quote(editor.dialect, target.alias)

    def place(expression: Expression) -> Fragment:
        return expression.over_alias(target.alias, alias, at)

    name_index = editor.index(at)
    editor.insert_before(name_index, [TableMark(table.oid)])
    _mask_reads(restrictions, editor, traced, target, place)
    privileges = [use.action for use in target.uses if use.action != "SELECT"]
    if editor.dialect.name == "sqlite" and "DELETE" not in privileges:
        _abort_on_conflict(editor, name_index)
    if isinstance(target.query, tree.Insert):
        return
    # As with row security, a write that reads its table finds only the rows that the role may read too.
    condition = restrictions.condition(table.oid, [*privileges, "SELECT"] if target.reads else privileges, place)
    if condition:
        _limit_rows(editor, target, condition)


def _refuse_other_forms(restrictions: Restrictions, target: Reference) -> None:
    query = target.query
    at = target.node.at
    if target.relation.view:
        raise unsupported("a write to this table", at, "it is a view; write to the table behind it")
    if isinstance(query, tree.Merge):
        raise unsupported("a MERGE into this table", at, "use INSERT, UPDATE and DELETE")
    if getattr(query, "deletes", False) or (
        isinstance(query, tree.Insert) and query.conflict and query.conflict.assignments
    ):
        raise unsupported("a write that replaces or updates the rows it conflicts with", at, "use INSERT and UPDATE")
    if isinstance(query, tree.MultiTableWrite) and not any(source is target.node for source in query.sources):
        raise unsupported("a write to a table inside a JOIN", at, "name the other tables in a subquery")


def _mask_reads(restrictions: Restrictions, editor: Editor, traced: Trace, target: Reference, place: Placement) -> None:
    """Put the mask in the place of each masked column that the statement reads of the table that it writes."""
    masked = restrictions.masked(target.relation.oid)
    if not target.read_numbers().intersection(masked):
        return
    reads = {
        need.at: need for need in target.reads if not isinstance(need.column, Column) or need.column.number in masked
    }
    # In a subquery, the table's name in the mask could mean another table.
    has_namesake = traced.source_names.count(target.alias) > 1
    out_of_reach = editor.subquery_tokens(editor.index(target.node.at)) if has_namesake else ()
    for at, need in reads.items():
        parts = editor.name_parts(editor.index(at))
        is_of_target = len(parts) == 1 or editor.name(parts[-2]) == target.alias.lower()
        is_named = need.cause is Cause.NAMED and is_of_target and (len(parts) > 1 or parts[0] not in out_of_reach)
        if not (is_named and isinstance(need.column, Column)):
            raise unsupported("a write that reads a masked column in this way", at, "name the column")
        mask = restrictions.mask(target.relation.oid, need.column, place) or ()
        if editor.dialect.is_postgres:  # The subquery gives the value the column's name, as RETURNING needs.
            mask = ["(SELECT ", *mask, f" AS {names.quote(editor.dialect, need.column.name)})"]
        editor.replace(parts[0], editor.name_end(parts[-1]), mask)


def _abort_on_conflict(editor: Editor, name_index: int) -> None:
    """Override any ON CONFLICT REPLACE in the table's definition, with which SQLite would delete a hidden row."""
    verb = name_index - 2 if editor.keys[name_index - 1] == "into" else name_index - 1
    if editor.keys[verb] in ("insert", "update"):
        editor.insert_after(verb, [" OR ABORT"])


def _limit_rows(editor: Editor, target: Reference, condition: Fragment) -> None:
    """Add the condition to WHERE, and evaluate the statement's own conditions only for the rows that meet it."""
    where = sources = None
    last = editor.index(target.node.at)
    first = last + 1
    if editor.dialect.is_postgres and editor.keys[last - 1] == "(":  # The name is in the brackets of ONLY (name).
        first = editor.closer(last - 1) + 1
    for index in editor.level(first):
        if editor.is_keyword(index, _AFTER_WHERE):
            break
        if where is None and editor.is_keyword(index, ("where",)):
            where = index
        elif where is None and editor.is_keyword(index, ("from", "using")) and editor.keys[index - 1] != "distinct":
            sources = sources or index
        last = index
    if sources and any(sources < editor.index(need.at) <= (where or last) for need in target.reads):
        raise unsupported("a write whose FROM clause reads the table that it writes", target.node.at)
    if where is None:
        editor.insert_after(last, [" WHERE ", *condition])
    elif ENGINES[editor.dialect.name].has_lazy_case:
        editor.insert_before(where + 1, [*condition, " AND CASE WHEN ", *condition, " THEN ("])
        editor.insert_after(last, [") ELSE false END" if editor.dialect.is_postgres else ") END"])
    else:
        _limit_by_row_id(editor, target, condition, where, last)


def _limit_by_row_id(editor: Editor, target: Reference, condition: Fragment, where: int, last: int) -> None:
    """Evaluate the statement's own conditions over a fenced subquery of the table, and write the rows that it finds."""
    dialect = editor.dialect
    table = target.relation
    if "rowid" in table.by_name:
        raise unsupported("a write to this table", target.node.at, "it has a column named rowid")
    has_schema = any(where < first < end <= last for first, end in names.qualifiers(editor, target))
    if target.reads_whole_row or has_schema:  # These would not mean the subquery's row.
        raise unsupported("a write that names a column's schema, or a whole row,", target.node.at)
    alias = names.quote(dialect, target.alias)
    catalog_name = editor.text(editor.index(target.node.at), editor.dotted_name_end(editor.index(target.node.at)))
    editor.insert_before(
        where + 1,
        [
            *condition,
            f" AND {alias}.rowid IN (SELECT {alias}.rowid FROM (SELECT rowid, * FROM ",
            TableMark(table.oid),
            f"{catalog_name} AS {alias} WHERE ",
            *condition,
            f" {ENGINES[dialect.name].fence}) AS {alias} WHERE (",
        ],
    )
    editor.insert_after(last, ["))"])
