"""Finds what the policy's `rows`, `masks` and `aggregate` give a role on only one side."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sqlpolicy.catalog.needs import AGGREGATE
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.catalog.term_operations import renumbered, subterms
from sqlpolicy.catalog.terms import AnyRow, ColumnValue, Exists, RowVariable, Term
from sqlpolicy.grants.access import in_order, minus, union
from sqlpolicy.grants.comparison.pairing import Pairing
from sqlpolicy.grants.comparison.records import ROWS, Change, described_change, privilege_change
from sqlpolicy.grants.comparison.rewriting import is_unknown_code
from sqlpolicy.grants.comparison.rows import example_row
from sqlpolicy.grants.policy_access import PolicyAccess
from sqlpolicy.grants.rows.limits import COMMANDS, condition_text, on_one_line
from sqlpolicy.grants.rows.terms import declared_term
from sqlpolicy.policy.rows.expressions import PolicyExpression


def declared_changes(
    role: str,
    side: PolicyAccess,
    other: PolicyAccess | None,
    pairing: Pairing | None,
    stale: Collection[str],
    *,
    is_gain: bool,
) -> Iterator[Change]:
    """`pairing` is None if the other side lacks the role."""
    yield from _aggregate_changes(role, side, other, pairing)
    for securable in side.limits(role).masks:
        table = side.inventory.objects[securable]
        assert isinstance(table, Relation)
        for column, mask in side.usable_masks(role, securable).items():
            if not (other and pairing and _shows_nothing_new(role, side, other, pairing, table, column, mask)):
                name = f"{side.inventory.spell(securable)} ({side.catalog.dialect.quote(column)})"
                text = f"SELECT on {name} masked as {on_one_line(mask.text)}"
                old = other and pairing and other.usable_masks(role, securable).get(column)
                cause = f"its mask {'was' if is_gain else 'is now'} {on_one_line(old.text)}" if old else None
                yield Change(
                    "", "", "MASKED", "table", side.inventory.spell(securable), (column,), False, None, cause, text
                )
    if other and pairing:
        yield from _condition_changes(role, side, other, pairing, stale, is_gain=is_gain)


def _aggregate_changes(
    role: str, side: PolicyAccess, other: PolicyAccess | None, pairing: Pairing | None
) -> Iterator[Change]:
    own = side.aggregates(role)
    if not own:
        return
    readable = aggregated = {}
    cause = None
    if other and pairing:
        selects = pairing.translated(pairing.other.access).items()
        readable = {
            (securable, AGGREGATE): coverage for (securable, privilege), coverage in selects if privilege == "SELECT"
        }
        aggregated = pairing.translated(other.aggregates(role))
        if side.roles.min_group_size < other.roles.min_group_size:
            aggregated, cause = {}, f"in groups of fewer than {other.roles.min_group_size} values"
    for securable, privilege, coverage in in_order(minus(own, union([readable, aggregated]))):
        yield privilege_change(side.inventory, (securable, privilege), coverage, cause=cause)


def _shows_nothing_new(
    role: str,
    side: PolicyAccess,
    other: PolicyAccess,
    pairing: Pairing,
    table: Relation,
    column: str,
    mask: PolicyExpression,
) -> bool:
    """Whether the mask is as on the other side, or is computed from what the role can read there."""
    old = pairing.forward.of(table)
    if not isinstance(old, Relation):
        return False
    term = declared_term(side, table, [mask], is_mask=True)
    for old_mask in other.usable_masks(role, pairing.other.securable(old)).values():
        by_text = _worded(side, [mask]) == _worded(other, [old_mask])
        old_term = pairing.other_term(declared_term(other, old, [old_mask], is_mask=True), by_text=by_text)
        if renumbered(pairing.own_term(term, by_text=by_text)) == renumbered(old_term):
            return True
    held = pairing.other.has("SELECT", old)
    readable = pairing.column_names(old, table, held.columns) if held else frozenset()
    return all(_is_known(part, table, readable) for part in subterms(pairing.own_term(term)))


def _is_known(term: Term, table: Relation, readable: frozenset[str]) -> bool:
    if isinstance(term, ColumnValue):
        return term.row == RowVariable(table.oid) and table.by_number[term.column].name in readable
    return not isinstance(term, Exists | AnyRow) and not is_unknown_code(term)


def _condition_changes(
    role: str, side: PolicyAccess, other: PolicyAccess, pairing: Pairing, stale: Collection[str], *, is_gain: bool
) -> Iterator[Change]:
    actor = pairing.side
    for securable, old_conditions in other.limits(role).conditions.items():
        old = other.inventory.objects[securable]
        table = pairing.backward.of(old)
        if not isinstance(table, Relation) or not isinstance(old, Relation):
            continue
        here = actor.securable(table)
        is_usable = any((here, command) in actor.all_permissions for command in COMMANDS)
        if not is_usable and (here, AGGREGATE) not in side.aggregates(role):
            continue
        conditions = side.limits(role).conditions.get(here, ())
        if is_gain and _awaits_new_names(role, side, other, old_conditions, conditions, stale):
            continue
        # Where every old condition is still there, its unmodelled parts mean what they did.
        by_text = {_worded(other, [part]) for part in old_conditions} <= {_worded(side, [part]) for part in conditions}
        own = pairing.own_term(
            declared_term(side, table, conditions, kept=_bare_names(other, old_conditions)), by_text=by_text
        )
        old_term = declared_term(other, old, old_conditions, kept=_bare_names(side, conditions))
        outcome = pairing.implies(own, pairing.other_condition(old_term, by_text=by_text))
        if outcome.holds or _is_as_on_parent(role, side, table, conditions, pairing):
            continue
        name = side.inventory.spell(here)
        text = f"every row of {name}"
        if conditions:
            text = f"{'more' if is_gain else 'some'} rows of {name}{example_row(actor, table, outcome)}"
        now, before = (_worded(side, conditions), _worded(other, old_conditions))[:: 1 if is_gain else -1]
        cause = f"its condition was {before}, and is now {now}"
        if now == before:
            cause = f"something has changed that its condition uses: {now}"
        yield replace(described_change(actor, table, ROWS, text, cause), undecided=outcome.example is None)


def _awaits_new_names(
    role: str,
    side: PolicyAccess,
    other: PolicyAccess,
    old_conditions: Sequence[PolicyExpression],
    conditions: Sequence[PolicyExpression],
    stale: Collection[str],
) -> bool:
    """Whether a table's conditions are all still declared, and one has a name that the schema has lost.

    No other command loads such a policy, so it lets no row through until it has the new name.
    """
    if not stale or _worded(side, old_conditions) != _worded(other, old_conditions):
        return False
    texts = {condition.text for condition in old_conditions}
    entries = {(key, text) for key, text in _row_entries(role, other) if text in texts}
    if not entries <= _row_entries(role, side):
        return False
    missing = texts - {condition.text for condition in conditions}
    if missing:
        return missing <= {text for key, text in entries if key in stale}
    return any(text in stale for text in texts)


def _row_entries(role: str, policy_access: PolicyAccess) -> set[tuple[str, str]]:
    """Return each key and condition under `rows`, of the role and of those that it inherits from."""
    bodies = (policy_access.policy.document["roles"][name] or {} for name in policy_access.roles.with_ancestors([role]))
    return {(str(key), str(text)) for body in bodies for key, text in (body.get("rows") or {}).items()}


def _bare_names(policy_access: PolicyAccess, conditions: Sequence[PolicyExpression]) -> set[str]:
    """Return the names without an expression under `context`. To give one an expression changes no rows."""
    return {name for condition in conditions for name in condition.names} - policy_access.roles.context.keys()


def _is_as_on_parent(
    role: str, side: PolicyAccess, table: Relation, conditions: Sequence[PolicyExpression], pairing: Pairing
) -> bool:
    """Whether the table is a partition that the role does not use by name, so that the change is reported above it."""
    parents = [side.catalog.existing(Relation, oid) for oid in table.parents]
    if any(pairing.side.has(command, table) for command in COMMANDS):
        return False
    limits = side.limits(role).conditions
    return any(
        limits.get(pairing.side.securable(parent), ()) == conditions and pairing.side.has("SELECT", parent)
        for parent in parents
    )


def _worded(policy_access: PolicyAccess, conditions: Sequence[PolicyExpression]) -> str:
    """The conditions with what each `:name` stands for, since the change may lie there."""
    if not conditions:
        return "none"
    context = policy_access.roles.context
    names = dict.fromkeys(name for condition in conditions for name in condition.names if name in context)
    meanings = ", ".join(f":{name} is {context[name].text}" for name in names)
    return on_one_line(condition_text(conditions) + (f" ({meanings})" if meanings else ""))
