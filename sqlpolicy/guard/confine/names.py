"""Spells names so that they mean the same in any statement, and along any search path."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import Cause, Need
from sqlpolicy.catalog.objects import FIRST_USER_OID, Object, Relation, Routine
from sqlpolicy.guard.confine.editor import Editor
from sqlpolicy.guard.confine.fragments import Piece, TableMark
from sqlpolicy.guard.confine.references import Reference
from sqlpolicy.sql.dialect import Dialect

_WRITTEN_OUT = (Cause.NAMED, Cause.STAR, Cause.ROW)


@lru_cache(maxsize=4096)
def quote(dialect: Dialect, name: str) -> str:
    """Only PostgreSQL's reserved words are known in full, so elsewhere every name is quoted."""
    return dialect.quote(name) if dialect.is_postgres else dialect.quoted(name)


def full_name(catalog: Catalog, item: Object) -> str:
    """The name with its schema. Only a MySQL database that the policy does not name leaves it without one."""
    spelled: str | None = catalog.memo.get((full_name, item.oid))
    if spelled is None:
        parts = []
        current = catalog.get(Object, item.oid) or item
        while current.name:
            parts.append(quote(catalog.dialect, current.name))
            if not (parent := catalog.get(Object, current.parent)):
                break
            current = parent
        spelled = catalog.memo[full_name, item.oid] = ".".join(reversed(parts))
    return spelled


def table_name(catalog: Catalog, relation: Relation) -> list[Piece]:
    return [TableMark(relation.oid), full_name(catalog, relation)]


def qualify_table(editor: Editor, catalog: Catalog, reference: Reference) -> None:
    """Give a table its schema, so that no WITH query around the text can take its place."""
    first = editor.index(reference.node.at)
    editor.replace(first, editor.dotted_name_end(first), table_name(catalog, reference.relation))


def qualified_calls(editor: Editor, catalog: Catalog, needs: Iterable[Need]) -> Iterator[tuple[int, int, str]]:
    """Yield the first and last token of each call of one of the schema's functions, with its present full name."""
    names_by_position: dict[int, set[tuple[str, str]]] = {}
    for need in needs:
        if isinstance(need.target, Routine) and need.target.oid >= FIRST_USER_OID and need.at >= 0:
            names_by_position.setdefault(need.at, set()).add((need.target.name, full_name(catalog, need.target)))
    for at, names in names_by_position.items():
        first = editor.index(at)
        if len(names) == 1 and first <= editor.last and catalog.dialect.is_postgres:
            ((written, name),) = names
            last = editor.dotted_name_end(first)
            if editor.keys[last + 1] == "(" and editor.name(editor.name_parts(first)[-1]) == written.lower():
                yield first, last, name


def qualifiers(editor: Editor, reference: Reference) -> Iterator[tuple[int, int]]:
    """Yield the first and last token of each `table` or `schema.table` by which a column of the reference is read.

    The reference has no alias. A whole-row reference counts as its own qualifier.
    """
    name = reference.node.name[-1].lower()
    is_row = {need.at: need.cause is Cause.ROW for need in reference.reads if need.cause in _WRITTEN_OUT}
    for at, is_whole_row in is_row.items():
        parts = editor.name_parts(editor.index(at))
        candidates = parts if is_whole_row else parts[:-1]
        named = [part for part in candidates[:3] if editor.name(part) == name]
        if named:
            # In PostgreSQL a schema may have its table's name. In DuckDB a column may, and have fields after it.
            yield parts[0], editor.name_end(named[-1]) if editor.dialect.is_postgres else named[0]
