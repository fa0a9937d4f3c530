"""Derives a failure's archetype. Shrinking stops as soon as the failure proves to belong to a known one."""

from collections import Counter
from collections.abc import Mapping

from sqlpolicy.explore.checkers import shrinking
from sqlpolicy.explore.checkers.bisection import necessary_steps
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.trials import Trials
from sqlpolicy.explore.codex import FALSE_PERMIT, FALSE_REFUSAL, Entry, Recipe, Step
from sqlpolicy.explore.loop import RIGHT
from sqlpolicy.explore.process import CRASH, HANG
from sqlpolicy.explore.rewrites import library
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.rewrites.library import EXTRA_READ, KEYWORD_CASE, REWRITES, WITHHOLD

KIND = "checker"
_WRONG_VERDICTS = (FALSE_REFUSAL, FALSE_PERMIT)
_RESPELLINGS = ("rename-table", "rename-column", "quote", "name-case", "qualify")


def _label(step: Step) -> str:
    return step.site if step.site and REWRITES[step.rewrite].by_site else step.variant


def cause(step: Step, failure: str = "") -> str:
    """Return the id of the archetype that is named after this step."""
    name = f"{step.rewrite}/{_label(step)}"
    return f"{name}/{failure}" if failure in (CRASH, HANG) else name


def _in_settled_order(steps: Recipe, settled: Mapping[str, Entry]) -> Recipe:
    """Put that step last which is the culprit of a settled recipe with the same rules, if there is one."""
    rules = {step[:2] for step in steps if step.rewrite != WITHHOLD}
    for recipe in (recipe for entry in settled.values() for recipe in entry.recipes):
        if rules and rules == {step[:2] for step in recipe if step.rewrite != WITHHOLD}:
            return tuple(sorted(steps, key=lambda step: step[:2] == recipe[-1][:2]))
    return steps


class Classifier:
    """Classifies one failure. `found` holds the archetypes that the run has found before it."""

    def __init__(self, sample: Sample, trials: Trials, found: Mapping[str, Entry]) -> None:
        self._sample = sample
        self._trials = trials
        self._evidence = trials.evidence
        self._failure = trials.failure
        self._found = found

    def archetype(self, settled: Mapping[str, Entry]) -> Entry:
        """Return a codex entry for the failure. An archetype in `settled` is not merged into a plainer one."""
        trials = self._trials
        steps = self._found_recipe() or necessary_steps(trials)
        if not self._known_archetype(steps):
            steps = shrinking.with_culprit_last(trials, shrinking.without_idle_steps(trials, steps))
            steps = shrinking.at_one_site(trials, _in_settled_order(steps, settled))
        if name := self._known_archetype(steps):
            if len(steps) == 1:
                self._evidence.record_failure(steps[0], name, self._failure)
            return self._entry(name, steps, is_shrunk=False)

        first_culprit = steps[-1]
        if cause(first_culprit, self._failure) not in settled:
            steps = shrinking.simplified(trials, steps, self._known_archetype)
        if overlooked := self._overlooked_step(steps):
            name = self._same_construct(overlooked) or cause(overlooked)
            self._evidence.record_failure(overlooked, name, self._failure)
            return self._entry(name, (*(step for step in steps if step != overlooked), overlooked), is_shrunk=False)

        name = self._known_archetype(steps) or self._same_construct(steps[-1]) or self._same_helper(steps)
        if not name and self._failure != FALSE_PERMIT:
            name = self._evidence.archetype_with_syntax_of(trials.case(steps), self._failure)
        keyword = None
        if not name or steps[-1].rewrite == KEYWORD_CASE:
            steps = shrinking.polished(trials, steps)
            keyword = self._blamed_keyword(steps)
            name = self._same_construct(keyword or steps[-1])
        is_new = not name
        name = name or cause(keyword or steps[-1], self._failure)
        for step in dict.fromkeys((first_culprit, steps[-1])):
            self._evidence.record_failure(step, name, self._failure)
        if keyword:
            self._evidence.record_construct(keyword, name, self._failure)
        self._evidence.record_syntax(trials.case(steps), name, self._failure)
        self._evidence.record_helpers(steps[:-1], name, self._failure)
        return self._entry(name, steps, keyword, is_shrunk=is_new)

    def _found_recipe(self) -> Recipe:
        """Return the probe's steps if, but for the privilege withheld, they are a recipe that has been shrunk."""
        withheld = tuple(step for step in self._trials.probe.steps if step.rewrite == WITHHOLD)
        steps = {step._replace(nth=None): step for step in self._trials.probe.steps if step not in withheld}
        for entry in self._found.values():
            for recipe in entry.recipes:
                others = [step for step in recipe if step.rewrite != WITHHOLD]
                if self._failure in entry.failures and steps.keys() == set(others):
                    return (*withheld, *(steps[step] for step in others))
        return ()

    def _known_archetype(self, steps: Recipe) -> str:
        """Return the id of the found archetype to which these necessary steps belong, or an empty string.

        The case of a keyword that is not blamed yet is shrunk all the way, as it may give a smaller example.
        """
        for step in reversed(steps):
            if step.rewrite == WITHHOLD and len(steps) > 1 and not self._evidence.is_overlooked(step):
                continue
            blame = self._evidence.blame(step, self._trials.allowed)
            if blame and blame.failure == self._failure:
                return blame.archetype
            if step.rewrite != KEYWORD_CASE and (name := self._evidence.archetype_of(step, self._failure)):
                return name
        return ""

    def _same_construct(self, culprit: Step) -> str:
        """Return the id of an archetype with the culprit's construct. One fault may give both wrong verdicts."""
        failures = (self._failure, *_WRONG_VERDICTS) if self._failure in _WRONG_VERDICTS else (self._failure,)
        return next((name for failure in failures if (name := self._evidence.archetype_of(culprit, failure))), "")

    def _same_helper(self, steps: Recipe) -> str:
        """Return the id of an archetype that needs several steps, as this failure does, and shares one with it."""
        if sum(step.rewrite != WITHHOLD for step in steps) < 2:
            return ""
        return next((name for step in steps if (name := self._evidence.archetype_helped_by(step, self._failure))), "")

    def _overlooked_step(self, steps: Recipe) -> Step | None:
        """Return the step that forbids the statement, if the target never checks that place.

        The other steps then only cured a false refusal, which had made the target seem right without them.
        """
        forbidding = tuple(step for step in steps if step.rewrite in (WITHHOLD, EXTRA_READ))
        others = [step for step in steps if step not in forbidding]
        if self._failure != FALSE_PERMIT or not forbidding or not others:
            return None
        case = self._trials.compose(forbidding).case
        if self._sample.case.allowed and case.sql == self._sample.case.sql:
            return None
        skips_clauses = self._evidence.archetype_of(forbidding[-1], FALSE_PERMIT)
        if not skips_clauses and not all(step.rewrite in _RESPELLINGS for step in others):
            return None
        granted = Case(case.sql, tuple(table.fully_granted() for table in case.tables))
        return forbidding[-1] if self._trials.target.outcome(granted).kind != RIGHT else None

    def _blamed_keyword(self, steps: Recipe) -> Step | None:
        """Return a step that blames the case of one keyword, if changing that case cures the failure.

        A rewrite that adds an alias, for example, may only have revealed that the target cannot read `AS`.
        """
        trials, evidence = self._trials, self._evidence
        if steps[-1].rewrite == KEYWORD_CASE or self._failure == HANG:
            return None
        case = trials.compose(steps).case
        new_keywords = Counter(case.outline.keywords) - Counter(self._sample.case.outline.keywords)
        minds_case = any(evidence.has_failed(Step(KEYWORD_CASE, "upper"), allowed) for allowed in (True, False))
        if not minds_case and not any(keyword.isalpha() for keyword in new_keywords):
            return None
        for cure, fault in (("lower", "upper"), ("upper", "lower")):
            is_curable = trials.passes((*steps, Step(KEYWORD_CASE, cure)))
            for site in library.sites_of(library.changes(case, Step(KEYWORD_CASE, cure))):
                step = Step(KEYWORD_CASE, cure, site)
                is_suspect = is_curable or (minds_case and site.lower() in new_keywords)
                if is_suspect and trials.passes((*steps, step)) and not self._is_right_by_chance(step):
                    return Step(KEYWORD_CASE, fault, site)
        return None

    def _is_right_by_chance(self, cure: Step) -> bool:
        """Tell whether the step makes the target allow everything, or refuse everything."""
        trials = self._trials
        withholding = Step(WITHHOLD, "table")
        changes_refusal = trials.outcome((withholding, cure)).kind != trials.outcome((withholding,)).kind
        return changes_refusal or not trials.passes((cure,))

    def _entry(self, name: str, steps: Recipe, keyword: Step | None = None, *, is_shrunk: bool) -> Entry:
        target = self._trials.target
        case = self._trials.case(steps)
        if keyword:
            steps = (*steps, keyword)
        recipe = steps
        if not case.allowed and all(step.rewrite != WITHHOLD for step in steps):
            recipe = (Step(WITHHOLD, "column"), *steps)  # This makes the recipe work on a permitted sample too.
        if (
            len(steps) > 1
            and steps[0].rewrite == WITHHOLD
            and self._trials.compose(steps[:1]).case == self._sample.case
        ):
            steps = steps[1:]  # The role lacked the privilege already.
        example = {
            "failure": self._failure,
            **target.record(case),
            "steps": [*map(str, steps)],
            "original": self._sample.case.sql,
            "origin": self._sample.origin,
            "role": self._sample.role,
            "detail": target.details.get(case, ""),
        }
        culprit = steps[-1]
        rewrite = REWRITES[culprit.rewrite]
        return Entry(
            id=name,
            kind=KIND,
            scope=rewrite.scope,
            summary=f"{rewrite.summary}: {_label(culprit)}",
            failures=Counter([self._failure]),
            recipes=[tuple(step._replace(nth=None) for step in recipe)],
            traits=Counter(self._sample.traits),
            targets=[target.name],
            example={key: value for key, value in example.items() if value != ""},
            is_shrunk=is_shrunk,
            culprits=[cause(culprit, self._failure)],
        )
