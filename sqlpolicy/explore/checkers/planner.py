"""The server asks for no privilege on a subquery that its planner drops. These are the signs that it may drop one."""

from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.blocks import Block
from sqlpolicy.explore.rewrites.outline import COLUMN, tagged
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.postgres.nodes import descendants

_CONDITIONS = ("whereClause", "havingClause", "quals")


def may_lose_a_part(case: Case) -> bool:
    tree, read = case.o.tree, {each.node["relname"] for each in case.mentions.values()}
    ctes = [each for each in tagged(tree, "CommonTableExpr") if "SelectStmt" in each["ctequery"]]
    if any(each["ctename"] not in read for each in ctes):
        return True
    if not ctes and not _has(tree, "SubLink", "RangeSubselect"):
        return False
    tests = [
        each
        for own in tagged(tree, "BoolExpr")
        for each in own["args"]
        if own["boolop"] != "AND_EXPR" or not _is_true(each)
    ]
    tests += [each for each in tagged(tree, *_CONDITIONS) if not _is_true(each)]
    tests += [
        each["expr"] for own in tagged(tree, "CaseExpr") if "arg" not in own for each in tagged(own["args"], "CaseWhen")
    ]
    is_folded = not all(_has(each, "ColumnRef", "ParamRef", "SubLink", "FuncCall") for each in tests)
    return is_folded or _has_an_idle_output(case)


def _has(item: Node, *kinds: str) -> bool:
    return any(True for _ in tagged(item, *kinds))


def _is_true(test: Node) -> bool:
    """`true` or `1 = 1`."""
    own = test.get("A_Expr", {})
    sides = [own.get(each, {}).get("A_Const", {}).get("ival") for each in ("lexpr", "rexpr")]
    is_equal = sides[0] is not None and sides[0] == sides[1] and own["name"] == [{"String": {"sval": "="}}]
    return is_equal or bool(test.get("A_Const", {}).get("boolval"))


def _has_an_idle_output(case: Case) -> bool:
    """A subquery in the select list of an inner query, which the outer one does not name."""
    o = case.o
    inner = (
        own for each in tagged(o.tree, "subquery", "ctequery", "subselect") for own in descendants(each) if "op" in own
    )
    named = set(o.named((COLUMN,)))
    return any(
        _has(target, "SubLink") and target.get("name") not in named for each in inner for target in Block(each).targets
    )
