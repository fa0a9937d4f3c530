"""The strategies that `guided` is compared with, and the replay of a codex's recipes.

A rule is one variant of one rewrite, as a `Step` without a site. Results for a seed depend on the order of the random
draws in this module.
"""

from collections.abc import Callable, Iterator, Sequence
from random import Random

from sqlpolicy.explore.checkers.archetypes import KIND
from sqlpolicy.explore.checkers.evidence import Evidence
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.codex import FALSE_PERMIT, FALSE_REFUSAL, Entry, Recipe, Step
from sqlpolicy.explore.loop import Hypothesis, Turn
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD

Strategy = Callable[[Turn[Sample]], Iterator[Hypothesis]]
_OFFERS = 60
_MOST_REWRITES = 20
"""Of the limits that were compared, this one lets random search find the most archetypes."""
_RETIRED_SITES = ("column in several clauses", "table in several clauses")
"""A codex of the first release may name these sites. Any site stands in for them."""


def _draw_withholding(rng: Random) -> Step:
    """Return a step that revokes a needed privilege, which makes a refusal the right verdict."""
    return Step(WITHHOLD, "column" if rng.random() < 0.8 else "table", nth=rng.randrange(999))


def _draw_steps(rng: Random, rules: Sequence[Step]) -> list[Step]:
    """Draw several rewrites, so that one attempt tests many. Shrinking tells them apart afterwards.

    Rewrites are equally likely, however many variants they have. A step is made at every site, or at one.
    """
    by_rewrite: dict[str, list[Step]] = {}
    for rule in rules:
        by_rewrite.setdefault(rule.rewrite, []).append(rule)
    by_rewrite.pop(WITHHOLD, None)
    count = rng.randint(min(1, len(by_rewrite)), min(_MOST_REWRITES, len(by_rewrite)))
    chosen = [rng.choice(variants) for variants in rng.sample(list(by_rewrite.values()), count)]
    steps = []
    for rule in chosen:
        if REWRITES[rule.rewrite].is_single or rng.random() < 0.25:
            steps.append(rule._replace(nth=rng.randrange(999)))
        else:
            steps.append(rule)
    return steps


def at_random(rules: Sequence[Step], evidence: Evidence) -> Strategy:
    """Return a strategy that combines rules at random, and withhold a privilege about half of the time."""

    def offers(turn: Turn[Sample]) -> Iterator[Hypothesis]:
        usable = [rule for rule in rules if not evidence.may_hang(rule)]
        for _ in range(_OFFERS):
            withholds = turn.rng.random() < 0.5 or not turn.subject.sample.case.allowed
            withholding = _draw_withholding(turn.rng)  # It is drawn even if it is not used.
            steps = _draw_steps(turn.rng, usable)
            yield Hypothesis((withholding, *steps) if withholds else tuple(steps))

    return offers


def fixed_list(rules: Sequence[Step], evidence: Evidence, seed: int) -> Strategy:
    """Return a strategy that tries each rule alone, with and without a privilege withheld.

    Each sample starts at another place in the list.
    """
    listed = [
        (rule, withholds) for rule in rules for withholds in (False, True) if withholds or rule.rewrite != WITHHOLD
    ]
    Random(seed).shuffle(listed)
    positions: dict[int, int] = {}

    def offers(turn: Turn[Sample]) -> Iterator[Hypothesis]:
        number, case = turn.subject.number, turn.subject.sample.case
        while (position := positions.get(number, 0)) < len(listed):
            positions[number] = position + 1
            rule, withholds = listed[(number * 37 + position) % len(listed)]
            if not evidence.may_hang(rule) and library.changes(case, rule):
                step = rule._replace(nth=turn.rng.randrange(999)) if REWRITES[rule.rewrite].is_single else rule
                withholding = _draw_withholding(turn.rng)  # It is drawn even if it is not used.
                yield Hypothesis((withholding, step) if withholds and rule.rewrite != WITHHOLD else (step,))

    return offers


def usable_recipes(case: Case, entry: Entry) -> list[Recipe]:
    """Return the entry's recipes that this version knows, and that can show its failure under the case's verdict."""
    recipes = [recipe for recipe in entry.recipes if recipe and all(map(library.is_known, recipe))]
    if not case.allowed and set(entry.failures) <= {FALSE_PERMIT, FALSE_REFUSAL}:
        # A forbidden statement cannot be refused falsely, so only the recipes for false permits are of use.
        recipes = [recipe for recipe in recipes if any(step.rewrite == WITHHOLD for step in recipe)]
    return recipes


def applicable_recipe(case: Case, entry: Entry, rng: Random) -> Recipe:
    """Return the first of the entry's recipes that applies to the case, trying other sites if its own are missing."""
    recipes = usable_recipes(case, entry)
    for keeps_sites in (True, False):
        for recipe in recipes:
            steps = _place_steps(recipe, rng, keeps_sites=keeps_sites)
            applied = {step.rewrite for step in library.compose(case, steps).steps}
            # The statement's keyword may be in the wanted case already, so that only the other steps apply.
            only_case_is_missing = recipe[-1].rewrite == "keyword-case" and len(applied) == len(recipe) - 1 > 0
            if recipe[-1].rewrite in applied or only_case_is_missing:
                return steps
    return ()


def _place_steps(recipe: Recipe, rng: Random, *, keeps_sites: bool) -> Recipe:
    """Choose where each step is made. The last step always keeps a site after which its archetype is named."""
    steps = []
    for step in recipe:
        rewrite = REWRITES[step.rewrite]
        keeps_site = keeps_sites or (rewrite.by_site and step is recipe[-1])
        site = step.site if keeps_site and step.site not in _RETIRED_SITES else ""
        nth = rng.randrange(999) if rewrite.is_single else None
        steps.append(Step(step.rewrite, step.variant, site, nth))
    return tuple(steps)


def replaying(turn: Turn[Sample]) -> Iterator[Hypothesis]:
    """Offer nothing but the recipes that the codex holds."""
    for entry in turn.codex.of_kind(KIND):
        if entry.id not in turn.subject.archetypes:
            yield Hypothesis(applicable_recipe(turn.subject.sample.case, entry, Random(0)), (entry.id,))
