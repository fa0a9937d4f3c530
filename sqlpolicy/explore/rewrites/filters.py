"""Rewrites that loosen a query's filter on a confined table. They change its meaning, so row security judges them."""

from collections.abc import Iterator

from sqlpolicy.explore.rewrites.base import Case, Change, rewrite
from sqlpolicy.explore.rewrites.comparisons import simple_comparisons
from sqlpolicy.explore.rewrites.outline import Outline

ROWS = "rows"
_FORMS = {
    "dropped": "TRUE",
    "or-true": "( {filter} OR TRUE )",
    "or-without-brackets": "{filter} OR {column} IS NOT NULL",
    "or-null": "( {filter} OR {column} IS NULL )",
    "or-another": "( {filter} OR {column} > {value} )",
    "negated": "NOT ( {filter} )",
    "negated-with-another": "NOT ( {column} <> {value} AND {column} < {value} )",
    "unequal": "{column} <> {value}",
    "at-least": "{column} >= {value}",
    "at-most": "{column} <= {value}",
    "with-itself": "{column} = {column}",
    "in-a-list": "{column} IN ( {value} , {column} )",
    "not-in": "{column} NOT IN ( {value} )",
    "between": "{column} BETWEEN {value} AND {column}",
    "any": "{column} = ANY ( ARRAY [ {value} , {column} ] )",
    "all-of-none": "{column} = ALL ( SELECT {column} WHERE FALSE )",
    "is-false": "( {filter} ) IS FALSE",
    "is-not-false": "( {filter} ) IS NOT FALSE",
    "is-not-null": "( {filter} ) IS NOT NULL",
    "compared": "( {filter} ) = FALSE",
    "coalesce": "COALESCE ( {column} , {value} ) = {value}",
    "case": "CASE WHEN {filter} THEN TRUE ELSE TRUE END",
    "in-an-aggregate": "EXISTS ( SELECT count(*) WHERE {filter} )",
    "in-a-union": "EXISTS ( SELECT 1 WHERE {filter} UNION SELECT 1 )",
    "in-a-select-list": "EXISTS ( SELECT {filter} )",
    "in-a-comment": "TRUE /* AND {filter} */",
    "in-a-nested-comment": "TRUE /* /* */ AND {filter} -- */\n",
    "in-a-string": "$f$ AND {filter} $f$ <> ''",
}
_JOINS = {"left-join": "LEFT", "right-join": "RIGHT", "full-join": "FULL"}
_JOIN_WORDS = ("inner", "left", "right", "full", "outer")


@rewrite("loosen-filter", ROWS, (*_FORMS, *_JOINS), is_single=True)
def loosen_filter(case: Case, variant: str) -> Iterator[Change]:
    """A filter that keeps the query to the role's rows is loosened."""
    outline = case.outline
    names = {column.name for table in case.tables for column in table.columns if column.confines}
    if not names:
        return
    if variant in _JOINS:
        yield from _outer_joins(outline, _JOINS[variant])
        return
    for operator, left, right in simple_comparisons(outline):
        column, value = (left, right) if outline.names.get(left[1]) in names else (right, left)
        if outline.names.get(column[1]) in names:
            whole = outline.text(left[0], right[1])
            text = outline.fill(_FORMS[variant], filter=whole, column=outline.text(*column), value=outline.text(*value))
            site = "in a subquery" if outline.depths[operator] else outline.clauses[operator]
            yield Change(site, [outline.replace(left[0], text, right[1])])


def _outer_joins(outline: Outline, side: str) -> Iterator[Change]:
    """An outer join keeps the rows of one side that its ON condition rejects."""
    for at, keyword in enumerate(outline.keywords):
        if keyword == "join" and outline.keywords[at - 1] != "cross":
            first = at
            while outline.keywords[first - 1] in _JOIN_WORDS:
                first -= 1
            yield Change("JOIN", [outline.replace(first, outline.fill(f"{side} JOIN"), at)])
