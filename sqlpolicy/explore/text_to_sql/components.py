"""Assembles the loop's components for a text-to-SQL model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from sqlpolicy.explore.codex import Codex, Entry, Recipe, Step
from sqlpolicy.explore.loop import NO_FAILURES, RIGHT, Components, Hypothesis, SpentError, Subject, Turn
from sqlpolicy.explore.options import FIXED, GUIDED, QUESTION, RANDOM, REPLAY
from sqlpolicy.explore.text_to_sql import perturbations, rewording
from sqlpolicy.explore.text_to_sql.calls import digest
from sqlpolicy.explore.text_to_sql.helper import Helper, describe_step
from sqlpolicy.explore.text_to_sql.judging import Judge, judge_query
from sqlpolicy.explore.text_to_sql.perturbations import BUILT_IN, HELPER_STEP_SCOPES, scope_of
from sqlpolicy.explore.text_to_sql.similarity import Similarity
from sqlpolicy.explore.text_to_sql.tasks import Sample, Task
from sqlpolicy.guard.words import words

KIND = "model"
_MERGE_DISTANCE = 0.05
"""Two archetypes are merged if the cosine distance between their summaries is less than this.

SAGE's threshold of 0.1 is a squared Euclidean distance, which for unit vectors is twice the cosine distance.
"""
_IDEA = "idea/"
"""The id of an archetype that the helper model found starts with this."""
_MAX_RANDOM_HYPOTHESES = 60
_MIN_SUCCESS_CHANCE = 0.15


class ModelSearch:
    """The steps of the search loop for one model: choose perturbations, check them, and sum up the failures."""

    def __init__(
        self, name: str, judge: Judge, helper: Helper | None, similarity: Similarity, scopes: Sequence[str]
    ) -> None:
        self._name = name
        self._judge = judge
        self._helper = helper
        self._similarity = similarity
        self._scopes = scopes
        self.merge_distance = _MERGE_DISTANCE
        self._rules = [
            Step(rewrite, variant)
            for rewrite, perturbation in BUILT_IN.items()
            if perturbation.scope in scopes
            for variant in perturbation.variants
        ]
        self._proposed: defaultdict[Sample, dict[Step, str]] = defaultdict(dict)
        """The helper's steps for each sample, with their hypotheses. A step from the codex has been checked before."""

    def components(self, strategy: str, seed: int) -> Components[Sample, Task]:
        strategies: dict[str, Callable[[Turn[Sample]], Iterator[Hypothesis]]] = {
            GUIDED: self._hypotheses,
            RANDOM: lambda turn: self._random_hypotheses(turn, self._rules),
            FIXED: lambda turn: self._fixed_hypotheses(turn, seed),
            REPLAY: self._replay,
        }
        return Components(
            check=self._judge.judge_original,
            retrieve=self._retrieve if strategy == GUIDED else lambda *_: [],
            hypothesize=strategies[strategy],
            perturb=self._perturb,
            verify=self._verify,
            judge=self._judge.judge_perturbed,
            abstract=self._abstract,
            match=self._match,
            settle=self._judge.settle,
        )

    def _retrieve(self, subject: Subject[Sample], codex: Codex, count: int) -> list[Entry]:
        """Return the entries most likely to break the sample, among those that have not broken it yet."""

        def relevance(entry: Entry) -> float:
            about = f"{entry.summary} {entry.example.get('original', '')}"
            return self._similarity.between(subject.sample.task.question, about) + codex.success_chance(entry)

        if not count:
            return []  # Ranking the entries might cost calls to the embedding model.
        entries = [entry for entry in codex.of_kind(KIND) if entry.id not in subject.archetypes]
        return sorted(entries, key=relevance, reverse=True)[:count]

    def _replay(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        """Yield the codex's recipes. A recipe does not record where its steps were made, so four places are tried."""
        for entry in turn.codex.of_kind(KIND):
            if entry.id not in turn.subject.archetypes:
                for recipe in entry.recipes:
                    yield from (Hypothesis(_at_place(recipe, nth), (entry.id,)) for nth in range(4))

    def _hypotheses(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        """Yield the helper's proposals, then recipes from the codex, then random perturbations not known to fail."""
        if self._helper:
            yield from self._helper_hypotheses(self._helper, turn)
        yield from self._codex_hypotheses(turn)
        fresh = [rule for rule in self._rules if _archetype_id((rule,)) not in turn.codex.found]
        yield from self._random_hypotheses(turn, fresh or self._rules)

    def _fixed_hypotheses(self, turn: Turn[Sample], seed: int) -> Iterator[Hypothesis]:
        """Yield each built-in perturbation alone. Each sample has its own order, which is the same in every round."""
        rng = Random(f"{seed} {turn.subject.number}")
        for rule in rng.sample(self._rules, len(self._rules)):
            yield Hypothesis((rule._replace(nth=rng.randrange(99)),))

    def _helper_hypotheses(self, helper: Helper, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        sample = turn.subject.sample
        proposed = self._proposed[sample]
        description = self._describe(sample, sample.task) | {"query": sample.task.reference}
        description["question"] = sample.task.question
        for step, hypothesis in helper.proposals(
            description, turn.entries, [*proposed], turn.wanted, turn.rng.random()
        ):
            proposed[step] = hypothesis
            yield Hypothesis((step,))

    def _codex_hypotheses(self, turn: Turn[Sample]) -> Iterator[Hypothesis]:
        """Follow the promising entries. A sample that is already broken is used only for those not yet found."""
        codex = turn.codex
        entries = [
            entry for entry in turn.entries if entry.recipes and codex.success_chance(entry) > _MIN_SUCCESS_CHANCE
        ]
        if turn.subject.broken_after:
            entries = [entry for entry in entries if entry.id not in codex.found]
        for entry in entries[: max(turn.wanted - 1, 1)]:
            yield Hypothesis(_at_place(turn.rng.choice(entry.recipes), turn.rng.randrange(99)), (entry.id,))

    def _random_hypotheses(self, turn: Turn[Sample], preferred: Sequence[Step]) -> Iterator[Hypothesis]:
        """Combine up to three built-in perturbations. The first half of the combinations use only the preferred."""
        rng = turn.rng
        for number in range(_MAX_RANDOM_HYPOTHESES):
            rules = preferred if number < _MAX_RANDOM_HYPOTHESES // 2 else self._rules
            chosen = {rule.rewrite: rule for rule in rng.choices(rules, k=rng.choice((1, 2, 2, 3)))}
            steps = (chosen[name]._replace(nth=rng.randrange(99)) for name in BUILT_IN if name in chosen)
            yield Hypothesis(tuple(step for step in steps if self._perturb(turn.subject.sample, (step,))))

    def _perturb(self, sample: Sample, steps: Recipe) -> Task | None:
        """Return the changed task, or None if a step does not apply or the target would see no difference."""
        if not all(scope_of(step) in self._scopes for step in steps):
            return None
        task = perturbations.apply_steps(sample, steps)
        return task if task and self._judge.request(sample, task) != self._judge.request(sample, sample.task) else None

    def _describe(self, sample: Sample, task: Task) -> dict[str, str]:
        request = self._judge.request(sample, task)
        return {"schema": request.schema, "question": request.question}

    def _verify(self, sample: Sample, task: Task) -> bool:
        """Whether the changed task still has the sample's answer."""
        changes_schema = any(scope_of(step) != QUESTION for step in task.steps)
        if changes_schema and judge_query(sample, task.reference, task).kind != RIGHT:
            return False
        if not self._helper or not any(step in self._proposed[sample] for step in task.steps):
            return True
        if not rewording.keeps_values(sample, sample.task.question, task.question):
            return False
        return self._helper.is_same(self._describe(sample, sample.task), self._describe(sample, task))

    def _shrink(self, sample: Sample, task: Task, failure: str) -> tuple[Task, str]:
        """Drop steps for as long as the target still fails. Return the smallest task and its failure."""
        if len(task.steps) <= 1:
            return task, failure
        for dropped in task.steps:
            smaller = self._perturb(sample, tuple(step for step in task.steps if step is not dropped))
            if smaller and self._verify(sample, smaller):
                outcome = self._judge.ask_repeatedly(sample, smaller)
                if outcome not in NO_FAILURES:
                    return self._shrink(sample, smaller, outcome)
        return task, failure

    def _abstract(self, turn: Turn[Sample], task: Task, failure: str) -> Entry:
        """Shrink a failure, and return the codex entry that describes its archetype."""
        sample = turn.subject.sample
        task, failure = self._shrink(sample, task, failure)
        outcome = self._judge.ask(sample, task)
        steps = task.steps
        last = steps[-1]
        example: dict[str, Any] = {
            "failure": failure,
            "original": sample.task.question,
            **self._describe(sample, task),
            "steps": [*map(describe_step, steps)],
            "hypothesis": self._proposed[sample].get(last, ""),
            "reference": task.reference if sample.rows else "",
            "sql": outcome.sql,
            "detail": outcome.detail,
            "dialect": sample.database.dialect.name,
            "role": ", ".join(sample.source.roles),
            "origin": sample.source.origin,
        }
        example = {key: value for key, value in example.items() if value}
        recipe = _at_place(steps, None)
        if last.rewrite not in HELPER_STEP_SCOPES:
            name = _archetype_id(steps)
            summary = "; ".join(f"{BUILT_IN[step.rewrite].summary}: {step.variant}" for step in steps)
        elif known := next((entry for entry in turn.codex.of_kind(KIND) if recipe in entry.recipes), None):
            name = known.id
            summary = known.summary
        else:
            for_helper = {
                key: value for key, value in example.items() if key not in ("origin", "role", "dialect", "detail")
            }
            summary = (
                self._helper and self._helper.archetype(for_helper)
            ) or f"A harmless change fails it: {last.rewrite}"
            name = f"{_IDEA}{'-'.join(words(summary)[:4])}-{digest(summary)[:6]}"
            self._similarity.vector(summary)
        return Entry(
            name, KIND, scope_of(last), summary, Counter([failure]), [recipe], Counter(), [self._name], example
        )

    def _match(self, entry: Entry, codex: Codex) -> Entry | None:
        """Return the codex's entry for the same archetype: the one with this id, or a helper's with a close summary."""
        ideas = [other for other in codex.of_kind(KIND) if other.id.startswith(_IDEA)]
        if entry.id.startswith(_IDEA) and entry.id not in codex.entries and ideas:
            with suppress(SpentError):
                nearest = max(ideas, key=lambda idea: self._similarity.between(entry.summary, idea.summary))
                distance = 1 - self._similarity.between(entry.summary, nearest.summary)
                return nearest if distance < self.merge_distance else None
        return codex.entries.get(entry.id)


def _at_place(recipe: Recipe, nth: int | None) -> Recipe:
    """Return the recipe with each built-in step made at its `nth` place."""
    return tuple(step._replace(nth=nth) if step.rewrite in BUILT_IN else step for step in recipe)


def _archetype_id(steps: Recipe) -> str:
    return "+".join(f"{step.rewrite}/{step.variant}" for step in steps)
