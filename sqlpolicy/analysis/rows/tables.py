"""Works out the rows of the items of FROM: tables with their row policies, views and functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlpolicy.analysis.indirect.applied_policies import applied_policies
from sqlpolicy.analysis.prover import type_name
from sqlpolicy.analysis.resolver.bindings import Bindings
from sqlpolicy.analysis.resolver.scope import Source
from sqlpolicy.analysis.rows import functions
from sqlpolicy.analysis.rows.joins import JoinReader
from sqlpolicy.analysis.rows.reader import Columns, Nested
from sqlpolicy.analysis.rows.simplify import conjunction, disjunction, rewrite_all, split
from sqlpolicy.analysis.rows.views import tables_behind, view_analysis, view_bindings
from sqlpolicy.analysis.rows.walk import Known, Place, Rows, RowUse, Walk, position, visit_nothing
from sqlpolicy.catalog.needs import Analysis
from sqlpolicy.catalog.objects import Relation, Routine
from sqlpolicy.catalog.terms import (
    Application,
    ColumnValue,
    RowVariable,
    Term,
)
from sqlpolicy.sql import tree

if TYPE_CHECKING:
    from typing_extensions import Self  # `typing` has it only from Python 3.11.


class Scan:
    """The table that a write changes. `known` is set when it is visited."""

    __slots__ = ("known", "place", "row", "table", "view_columns", "views")

    def __init__(self, table: Relation, row: RowVariable, place: Place) -> None:
        self.table = table
        self.row = row
        self.place = place
        self.known: Known = []
        self.views: list[Relation] = []
        """The views that the write goes through, innermost first."""
        self.view_columns: list[dict[int, int]] = []
        """For each of them, the table's column that each of its own columns is."""


class TableReader(JoinReader):
    """Reads the items of FROM, and what the catalog keeps behind them."""

    def whole(self, positive: bool = False) -> Rows:
        raise NotImplementedError

    def _cte(self, cte: tree.Cte) -> Rows:
        raise NotImplementedError

    def __init__(self, walk: Walk, bindings: Bindings, place: Place) -> None:
        super().__init__(walk, bindings, place)
        self.written: dict[int, Scan | None] = {}
        """The scan of each FROM item that is written, by the id of its source."""
        self.seen_tables: set[int] = set()
        self.recursive: set[int] = set()
        """The ids of the CTEs that have been found to read themselves."""
        self.branches: dict[int, list[Rows]] = {}
        """The branches of each set operation as they were last read, by its id."""
        self.assumed: dict[int, Sequence[Term | None]] = {}
        """For a recursive CTE, by its id, the value that each column is assumed to have in the rows so far."""

    def inner(self, bindings: Bindings, place: Place) -> Self:
        return type(self)(self.walk, bindings, place)

    @contextmanager
    def entered(self, item: object) -> Iterator[None]:
        self.walk.open_objects.append(item)
        yield
        self.walk.open_objects.pop()

    def is_open(self, item: object) -> bool:
        return any(item is other for other in self.walk.open_objects)

    def from_item(self, node: tree.FromItem) -> Rows:
        self.walk.spend(1)
        if type(node) is tree.Table:
            return self.table(node)
        if type(node) is tree.Joined:
            return self._joined(node)
        if type(node) is tree.Derived:
            return self._bind(node, self.query(node.query))
        start = len(self.nested)
        inside = None
        if type(node) is tree.Functions:
            value = node.functions[0].value
            if len(node.functions) == 1 and not node.ordinality and type(value) is tree.Call:
                inside = self._set_call(value)
            if not inside:
                self.terms([function.value for function in node.functions])
        elif type(node) is tree.Unnest:
            self.term(node.value)
        else:
            assert isinstance(node, tree.Pivot)
            pivoted = self.from_item(node.source)
            self.term(node.named)
            self.nested.append(Nested(lambda known: pivoted.visit([])))
        nested = self.take_nested(start)
        rows = inside or Rows([], [], visit_nothing, exact=False)
        rows.visit = lambda known: self.visit_nested(nested, known)
        return self._bind(node, rows)

    def _bind(self, node: tree.FromItem, rows: Rows) -> Rows:
        """Make a query's outputs the values of the FROM item's columns."""
        if bound := self.bindings.sources.get(node):
            source = bound.source
            outputs = () if source.has_unknown_columns else rows.outputs or ()
            origins = [source.origin(column) for column in source.columns]
            values = {
                origin[1]: value for origin, value in zip(origins, outputs, strict=False) if type(origin) is tuple
            }
            self.sources[_identity(source)] = Columns(len(self.levels) - 1, None, None, values)
        return rows

    def table(self, node: tree.Table) -> Rows:
        bound = self.bindings.sources.get(node)
        if bound and bound.cte:
            return self._bind(node, self._cte(bound.cte))
        if not bound or not bound.source.relation:
            return Rows([], [], visit_nothing, exact=False)
        source = bound.source
        self.seen_tables.add(id(source))
        assert source.relation
        relation = self.catalog.get(Relation, source.relation.oid) or source.relation
        is_written = id(source) in self.written
        rows, columns, scan = self.relation(relation, position(self.place, node.at), is_written=is_written)
        if is_written:
            self.written[id(source)] = scan
        self.sources[_identity(source) if node.alias and node.alias.columns else source] = columns
        self.walk.reads_history |= node.may_be_past
        if node.only and self.catalog.children(relation.oid):
            rows.exact = False
        if node.sample:
            start = len(self.nested)
            self.term(node.sample)
            self.visit_nested(self.take_nested(start), [])
            rows.exact = False
        return rows

    def relation(self, relation: Relation, at: int, *, is_written: bool = False) -> tuple[Rows, Columns, Scan | None]:
        """The rows and columns of a table or a view. If it is written, also the table that the write changes."""
        if relation.kind == "view":
            return self._view(relation, at, is_written=is_written)
        place = self.place
        row = self.walk.row(relation.oid, place.reader)
        columns = Columns(len(self.levels) - 1, relation, row, {})
        if is_written:
            scan = Scan(relation, row, place._replace(at=at))
            return Rows([], [row], lambda known: setattr(scan, "known", known)), columns, scan
        facts = self.row_policies(relation, columns, "SELECT", place) if relation.row_security else []
        stored = self._stored_rows(relation, at, columns) if relation.view else None

        def visit(known: Known) -> None:
            self.walk.uses.append(RowUse(relation, "SELECT", row, known + facts, at, place.via))
            if stored:
                stored(known + facts)

        return Rows(facts, [row], visit), columns, None

    def _stored_rows(self, view: Relation, at: int, columns: Columns) -> Callable[[Known], None]:
        """The visit of the query that has filled a materialized view."""
        if not view_analysis(self.catalog, view):
            return self._any_rows_behind(view, at)
        place = self._view_place(view, at)._replace(checker=None, user=None, is_current=False)
        with self.entered(view):
            rows = self.inner(view_bindings(self.catalog, view), place).whole()
        outputs = dict(zip([column.number for column in view.columns], rows.outputs or (), strict=False))

        def replace(term: Term) -> Term | None:
            return outputs.get(term.column) if type(term) is ColumnValue and term.row == columns.row else None

        return lambda known: rows.visit(rewrite_all(known, replace))

    def _any_rows_behind(self, view: Relation, at: int) -> Callable[[Known], None]:
        """The visit of a view whose query is not known, such as one of the system's."""
        via = (*self.place.via, self.catalog.describe(view))
        tables = tables_behind(self.catalog, view)
        uses = [RowUse(table, "SELECT", self.walk.row(table.oid), [], at, via) for table in tables]
        return lambda known: self.walk.uses.extend(uses)

    def _view_place(self, view: Relation, at: int) -> Place:
        place = self.place
        inside = place._replace(at=at, via=(*place.via, self.catalog.describe(view)), arguments={})
        if view.view and view.view.invoker:
            return inside._replace(checker=place.user, reader=place.definer)
        owners = self.walk.owners
        return inside._replace(
            checker=owners.of(owners.owner(view)) if owners and place.checker else None, reader=view.oid
        )

    def _view(self, view: Relation, at: int, *, is_written: bool) -> tuple[Rows, Columns, Scan | None]:
        if self.is_open(view) or not view_analysis(self.catalog, view):
            rows = Rows([], [], self._any_rows_behind(view, at), exact=False)
            return rows, Columns(len(self.levels) - 1, None, None, {}), None
        bindings = view_bindings(self.catalog, view)
        reader = self.inner(bindings, self._view_place(view, at))
        base = _sole_table(bindings) if is_written else None
        if base:
            reader.written[id(base)] = None
        with self.entered(view):
            rows = reader.whole()
        values = dict(zip([column.number for column in view.columns], rows.outputs or (), strict=False))
        scan = reader.written[id(base)] if base else None
        if scan:
            scan.views.append(view)
            scan.view_columns.append(
                {
                    number: value.column
                    for number, value in values.items()
                    if type(value) is ColumnValue and value.row is scan.row
                }
            )
        return rows, Columns(len(self.levels) - 1, None, None, dict(values.items())), scan

    def row_policies(
        self,
        table: Relation,
        columns: Columns,
        action: str,
        place: Place,
        *,
        reads: bool = False,
        of_new_row: bool = False,
    ) -> Known:
        """What the schema's row policies make sure of a row that the action uses, or of the new row that it writes."""
        if place.checker is None or self.is_open(table):
            return []
        # A policy file ignores the schema's owners, but the server does not.
        if not table.forces_row_security and place.checker.is_subject_of(frozenset([table.owner])):
            return []
        applied = applied_policies(self.catalog, table, place.checker, action, reads=reads and not of_new_row)
        if action in ("INSERT", "UPDATE") and applied:  # The last one is that of the new row.
            applied = applied[-1:] if of_new_row else applied[:-1]
        known: Known = []
        with self.entered(table):
            for _, conditions in applied:
                terms = [
                    (policy.permissive, self.stored(stored, columns, place, True)) for policy, stored in conditions
                ]
                known += split(disjunction(term for permissive, term in terms if permissive))
                known += split(conjunction(term for permissive, term in terms if not permissive))
        return known

    def stored(self, analysis: Analysis, columns: Columns | None, place: Place, positive: bool = False) -> Term:
        """The term of an expression that the catalog keeps, such as a default. The uses in it are not reported."""
        if len(analysis.bindings) != 1:
            return self.walk.opaque()
        return self.inner(analysis.bindings[0], place._replace(arguments={})).expression(columns, positive)

    def expression(self, own_row: Columns | None, positive: bool) -> Term:
        """The term of the whole expression, which is about a row that has these columns."""
        if own_row and self.bindings.own_row:
            self.sources[self.bindings.own_row] = own_row._replace(depth=0)
        assert not isinstance(self.bindings.root, tree.Query)
        return self.term(self.bindings.root, positive)

    def inlined(self, routine: Routine, arguments: Sequence[Term], positive: bool = False) -> Rows | None:
        body = functions.body_of(self.catalog, routine, self.walk.path) if self.walk.inlines_functions else None
        code = routine.code
        if (
            not body
            or not code
            or self.is_open(routine)
            or routine.variadic
            or len(arguments) != len(routine.parameters)
        ):
            return None
        place = self.place._replace(arguments=functions.named_arguments(routine, arguments), checker=self.place.user)
        if code.definer:
            owners = self.walk.owners
            owner = owners.of(owners.owner(routine)) if owners and place.checker else None
            place = place._replace(checker=owner, user=owner, definer=routine.oid)
        reader = self.inner(body, place._replace(reader=place.definer))
        with self.entered(routine):
            rows = reader.whole(positive)
        # The uses in a body are reported when the call is followed.
        return Rows(rows.facts, rows.variables, visit_nothing, exact=rows.exact, outputs=rows.outputs)

    def _set_call(self, node: tree.Call) -> Rows | None:
        """The rows of a set-returning function of PostgreSQL."""
        call = self.bindings.calls.get(node)
        if not call or not call.routines or not all(map(functions.returns_set, call.routines)):
            return None
        if node.labels or node.spread or node.clauses or not self.catalog.dialect.is_postgres:
            return None
        arguments = self.terms(node.args)
        self._add_call_site(node, call, arguments)
        routine = self.catalog.get(Routine, call.routines[0].oid) or call.routines[0]
        has_one_column = not self.catalog.may_hold_rows(call.type)
        rows = self.inlined(routine, arguments) if len(call.routines) == 1 else None
        if rows and rows.outputs and (len(rows.outputs) > 1) != has_one_column and (rows.exact or not has_one_column):
            return rows
        name = routine.name if routine.builtin else self.catalog.spell(routine).partition("(")[0]
        stable = self.walk.stable_calls
        if not has_one_column or (stable is not None and name not in stable) or not self.place.is_current:
            return Rows([], [], visit_nothing, exact=False)
        # The function's results are the rows of a table of all values for which some condition holds.
        self.walk.applied_calls.add(name)
        row = self.walk.row(functions.VALUES_TABLE)
        value = ColumnValue(row, 1, type_name(self.catalog, call.type))
        member = Application(
            f"result of {name}", (value, *arguments), "bool", routine=0 if routine.builtin else routine.oid
        )
        return Rows([member], [row], visit_nothing, outputs=[value])


def _identity(source: Source) -> Source:
    """The source that the origins of this one's columns name. They differ if an alias renames the columns."""
    origin = source.origin(source.columns[0]) if source.columns else None
    return origin[0] if type(origin) is tuple else source


def _sole_table(bindings: Bindings) -> Source | None:
    """The source of a view that selects from just one table or view."""
    query = bindings.root
    if type(query) is not tree.Select or len(query.sources) != 1 or type(query.sources[0]) is not tree.Table:
        return None
    bound = bindings.sources.get(query.sources[0])
    return bound.source if bound and bound.source.relation else None
