"""Finds the tables of which row security lets a role reach rows on only one side."""

from collections.abc import Iterator, Sequence

from sqlpolicy.analysis.rows.policy_text import policy_texts
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Relation, RowPolicy
from sqlpolicy.catalog.term_operations import any_of
from sqlpolicy.catalog.terms import FALSE, ColumnValue, RowVariable
from sqlpolicy.grants.comparison.pairing import Outcome, Pairing
from sqlpolicy.grants.comparison.records import ROWS, Actor, Change, described_change
from sqlpolicy.grants.rows.limits import CLAUSES, COMMANDS, on_one_line
from sqlpolicy.grants.schema_access import row_policies
from sqlpolicy.sql.secrets import mask_secrets
from sqlpolicy.wording import join_words


def row_changes(side: Actor, pairings: Sequence[Pairing], *, is_gain: bool) -> Iterator[Change]:
    for securable in dict.fromkeys(securable for securable, _ in side.access if securable.kind == "table"):
        table = side.inventory.objects[securable]
        if not isinstance(table, Relation) or table.kind != "table":
            continue
        if not any(getattr(pairing.forward.of(table), "row_security", False) for pairing in pairings):
            continue  # The other side has no row security on it, so this side cannot reach more rows.
        outcomes = {command: compare_rows(side, pairings, table, command) for command in COMMANDS}
        wider = {command: outcome for command, outcome in outcomes.items() if not outcome.holds}
        if not wider:
            continue
        name = side.inventory.spell(securable)
        examples = [outcome for outcome in wider.values() if outcome.example is not None]
        if row_policies(side.rights, table, "SELECT") is None:
            text = f"every row of {name}"
        else:
            verb = "now let" if is_gain else "no longer let"
            text = f"the rows of {name} that row policies {verb} through for {join_words(list(wider))}"
            text += example_row(side, table, examples[0]) if examples else ""
        cause = _cause(pairings[0], table, list(wider), is_gain=is_gain)
        yield described_change(side, table, ROWS, text, cause, undecided=not examples)


def compare_rows(side: Actor, pairings: Sequence[Pairing], table: Relation, command: str) -> Outcome:
    """Whether the other side reaches each row that this one does, in the columns that both have."""
    coverage = side.has(command, table)
    if not coverage:
        return Outcome(True)
    holders: dict[str, list[Pairing]] = {}
    for pairing in pairings:
        old = pairing.forward.of(table)
        if isinstance(old, Relation) and (held := pairing.other.has(command, old)):
            for column in (
                pairing.column_names(old, table, held.columns) & coverage.columns if coverage.columns else [""]
            ):
                holders.setdefault(column, []).append(pairing)
    for group in dict.fromkeys(map(tuple, holders.values())):
        for new_row in CLAUSES[command]:
            conditions = [pairing.conditions(table, command, new_row=new_row) for pairing in group]
            if conditions[0][0] == FALSE:
                break
            outcome = group[0].implies(
                conditions[0][0], any_of(other for _, other in conditions), () if new_row else [RowVariable(table.oid)]
            )
            if not outcome.holds:
                return outcome
    return Outcome(True)


def example_row(side: Actor, table: Relation, outcome: Outcome) -> str:
    """Describe the columns of a counterexample, as the end of a sentence."""
    values = []
    for term, value in (outcome.example or {}).items():
        if isinstance(term, ColumnValue) and term.row == RowVariable(table.oid) and term.column in table.by_number:
            name = side.catalog.dialect.quote(table.by_number[term.column].name)
            if value is None:
                values.append(f"{name} NULL")
            elif isinstance(value, bool):
                values.append(f"{name} {str(value).lower()}")
    return f", such as one with {join_words(sorted(values))}" if values else ""


def _cause(pairing: Pairing, table: Relation, commands: list[str], *, is_gain: bool) -> str | None:
    """Name the row policies that differ, or say that row security does not apply."""
    old = pairing.forward.of(table)
    if not isinstance(old, Relation):
        return None
    if not table.row_security:
        return "row security is off" if is_gain else "row security is on"
    if pairing.side.rights.bypasses_row_security(table):
        return f"the role {'bypasses' if is_gain else 'no longer bypasses'} row security"
    sides = [_described_policies(pairing.side, table, commands), _described_policies(pairing.other, old, commands)]
    now, before = sides if is_gain else reversed(sides)
    causes = [
        f"policy {name} {'is now' if name in before else 'applies:'} {text}"
        for name, text in now.items()
        if before.get(name) != text
    ]
    causes += (f"policy {name} no longer applies" for name in before if name not in now)
    if not causes:
        causes += (
            f"{pairing.side.catalog.dialect.quote(column.name)} {'may now' if is_gain else 'can no longer'} be NULL"
            for column in table.columns
            if pairing.is_newly_nullable(table.oid, column.number)
        )
    return "; ".join(causes) or "a function, view or table that its row policies use has changed"


def _described_policies(actor: Actor, table: Relation, commands: list[str]) -> dict[str, str]:
    policies = (policy for command in commands for policy in row_policies(actor.rights, table, command) or ())
    return {actor.catalog.dialect.quote(policy.name): _describe(actor.catalog, policy) for policy in policies}


def _describe(catalog: Catalog, policy: RowPolicy) -> str:
    clauses = [] if policy.permissive else ["AS RESTRICTIVE"]
    if policy.command != "ALL":
        clauses.append(f"FOR {policy.command}")
    using, check = policy_texts(catalog, policy)
    if using:
        clauses.append(f"USING ({using})")
    if check:
        clauses.append(f"WITH CHECK ({check})")
    return on_one_line(mask_secrets(catalog.dialect, " ".join(clauses).encode()).decode())
