"""Builds the report of a run, as data and as text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlpolicy.explore.codex_file import fields
from sqlpolicy.explore.loop import DISCARDED, FLAKY, MALFORMED, NO_FAILURES, Run
from sqlpolicy.wording import join_words, with_count

_SHOWN = ("origin", "original", "question", "steps", "sql", "reference", "expected", "detail")
_MAX_LISTED = 10


def report(
    run: Run[Any], target: str, wrong: list[dict[str, Any]], skipped: Sequence[tuple[str, str]]
) -> dict[str, Any]:
    """Return the fields of the JSON report. `wrong` describes the samples that the target fails unchanged."""
    samples = Counter(entry.id for entry in run.failures)
    archetypes = sorted(run.codex.found.values(), key=lambda entry: (-samples[entry.id], -entry.count, entry.id))
    return {
        "target": target,
        "samples": len(run.subjects) + len(run.wrong),
        "initially_right": len(run.subjects),
        "broken": run.broken,
        "rounds": run.rounds,
        "attempts": run.attempts,
        **{outcome: run.outcomes[outcome] for outcome in (DISCARDED, MALFORMED, FLAKY)},
        "failures": {kind: count for kind, count in sorted(run.outcomes.items()) if kind not in NO_FAILURES},
        "ver": round(run.ver, 4),
        "apd": run.apd and round(run.apd, 2),
        "archetypes": [
            {
                key: value
                for key, value in fields(entry).items()
                if key in ("id", "scope", "summary", "failures", "example")
            }
            | {"samples": samples[entry.id], "also": [culprit for culprit in entry.culprits if culprit != entry.id]}
            for entry in archetypes
        ],
        "initially_wrong": wrong,
        "skipped": [{"origin": origin, "reason": reason} for origin, reason in skipped],
        "stopped": run.stopped or None,
    }


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items())


def _example_lines(example: Mapping[str, Any]) -> Iterator[str]:
    for key in _SHOWN:
        if value := example.get(key):
            yield f"  {key + ':':<11}{'; '.join(value) if isinstance(value, list) else value}"
    for table, columns in example.get("tables", {}).items():
        yield f"  {'table:':<11}{table}, {_describe_grants(columns, example['granted'].get(table, ()))}"


def _describe_grants(columns: Sequence[str], granted: Sequence[str]) -> str:
    denied = [column for column in columns if column not in granted]
    if not denied:
        return "granted"
    return f"granted but for {join_words(denied)}" if granted else "not granted"


def lines(data: Mapping[str, Any]) -> Iterator[str]:
    """Yield the text form of a report. Control characters are escaped by whoever prints it."""
    for archetype in data["archetypes"]:
        yield f"{archetype['id']}: {archetype['summary']}"
        yield f"  {_tally(archetype['failures'])}, on {with_count(archetype['samples'], 'sample')}"
        yield from _example_lines(archetype["example"])
        if archetype["also"]:
            yield f"  {'also:':<11}{'; '.join(archetype['also'])}"
        yield ""
    yield from _unexplored_lines(data["initially_wrong"], data["skipped"])
    yield from _total_lines(data)


def _unexplored_lines(wrong: Sequence[Mapping[str, str]], skipped: Sequence[Mapping[str, str]]) -> Iterator[str]:
    """List the samples that the target fails unchanged, and those that were left out."""
    for sample in wrong[:_MAX_LISTED]:
        line = f"{sample['origin']}: {sample['failure']}, with no change"
        yield f"{line}: {sample['detail']}" if "detail" in sample else line
    if len(wrong) > _MAX_LISTED:
        yield f"and {len(wrong) - _MAX_LISTED:,} more"
    for reason in dict.fromkeys(sample["reason"] for sample in skipped):
        places = [sample["origin"] for sample in skipped if sample["reason"] == reason]
        yield f"Left out, as {reason}: {join_words(places, 3)}"
    if wrong or skipped:
        yield ""


def _total_lines(data: Mapping[str, Any]) -> Iterator[str]:
    unjudged = {kind: data[kind] for kind in (DISCARDED, MALFORMED, FLAKY) if data[kind] or kind == DISCARDED}
    yield (
        f"{data['target']} is right on {data['initially_right']:,} of {with_count(data['samples'], 'sample')}. "
        f"{with_count(data['attempts'], 'attempt')} in {with_count(data['rounds'], 'round')}: {_tally(unjudged)}."
    )
    if "accuracy_before" in data:
        yield f"Execution accuracy: {data['accuracy_before']:.1%} before, {data['accuracy_after']:.1%} after."
        yield f"Calls: {_tally(data['calls'])}."
    measures = f"VER {data['ver']:.1%}"
    if data["apd"]:
        measures += f", ApD {data['apd']:.2f}"
    yield f"{with_count(len(data['archetypes']), 'archetype')} found. {measures}."
    if data["stopped"]:
        yield f"Stopped early: {data['stopped']}."
