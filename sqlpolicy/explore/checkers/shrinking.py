"""Makes the steps that a failure needs as plain and as small as they can be.

The culprit is the step after which an archetype is named. A shrunk recipe has it last.
"""

from collections.abc import Callable, Iterator

from sqlpolicy.explore.checkers.trials import Trials, shortest_failing_prefix
from sqlpolicy.explore.codex import FALSE_PERMIT, Recipe, Step
from sqlpolicy.explore.process import HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD
from sqlpolicy.explore.rewrites.relatives import is_awkward_name, plainer_rules

_QUOTE = Step("quote", "added")
_MAX_PLACES = 2
_PASSES_TO_CLEAR = 2


def without_idle_steps(trials: Trials, steps: Recipe) -> Recipe:
    """Try the recipe without each step. A search by halves keeps a step that only undid a dropped one."""
    for step in steps:
        if step.rewrite != WITHHOLD and len(steps) > 1:
            steps = trials.first_failing(steps, [tuple(other for other in steps if other != step)])
    return steps


def with_culprit_last(trials: Trials, steps: Recipe) -> Recipe:
    """Prefer a step that the others only give something to work on, and then the most unusual one."""

    def rank(step: Step) -> tuple[bool, bool, int]:
        is_enabled = REWRITES[step.rewrite].by_site or not library.applies(trials.original, Step(*step[:2]))
        return step.rewrite != WITHHOLD, is_enabled, len(plainer_rules(step.rewrite, step.variant))

    culprit = max(reversed(steps), key=rank)
    return (*(step for step in steps if step is not culprit), culprit)


def at_one_site(trials: Trials, steps: Recipe) -> Recipe:
    """Limit the culprit to a single kind of site, if the failure remains."""
    *others, culprit = steps
    if culprit.site:
        return steps
    by_site = [culprit._replace(site=site) for site in dict.fromkeys(trials.places(steps))]
    by_site.sort(key=lambda narrowed: trials.evidence.blame(narrowed, trials.allowed) is not None)
    if not by_site:
        return steps
    chances = [len(by_site), *[1] * (len(by_site) - 1)]  # Most faults show at every site, and so at the first.
    last = shortest_failing_prefix(chances, lambda last: trials.fails((*others, *by_site[: last + 1])))
    return trials.first_failing(steps, [(*others, by_site[last])])


def simplified(trials: Trials, steps: Recipe, is_known: Callable[[Recipe], object]) -> Recipe:
    """Replace the other steps with their plainest variants, and the culprit with the plainest rule that fails.

    It stops as soon as the steps belong to a known archetype.
    """
    for step in steps[:-1]:
        if step.rewrite != WITHHOLD:
            steps = trials.first_failing(steps, [tuple(_plainest(step) if other == step else other for other in steps)])
    tried: set[tuple[str, ...]] = set()
    while not is_known(steps):
        steps = with_culprit_last(trials, steps)
        plainer = trials.first_failing(steps, _plainer_recipes(trials, steps, tried))
        if plainer == steps:
            break
        steps = plainer
    return without_idle_steps(trials, steps)


def _plainest(step: Step) -> Step:
    return step._replace(variant=REWRITES[step.rewrite].variants[0])


def _plainer_recipes(trials: Trials, steps: Recipe, tried: set[tuple[str, ...]]) -> Iterator[Recipe]:
    """Yield recipes in which a plainer rule replaces the culprit, those that have failed before first."""
    *others, culprit = steps
    rules = plainer_rules(culprit.rewrite, culprit.variant)
    for rule in sorted(rules, key=lambda rule: trials.evidence.blame(rule, trials.allowed) is None):
        is_taken = any(step.rewrite == rule.rewrite for step in others)
        if is_taken or rule[:2] in tried or (not others and _is_cleared(trials, rule, culprit)):
            continue
        tried.add(rule[:2])
        if rule.rewrite == culprit.rewrite:
            yield (*others, culprit._replace(variant=rule.variant))
        elif rule == _QUOTE:  # An awkward name may fail because of its quotes alone.
            yield (*others, _plainest(culprit), rule)
        else:
            yield (*others, rule._replace(nth=culprit.nth if REWRITES[rule.rewrite].is_single else None))


def _is_cleared(trials: Trials, rule: Step, culprit: Step) -> bool:
    """Tell whether earlier answers show that a plainer rule is not the cause.

    If the culprit has passed before, its fault depends on the sample, and so might the plainer rule's.
    """
    if trials.failure == FALSE_PERMIT or trials.evidence.blame(rule, trials.allowed):
        return False
    passes = trials.evidence.passes(rule, True)
    if is_awkward_name(culprit):
        return passes > 0
    return passes >= _PASSES_TO_CLEAR and culprit[:2] in trials.untested


def polished(trials: Trials, steps: Recipe) -> Recipe:
    """Make the example of a new archetype small: each step at one place, and no table that is not used."""
    if len(steps) > 1 and steps[0].rewrite == WITHHOLD and trials.failure != FALSE_PERMIT:
        steps = trials.first_failing(steps, [steps[1:]])
    steps = at_one_site(trials, steps)
    *others, culprit = steps
    if culprit.site and culprit.nth is None:
        places = range(min(len(trials.places(steps)), _MAX_PLACES))
        steps = trials.first_failing(steps, ((*others, culprit._replace(nth=nth)) for nth in places))
    if trials.failure == HANG:  # Each further try would cost a wait.
        return steps
    at_first_places = tuple(step._replace(nth=step.nth or 0) for step in steps)
    if trials.fails_when_trimmed(at_first_places):
        return trials.applied(at_first_places)
    trials.fails_when_trimmed(steps)
    return steps
