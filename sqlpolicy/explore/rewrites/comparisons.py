"""Finds the equalities whose operands are columns and constants."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlpolicy.explore.rewrites.outline import Outline
from sqlpolicy.sql.postgres.native import Node


class Comparison(NamedTuple):
    """The token of the operator, and the first and last tokens of each operand."""

    operator: int
    left: tuple[int, int]
    right: tuple[int, int]


def simple_comparisons(outline: Outline) -> Iterator[Comparison]:
    """Yield each equality of a column with a column or a constant."""
    for node in outline.find_nodes("A_Expr"):
        operator = node["location"]
        if node["kind"] != "AEXPR_OP" or outline.keywords[operator] != "=":
            continue
        left, right = _tokens_of(outline, node["lexpr"]), _tokens_of(outline, node["rexpr"])
        has_column = "ColumnRef" in node["lexpr"] or "ColumnRef" in node["rexpr"]
        if left and right and has_column and left[1] + 1 == operator == right[0] - 1:
            yield Comparison(operator, left, right)


def _tokens_of(outline: Outline, operand: Node) -> tuple[int, int] | None:
    """Return the first and the last token of a column or a constant without a sign, and None for anything else."""
    if (reference := operand.get("ColumnRef")) and "String" in reference["fields"][-1]:
        return reference["location"], reference["location"] + 2 * (len(reference["fields"]) - 1)
    if (constant := operand.get("A_Const")) and outline.keywords[constant["location"]] != "-":
        return constant["location"], constant["location"]
    return None
