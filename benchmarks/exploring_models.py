"""Explores two text-to-SQL models on Spider's questions, through `sqlpolicy explore`.

    python -m benchmarks.exploring_models dev.json database/ OUT --small URL NAME --large URL NAME

It compares the strategies, replays each model's codex on the other, and then gives the small model examples of its
failures and tests it on other databases. Every report, codex and reply is kept in OUT, so a run that is stopped goes
on where it was.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from math import comb, sqrt
from pathlib import Path
from typing import NamedTuple

from sqlpolicy.explore import records
from sqlpolicy.explore.options import FIXED, GUIDED, RANDOM, REPLAY
from sqlpolicy.explore.text_to_sql import exports, questions
from sqlpolicy.explore.text_to_sql.samples import gather
from sqlpolicy.explore.text_to_sql.tasks import question_text, schema_text
from sqlpolicy.guard.execution import Bounds

SEARCHED = ("course_teach", "museum_visit", "poker_player", "singer")
HELD_OUT = ("employee_hire_evaluation", "network_1", "pets_1")
"""These databases have small schemas, so their prompts are short enough for a CPU."""
ATTEMPTS = 3
EXAMPLES = 6
NO_EXAMPLES, FAILURES, ORIGINALS = "none", "failures", "originals"
PARTS = ("search", "transfer", "examples")


class Model(NamedTuple):
    url: str
    name: str
    questions: Path
    seeds: range


def distinct_questions(path, databases):
    """Return one question for each reference query. Spider has two wordings of most, which are not independent."""
    chosen = {}
    for question in questions.read(path):
        if question.database in databases:
            record = {"db_id": question.database, "question": question.text, "sql": question.reference}
            chosen.setdefault((question.database, question.reference), record | {"evidence": question.evidence})
    return list(chosen.values())


class Experiment:
    """Runs `sqlpolicy explore` and returns its report. A run whose report is in OUT is not made again."""

    def __init__(self, databases, out):
        self.databases = databases.absolute()
        self.out = out

    def file(self, model, label, seed, suffix):
        return self.out / f"{model.name.replace('/', '-')}.{label}.{seed}.{suffix}"

    def explore(self, model, label, seed, *options):
        report = self.file(model, label, seed, "json")
        if not report.exists():
            command = [sys.executable, "-m", "sqlpolicy", "explore", "--format", "json", "--db", self.databases]
            command += ["--questions", model.questions.name, "--endpoint", model.url, "--model", model.name]
            command += ["--rounds", 1, "--hypotheses", ATTEMPTS, "--seed", seed, "--max-tokens", 120, "--jobs", 1]
            command += ["--model-timeout", 600, "--journal", report.with_suffix(".journal").name, *options]
            done = subprocess.run([*map(str, command)], cwd=self.out, stdout=subprocess.PIPE, text=True, check=False)
            if done.returncode not in (0, 1) or not done.stdout:
                raise SystemExit(f"{report.stem}: explore ended with status {done.returncode}")
            report.write_text(done.stdout)
        return json.loads(report.read_text())

    def search(self, model, strategy, seed):
        codex = ["--codex", self.file(model, GUIDED, seed, "yaml").name] if strategy == GUIDED else []
        return self.explore(model, strategy, seed, "--strategy", strategy, *codex)

    def transfer(self, model, other, seed):
        """Try only the recipes that the guided search found on the other model."""
        other_seed = other.seeds[seed % len(other.seeds)]
        self.search(other, GUIDED, other_seed)
        return self.explore(model, REPLAY, seed, "--replay", self.file(other, GUIDED, other_seed, "yaml").name)

    def with_examples(self, model, held_out, kind, seed):
        """Try the fixed rules on the held-out questions. For one seed, every prompt meets the same perturbations."""
        options = ["--strategy", FIXED]
        if kind != NO_EXAMPLES:
            examples = self.failures(model, seed)
            path = self.file(model, f"examples-{kind}", seed, "md")
            exports.write_examples(path, examples if kind == FAILURES else self.originals(model, examples))
            options += ["--few-shot", path.name]
        return self.explore(model._replace(questions=held_out), f"examples-{kind}", seed, *options)

    def failures(self, model, seed):
        """Return an example of each archetype that the guided search found, and then of the fixed rules' commonest."""
        examples = {}
        for strategy in (GUIDED, FIXED):
            for archetype in self.search(model, strategy, seed)["archetypes"]:
                examples.setdefault(archetype["id"], archetype["example"])
        return list(examples.values())[:EXAMPLES]

    def originals(self, model, examples):
        """Yield the control for each failure: its question and schema as they were, when the model got them right."""
        by_text = {question.text: question for question in questions.read(model.questions)}
        failed = [by_text[example["original"]] for example in examples]
        for sample in gather(failed, str(self.databases), None, Bounds())[0]:
            schema = schema_text(sample.database, sample.task.tables, shows_all=False)
            yield {"schema": schema, "question": question_text(sample, sample.task), "reference": sample.task.reference}


def wilson(count, total):
    """Return the 95% Wilson interval of a share."""
    z = 1.96
    middle = (count + z * z / 2) / (total + z * z)
    half = z * sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return middle - half, middle + half


def sign_test(wins, losses):
    """Return the two-sided p-value of the exact sign test."""
    tail = sum(comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(1, 2 * tail / 2 ** (wins + losses))


def right(report):
    """Return the questions that the model answers rightly as they are."""
    return {question["origin"] for question in report["explored"]}


def broken(report):
    return {question["origin"] for question in report["explored"] if question["broken_after"]}


def robust(report):
    """Return the questions that the model answers rightly both as they are and under every perturbation tried."""
    return right(report) - broken(report)


def paired(measure, reports, baselines):
    """Compare by question. All seeds have the same questions, so each question counts once, by its sum over them."""
    balance = Counter()
    for report, baseline in zip(reports, baselines, strict=True):
        balance.update(measure(report))
        balance.subtract(measure(baseline))
    wins = sum(1 for difference in balance.values() if difference > 0)
    losses = sum(1 for difference in balance.values() if difference < 0)
    return f"more on {wins} questions and less on {losses}, p = {sign_test(wins, losses):.2g}"


def by_seed(reports, field):
    return " ".join(str(report[field]) for report in reports)


def print_search(label, reports):
    total = sum(report["initially_right"] for report in reports)
    found = sum(report["broken"] for report in reports)
    attempts = sum(report["attempts"] for report in reports)
    # Seeds share their questions, so more seeds do not narrow the interval.
    low, high = wilson(found / len(reports), total / len(reports))
    print(f"  {label}: VER {found / total:.0%} ({low:.0%} to {high:.0%}), ApD {attempts / max(found, 1):.1f}")
    print(f"    by seed: right {by_seed(reports, 'initially_right')} of {reports[0]['samples']};", end=" ")
    print(
        "; ".join(f"{field} {by_seed(reports, field)}" for field in ("broken", "apd", "malformed", "flaky")), end="; "
    )
    print("archetypes", *(len(report["archetypes"]) for report in reports), end="; ")
    print("calls", *(sum(report["calls"].values()) for report in reports), flush=True)


def compare_strategies(experiment, model, strategies):
    print(model.name)
    guided = [experiment.search(model, GUIDED, seed) for seed in model.seeds]
    print_search(GUIDED, guided)
    for strategy in strategies:
        reports = [experiment.search(model, strategy, seed) for seed in model.seeds]
        print_search(strategy, reports)
        print(f"    {GUIDED} breaks {paired(broken, guided, reports)}")


def compare_transfer(experiment, model, other):
    print(f"{model.name}, from the codex of {other.name}")
    reports = [experiment.transfer(model, other, seed) for seed in model.seeds]
    print_search(REPLAY, reports)
    fixed = [experiment.search(model, FIXED, seed) for seed in model.seeds]
    print(f"    against the fixed rules, it breaks {paired(broken, reports, fixed)}")


def compare_examples(experiment, model, held_out):
    print(f"{model.name}, with examples, on held-out questions")
    reports = {
        kind: [experiment.with_examples(model, held_out, kind, seed) for seed in model.seeds]
        for kind in (NO_EXAMPLES, FAILURES, ORIGINALS)
    }
    for measure in (right, robust):
        print(f"  {measure.__name__}, of {reports[FAILURES][0]['samples']}")
        for kind, runs in reports.items():
            print(f"    {kind}, by seed:", *(len(measure(report)) for report in runs))
        for kind, baseline in ((FAILURES, NO_EXAMPLES), (ORIGINALS, NO_EXAMPLES), (FAILURES, ORIGINALS)):
            print(f"    {kind} against {baseline}: {paired(measure, reports[kind], reports[baseline])}")


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path, help="Spider's dev.json, or a file of BIRD's")
    parser.add_argument("databases", type=Path, help="the folder of their databases")
    parser.add_argument("out", type=Path)
    for size, seeds in (("small", 3), ("large", 1)):
        parser.add_argument(f"--{size}", nargs=2, metavar=("URL", "NAME"), required=True)
        parser.add_argument(f"--{size}-seeds", type=int, default=seeds, metavar="N")
    parser.add_argument(
        "--large-every", type=int, default=2, metavar="N", help="the large model gets every Nth question"
    )
    parser.add_argument("--example-seeds", type=int, default=1, metavar="N")
    parser.add_argument("--searched", nargs="+", default=SEARCHED, metavar="DB_ID")
    parser.add_argument("--held-out", nargs="+", default=HELD_OUT, metavar="DB_ID")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    return parser.parse_args(argv)


def main(argv=None):
    arguments = parse_arguments(argv)
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    small = Model(*arguments.small, out / "small.jsonl", range(arguments.small_seeds))
    large = Model(*arguments.large, out / "large.jsonl", range(arguments.large_seeds))
    held_out = out / "held-out.jsonl"
    searched = distinct_questions(arguments.questions, arguments.searched)
    records.write(small.questions, searched)
    records.write(large.questions, searched[:: arguments.large_every])
    records.write(held_out, distinct_questions(arguments.questions, arguments.held_out))
    experiment = Experiment(arguments.databases, out)
    if "search" in arguments.parts:
        compare_strategies(experiment, small, (FIXED, RANDOM))
        compare_strategies(experiment, large, (FIXED,))
    if "transfer" in arguments.parts:
        compare_transfer(experiment, small, large)
        compare_transfer(experiment, large, small)
    if "examples" in arguments.parts:
        compare_examples(experiment, small._replace(seeds=range(arguments.example_seeds)), held_out)


if __name__ == "__main__":
    main()
