"""Detects statements from which PostgreSQL's planner may drop a subquery.

The server checks no privilege on a dropped subquery, as in `WHERE true OR id IN (SELECT id FROM orders)`. Only a server
can give the true verdict for such a statement.
"""

from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.blocks import Block
from sqlpolicy.explore.rewrites.outline import COLUMN, find_nodes, has_node
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.postgres.nodes import descendants

_CONDITIONS = ("whereClause", "havingClause", "quals")


def may_drop_a_subquery(case: Case) -> bool:
    tree = case.outline.tree
    read_names = {mention.node["relname"] for mention in case.mentions.values()}
    ctes = [cte for cte in find_nodes(tree, "CommonTableExpr") if "SelectStmt" in cte["ctequery"]]
    if any(cte["ctename"] not in read_names for cte in ctes):
        return True
    if not ctes and not has_node(tree, "SubLink", "RangeSubselect"):
        return False
    return _has_constant_condition(tree) or _has_unused_subquery_output(case)


def _has_constant_condition(tree: Node) -> bool:
    """Tell whether the planner can fold a condition. A plain `true` under AND or as a whole clause drops nothing."""
    conditions = [condition for condition in find_nodes(tree, *_CONDITIONS) if not _is_true(condition)]
    for operation in find_nodes(tree, "BoolExpr"):
        is_and = operation["boolop"] == "AND_EXPR"
        conditions += [operand for operand in operation["args"] if not (is_and and _is_true(operand))]
    for expression in find_nodes(tree, "CaseExpr"):
        if "arg" not in expression:
            conditions += [branch["expr"] for branch in find_nodes(expression["args"], "CaseWhen")]
    return not all(has_node(condition, "ColumnRef", "ParamRef", "SubLink", "FuncCall") for condition in conditions)


def _is_true(condition: Node) -> bool:
    """Tell whether the condition is `true`, or an equality such as `1 = 1`."""
    comparison = condition.get("A_Expr", {})
    sides = [comparison.get(side, {}).get("A_Const", {}).get("ival") for side in ("lexpr", "rexpr")]
    is_equal = sides[0] is not None and sides[0] == sides[1] and comparison["name"] == [{"String": {"sval": "="}}]
    return is_equal or bool(condition.get("A_Const", {}).get("boolval"))


def _has_unused_subquery_output(case: Case) -> bool:
    """Tell whether an inner query selects a subquery whose output no column reference names."""
    subqueries = find_nodes(case.outline.tree, "subquery", "ctequery", "subselect")
    selects = (node for subquery in subqueries for node in descendants(subquery) if "op" in node)
    targets = (target for select in selects for target in Block(select).targets)
    column_names = set(case.outline.find_names((COLUMN,)))
    return any(has_node(target, "SubLink") and target.get("name") not in column_names for target in targets)
