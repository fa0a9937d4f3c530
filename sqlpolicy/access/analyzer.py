"""The resolver with all of its parts in place."""

from typing import Any, ClassVar

from sqlpolicy.access import calls, columns, ctes, expressions, reads, writes
from sqlpolicy.access.resolver import Resolver
from sqlpolicy.sql import tree


class Analyzer(Resolver):
    __slots__ = ()

    expressions: ClassVar[dict[type, Any]] = {
        tree.ColumnRef: columns.column,
        tree.Star: columns.row_star,
        tree.Call: calls.call,
        tree.Literal: expressions.literal,
        tree.Parameter: expressions.parameter,
        tree.Default: expressions.default,
        tree.Cast: expressions.cast,
        tree.Field: expressions.field,
        tree.Subscript: expressions.subscript,
        tree.Subquery: expressions.subquery,
        tree.Choice: expressions.choice,
        tree.Array: expressions.array,
        tree.Row: expressions.row,
        tree.Operation: expressions.operation,
        tree.Mention: expressions.mention,
    }
    queries: ClassVar[dict[type, Any]] = {
        tree.With: ctes.with_query,
        tree.Select: reads.select,
        tree.Values: reads.values,
        tree.SetOperation: reads.set_operation,
        tree.Insert: writes.insert,
        tree.Update: writes.update,
        tree.Delete: writes.delete,
        tree.Merge: writes.merge,
    }
