"""Assembles the loop's components for an access checker."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from sqlpolicy.explore import codex_file
from sqlpolicy.explore.checkers import guided, strategies
from sqlpolicy.explore.checkers.archetypes import Classifier
from sqlpolicy.explore.checkers.evidence import Evidence
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.server import Server
from sqlpolicy.explore.checkers.targets import Target
from sqlpolicy.explore.checkers.trials import Trials
from sqlpolicy.explore.codex import Entry, Recipe
from sqlpolicy.explore.loop import RIGHT, Components, Turn
from sqlpolicy.explore.options import FIXED, GUIDED, RANDOM, REPLAY
from sqlpolicy.explore.process import HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.library import Probe


def starting_codex() -> list[Entry]:
    """Return the weaknesses of published guards that come with the package. `benchmarks.exploring` writes them."""
    return codex_file.load(Path(__file__).with_name("starting_codex.json"))


def checker_components(
    target: Target, server: Server | None, strategy: str, seed: int, hints: Sequence[Entry] = ()
) -> Components[Sample, Probe]:
    rules = library.rules(unproven=server is not None) if target.rules is None else target.rules
    original_answer = cache(server.answer) if server else None
    evidence = Evidence()

    def check(sample: Sample) -> str:
        outcome = target.outcome(sample.case).kind
        evidence.record_sample(sample.case, is_right=outcome == RIGHT)
        return outcome

    def perturb(sample: Sample, steps: Recipe) -> Probe | None:
        probe = library.compose(sample.case, steps)
        return probe if probe.steps else None

    def verify(sample: Sample, probe: Probe) -> bool:
        """Tell whether the probe kept the meaning. Without a server, only proven rewrites are trusted."""
        if target.rules is not None:  # Its own engine judges whatever the probe now means.
            return probe.is_sound
        if not (server and original_answer and probe.is_sound):
            return probe.is_sound and probe.is_proven
        before, after = original_answer(sample.case), server.answer(probe.case)
        return bool(before and after and after == (probe.case.allowed, before.types))

    def judge(_: Sample, probe: Probe) -> str:
        outcome = target.outcome(probe.case).kind
        if outcome == RIGHT:
            evidence.record_pass(probe)
        return outcome

    def abstract(turn: Turn[Sample], probe: Probe, failure: str) -> Entry:
        sample = turn.subject.sample
        # A replay reports on each entry, so it does not put one failure down to another.
        known, found = (Evidence(), {}) if strategy == REPLAY else (evidence, turn.codex.found)
        settled = turn.codex.entries if strategy == REPLAY else {}
        trials = Trials(sample.case, probe, failure, target, partial(verify, sample), known)
        classifier = Classifier(sample, trials, found)
        if failure != HANG or not target.process:
            return classifier.archetype(settled)
        target.process.is_hurried = True
        try:
            return classifier.archetype(settled)
        finally:
            target.process.is_hurried = False

    choices: dict[str, strategies.Strategy] = {
        GUIDED: guided.Guided(rules, evidence, hints),
        RANDOM: strategies.at_random(rules, evidence),
        FIXED: strategies.fixed_list(rules, evidence, seed),
        REPLAY: strategies.replaying,
    }
    return Components(
        check=check,
        retrieve=guided.retrieve if strategy == GUIDED else lambda *_: [],
        hypothesize=choices[strategy],
        perturb=perturb,
        verify=verify,
        judge=judge,
        abstract=abstract,
        seeks_breadth=strategy == GUIDED,
    )
