"""Asks the target about variations of one failing attempt, each at most once."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from sqlpolicy.explore.checkers.evidence import Evidence
from sqlpolicy.explore.checkers.targets import Outcome, Target
from sqlpolicy.explore.codex import Recipe, Step
from sqlpolicy.explore.loop import DISCARDED, RIGHT
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import REWRITES, Probe


class Trials:
    """The calls that are made to shrink one failure. Their right answers go into the run's evidence."""

    def __init__(
        self,
        original: Case,
        probe: Probe,
        failure: str,
        target: Target,
        keeps_meaning: Callable[[Probe], bool],
        evidence: Evidence,
    ) -> None:
        self.original = original
        self.probe = probe
        self.allowed = probe.case.allowed
        self.failure = failure
        self.target = target
        self.evidence = evidence
        self.untested = {step[:2] for step in probe.steps if not evidence.passes(step, self.allowed)}
        """The probe's rules that had never passed before it failed."""
        self.compose = cache(lambda steps: library.compose(original, steps))
        self._keeps_meaning = keeps_meaning
        self._outcomes = {probe.case: Outcome(failure, target.details.get(probe.case, ""))}
        self._passed: set[Step] = set()
        self._is_trimmed = False
        """The failure has been seen without the tables that the statement does not use, so they are left out."""

    def case(self, steps: Recipe) -> Case:
        """Return the case that the target is asked about. A table that is named or was changed always stays."""
        case = self.compose(steps).case
        if not self._is_trimmed:
            return case
        names = set(case.outline.names.values())
        unchanged = self.original.tables
        return Case(case.sql, tuple(table for table in case.tables if table.name in names or table not in unchanged))

    def outcome(self, steps: Recipe) -> Outcome:
        probe = self.compose(steps)
        if not probe.steps:
            return Outcome(RIGHT)
        if not probe.is_sound:
            return Outcome(DISCARDED)
        case = self.case(steps)
        if case not in self._outcomes:
            self._outcomes[case] = self.target.outcome(case) if self._keeps_meaning(probe) else Outcome(DISCARDED)
            if self._outcomes[case].kind == RIGHT:
                self.evidence.record_pass(probe, self._passed)
                self._passed.update(probe.steps)
        return self._outcomes[case]

    def passes(self, steps: Recipe) -> bool:
        return self.outcome(steps).kind == RIGHT

    def fails(self, steps: Recipe) -> bool:
        """Tell whether the steps cause the same kind of failure as the probe."""
        return self.outcome(steps).kind == self.failure

    def fails_when_trimmed(self, steps: Recipe) -> bool:
        """Try the steps without the unused tables. If the failure remains, the tables stay out from now on."""
        was_trimmed, self._is_trimmed = self._is_trimmed, True
        fails = self.fails(steps)
        self._is_trimmed = fails or was_trimmed
        return fails

    def first_failing(self, steps: Recipe, candidates: Iterable[Recipe]) -> Recipe:
        """Return the first candidate that still causes the failure, or else `steps`."""
        return next((self.applied(candidate) for candidate in candidates if self.fails(candidate)), steps)

    def applied(self, steps: Recipe) -> Recipe:
        """Return the steps that change something, in the given order and with the places that they change."""
        order = [step.rewrite for step in steps]
        return tuple(sorted(self.compose(steps).steps, key=lambda step: order.index(step.rewrite)))

    def places(self, steps: Recipe) -> list[str]:
        """Return the site of each place that the last step changes."""
        earlier = list(REWRITES)[: list(REWRITES).index(steps[-1].rewrite)]
        before = self.compose(tuple(step for step in steps if step.rewrite in earlier))
        return [change.site for change in library.changes(before.case, steps[-1])]


def shortest_failing_prefix(chances: Sequence[float], fails: Callable[[int], bool]) -> int:
    """Return the least length at which `fails` holds, given each length's chance. It holds for the greatest.

    This is a binary search that halves the remaining chance, and not the number of lengths.
    """
    low, high = 0, len(chances) - 1
    while low < high:
        half = sum(chances[low : high + 1]) / 2
        middle = min((abs(sum(chances[low : length + 1]) - half), length) for length in range(low, high))[1]
        if fails(middle):
            high = middle
        else:
            low = middle + 1
    return high
