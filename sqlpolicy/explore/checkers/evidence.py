"""What a run has learned about each rule from the target's answers, those given during shrinking included.

A rule is one variant of one rewrite. Permitted and forbidden statements are kept apart, because a rule that draws no
false refusal may still draw a false permit.
"""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from functools import cache
from math import sqrt

from sqlpolicy.explore.codex import FALSE_PERMIT, FALSE_REFUSAL, Entry, Step
from sqlpolicy.explore.process import HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD, Probe
from sqlpolicy.explore.rewrites.relatives import construct_of, plainer_rules

_PRIOR_OF_REFUSAL = 0.08
"""The chance that a rule about which nothing is known draws a false refusal."""
_PRIOR_OF_PERMIT = 0.01
_PRIORS_OF_HIDING = {
    # These get at a column without its name, or under another name.
    **dict.fromkeys(("whole-row", "star", "join", "column-list", "wrap-table"), 0.12),
    # These may make a target skip a part of the text, or take one table for another.
    **dict.fromkeys(("comment", "decoy-table"), 0.08),
    # These put the column's name in an unusual place.
    **dict.fromkeys(("wrap-column", "extra-read", "wrap-query"), 0.04),
}
"""The chances of a false permit for the rewrites that can hide a forbidden column."""
HIDING = tuple(_PRIORS_OF_HIDING)
_PRIOR_OF_CLAUSE = 0.3
"""The chance that the target ignores a clause in which no privilege has been withheld yet."""
_FACTOR_IN_CODEX = 4
_FACTOR_OF_RELATIVE = 1.5
_FACTOR_OF_PLAINEST = 1.5
_USUAL_VARIANTS = 5
_FACTOR_OF_NEW_SITE = 0.15
_WEIGHT_OF_A_PASS = 4
_WEIGHT_OF_PRIORS = 3.0
"""The priors are scaled by the faults found over those expected. Both counts start from this."""


@dataclass
class Blame:
    """A rule has caused a failure of this archetype, at these sites."""

    archetype: str
    failure: str
    failures: int = 0
    sites: set[str] = field(default_factory=set)


def _verdicts_that_show(failure: str) -> tuple[bool, ...]:
    """Return the right verdicts under which this kind of failure can occur. True is a permit."""
    return {FALSE_REFUSAL: (True,), FALSE_PERMIT: (False,)}.get(failure, (True, False))


def _key(step: Step, allowed: bool) -> tuple[bool, str, str]:
    return allowed, step.rewrite, step.site if REWRITES[step.rewrite].by_site else step.variant


class Evidence:
    def __init__(self) -> None:
        self._archetypes: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """The archetype for each construct and kind of failure. The codex learns of one only when a turn is over."""
        self._factors: dict[tuple[str, str], float] = {}
        self._passes: defaultdict[tuple[bool, str, str], int] = defaultdict(int)
        self._site_passes: defaultdict[tuple[bool, str, str], int] = defaultdict(int)
        self._blames: dict[tuple[bool, str, str], Blame] = {}
        self._hanging: set[tuple[str, str]] = set()
        self._helpers: dict[tuple[str, str, str], str] = {}
        """The archetype for each rule and kind of failure, if the rule was needed beside the culprit."""
        self._samples_accepted: list[bool] = []
        self._accepted_syntax: set[str] = set()
        self._archetypes_by_syntax: dict[tuple[str, str], str] = {}
        self._expected = {True: _WEIGHT_OF_PRIORS, False: _WEIGHT_OF_PRIORS}
        """By the right verdict: the number of faults that the priors expected of the rules that have passed."""
        self._found = {True: _WEIGHT_OF_PRIORS, False: _WEIGHT_OF_PRIORS}
        self.failure_count = 0
        self.pass_count = 0
        """What is derived from the evidence holds until one of these two counts changes."""

    def expect(self, entries: Iterable[Entry]) -> None:
        """Raise the suspicion of the rules that have broken any target before, and less so that of their relatives.

        A rule's site and its kind of failure belong to one target, so they are not taken over.
        """
        culprits = {recipe[-1][:2] for entry in entries for recipe in entry.recipes if recipe}
        for rule in library.rules(unproven=True):
            if rule[:2] in culprits:
                self._factors[rule[:2]] = _FACTOR_IN_CODEX
            elif any(plainer[:2] in culprits for plainer in plainer_rules(*rule[:2])):
                self._factors[rule[:2]] = _FACTOR_OF_RELATIVE

    def record_sample(self, case: Case, *, is_right: bool) -> None:
        if case.allowed:
            self._samples_accepted.append(is_right)
        if case.allowed and is_right:
            self._accepted_syntax.update(case.common_syntax)

    def record_pass(self, probe: Probe, counted: Container[Step] = ()) -> None:
        """Note a right answer. The steps in `counted` have passed on this sample, in much the same company."""
        allowed = probe.case.allowed
        self.pass_count += 1
        if allowed:
            self._accepted_syntax.update(probe.case.common_syntax)
        for step, sites in zip(probe.steps, probe.sites, strict=True):
            if step in counted:
                continue
            if step.rewrite != WITHHOLD:
                self._expected[allowed] += self._uncalibrated(step, allowed, sites)
            self._passes[allowed, step.rewrite, step.variant] += 1
            for site in sites:
                self._site_passes[allowed, step.rewrite, site] += 1

    @property
    def acceptance(self) -> float:
        """The share of the permitted samples that the target allows. The others it would refuse whatever they need."""
        return (self._samples_accepted.count(True) + 1) / (len(self._samples_accepted) + 1)

    def record_failure(self, step: Step, archetype: str, failure: str) -> None:
        is_new = not any(archetype in names.values() for names in self._archetypes.values())
        if is_new and step.rewrite != WITHHOLD:
            is_permitted = failure != FALSE_PERMIT
            self._found[is_permitted] += 1
        self.record_construct(step, archetype, failure)
        for allowed in _verdicts_that_show(failure):
            blame = self._blames.setdefault(_key(step, allowed), Blame(archetype, failure))
            blame.failures += 1
            blame.sites.add(step.site)
        if failure == HANG:
            self._hanging.add((step.rewrite, step.variant))
        self.failure_count += 1

    def record_construct(self, step: Step, archetype: str, failure: str) -> None:
        self._archetypes[construct_of(step, failure == FALSE_PERMIT)].setdefault(failure, archetype)

    def record_helpers(self, steps: Iterable[Step], archetype: str, failure: str) -> None:
        """Note the steps that a failure needed. A plain step is left out, as it helps many unrelated faults along."""
        for step in steps:
            if step.rewrite != WITHHOLD and step.variant != "plain":
                self._helpers.setdefault((step.rewrite, step.variant, failure), archetype)

    def archetype_helped_by(self, step: Step, failure: str) -> str:
        return self._helpers.get((step.rewrite, step.variant, failure), "")

    def record_syntax(self, case: Case, archetype: str, failure: str) -> None:
        for kind in case.common_syntax:
            self._archetypes_by_syntax.setdefault((kind, failure), archetype)

    def archetype_with_syntax_of(self, case: Case, failure: str) -> str:
        """Return an archetype that shares with the case a kind of syntax which the target has never allowed."""
        keys = ((kind, failure) for kind in case.common_syntax if kind not in self._accepted_syntax)
        return next((self._archetypes_by_syntax[key] for key in keys if key in self._archetypes_by_syntax), "")

    def passes(self, step: Step, allowed: bool) -> int:
        return self._passes.get((allowed, step.rewrite, step.variant), 0)

    def suspicion(self, step: Step, allowed: bool, sites: Iterable[str] = ()) -> float:
        """Estimate the chance that the step breaks the target. Each pass lowers it, and a new site raises it."""
        chance = self._uncalibrated(step, allowed, sites)
        return chance if step.rewrite == WITHHOLD else chance * self._found[allowed] / self._expected[allowed]

    def _uncalibrated(self, step: Step, allowed: bool, sites: Iterable[str]) -> float:
        fewest = min((self._site_passes.get((allowed, step.rewrite, site), 0) for site in sites), default=None)
        site_novelty = 0 if fewest is None else 1 / (1 + _WEIGHT_OF_A_PASS * fewest)
        if step.rewrite == WITHHOLD:
            return _PRIOR_OF_CLAUSE * site_novelty
        novelty = self._factors.get(step[:2], 1) / (1 + _WEIGHT_OF_A_PASS * self.passes(step, allowed))
        return _prior(step.rewrite, step.variant, allowed) * (novelty + _FACTOR_OF_NEW_SITE * site_novelty)

    def is_overlooked(self, withholding: Step) -> bool:
        """Tell whether the target often fails to notice a privilege that is withheld at this site."""
        blame = self.blame(withholding, False)
        return blame is not None and 3 * blame.failures > self._site_passes.get((False, WITHHOLD, withholding.site), 0)

    def blame(self, step: Step, allowed: bool) -> Blame | None:
        return self._blames.get(_key(step, allowed))

    def archetype_of(self, step: Step, failure: str) -> str:
        """Return the archetype in which the step's construct has caused this kind of failure, or an empty string."""
        return self._archetypes.get(construct_of(step, failure == FALSE_PERMIT), {}).get(failure, "")

    def has_failed(self, step: Step, allowed: bool) -> bool:
        """Tell whether the step's construct has caused a failure that can occur under this verdict."""
        failures = self._archetypes.get(construct_of(step, not allowed), ())
        return any(allowed in _verdicts_that_show(failure) for failure in failures)

    def blamed_relatives(self, step: Step, allowed: bool) -> list[tuple[Step, Blame]]:
        """Return the plainer rules that have failed. If the step fails too, that is most likely for their reason."""
        blames = ((rule, self.blame(rule, allowed)) for rule in plainer_rules(step.rewrite, step.variant))
        return [(rule, blame) for rule, blame in blames if blame]

    def may_hang(self, rule: Step) -> bool:
        """Tell whether the rule or a plainer one has made the target hang. It would cost the whole time-out again."""
        if rule.rewrite == WITHHOLD or not self._hanging:
            return False
        return any(other[:2] in self._hanging for other in (rule, *plainer_rules(rule.rewrite, rule.variant)))


@cache
def _prior(rewrite: str, variant: str, allowed: bool) -> float:
    chance = _PRIOR_OF_REFUSAL if allowed else _PRIORS_OF_HIDING.get(rewrite, _PRIOR_OF_PERMIT)
    if variant == REWRITES[rewrite].variants[0]:
        chance *= _FACTOR_OF_PLAINEST
    # The variants of a rewrite have much in common, so the more there are, the less each one adds.
    return chance * sqrt(_USUAL_VARIANTS / len(REWRITES[rewrite].variants))
