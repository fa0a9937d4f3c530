"""Explores a text-to-SQL model from start to finish."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import codex_file, running, summary
from sqlpolicy.explore.codex import Codex, Entry
from sqlpolicy.explore.loop import FLAKY, MALFORMED, Explorer, Run
from sqlpolicy.explore.options import REPLAY, Console, ModelOptions
from sqlpolicy.explore.text_to_sql import exports, questions, targets
from sqlpolicy.explore.text_to_sql.calls import Calls, digest
from sqlpolicy.explore.text_to_sql.components import KIND, ModelSearch
from sqlpolicy.explore.text_to_sql.helper import Helper
from sqlpolicy.explore.text_to_sql.judging import Judge
from sqlpolicy.explore.text_to_sql.samples import gather
from sqlpolicy.explore.text_to_sql.similarity import Similarity
from sqlpolicy.explore.text_to_sql.tasks import Sample
from sqlpolicy.guard.execution import Bounds
from sqlpolicy.policy.policy import Policy
from sqlpolicy.text import read_text

_BATCH = 8
_DEFAULT_TIMEOUT = 10
_EARLIER_MERGE_DISTANCE = 0.1
_CUTS_A_TIE = "its reference query has a LIMIT that keeps only some of the rows that tie"


def explore_model(options: ModelOptions, load_policy: Callable[[], Policy], console: Console) -> int:
    """Print the report and return the exit status. The policy is loaded only if a question has a role."""
    search = options.search
    outputs = [options.journal, options.export_chat, options.export_few_shot]
    running.check_output_files(search, options.db, outputs, options.questions)
    if options.few_shot and options.few_shot.resolve() in [path.resolve() for path in (search.codex, *outputs) if path]:
        raise SqlPolicyError(f"{options.few_shot}: the file is given for two purposes")
    entries = running.load_entries(search, KIND)
    with ExitStack() as stack:
        target = _open_target(options)
        stack.callback(target.close)
        samples, skipped = _gather_samples(options, cache(load_policy))
        run_id = digest(target.identity, [sample.source[:-1] for sample in samples], search.seed, str(search.codex))
        calls = Calls(options.journal or Path(f".sqlpolicy-explore-{run_id[:8]}.journal"), options.max_calls)
        stack.callback(calls.stop)
        if calls.is_resumed:
            console.note(f"replies are taken from {calls.path} as far as it has them; delete it to ask afresh")
        if not calls.is_from_earlier_release:  # That release explored these too, and its replies must still serve.
            skipped += _with_other_answers(samples)
            samples = [sample for sample in samples if not sample.has_other_answers]
        if search.codex:
            entries = _entries_at_first_start(entries, calls, run_id)
        helper = Helper(options.helper, calls, options.scopes) if options.helper and not search.replay else None
        judge = Judge(target, calls, shows_all=options.shows_all_columns)
        model_search = ModelSearch(target.name, judge, helper, Similarity(options.embedder, calls), options.scopes)
        if calls.is_from_earlier_release and (helper or any(sample.database.descriptions for sample in samples)):
            _keep_to_the_journal(calls, model_search, samples, console)
        plan = running.make_plan(search)._replace(batch=_BATCH, jobs=options.jobs)
        components = model_search.components(REPLAY if search.replay else options.strategy, search.seed)
        explorer = Explorer(components, Codex(entries, target.name), plan)
        try:
            run = running.run_explorer(explorer, samples, search.codex)
        except SqlPolicyError as error:
            raise SqlPolicyError(f"{error}\nthe same command goes on from {calls.path}") from None

    if options.export_chat:
        exports.write_chats(options.export_chat, run.failures)
    if options.export_few_shot:
        exports.write_examples(options.export_few_shot, (entry.example for entry in run.codex.found.values()))
    wrong = [_failure_record(sample, failure, judge) for sample, failure in run.wrong]
    report = summary.report(run, target.name, wrong, skipped)
    report["seed"] = search.seed
    _add_model_figures(report, run, calls, helper)
    console.report(report, summary.lines(report))
    if run.stopped:
        console.note(f"the same command goes on from {calls.path}")
    elif not options.journal and calls.has_unused_replies:
        console.note(f"{calls.path} is kept, as it has replies for a run with other options")
    elif not options.journal:
        calls.path.unlink(missing_ok=True)
    return _exit_status(run)


def _open_target(options: ModelOptions) -> targets.Target:
    if not isinstance(options.target, str):
        examples = read_text(options.few_shot).strip() if options.few_shot else ""
        return targets.endpoint_target(options.target, options.max_tokens, examples)
    if options.few_shot:
        raise SqlPolicyError("--few-shot needs --endpoint, because a pipeline writes its own prompt")
    return targets.pipeline_target(options.target, options.model_timeout)


def _gather_samples(
    options: ModelOptions, load_policy: Callable[[], Policy]
) -> tuple[list[Sample], list[tuple[str, str]]]:
    """Return the samples, and the place and the reason for each question that is left out."""
    search = options.search
    listed = list(questions.read(options.questions))
    if search.roles:
        listed = [question._replace(roles=tuple(search.roles)) for question in listed]
    if search.policy or any(question.roles for question in listed):
        for question in listed:
            if not question.roles:
                raise SqlPolicyError(f"{question.origin}: the record has no role; add one, or give --role")
    numbers = set(Random(search.seed).sample(range(len(listed)), min(search.max_samples, len(listed))))
    chosen = [question for number, question in enumerate(listed) if number in numbers]
    bounds = Bounds(search.timeout or _DEFAULT_TIMEOUT, options.max_rows)
    samples, skipped = gather(chosen, options.db, load_policy, bounds)
    if all(sample.has_other_answers for sample in samples):
        reasons = running.describe_skipped(skipped + _with_other_answers(samples))
        raise SqlPolicyError(f"{options.questions}: there is no question to start from{reasons}")
    for number, question in enumerate(listed):
        if number not in numbers:
            skipped.append((question.origin, "it is past --samples"))
    return samples, skipped


def _with_other_answers(samples: list[Sample]) -> list[tuple[str, str]]:
    """Return the place and the reason for each sample whose reference gives only one of several right results."""
    return [(sample.source.origin, _CUTS_A_TIE) for sample in samples if sample.has_other_answers]


def _entries_at_first_start(entries: list[Entry], calls: Calls, run_id: str) -> list[Entry]:
    """A run that was stopped has changed the codex file, so it is resumed from a copy that the journal keeps."""
    text = calls.once(run_id, lambda: codex_file.to_yaml(entries))
    return codex_file.parse(text, str(calls.path))


def _keep_to_the_journal(calls: Calls, model_search: ModelSearch, samples: list[Sample], console: Console) -> None:
    """A journal that an earlier release began goes on with that release's prompts and merging.

    Otherwise the run would make other requests, and none of the recorded replies would serve.
    """
    console.note(f"an earlier release began {calls.path}, so the run keeps its prompts and its merge distance")
    model_search.merge_distance = _EARLIER_MERGE_DISTANCE
    for sample in samples:
        sample.database.descriptions = {}


def _failure_record(sample: Sample, failure: str, judge: Judge) -> dict[str, Any]:
    """Describe a question that the target fails without any perturbation."""
    record = {"origin": sample.source.origin, "question": sample.source.text, "failure": failure}
    outcome = judge.first_outcomes[sample]
    if outcome.sql:
        record["sql"] = outcome.sql
    if outcome.detail:
        record["detail"] = outcome.detail
    return record


def _add_model_figures(report: dict[str, Any], run: Run[Sample], calls: Calls, helper: Helper | None) -> None:
    total = max(report["samples"], 1)
    report["accuracy_before"] = round(len(run.subjects) / total, 4)
    report["accuracy_after"] = round((len(run.subjects) - run.broken) / total, 4)
    report["explored"] = [
        {
            "origin": subject.sample.source.origin,
            "attempts": subject.attempts,
            "broken_after": subject.broken_after or None,
            "archetypes": sorted(subject.archetypes),
        }
        for subject in run.subjects
    ]
    report["calls"] = dict(sorted(calls.counts.items()))
    report["helper_malformed"] = helper.malformed if helper else 0
    for _, outcome in run.wrong:
        if outcome in (MALFORMED, FLAKY):
            report[outcome] += 1


def _exit_status(run: Run[Sample]) -> int:
    """Raise if the run made no attempt, which must not pass for a clean result."""
    if run.stopped == running.INTERRUPTED:
        return running.EXIT_INTERRUPTED
    if not run.attempts:
        cause = "no perturbation applies" if run.subjects else "the target answers no question rightly"
        raise SqlPolicyError(f"nothing was explored: {run.stopped or cause}")
    return 1 if run.failures else 0
