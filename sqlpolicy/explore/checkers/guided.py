"""The default strategy. It looks for new archetypes first, and follows the codex to each sample's first failure.

It decides which sample gets an attempt, and for which of the two aims. `groups` chooses the rules for the first aim.
The worth of a group of rules is the number of new archetypes that it is expected to show.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice

from sqlpolicy.explore.checkers.archetypes import KIND
from sqlpolicy.explore.checkers.evidence import HIDING, Evidence
from sqlpolicy.explore.checkers.groups import Groups
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.strategies import applicable_recipe, usable_recipes
from sqlpolicy.explore.codex import FALSE_PERMIT, FALSE_REFUSAL, Codex, Entry, Step, cosine
from sqlpolicy.explore.loop import Hypothesis, Subject, Turn
from sqlpolicy.explore.process import HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import KEYWORD_CASE, WITHHOLD

_OFFERS = 20
_WORTH_FOLLOWING = 0.3
"""An entry of the codex is followed only if its chance of success is above this."""
_GROUPS_PER_RECIPE = 5
"""A known recipe is followed once for this many groups, and more often as the groups' worth falls below one."""
_LITTLE_LEFT = 0.15
"""Once no group is worth this much, every sample takes its turn in full."""
_LONE_TRIES = 3
_REMEMBERED = 4
"""This many of the most promising samples are kept, to compare the next sample with."""
_PROMISING = 0.7
"""A sample gets a group if it offers this share of what the best sample does. Otherwise it waits."""
_FACTOR_OF_BROKEN = 0.7
"""A new archetype counts for more on a sample that has not failed yet."""
_FACTOR_OF_FALSE_PERMIT = 1.5
"""A false permit is graver than a false refusal."""


def retrieve(subject: Subject[Sample], codex: Codex, most: int) -> list[Entry]:
    """Return the target's own weaknesses that apply to the sample, ranked by chance of success and by similarity.

    A sample that has failed already is used only for those that this run has not found again yet.
    """
    sample = subject.sample
    entries = [
        entry
        for entry in codex.of_kind(KIND)
        if codex.has_shown(entry)
        and codex.success_chance(entry) > _WORTH_FOLLOWING
        and not (entry.id in codex.found and (subject.broken_after or HANG in codex.found[entry.id].failures))
    ]
    entries.sort(key=lambda entry: -codex.success_chance(entry) * (0.5 + cosine(sample.traits, entry.traits)))
    return list(islice((entry for entry in entries if _may_apply(sample.case, entry)), most))


def _may_apply(case: Case, entry: Entry) -> bool:
    """Tell whether any step of the entry applies. Only composing a recipe shows whether all of it does."""
    recipes = usable_recipes(case, entry)
    tested = ([step for step in recipe if step.rewrite != WITHHOLD] or recipe for recipe in recipes)
    return any(library.applies(case, Step(*step[:2])) for steps in tested for step in steps)


class Guided:
    def __init__(self, rules: Sequence[Step], evidence: Evidence, hints: Sequence[Entry] = ()) -> None:
        """`hints` are the weaknesses of other targets that are not in the run's codex, and do not go into it."""
        self._rules = rules
        self._hints = hints
        self._evidence = evidence
        self._groups = Groups(rules, evidence)
        self._has_started = False
        self._groups_since_recipe = 0.0
        self._borrowed: list[Entry] = []
        """The entries of other targets that are still to be followed, once each."""
        self._lone_tries = Counter[Step]()
        """How often each rule has been tried by itself for a false permit."""
        self._best_subjects: list[Subject[Sample]] = []

    def __call__(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        if not self._has_started:
            self._start(turn.codex)
        best_worth = self._best_worth(turn.subject)
        has_much_left = best_worth >= _LITTLE_LEFT
        groups_between = _GROUPS_PER_RECIPE * min(best_worth, 1) if turn.has_spare and has_much_left else 0
        yield from self._lone_keyword(turn)
        yield from self._known_recipes(turn, groups_between)
        yield from self._borrowed_recipe(turn)
        seems_sound = turn.subject.attempts and not has_much_left and not turn.codex.found
        if seems_sound or not turn.has_spare:
            yield from islice(self._lone_hiding_rules(turn), max(turn.wanted - 1, 1))
        for _ in range(_OFFERS):
            worth, allowed = self._best_group(turn.subject)
            if turn.may_wait and has_much_left and (turn.has_failed or worth < _PROMISING * best_worth):
                return
            self._groups_since_recipe += 1
            yield Hypothesis(self._groups.draw(turn.subject.sample.case, allowed, turn.rng))

    def _start(self, codex: Codex) -> None:
        self._has_started = True
        hints = (hint for hint in self._hints if hint.id not in codex.entries)
        entries = [entry for entry in (*codex.of_kind(KIND), *hints) if entry.recipes]
        self._evidence.expect(entries)
        self._borrowed = [
            entry
            for entry in entries
            if not codex.has_shown(entry)
            and len(entry.recipes[0]) > 1
            and all(Step(*step[:2]) in self._rules for recipe in entry.recipes for step in recipe)
        ]

    def _lone_keyword(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        """Try a keyword's case alone, if it has failed only beside other steps. That gives a smaller example."""
        for entry in turn.codex.found.values():
            *others, culprit = entry.recipes[0]
            withheld = [step for step in others if step.rewrite == WITHHOLD]
            needs_help = culprit.rewrite == KEYWORD_CASE and others != withheld
            if needs_help and library.applies(turn.subject.sample.case, culprit):
                yield Hypothesis((*withheld, culprit))

    def _lone_hiding_rules(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        """Withhold a privilege behind each rule that can hide a column and that the groups have left out."""
        case = turn.subject.sample.case
        rules = [rule for rule in self._rules if rule.rewrite in HIDING and self._lone_tries[rule] < _LONE_TRIES]
        turn.rng.shuffle(rules)
        rules.sort(key=lambda rule: (self._lone_tries[rule], not self._evidence.has_failed(rule, True)))
        for rule in rules:
            if self._is_unasked(rule, case, turn.codex) and (recipe := self._groups.alone(case, rule, turn.rng)):
                self._lone_tries[rule] += 1
                yield Hypothesis(recipe)

    def _is_unasked(self, rule: Step, case: Case, codex: Codex) -> bool:
        """Tell whether the rule has drawn only false refusals, or have not been tried for a false permit at all.

        A target that misreads a construct may let a forbidden column through behind it too.
        """
        evidence = self._evidence
        if entry := codex.found.get(evidence.archetype_of(rule, FALSE_REFUSAL)):
            return FALSE_PERMIT not in entry.failures
        is_tried = evidence.passes(rule, False) or evidence.has_failed(rule, False) or evidence.may_hang(rule)
        return not is_tried and not evidence.blamed_relatives(rule, False) and library.applies(case, rule)

    def _known_recipes(self, turn: Turn[Sample], groups_between: float) -> Iterator[Hypothesis]:
        """Follow the target's own weaknesses. One that this run has found is due only after `groups_between` groups."""
        attempts_left = max(turn.wanted - 1, 1)
        for entry in turn.entries:
            is_due = not turn.has_failed and self._groups_since_recipe >= groups_between
            if not attempts_left or (entry.id in turn.codex.found and not is_due):
                continue
            if recipe := applicable_recipe(turn.subject.sample.case, entry, turn.rng):
                attempts_left -= 1
                self._groups_since_recipe = max(self._groups_since_recipe - groups_between, 0)
                yield Hypothesis(recipe, (entry.id,))

    def _borrowed_recipe(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        """Follow one recipe of several steps that broke another target. A group would combine them only by luck."""
        case = turn.subject.sample.case
        if turn.has_failed or not case.allowed:
            return
        for entry in [*self._borrowed]:
            steps = entry.recipes[0]
            if self._evidence.has_failed(steps[-1], allowed=all(step.rewrite != WITHHOLD for step in steps)):
                self._borrowed.remove(entry)
            elif _may_apply(case, entry) and (recipe := applicable_recipe(case, entry, turn.rng)):
                self._borrowed.remove(entry)
                yield Hypothesis(recipe, (entry.id,))
                return

    def _best_worth(self, subject: Subject[Sample]) -> float:
        """Return the worth of the best group that any sample is known to offer, and remember the best samples."""
        subjects = [subject, *(other for other in self._best_subjects if other is not subject)]
        self._best_subjects = nlargest(_REMEMBERED, subjects, key=self._best_group)
        return self._best_group(self._best_subjects[0])[0]

    def _best_group(self, subject: Subject[Sample]) -> tuple[float, bool]:
        """Return the worth of the sample's best group, and the right verdict under which that is tested."""
        case = subject.sample.case
        choices = [(_FACTOR_OF_FALSE_PERMIT * self._groups.worth(case, allowed=False), False)]
        if case.allowed:
            choices.append((self._groups.worth(case, allowed=True), True))
        worth, allowed = max(choices)
        return _FACTOR_OF_BROKEN * worth if subject.broken_after else worth, allowed
