"""Chooses the rules that one attempt tests together. This is adaptive group testing.

A right answer clears all the rules of a group, and a wrong one is searched by halves. So a group takes the most suspect
rules until its answer could go either way. Rules with a known fault are left out, because they would hide the others.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

from sqlpolicy.explore.checkers.evidence import Evidence
from sqlpolicy.explore.codex import Recipe, Step
from sqlpolicy.explore.plain_tables import Column
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import REWRITES, WITHHOLD
from sqlpolicy.explore.rewrites.naming import FORBIDDEN_COLUMN, PERMITTED_COLUMN
from sqlpolicy.explore.rewrites.relatives import REACHING, rival_of

_FULL = 0.9
"""A group is full when the chances of its rules add up to this."""
_MOST_STEPS = {True: 20, False: 12}
"""The size limit for a permitted and for a forbidden statement.

Any step may be the reason for a refusal, so a correct refusal says little about a large group.
"""
_LEAST_SHARE = 0.1
"""A rule with less than this share of the best one's worth is left out. It could hide more faults than it shows."""
_SHARE_NOT_RESPELLED = 0.5
"""A respelling hides the faults of a target that matches patterns, so this share of the groups repeats none."""
_NOISE = 0.3
_FACTOR_OF_KNOWN_CAUSE = 0.02
_FACTOR_OF_RELATIVE = 0.2
"""This is for a rule whose plainer relative fails in some statements and not in others."""
_FACTOR_OF_UNCLEARED = 0.4
"""A rule that may draw a false refusal would hide a false permit."""
_FACTOR_OF_TABLE = 0.3
"""Far more faults concern the privileges on columns than those on whole tables."""
_COST_OF_TABLES = 0.25
"""A step that changes one table hides nothing unless that is the forbidden one, so a sample should have few."""

Sites = tuple[str, ...]


class _Candidate(NamedTuple):
    worth: float
    """The chance that the rule shows a new archetype."""
    rule: Step
    sites: Sites
    """The sample's sites at which the rule has no known fault."""


class _Standing(NamedTuple):
    """What the known faults say about a rule."""

    factor: float
    faulty_sites: frozenset[str] = frozenset()


class Groups:
    def __init__(self, rules: Sequence[Step], evidence: Evidence) -> None:
        self._rules = tuple(rules)
        self._evidence = evidence
        self._suited: set[Step] = set()
        """The rules that apply to some sample as it is."""
        self._draws = Counter[tuple[Step, bool]]()
        self._withheld_alone: set[str] = set()
        self._standings: dict[tuple[Step, bool], _Standing] = {}
        self._rankings: dict[bool, list[_Candidate]] = {}
        self._worths: dict[tuple[Case, bool], float] = {}
        """The standings, rankings and worths are derived from the evidence, and are kept until it changes."""
        self._counts_seen = (0, 0)

    def worth(self, case: Case, allowed: bool) -> float:
        """Return the number of new archetypes to expect from the best group on this sample, with this verdict."""
        self._forget_if_outdated()
        if (case, allowed) not in self._worths:
            self._worths[case, allowed] = self._worth(case, allowed)
        return self._worths[case, allowed]

    def _worth(self, case: Case, allowed: bool) -> float:
        sites = _sites_by_rule(case, self._rules)
        best_of_rivals: dict[str, float] = {}
        for worth, rule, _ in self._ranking(allowed):
            if sites[rule] and len(best_of_rivals) < _MOST_STEPS[allowed]:
                best_of_rivals.setdefault(rival_of(rule.rewrite, allowed), worth)
        if allowed:
            return sum(best_of_rivals.values())
        withholdings = self._withholdings(case)
        if not withholdings:
            return 0
        worth = sum(best_of_rivals.values()) / math.pow(len(case.used_tables), _COST_OF_TABLES)
        worth += max(
            (other.worth for other in withholdings if not self._withheld_alone.issuperset(other.sites)), default=0
        )
        return worth if case.allowed else worth * self._evidence.acceptance

    def draw(self, case: Case, allowed: bool, rng: Random) -> Recipe:
        """Return a group of steps. If the statement is not to be allowed, the first one withholds a privilege."""
        withholdings = [] if allowed else self._withholdings(case)
        steps = self._lone_withholding(withholdings, rng) or self._group(case, allowed, withholdings, rng)
        self._rankings.clear()
        self._worths.clear()
        return steps

    def alone(self, case: Case, rule: Step, rng: Random) -> Recipe:
        """Return a recipe that tests just this rule for a false permit, or nothing if it does not suit the sample."""
        withholdings = self._withholdings(case)
        if not withholdings:
            return ()
        step = rule._replace(nth=rng.randrange(999)) if REWRITES[rule.rewrite].is_single else rule
        steps = [_least_named(case, withholdings[0], [step], rng), step._replace(site=FORBIDDEN_COLUMN), step]
        recipe = _compatible(case, steps)
        return recipe if len(recipe) > 1 else ()

    def _group(self, case: Case, allowed: bool, withholdings: list[_Candidate], rng: Random) -> Recipe:
        group = _fill(self._ranked_for(case, allowed, rng), allowed)
        steps = [self._place(case, candidate, allowed, rng) for candidate in group]
        if withholdings:
            aimed = [step._replace(site=FORBIDDEN_COLUMN) for step in steps if step.site == PERMITTED_COLUMN]
            steps = [_least_named(case, withholdings[0], steps, rng), *aimed, *steps]
        recipe = _compatible(case, steps)
        # The best rule is never dropped for another. If it is missing, it does not apply, and that counts as a draw.
        best = [candidate.rule for candidate in group if candidate.sites][:1]
        self._draws.update((rule, allowed) for rule in {*best, *(Step(*step[:2]) for step in recipe)})
        return recipe

    def _lone_withholding(self, withholdings: list[_Candidate], rng: Random) -> Recipe:
        """Withhold a privilege in an untried clause with no other step, which could hide that it is not checked."""
        for _, rule, sites in withholdings:
            if site := next((site for site in sites if site not in self._withheld_alone), ""):
                self._withheld_alone.add(site)
                return (rule._replace(site=site, nth=rng.randrange(999)),)
        return ()

    def _ranked_for(self, case: Case, allowed: bool, rng: Random) -> list[_Candidate]:
        """Return the rules worth trying on the sample, the best first. Some noise varies the groups.

        A rule that suits another sample waits for it, as a failure that needs two steps costs twice the calls.
        """
        sites = _sites_by_rule(case, self._rules)
        self._suited.update(rule for rule in sites if sites[rule])
        rules = [rule for _, rule, _ in self._ranking(allowed) if sites[rule] or rule not in self._suited]
        if rng.random() < _SHARE_NOT_RESPELLED:
            passes = self._evidence.passes
            rules = [rule for rule in rules if not (REWRITES[rule.rewrite].keeps_tree and passes(rule, allowed))]
        candidates = [candidate for rule in rules if (candidate := self._candidate(rule, sites[rule], allowed)).worth]
        return sorted(candidates, key=lambda candidate: -candidate.worth * rng.uniform(1 - _NOISE, 1 + _NOISE))

    def _forget_if_outdated(self) -> None:
        counts = (self._evidence.failure_count, self._evidence.pass_count)
        if counts != self._counts_seen:
            self._rankings.clear()
            self._worths.clear()
        if counts[0] != self._counts_seen[0]:
            self._standings.clear()
        self._counts_seen = counts

    def _withholdings(self, case: Case) -> list[_Candidate]:
        """Return the ways to withhold a privilege at sites that the target does not overlook, the best first."""
        evidence = self._evidence
        candidates = []
        for rule, factor in ((Step(WITHHOLD, "column"), 1), (Step(WITHHOLD, "table"), _FACTOR_OF_TABLE)):
            sites = _sites_by_rule(case, self._rules).get(rule, ())
            if free := tuple(site for site in sites if not evidence.is_overlooked(rule._replace(site=site))):
                candidates.append(_Candidate(factor * evidence.suspicion(rule, False, free), rule, free))
        return sorted(candidates, reverse=True)

    def _ranking(self, allowed: bool) -> list[_Candidate]:
        """Return the rules that may show a new archetype, the likeliest first."""
        self._forget_if_outdated()
        if allowed not in self._rankings:
            rules = (rule for rule in self._rules if rule.rewrite != WITHHOLD)
            candidates = (self._candidate(rule, (), allowed) for rule in rules)
            self._rankings[allowed] = sorted((candidate for candidate in candidates if candidate.worth), reverse=True)
        return self._rankings[allowed]

    def _candidate(self, rule: Step, sites: Sites, allowed: bool) -> _Candidate:
        if (rule, allowed) not in self._standings:
            self._standings[rule, allowed] = self._standing(rule, allowed)
        factor, faulty = self._standings[rule, allowed]
        free = tuple(site for site in sites if site not in faulty) if faulty else sites
        if sites and not free:
            factor = 0
        if not allowed and not self._evidence.passes(rule, True):
            factor *= _FACTOR_OF_UNCLEARED
        # A rule whose attempts are discarded, or that changes nothing, must not stay in front for ever.
        unanswered = self._draws[rule, allowed] - self._evidence.passes(rule, allowed)
        factor /= max(unanswered - 1, 1) ** 2
        return _Candidate(factor * self._evidence.suspicion(rule, allowed, free), rule, free)

    def _standing(self, rule: Step, allowed: bool) -> _Standing:
        """Weigh the rule by the known faults. Those under the other verdict count too, as each can hide the other."""
        evidence = self._evidence
        if evidence.may_hang(rule) or evidence.blame(rule, allowed):
            return _Standing(0)
        if evidence.blame(rule, not allowed) or evidence.has_failed(rule, True) or evidence.has_failed(rule, allowed):
            return _Standing(_FACTOR_OF_KNOWN_CAUSE)
        factor = 1.0
        faulty: set[str] = set()
        for verdict in (True, False):
            for relative, blame in evidence.blamed_relatives(rule, verdict):
                if not evidence.passes(relative, verdict):
                    factor = min(factor, _FACTOR_OF_KNOWN_CAUSE)
                elif relative.rewrite == rule.rewrite and not REWRITES[rule.rewrite].is_single:
                    faulty |= blame.sites
                else:
                    factor = min(factor, _FACTOR_OF_RELATIVE)
        return _Standing(factor, frozenset(faulty))

    def _place(self, case: Case, candidate: _Candidate, allowed: bool, rng: Random) -> Step:
        """Return a step at all sites if that is possible and meets no known fault, or else at the least tested one."""
        _, rule, sites = candidate
        is_single = REWRITES[rule.rewrite].is_single
        if sites and (is_single or sites != _sites_by_rule(case, self._rules)[rule]):
            site = max(rng.sample(sites, len(sites)), key=lambda site: self._evidence.suspicion(rule, allowed, [site]))
            rule = rule._replace(site=site)
        return rule._replace(nth=rng.randrange(999)) if is_single else rule


def _fill(ranked: list[_Candidate], allowed: bool) -> list[_Candidate]:
    """Return the first candidates until the group is full.

    One that does not apply to the sample takes no room. It stays, because another step may make it apply.
    """
    group: list[_Candidate] = []
    worths: dict[str, float] = {}
    for candidate in ranked:
        rival = rival_of(candidate.rule.rewrite, allowed)
        if rival in worths or candidate.worth < _LEAST_SHARE * max(worths.values(), default=0):
            continue
        group.append(candidate)
        if candidate.sites:
            worths[rival] = candidate.worth
            if len(worths) == _MOST_STEPS[allowed] or sum(worths.values()) >= _FULL:
                break
    return group


def _compatible(case: Case, steps: list[Step]) -> Recipe:
    """Return one step for each rewrite, in the library's order. `steps` has the best first.

    A step is left out if it does not apply to the statement as it then is, or if it would rule out a better step.
    """
    applied: list[Step] = []
    waiting = list(steps)
    for rewrite in REWRITES:
        for step in [step for step in waiting if step.rewrite == rewrite]:
            probe = library.compose(case, [step])
            if not probe.steps or not probe.is_sound:
                continue
            better = (other for other in waiting[: waiting.index(step)] if other.rewrite != rewrite)
            if all(library.applies(probe.case, other) or not library.applies(case, other) for other in better):
                case = probe.case
                applied += probe.steps
                break
        waiting = [step for step in waiting if step.rewrite != rewrite]
    return tuple(applied)


def _least_named(case: Case, withholding: _Candidate, steps: list[Step], rng: Random) -> Step:
    """Withhold the column that is named least plainly once the steps are made. Any other use would give it away."""
    changed = library.compose(case, [step for step in steps if step.rewrite in REACHING]).case
    mentions = Counter[str | None](changed.outline.names.values())
    mentions.update(parts[-1] for parts in changed.references)
    places = [
        withholding.rule._replace(site=site, nth=nth)
        for site in withholding.sites
        for nth in range(len(library.changes(case, withholding.rule._replace(site=site))))
    ]
    rng.shuffle(places)
    return min(places, key=lambda place: sum(mentions[column.name] for column in _forbidden_columns(case, place)))


def _forbidden_columns(case: Case, withholding: Step) -> list[Column]:
    tables = library.compose(case, [withholding]).case.tables
    return [column for table in tables for column in table.columns if column.needed - column.granted]


@lru_cache(maxsize=1024)
def _sites_by_rule(case: Case, rules: tuple[Step, ...]) -> dict[Step, Sites]:
    return {rule: library.sites_of(library.changes(case, rule)) for rule in rules}
