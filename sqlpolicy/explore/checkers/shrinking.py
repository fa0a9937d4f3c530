"""From a failure to the least perturbation that causes it, and from that to its archetype."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from functools import cache

from sqlpolicy.explore.checkers.regressions import record
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.targets import Outcome, Target
from sqlpolicy.explore.codex import Entry, Recipe, Step
from sqlpolicy.explore.loop import DISCARDED, RIGHT
from sqlpolicy.explore.process import CRASH, HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD, Probe

KIND = "checker"
_CASE, _QUOTE = "keyword-case", Step("quote", "added")
_SITES, _PLACES = 25, 6
_RELATIVES = {
    Step("wrap-query", "with"): """
        wrap-query/materialized wrap-query/recursive wrap-query/table-command wrap-query/with-named-as-a-table
        wrap-table/with wrap-table/with-of-the-same-name
    """.split(),  # noqa: SIM905
    Step("wrap-query", "subquery"): """
        wrap-table/subquery wrap-table/star wrap-column/subquery wrap-condition/exists wrap-condition/in
    """.split(),  # noqa: SIM905
}
"""The plainest use of a construct, and the other rewrites that bring it in."""


def cause(steps: Recipe, failure: str = "") -> str:
    """The archetype's name. It is that of the last step, without which the target is right."""
    if not steps:
        return ""
    last = steps[-1]
    name = f"{last.rewrite}/{last.site if REWRITES[last.rewrite].by_site else last.variant}"
    return f"{name}/{failure}" if failure in (CRASH, HANG) else name


def is_known(step: Step, known: Container[str], failure: str = "") -> bool:
    """Where the plainest variant fails, the others most likely fail for the same reason."""
    plainest = step._replace(variant=REWRITES[step.rewrite].variants[0])
    return any(cause((each,), failure) in known for each in (step, plainest))


class Shrinker:
    """Causes that are not known yet are kept in preference, so that a common one does not hide them."""

    def __init__(
        self, sample: Sample, target: Target, holds: Callable[[Probe], bool], known: Container[str], failure: str
    ) -> None:
        self.sample = sample
        self.target = target
        self.known = known
        self.failure = failure
        self._holds = holds
        self._outcome = cache(target.outcome)
        self._tried = cache(self._try)

    def _try(self, steps: Recipe) -> tuple[Probe, Outcome]:
        probe = library.compose(self.sample.case, steps)
        if not probe.steps:
            return probe, Outcome(RIGHT)
        return probe, self._outcome(probe.case) if self._holds(probe) else Outcome(DISCARDED)

    def _first(self, steps: Recipe, candidates: Iterator[Recipe]) -> Recipe:
        tried = (self._tried(each) for each in candidates)
        return next((probe.steps for probe, outcome in tried if outcome.kind == self.failure), steps)

    def _is_known(self, step: Step) -> bool:
        return is_known(step, self.known, self.failure)

    def _fewer(self, steps: Recipe) -> Recipe:
        while True:
            order = sorted(range(len(steps)), key=lambda at: not self._is_known(steps[at]))
            side = steps[: steps[0].rewrite == WITHHOLD]
            unknown = [each for each in steps[len(side) :] if len(steps) > 2 and not self._is_known(each)]
            alone = [side] * bool(side) + [(*side, each) for each in unknown]
            without = [steps[:at] + steps[at + 1 :] for at in order]
            if (found := self._first(steps, iter([each for each in alone if each != steps] + without))) == steps:
                return steps
            steps = found

    def _plainer(self, steps: Recipe, at: int) -> Iterator[Recipe]:
        """A name that needs quotes may fail for those alone."""
        step, rewrite = steps[at], REWRITES[steps[at].rewrite]
        if step.variant != rewrite.variants[0] and step.rewrite != WITHHOLD:
            plain = _put(steps, at, step._replace(variant=rewrite.variants[0]))
            yield plain
            if self._tried(steps)[0].case.sql.count('"') > self.sample.case.sql.count('"') and _QUOTE not in steps:
                yield (*plain, _QUOTE)
        if relative := next((own for own, names in _RELATIVES.items() if cause((step,)) in names), None):
            yield _put(steps, at, relative)
        others = (step._replace(variant=each) for each in rewrite.variants[1:] if each != step.variant)
        if not rewrite.by_site and cause((step,), self.failure) not in self.known:
            yield from (_put(steps, at, each) for each in others if cause((each,), self.failure) in self.known)

    def _narrower(self, steps: Recipe, at: int) -> Recipe:
        step = steps[at]
        found = library.changes(library.compose(self.sample.case, steps[:at]).case, step)
        if step.nth is not None or not found:
            return steps
        sites = [step._replace(site=each) for each in dict.fromkeys(each.site for each in found)]
        steps = self._first(steps, (_put(steps, at, e) for e in sorted(sites, key=self._is_known)[:_SITES]))
        if at >= len(steps) or not (step := steps[at]).site:
            return steps
        places = range(min(sum(each.site == step.site for each in found), _PLACES))
        return self._first(steps, (_put(steps, at, step._replace(nth=each)) for each in places))

    def shrunk(self, steps: Recipe) -> Recipe:
        """Each try that hangs costs a wait and a new start, so fewer are made for a hang."""
        steps = self._fewer(steps)
        for at in (*reversed(range(len(steps))), -1):
            steps = self._first(steps, self._plainer(steps, at % len(steps))) if at < len(steps) else steps
        steps = self._fewer(steps)
        for at in reversed(range(len(steps))):
            if at < len(steps) and (self.failure != HANG or at == len(steps) - 1):
                steps = self._narrower(steps, at)
        return self._fewer(steps)

    def _blamed_keyword(self, steps: Recipe) -> Step | None:
        """A rewrite may only bring out a fault that lies in the case of one keyword."""
        case = self._tried(steps)[0].case
        brought = Counter(case.o.keys) - Counter(self.sample.case.o.keys)
        for cure, fault in (("lower", "upper"), ("upper", "lower")):
            is_curable = self._tried((*steps, Step(_CASE, cure)))[1].kind == RIGHT
            for site in dict.fromkeys(each.site for each in library.changes(case, Step(_CASE, cure))):
                step = Step(_CASE, cure, site)
                if (is_curable or site.lower() in brought) and self._tried((*steps, step))[1].kind == RIGHT:
                    # A target that the cure blinds allows or refuses everything, and is right only by chance.
                    other = Step(WITHHOLD, "table")
                    is_alike = self._tried((other, step))[1].kind == self._tried((other,))[1].kind
                    if is_alike and self._tried((step,))[1].kind == RIGHT:
                        return Step(_CASE, fault, site)
        return None

    def archetype(self, probe: Probe) -> Entry:
        steps = self.shrunk(probe.steps)
        least, outcome = self._tried(steps)
        last = steps[-1]
        if last.rewrite != _CASE and self.failure != HANG and (blamed := self._blamed_keyword(steps)):
            steps, last = (*steps, blamed), blamed
        side = [Step(WITHHOLD, "column")] * (not least.case.allowed and steps[0].rewrite != WITHHOLD)
        rewrite, case = REWRITES[last.rewrite], least.case
        small = Case(case.sql, tuple(e for e in case.world if e in case.used or e not in self.sample.case.world))
        if self.failure != HANG and small != case and self._outcome(small).kind == self.failure:
            case = small
        example = {
            "failure": self.failure,
            **record(case),
            "steps": [*map(str, steps)],
            "original": self.sample.case.sql,
        }
        example |= {"origin": self.sample.origin, "role": self.sample.role, "detail": outcome.detail}
        return Entry(
            cause(steps, self.failure),
            KIND,
            rewrite.scope,
            f"{rewrite.summary}: {last.site if rewrite.by_site else last.variant}",
            Counter([self.failure]),
            [tuple(each._replace(nth=None) for each in (*side, *steps))],
            Counter(self.sample.traits),
            [self.target.name],
            {key: each for key, each in example.items() if each != ""},
        )


def _put(steps: Recipe, at: int, step: Step) -> Recipe:
    return (*steps[:at], step, *steps[at + 1 :])
