"""All the rewrites, and how they are put together."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from sqlpolicy.explore.codex import Step
from sqlpolicy.explore.rewrites import additions, clauses, filters, joins, naming, nesting, privileges, schema, spelling
from sqlpolicy.explore.rewrites.base import Case, Change, Rewrite
from sqlpolicy.explore.rewrites.outline import Edit, UnreadableError, apply_edits

_IN_ORDER = (
    privileges.withhold,
    privileges.other_grants,
    filters.loosen_filter,
    schema.rename_table,
    schema.rename_column,
    schema.move_table,
    joins.join,
    joins.star,
    naming.table_alias,
    naming.column_alias,
    naming.qualify,
    joins.whole_row,
    nesting.wrap_column,
    naming.column_list,
    additions.extra_read,
    nesting.wrap_table,
    clauses.table_option,
    clauses.comparison,
    clauses.grouping,
    clauses.sort_key,
    clauses.limit,
    additions.extra_source,
    additions.extra_condition,
    nesting.wrap_condition,
    nesting.wrap_query,
    schema.decoy_table,
    schema.decoy_column,
    spelling.brackets,
    spelling.optional_word,
    spelling.string,
    spelling.alias_keyword,
    spelling.quote,
    spelling.name_case,
    spelling.keyword_case,
    spelling.ending,
    spelling.whitespace,
    spelling.comment,
)
"""Changes of structure come before changes of spelling, so that the text which they add is respelled too."""
REWRITES = {rewrite.name: rewrite for rewrite in _IN_ORDER}
WITHHOLD = privileges.withhold.name
EXTRA_READ = additions.extra_read.name
KEYWORD_CASE = spelling.keyword_case.name
_RANKS = {name: rank for rank, name in enumerate(REWRITES)}


@dataclass(frozen=True)
class Probe:
    """A case after some rewrites."""

    case: Case
    steps: tuple[Step, ...] = field(compare=False)
    """The steps that changed something."""
    is_proven: bool
    """No step needs a server to vouch for it."""
    is_sound: bool
    """The statement parses, and each respelling kept the parse tree."""
    sites: tuple[tuple[str, ...], ...] = field(default=(), compare=False)
    """For each step, the kinds of place that it changed."""


def rules(*, unproven: bool) -> list[Step]:
    """Return a step for each variant of each rewrite. Such a step applies at all of its sites.

    Loosening a filter is left out, as only a search for hidden rows has a use for it.
    """
    return [
        Step(rewrite.name, variant)
        for rewrite in _IN_ORDER
        for variant in rewrite.variants
        if rewrite.scope != filters.ROWS and (unproven or variant not in rewrite.unproven)
    ]


def is_known(step: Step) -> bool:
    return step.rewrite in REWRITES and step.variant in REWRITES[step.rewrite].variants


def changes(case: Case, step: Step) -> list[Change]:
    """Return the changes that the step can make to the case."""
    candidates = REWRITES[step.rewrite].changes(case, step.variant)
    return [change for change in candidates if step.site in ("", change.site)]


def applies(case: Case, step: Step) -> bool:
    """Tell whether the step can make any change to the case."""
    return any(step.site in ("", change.site) for change in REWRITES[step.rewrite].changes(case, step.variant))


def sites_of(step_changes: Iterable[Change]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(change.site for change in step_changes))


def compose(case: Case, steps: Iterable[Step]) -> Probe:
    """Apply the steps in the library's order.

    A step that does not apply is skipped. So is one that would change the verdict, unless it withholds a privilege.
    """
    probe = Probe(case, (), is_proven=True, is_sound=True)
    for step in sorted(steps, key=lambda step: _RANKS[step.rewrite]):
        after = _apply_step(probe.case, REWRITES[step.rewrite], step)
        is_proven = probe.is_proven and after.is_proven
        probe = Probe(after.case, probe.steps + after.steps, is_proven, after.is_sound, probe.sites + after.sites)
        if not probe.is_sound:
            break
    return probe


@lru_cache(maxsize=512)
def _apply_step(case: Case, rewrite: Rewrite, step: Step) -> Probe:
    """A search composes the same steps many times, as it builds an attempt and as it shrinks one."""
    step_changes = changes(case, step)
    if step_changes and (rewrite.is_single or step.nth is not None):
        chosen = step_changes[(step.nth or 0) % len(step_changes)]
        earlier = step_changes[: step_changes.index(chosen)]
        step = step._replace(site=chosen.site, nth=sum(change.site == chosen.site for change in earlier))
        step_changes = [chosen]
    changed = _apply_changes(case, step_changes)
    # To withhold what the role lacks already changes nothing, but the step says where the privilege is needed.
    if not step_changes or (step.rewrite != WITHHOLD and (changed == case or changed.allowed != case.allowed)):
        return Probe(case, (), is_proven=True, is_sound=True)
    try:
        is_sound = changed.outline.shape == case.outline.shape or not rewrite.keeps_tree
    except UnreadableError:
        is_sound = False
    return Probe(changed, (step,), step.variant not in rewrite.unproven, is_sound, (sites_of(step_changes),))


def _apply_changes(case: Case, step_changes: list[Change]) -> Case:
    """Return the case with the changes made, leaving out any whose edits overlap those of an earlier one."""
    if not step_changes:
        return case
    edits: list[Edit] = []
    tables = case.tables
    # A parse tree may repeat a node, and so the same change may be listed twice.
    for change in dict.fromkeys(change._replace(edits=tuple(change.edits)) for change in step_changes):
        replacements = (edit for edit in edits if edit.start < edit.end)
        if not any(old.start < new.end and new.start < old.end for old in replacements for new in change.edits):
            edits += change.edits
            if change.tables:
                tables = change.tables(tables)
    return Case(apply_edits(case.sql, edits), tables)
