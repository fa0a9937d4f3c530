"""Puts the parts together."""

from functools import cache

from sqlpolicy.explore.checkers import strategies
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.server import Server
from sqlpolicy.explore.checkers.shrinking import Shrinker
from sqlpolicy.explore.checkers.targets import Target
from sqlpolicy.explore.codex import Entry, Recipe
from sqlpolicy.explore.loop import Parts, Turn
from sqlpolicy.explore.process import HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.library import Probe

STRATEGIES = ("codex", "random", "fixed")


def parts(target: Target, server: Server | None, strategy: str, seed: int) -> Parts[Sample, Probe]:
    rules = library.rules(unproven=server is not None)
    original = cache(server.answer) if server else None

    def perturb(sample: Sample, steps: Recipe) -> Probe | None:
        probe = library.compose(sample.case, steps)
        return probe if probe.steps else None

    def verify(sample: Sample, probe: Probe) -> bool:
        if not (server and original and probe.is_sound):
            return probe.is_sound and probe.is_proven
        before, after = original(sample.case), server.answer(probe.case)
        return bool(before and after and after == (probe.case.allowed, before.types))

    def abstract(turn: Turn[Sample], probe: Probe, failure: str) -> Entry:
        sample = turn.subject.sample
        shrinker = Shrinker(sample, target, lambda each: verify(sample, each), turn.codex.found, failure)
        if failure != HANG or not target.process:
            return shrinker.archetype(probe)
        target.process.is_hurried = True
        try:
            return shrinker.archetype(probe)
        finally:
            target.process.is_hurried = False

    choices: dict[str, strategies.Strategy] = {
        "codex": strategies.Guided(rules),
        "random": strategies.at_random(rules),
        "fixed": strategies.fixed_list(rules, seed),
        "replay": strategies.replaying,
    }
    return Parts(
        check=lambda sample: target.outcome(sample.case).kind,
        retrieve=strategies.retrieve if strategy == "codex" else lambda *_: [],
        hypothesize=choices[strategy],
        perturb=perturb,
        verify=verify,
        judge=lambda _, probe: target.outcome(probe.case).kind,
        abstract=abstract,
    )
