"""Other ways to write a comparison, a table in FROM, GROUP BY, ORDER BY and LIMIT."""

from collections.abc import Iterator

from sqlpolicy.explore.options import QUERY
from sqlpolicy.explore.rewrites.base import Case, Change, rewrite
from sqlpolicy.explore.rewrites.comparisons import simple_comparisons
from sqlpolicy.explore.rewrites.spelling import AFTER_WHERE

_EQUALITIES = {
    "negated": "( NOT {0} <> {1} )",
    "in-a-list": "( {0} IN ({1}, {1}) )",
    "between": "( {0} BETWEEN {1} AND {1} )",
    "symmetric": "( {0} BETWEEN SYMMETRIC {1} AND {1} )",
    "rows": "( ({0}, 1) = ({1}, 1) )",
    "qualified-operator": "( {0} OPERATOR (pg_catalog.=) {1} )",
}
_GROUPINGS = {"brackets": "({})", "sets": "GROUPING SETS (({}))", "empty-set": "{}, ()", "distinct": "DISTINCT {}"}
_QUANTIFIERS = ("all", "distinct")
_AFTER_ORDER_BY = frozenset(("limit", "offset", "fetch", "for"))


@rewrite("comparison", QUERY, _EQUALITIES)
def comparison(case: Case, variant: str) -> Iterator[Change]:
    """An equality in another form."""
    outline = case.outline
    if "conflict" in outline.keywords:
        return  # The condition of ON CONFLICT must match that of an index.
    for operator, left, right in simple_comparisons(outline):
        if outline.clauses[operator] == "WHERE":
            text = outline.fill(_EQUALITIES[variant], outline.text(*left), outline.text(*right))
            site = "in a subquery" if outline.depths[operator] else "WHERE"
            yield Change(site, [outline.replace(left[0], text, right[1])])


@rewrite("table-option", QUERY, ("only", "only-in-brackets", "sample"))
def table_option(case: Case, variant: str) -> Iterator[Change]:
    """An option of a table in FROM that leaves all of its rows."""
    outline = case.outline
    for source in (source for block in case.blocks for source in block.sources if source.table and source.is_plain):
        if variant == "sample":
            yield Change("table", [outline.insert_after(source.last, outline.fill(" TABLESAMPLE BERNOULLI (100)"))])
        else:
            name = outline.text(source.first, source.name_end)
            text = outline.fill("ONLY {}" if variant == "only" else "ONLY ({})", name)
            yield Change("table", [outline.replace(source.first, text, source.name_end)])


@rewrite("grouping", QUERY, _GROUPINGS)
def grouping(case: Case, variant: str) -> Iterator[Change]:
    """GROUP BY in another form."""
    outline = case.outline
    if outline.has_node("GroupingSet", "RowExpr"):
        return
    for at, keyword in enumerate(outline.keywords):
        if keyword == "group" and outline.keywords[at + 1] == "by" and outline.keywords[at + 2] not in _QUANTIFIERS:
            last = outline.last_before(at + 2, AFTER_WHERE | {"on"})
            before, after = outline.fill(_GROUPINGS[variant], "\0").split("\0")
            yield Change("GROUP BY", [outline.insert_before(at + 2, before), outline.insert_after(last, after)])


@rewrite("sort-key", QUERY, ("nulls", "using"), is_single=True)
def sort_key(case: Case, variant: str) -> Iterator[Change]:
    """The order of the last sort key in other words."""
    outline = case.outline
    keys = outline.tree[outline.kind].get("sortClause")
    start = outline.last_before(0, frozenset(("order",))) + 1
    if not keys or outline.keywords[start] != "order":
        return
    key = keys[-1]["SortBy"]
    if key["sortby_nulls"] != "SORTBY_NULLS_DEFAULT" or key["sortby_dir"] == "SORTBY_USING":
        return
    last = outline.last_before(start, _AFTER_ORDER_BY)
    is_descending = key["sortby_dir"] == "SORTBY_DESC"
    if variant == "nulls":
        edit = outline.insert_after(last, outline.fill(" NULLS FIRST" if is_descending else " NULLS LAST"))
    elif key["sortby_dir"] == "SORTBY_DEFAULT":
        edit = outline.insert_after(last, outline.fill(" USING <"))
    else:
        edit = outline.replace(last, outline.fill("USING >" if is_descending else "USING <"))
    yield Change("ORDER BY", [edit])


@rewrite("limit", QUERY, ("offset", "all", "fetch", "subquery"), is_single=True)
def limit(case: Case, variant: str) -> Iterator[Change]:
    """LIMIT in another form, or one that leaves all rows."""
    outline = case.outline
    node = outline.tree[outline.kind]
    last = outline.last
    if outline.kind != "SelectStmt" or case.locks or "limitOffset" in node:
        return
    has_number = outline.keywords[last - 1] == "limit" and outline.keywords[last].isdigit()
    if variant == "offset":
        yield Change("LIMIT", [outline.insert_after(last, outline.fill(" OFFSET 0"))])
    elif variant == "all" and "limitCount" not in node:
        yield Change("LIMIT", [outline.insert_after(last, outline.fill(" LIMIT ALL"))])
    elif variant in ("fetch", "subquery") and has_number:
        template = "FETCH FIRST {} ROWS ONLY" if variant == "fetch" else "LIMIT ( SELECT {} )"
        yield Change("LIMIT", [outline.replace(last - 1, outline.fill(template, outline.text(last)), last)])
