"""Compares one role's conditions and code in two versions of a database."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from sqlpolicy.analysis.prover import Facts, implies
from sqlpolicy.analysis.rows.walk import column_type
from sqlpolicy.catalog.needs import Need
from sqlpolicy.catalog.objects import (
    FIRST_USER_OID,
    Column,
    Object,
    Relation,
    Routine,
    Rule,
    Schema,
    Trigger,
)
from sqlpolicy.catalog.term_operations import conjuncts, renumbered, subterms, transform
from sqlpolicy.catalog.terms import FALSE, TRUE, ColumnValue, IsNull, RowVariable, Term
from sqlpolicy.grants.access import Access, Coverage
from sqlpolicy.grants.comparison import code_text
from sqlpolicy.grants.comparison.code_needs import code_needs, is_in_code, reaction_needs
from sqlpolicy.grants.comparison.counterparts import Counterparts
from sqlpolicy.grants.comparison.opaque_parts import Clause, OpaqueParts, clauses_with_opaques
from sqlpolicy.grants.comparison.records import Actor
from sqlpolicy.grants.comparison.rewriting import QueryParts, Rewriter, unknown_code
from sqlpolicy.grants.rows.limits import CLAUSES, COMMANDS
from sqlpolicy.lint.review.row_security import RowSecurity, row_condition
from sqlpolicy.problems import NOWHERE

_ALIKE_TYPES = ({"int2", "int4", "int8"}, {"text", "varchar"})


class Outcome(NamedTuple):
    """Whether one condition lets through no more than another."""

    holds: bool
    example: dict[Term, object] | None = None
    """Values for which it does not. Without them the question is undecided."""


class Pairing:
    """A role on one side, and on the other. `forward` maps the side's oids to the other's, and `backward` back."""

    def __init__(self, side: Actor, other: Actor, forward: Counterparts, backward: Counterparts) -> None:
        self.side = side
        self.other = other
        self.forward = forward
        self.backward = backward
        self._trusts_texts = side.version.changes is None
        """A live database has its own spelling of a row policy, so there the parts are compared one by one."""
        self._is_same: dict[int, bool] = {}

    def translated(self, access: Access) -> Access:
        """Return privileges of the other side under the names that their objects and columns have on this one."""
        translated: Access = {}
        for (securable, privilege), coverage in access.items():
            old = self.other.inventory.objects.get(securable)
            if not old or securable.kind == "database":
                translated[securable, privilege] = coverage
            elif new := self.backward.of(old):
                names = self.column_names(old, new, coverage.columns)
                translated[self.side.securable(new), privilege] = Coverage(coverage.whole, names)
        return translated

    def column_names(self, old: Object, new: Object, names: Collection[str]) -> frozenset[str]:
        if not names or not isinstance(old, Relation) or not isinstance(new, Relation):
            return frozenset()
        columns = filter(None, map(old.any_column, names))
        numbers = (self.backward.column(old.oid, column.number) for column in columns)
        return frozenset(new.by_number[number].name for number in numbers if number and number in new.by_number)

    # Conditions

    def own_term(self, term: Term, *, by_text: bool = False) -> Term:
        """Return a term of this side, in a form that can be compared with the results of `other_term`.

        With `by_text`, unmodelled parts are equal if their texts are. Otherwise only those of an unchanged row policy
        are, because one text may stand for two values, as in a function that is called with other arguments.
        """
        return self.own_terms((), [term], by_text=by_text)[1][0]

    def other_term(self, term: Term, *, by_text: bool = False) -> Term:
        """Return a term of the other side with this side's oids. What this side lacks gets a negative number."""
        return self.other_terms((), [term], by_text=by_text)[1][0]

    def other_condition(self, term: Term, *, by_text: bool = False) -> Term:
        """Like `other_term`. A test for NULL let no row through there if the column has since lost its NOT NULL."""

        def without_null_test(part: Term) -> Term:
            column = part.operand if isinstance(part, IsNull) else None
            is_dead = isinstance(column, ColumnValue) and self.is_newly_nullable(column.row.table, column.column)
            return FALSE if is_dead else part

        return transform(self.other_term(term, by_text=by_text), without_null_test)

    def is_newly_nullable(self, oid: int, number: int) -> bool:
        """Whether a column of this side may be NULL, and is NOT NULL on the other."""
        table = self.side.catalog.get(Relation, oid)
        old = table and self.forward.of(table)
        if self._trusts_texts or not table or not isinstance(old, Relation):
            return False
        return number not in table.not_null and self.forward.column(oid, number) in old.not_null

    def own_terms(self, rows: Sequence[RowVariable], terms: Sequence[Term], *, by_text: bool = False) -> QueryParts:
        """Like `own_term`, for the terms of a query over these rows."""
        rewriter = Rewriter(
            lambda oid: oid,
            lambda column: column,
            self._own_code,
            self._own_opaque,
            self.side.catalog.database.platform_oids,
        )
        return rewriter.query(rows, terms, by_text=by_text or self._trusts_texts)

    def other_terms(self, rows: Sequence[RowVariable], terms: Sequence[Term], *, by_text: bool = False) -> QueryParts:
        rewriter = Rewriter(
            self._table_here,
            self._column_here,
            self._other_code,
            self._opaque_here,
            self.side.catalog.database.platform_oids,
        )
        return rewriter.query(rows, terms, by_text=by_text or self._trusts_texts)

    def _own_opaque(self, number: int) -> int:
        """Return one number for the unmodelled parts of a table's row policies that are written alike."""
        return self._own_opaques.first_like(number)

    def _opaque_here(self, number: int) -> int:
        """Return the number that an unmodelled part of a row policy has on this side, if it is unchanged."""
        old = self._other_opaques.clauses.get(number)
        table = old and self.backward.of(self.other.catalog.existing(Relation, old.policy.parent))
        if not old or not isinstance(table, Relation):
            return number
        index = [part.number for part in old.opaques].index(number)
        for clause in clauses_with_opaques(self.side.catalog, table):
            if len(clause.opaques) == len(old.opaques) and self._is_same_clause(clause, old):
                return self._own_opaque(clause.opaques[index].number)
        return number

    @cached_property
    def _own_opaques(self) -> OpaqueParts:
        return OpaqueParts(self.side.catalog)

    @cached_property
    def _other_opaques(self) -> OpaqueParts:
        return OpaqueParts(self.other.catalog)

    def _is_same_clause(self, own: Clause, other: Clause) -> bool:
        dialect = self.side.catalog.dialect
        texts = [code_text.words(dialect, clause.text) for clause in (own, other)]
        if not code_text.are_alike(texts[0], texts[1], self._schemas, self._renames):
            return False
        needs, old_needs = (list(filter(is_in_code, clause.analysis.needs)) for clause in (own, other))
        if len(needs) != len(old_needs) or not all(map(self._is_same_need, needs, old_needs)):
            return False
        return all(self._gives_the_same(use.target.oid) for use in own.analysis.uses)

    def _table_here(self, oid: int) -> int:
        return self.backward.oid(oid) or -oid

    def _column_here(self, column: ColumnValue) -> ColumnValue:
        """A column whose type has changed stays the same one if its values compare as they did."""
        number = self.backward.column(column.row.table, column.column)
        table = self.side.catalog.get(Relation, self._table_here(column.row.table))
        if not number or not table:
            return ColumnValue(column.row, -FIRST_USER_OID - column.column, column.type)
        type_ = column_type(self.side.catalog, table, number)
        is_alike = any({type_, column.type} <= family for family in _ALIKE_TYPES)
        return ColumnValue(column.row, number, type_ if is_alike else column.type)

    def _own_code(self, oids: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(oids))

    def _other_code(self, oids: Iterable[int]) -> tuple[int, ...]:
        """Objects that give what they gave on the other side have their oids here, and others a negative one."""
        here = ((oid, self.backward.oid(oid)) for oid in oids)
        return tuple(sorted(new if new and self._gives_the_same(new) else -old for old, new in here))

    def implies(self, premise: Term, conclusion: Term, rows: Iterable[RowVariable] = ()) -> Outcome:
        if conclusion == TRUE or renumbered(premise) == renumbered(conclusion):
            return Outcome(True)
        catalog = self.side.catalog
        facts = Facts.of(catalog, rows=tuple(rows)).with_constraints(catalog, premise, conclusion)
        answer = implies(premise, conclusion, facts)
        # The prover may give any value to code that it does not know, so its example need not be a real one.
        if answer.counterexample is None or unknown_code(premise) != unknown_code(conclusion):
            return Outcome(answer.proved)
        differing = set(conjuncts(premise)).symmetric_difference(conjuncts(conclusion))
        relevant = {part for conjunct in differing for part in subterms(conjunct)}
        return Outcome(False, {term: value for term, value in answer.counterexample.items() if term in relevant})

    def conditions(self, table: Relation, command: str, *, new_row: bool) -> tuple[Term, Term]:
        """Return the table's condition on both sides."""
        old = self.forward.of(table)
        assert isinstance(old, Relation)
        own = row_condition(self.side.catalog, self.side.rights, table, command, new_row=new_row)
        other = row_condition(self.other.catalog, self.other.rights, old, command, new_row=new_row)
        return self.own_term(own), self.other_condition(other)

    # Code

    def _gives_the_same(self, oid: int) -> bool:
        """Whether a table, a view or a routine gives the actor the same results on both sides."""
        if oid not in self._is_same:
            self._is_same[oid] = True  # Code that reaches itself is the same if the rest of it is.
            db_object = self.side.catalog.get(Object, oid)
            if isinstance(db_object, Relation | Routine) and oid >= FIRST_USER_OID:
                action = "CALL" if isinstance(db_object, Routine) else "SELECT"
                self._is_same[oid] = self.has_same_code(db_object, action) and self.reaches_no_more_rows(
                    db_object, action, exactly=True
                )
        return self._is_same[oid]

    def needs(self, db_object: Object, action: str) -> tuple[list[Need], list[Need]]:
        """Return what an action on an object needs of tables and of the schema's routines, on both sides."""
        old = self.forward.of(db_object)
        assert old
        return code_needs(self.side, db_object, action), code_needs(self.other, old, action)

    def has_same_code(self, db_object: Object, action: str) -> bool:
        """Whether a view or a routine, and all the code that it runs, is as on the other side."""
        old = self.forward.of(db_object)
        if not old or not self._has_same_text(db_object, old):
            return False
        return self.are_same_needs(*self.needs(db_object, action))

    def are_same_needs(self, own: list[Need], other: list[Need]) -> bool:
        """Whether two lists name the same objects and columns in the same order, and those have the same code."""
        if len(own) != len(other) or not all(map(self._is_same_need, own, other)):
            return False
        targets = {need.target.oid: (need.target, old.target) for need, old in zip(own, other, strict=True)}
        return all(self._has_same_text(target, old) for target, old in targets.values())

    def _is_same_need(self, need: Need, old: Need) -> bool:
        if need.privilege != old.privilege or self.forward.oid(need.target.oid) != old.target.oid:
            return False
        if isinstance(need.column, Column) and isinstance(old.column, Column):
            return self.forward.column(need.target.oid, need.column.number) == old.column.number
        return need.column is old.column

    def _has_same_text(self, db_object: Object, old: Object) -> bool:
        if _traits(db_object) != _traits(old):
            return False
        if db_object is old or (isinstance(db_object, Relation) and not db_object.view):
            return True
        if isinstance(db_object, Routine) and isinstance(old, Routine) and db_object.code is old.code:
            return True
        own = code_text.definition_words(self.side.version, db_object)
        other = code_text.definition_words(self.other.version, old)
        return own is not None and other is not None and code_text.are_alike(own, other, self._schemas, self._renames)

    @cached_property
    def _schemas(self) -> frozenset[str]:
        return frozenset(schema.name for actor in (self.side, self.other) for schema in actor.catalog.all(Schema))

    @cached_property
    def _renames(self) -> dict[str, set[str]]:
        """For each name on this side, the names that objects and columns which have it had on the other."""
        quote = self.side.catalog.dialect.quote
        renames: dict[str, set[str]] = {}
        for db_object in self.side.inventory.objects.values():
            old = self.forward.of(db_object)
            pairs = [(db_object.name, old.name)] if old else []
            if isinstance(db_object, Relation) and isinstance(old, Relation):
                numbers = ((column, self.forward.column(db_object.oid, column.number)) for column in db_object.columns)
                pairs += ((column.name, old.by_number[number].name) for column, number in numbers if number)
            for name, old_name in pairs:
                if name != old_name:
                    renames.setdefault(quote(name), set()).add(quote(old_name))
        return renames

    def reaches_no_more_rows(self, db_object: Object, action: str, *, exactly: bool = False) -> bool:
        """Whether row security lets the same code get at no further rows here, or with `exactly`, at the same rows."""
        own, other = self.needs(db_object, action)
        if isinstance(db_object, Relation) and not db_object.view:
            old = self.forward.of(db_object)
            assert old
            own, other = [Need(action, db_object, NOWHERE)], [Need(action, old, NOWHERE)]
        return self.needs_reach_no_more_rows(own, other, exactly=exactly)

    def needs_reach_no_more_rows(self, own: list[Need], other: list[Need], *, exactly: bool = False) -> bool:
        uses = {
            (need.target.oid, need.privilege, need.role, old.role): (need, old)
            for need, old in zip(own, other, strict=True)
            if need.privilege in COMMANDS and need.target.noun == "table"
        }
        for need, old in uses.values():
            for new_row in CLAUSES[need.privilege]:
                rows = self.own_term(_rows_for(self.side, need, new_row=new_row))
                old_rows = self.other_condition(_rows_for(self.other, old, new_row=new_row))
                if not self.implies(rows, old_rows).holds or (exactly and not self.implies(old_rows, rows).holds):
                    return False
        return True

    # Triggers and rules

    def is_same_reaction(self, table: Relation, command: str, own: Trigger | Rule, other: Trigger | Rule) -> bool:
        """Whether two triggers or rules do the same when the actor runs the command on the table."""
        if isinstance(own, Trigger) and isinstance(other, Trigger):
            columns = {self.forward.column(own.parent, number) for number in own.columns}
            fields = ("timing", "for_each_row", "arguments", "condition", "transition_tables", "deferred")
            if columns != other.columns or any(getattr(own, name) != getattr(other, name) for name in fields):
                return False
            routine = self.side.catalog.get(Routine, own.function)
            old_routine = self.other.catalog.get(Routine, other.function)
            if not routine or not old_routine:
                return not routine and not old_routine and own.function_name == other.function_name
            if routine.builtin != old_routine.builtin or not self._has_same_text(routine, old_routine):
                return False
        elif type(own) is not type(other) or not self._has_same_text(own, other):
            return False
        old_table = self.forward.of(table)
        assert isinstance(old_table, Relation)
        needs = reaction_needs(self.side, table, command, own)
        old_needs = reaction_needs(self.other, old_table, command, other)
        return self.are_same_needs(needs, old_needs) and self.needs_reach_no_more_rows(needs, old_needs)


def _rows_for(actor: Actor, need: Need, *, new_row: bool) -> Term:
    reader = actor.rights if need.role is None else actor.rights.of(need.role)
    table = actor.catalog.existing(Relation, need.target.oid)
    return RowSecurity.of(actor.catalog, actor.rights).condition(table, need.privilege, reader, new_row=new_row)


def _traits(db_object: Object) -> Hashable:
    """Return what decides how an object's code runs, other than its text and its search path."""
    if isinstance(db_object, Routine) and (code := db_object.code):
        settings = sorted((name, value) for name, value in code.settings.items() if name != "search_path")
        return code.language, code.definer, tuple(name for name, _ in code.variables), tuple(settings)
    if isinstance(db_object, Relation) and db_object.view:
        return db_object.kind, db_object.view.invoker
    return None
