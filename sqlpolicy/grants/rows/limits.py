"""A role's conditions and masks, keyed by name rather than oid, and the words in which reports show them."""

from collections.abc import Sequence

from msgspec import field

from sqlpolicy.catalog.objects import Relation
from sqlpolicy.grants.access import Securable, securable_for
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.rows.expressions import PolicyExpression
from sqlpolicy.records import FrozenRecord

COMMANDS = ("SELECT", "INSERT", "UPDATE", "DELETE")
"""The commands that a row policy can be for."""
CLAUSES = {"SELECT": (False,), "INSERT": (True,), "UPDATE": (False, True), "DELETE": (False,)}
"""For each command, whether each of its conditions is about the new row."""


class Limits(FrozenRecord, frozen=True):
    """What `rows` and `masks` say about one role, after inheritance."""

    conditions: dict[Securable, tuple[PolicyExpression, ...]] = field(default_factory=dict)
    """The conditions of each table. A row must meet all of them."""
    masks: dict[Securable, dict[str, PolicyExpression]] = field(default_factory=dict)
    """The mask of each column of a table."""

    def __bool__(self) -> bool:
        return bool(self.conditions or self.masks)


def limits_of(caller: Caller) -> Limits:
    """Return the limits of a caller who has one role."""
    limits = Limits()
    if not caller.rows:
        return limits
    for oid in sorted(caller.rows.tables | caller.rows.masked_tables):
        table = caller.catalog.existing(Relation, oid)
        securable = securable_for(caller.catalog, table)
        assert securable
        for conditions in caller.rows.conditions(oid, "SELECT") or ():
            limits.conditions[securable] = conditions
        if masks := caller.rows.masks(oid):
            limits.masks[securable] = {table.by_number[number].name: mask for number, mask in sorted(masks.items())}
    return limits


def joined(texts: Sequence[str], operator: str = "AND") -> str:
    """Join conditions with AND or OR. One that is repeated stands once."""
    distinct = list(dict.fromkeys(texts))
    return distinct[0] if len(distinct) == 1 else f" {operator} ".join(f"({text})" for text in distinct)


def condition_text(conditions: Sequence[PolicyExpression]) -> str:
    """Return the conditions as one, with their `:name`s."""
    return joined([condition.text for condition in conditions])


def on_one_line(sql: str) -> str:
    return " ".join(line.strip() for line in sql.splitlines())
