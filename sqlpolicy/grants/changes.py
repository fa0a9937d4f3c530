"""Who gains and loses what between two policies, and which queries break."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sqlpolicy.catalog.objects import Routine
from sqlpolicy.grants import reach
from sqlpolicy.grants.access import Access, Reach, Thing, in_order, minus, thing_of
from sqlpolicy.grants.intent import Intent, mentioned
from sqlpolicy.lint import workers
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import Located
from sqlpolicy.lint.selection import Job, select
from sqlpolicy.policy.findings import Finding
from sqlpolicy.policy.reader import PolicyFile


@dataclass(frozen=True)
class Change:
    role: str
    change: str
    """`gain` or `loss`."""
    privilege: str
    kind: str
    object: str
    columns: tuple[str, ...]
    whole: bool
    through: str | None
    """The view, routine or parent table that reads the columns for the role."""
    cause: str | None
    text: str


def changes(old: PolicyFile | None, new: PolicyFile | None) -> Iterator[Change]:
    shipped = [thing for policy in (old, new) if policy for thing in mentioned(policy)]
    before, after = (Intent(policy, shipped) if policy else None for policy in (old, new))
    names = dict.fromkeys(name for side in (after, before) if side for name in side.roles.roles)
    for name in names:
        for word, side, other in (("gain", after, before), ("loss", before, after)):
            if side and name in side.roles.roles:
                yield from _only_in(word, name, side, other)


def _only_in(word: str, role: str, side: Intent, other: Intent | None) -> Iterator[Change]:
    inventory, own = side.inventory, side.access(role)
    has_role = other is not None and role in other.roles.roles
    theirs = other.access(role) if other and has_role else {}

    def change(thing: Thing, privilege: str, rest: Reach, through: str | None = None) -> Change:
        cause = _cause(word, role, side, other, thing, privilege, rest) if not through else None
        text = inventory.describe(thing, privilege, rest) + f" through {through}" * bool(through)
        columns = tuple(inventory.columns(thing, rest.columns))
        return Change(
            role, word, privilege, thing.kind, inventory.spell(thing), columns, rest.whole, through, cause, text
        )

    for thing, privilege, rest in in_order(minus(own, theirs)):
        is_shared = other is not None and has_role and thing in other.inventory.things
        if is_shared or not _comes_unasked(side, role, thing, privilege):
            yield change(thing, privilege, rest)
    known = _indirect(other, role) if other and has_role else {}
    for through, access in _indirect(side, role).items():
        for thing, privilege, rest in in_order(minus(minus(access, known.get(through, {})), own)):
            yield change(thing, privilege, rest, through)


def _indirect(intent: Intent, role: str) -> dict[str, Access]:
    found: dict[str, Access] = {}
    for way in reach.ways(intent.policy.checker.caller(role)):
        if not way.table.view and (thing := thing_of(intent.catalog, way.table)):
            found.setdefault(intent.catalog.describe(way.through), {})[thing, "SELECT"] = Reach(False, way.columns)
    return found


def _comes_unasked(intent: Intent, role: str, thing: Thing, privilege: str) -> bool:
    """USAGE and EXECUTE that no line grants, on a new object or for a new role, give nothing by themselves."""
    item, roles = intent.inventory.things[thing], intent.roles
    if privilege not in ("USAGE", "EXECUTE") or (isinstance(item, Routine) and item.code and item.code.definer):
        return False
    return not any(roles.granted(each, privilege, item) for each in roles.lineage([role]))


def _cause(
    word: str, role: str, side: Intent, other: Intent | None, thing: Thing, privilege: str, rest: Reach
) -> str | None:
    age = "new" if word == "gain" else "dropped"
    if other and thing not in other.inventory.things:
        return f"the {thing.kind} is {age}"
    if other and rest.columns and not any(other.inventory.has_column(thing, each) for each in rest.columns):
        return f"the column{'s are' if len(rest.columns) > 1 else ' is'} {age}"
    item = side.inventory.things[thing]
    giver = next((each for each in side.roles.lineage([role]) if side.roles.granted(each, privilege, item)), role)
    return f"inherited from {giver}" if giver != role else None


def broken(project: Project, old: PolicyFile, touched: Collection[Path]) -> Iterator[Finding]:
    """The errors of the untouched statements that the old policy and schema allowed. The project has one policy."""
    new = project.policies[0]
    jobs = [job for job in select(project, (), ()).jobs if job.path not in touched]
    failing = list(_errors(project, jobs))
    paths = {each.finding.path for each in failing}
    known = {None, *old.checker.roles.names}
    again = [job._replace(duties=tuple(e for e in job.duties if e.role in known)) for job in jobs if job.name in paths]
    earlier = Project(project.root, [replace(new, checker=old.checker)], project.layouts)
    failed = {_statement(each) for each in _errors(earlier, [job for job in again if job.duties])}
    for each in failing:
        is_any_roles = (each.finding.path, each.statement, None) in failed
        if _statement(each) not in failed and not is_any_roles:
            yield each.finding


def _statement(located: Located) -> tuple[str | None, bytes, str | None]:
    """A finding that is about no privilege is reported for only one of a file's roles."""
    return located.finding.path, located.statement, located.finding.role if located.finding.privilege else None


def _errors(project: Project, jobs: list[Job]) -> Iterator[Located]:
    results = (result for _, batch in workers.results(project, jobs, 1) for result in batch)
    return (each for result in results for each in result.found if each.finding.severity == "error")
