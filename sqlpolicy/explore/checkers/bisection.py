"""Finds the steps that a failure needs, by halves and with the most suspect first.

Most of a run's calls to the target are made here. Steps with a known fault come last, so that a common fault does not
hide a new one in the same attempt.
"""

from sqlpolicy.explore.checkers.trials import Trials, shortest_failing_prefix
from sqlpolicy.explore.codex import Recipe, Step
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD
from sqlpolicy.explore.rewrites.relatives import plainer_rules

_ODDS_OF_ENOUGH = 1.5
"""The odds that the steps found so far are enough, if they have not been tried by themselves."""
_ODDS_OF_UNUSED_TABLES = 0.02
"""The odds of that if they have passed by themselves, but without the tables that the statement does not use."""
_FEW_SITES = 2


def necessary_steps(trials: Trials) -> Recipe:
    """Return steps that cause the failure. A withheld privilege decides the verdict, so it always stays."""
    return _Bisection(trials).run()


class _Bisection:
    def __init__(self, trials: Trials) -> None:
        probe = trials.probe
        self._trials = trials
        self._known = {step: _chance_of_known_cause(trials, step) for step in probe.steps}
        self._chances = {
            step: self._known[step] + trials.evidence.suspicion(step, trials.allowed, sites)
            for step, sites in zip(probe.steps, probe.sites, strict=True)
        }
        self._kept = [step for step in probe.steps if step.rewrite == WITHHOLD]
        self._suspects = [step for step in probe.steps if step.rewrite != WITHHOLD]
        self._suspects.sort(key=lambda step: (self._known[step] > 0, -self._chances[step]))
        self._cleared = 0
        """The number of suspects, counted from the first, that have passed together."""

    def run(self) -> Recipe:
        trials = self._trials
        chances = [sum(self._chances[step] for step in self._kept), *(self._chances[step] for step in self._suspects)]
        length = shortest_failing_prefix(chances, self._fails_in_first_search)
        odds = _ODDS_OF_ENOUGH
        if length and (alone := self._alone(self._suspects[length - 1])):
            if trials.fails_when_trimmed(alone):
                return trials.applied(alone)
            if trials.compose(alone).case == trials.compose((self._suspects[length - 1],)).case:
                odds = _ODDS_OF_UNUSED_TABLES
        while length:
            self._kept.append(self._suspects[length - 1])
            self._suspects = self._suspects[: length - 1]
            # A further step only gives the first something to work on, so each is as likely as the next.
            chances = [odds * len(self._suspects), *[1.0] * len(self._suspects)]
            length = shortest_failing_prefix(chances, lambda length: trials.fails(self._recipe(length)))
            odds = _ODDS_OF_ENOUGH
        return trials.applied(self._recipe(0))

    def _recipe(self, length: int) -> Recipe:
        """Return the steps that are kept, and the first `length` suspects."""
        return tuple(step for step in self._trials.probe.steps if step in self._kept or step in self._suspects[:length])

    def _fails_in_first_search(self, length: int) -> bool:
        """If all but the last of the suspects have passed, that one is tried alone, which also confirms it."""
        alone = self._alone(self._suspects[length - 1]) if length == self._cleared + 1 else ()
        if self._trials.fails_when_trimmed(alone) if alone else self._trials.fails(self._recipe(length)):
            return True
        self._cleared = length
        return False

    def _alone(self, step: Step) -> Recipe:
        """Return the smallest recipe that is likely to fail if the step is a new cause, or nothing if it is not one.

        That is the step at its first place. A respelling with many sites often fails at only one, so it keeps them all.
        """
        if self._known[step] or not self._trials.allowed:
            return ()
        has_many_sites = REWRITES[step.rewrite].keeps_tree and len(set(self._trials.places((step,)))) > _FEW_SITES
        return (step if has_many_sites else step._replace(nth=step.nth or 0),)


def _chance_of_known_cause(trials: Trials, step: Step) -> float:
    """Estimate the chance that the step fails for a known reason, from the record of the rules like it."""
    evidence, allowed = trials.evidence, trials.allowed
    chances = [0.0]
    if step.rewrite != WITHHOLD and evidence.archetype_of(step, trials.failure):
        chances.append(1 / (1 + evidence.passes(step, allowed)))
    for rule in (step, *plainer_rules(step.rewrite, step.variant)):
        blame = evidence.blame(rule, allowed)
        if not blame or blame.failure != trials.failure:
            continue
        passes = evidence.passes(rule, allowed)
        is_at_another_site = rule.rewrite == step.rewrite and step.site and step.site not in blame.sites
        if not (passes and is_at_another_site):
            chances.append(blame.failures / (blame.failures + passes))
    return max(chances)
