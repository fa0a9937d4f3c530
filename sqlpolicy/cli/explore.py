"""`sqlpolicy explore` searches for the blind spots of an access checker or of a text-to-SQL model."""

import argparse
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlpolicy.cli import common, guard_options
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.options import (
    CHECK,
    CONFINE,
    GUIDED,
    MODEL_SCOPES,
    STRATEGIES,
    CheckerOptions,
    Console,
    ModelOptions,
    SearchOptions,
)
from sqlpolicy.lint.project import Project
from sqlpolicy.policy.policy import Policy

if TYPE_CHECKING:
    from sqlpolicy.guard.endpoint import Endpoint
_FOR_CHECKERS = ("paths", "regressions", "rows", "context")
_FOR_MODELS = (
    "endpoint",
    "model",
    "helper_endpoint",
    "embedding_endpoint",
    "scope",
    "max_calls",
    "journal",
    "few_shot",
    "export_chat",
    "export_few_shot",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    whole = guard_options.whole_number
    add("paths", nargs="*", metavar="PATH", help="the queries to start from (default: all that the policy covers)")
    add("--target", help="sqlpolicy (the default), python:MODULE:FUNCTION, or a command that speaks JSON Lines")
    add("--db", metavar="URL", help="the engine that judges each perturbation; with --questions, their database")
    add(
        "--rows",
        choices=(CHECK, CONFINE),
        help="explore a tenant filter that checks queries or rewrites them",
    )
    common.add_context(parser)
    add("--role", action="append", default=[], help="in place of those that the policy or the file gives")
    common.add_policy(parser)
    add("--codex", type=Path, metavar="FILE", help="the YAML file of known weaknesses to follow, and to add to")
    add("--replay", type=Path, metavar="FILE", help="try only what this regression file or codex holds")
    add("--regressions", type=Path, metavar="FILE", help="add a checker's failures to this JSON Lines file")
    add("--seed", type=whole(0), default=0, metavar="N", help="default: 0")
    add("--budget", type=whole(1), metavar="N", help="so many attempts; rounds go on until they are spent")
    add("--rounds", type=whole(1), metavar="N", help="default: 3, or no limit with --budget")
    add("--hypotheses", type=whole(1), default=3, metavar="K", help="for a sample in a round (default: 3)")
    add("--retrieve", type=whole(0), default=5, metavar="N", help="entries of the codex for a sample (default: 5)")
    add("--samples", type=whole(1), default=1000, metavar="N", help="at most so many, at random (default: 1000)")
    add("--strategy", choices=STRATEGIES, default=GUIDED, help="how to choose perturbations (default: codex)")
    add(
        "--timeout",
        type=guard_options.seconds,
        metavar="SECONDS",
        help="for a checker's answer (5), or for a query (10)",
    )
    common.add_format(parser)
    _configure_models(parser.add_argument_group("for a text-to-SQL model"))
    parser.epilog = "exit status: 0 when nothing is found, 1 on a discovery, 2 on bad usage or with nothing to explore"


def _configure_models(group: "argparse._ArgumentGroup") -> None:
    add = group.add_argument
    whole = guard_options.whole_number
    add(
        "--questions",
        type=Path,
        metavar="FILE",
        help="JSON Lines of question, sql and role; or Spider's or BIRD's file",
    )
    guard_options.add_endpoint(group)
    for name, purpose in (("helper", "proposes, checks and sums up"), ("embedding", "retrieves and merges entries")):
        add(f"--{name}-endpoint", metavar="URL", help=f"of a model that {purpose}")
        add(f"--{name}-model", metavar="NAME")
        add(f"--{name}-key-env", metavar="NAME", help=f"default: SQLPOLICY_{name.upper()}_KEY")
    add("--scope", action="append", choices=MODEL_SCOPES, help="perturb only this; may be repeated")
    add("--show", choices=("granted", "all"), default="granted", help="the columns in the prompt (default: granted)")
    add("--jobs", type=whole(1), default=4, metavar="N", help="calls at a time, up to 8 (default: 4)")
    add("--max-calls", type=whole(1), metavar="N", help="to all the models together")
    add("--max-rows", type=whole(1), default=10_000, metavar="N", help="of one result (default: 10000)")
    add("--journal", type=Path, metavar="FILE", help="keep the replies here, even once the run is complete")
    add("--few-shot", type=Path, metavar="FILE", help="put this text, such as exported examples, before the prompt")
    add("--export-chat", type=Path, metavar="FILE", help="write the failures as JSON Lines for fine-tuning")
    add("--export-few-shot", type=Path, metavar="FILE", help="write an example of each archetype, for a prompt")


def run(arguments: argparse.Namespace) -> int:
    _reject_misplaced_options(arguments)
    console = Console(partial(_print_report, arguments.format), common.note)
    if arguments.questions:
        from sqlpolicy.explore.text_to_sql.exploration import explore_model

        return explore_model(_model_options(arguments), partial(_load_policy, arguments), console)

    from sqlpolicy.explore.checkers.exploration import explore_checker

    return explore_checker(_checker_options(arguments), partial(_load_project, arguments), console)


def _reject_misplaced_options(arguments: argparse.Namespace) -> None:
    """Raises if an option for a checker is given with --questions, or an option for a model without it."""
    misplaced = _FOR_CHECKERS if arguments.questions else _FOR_MODELS
    complaint = "does not go with" if arguments.questions else "needs"
    for name in misplaced:
        if getattr(arguments, name) not in (None, []):
            option = "a PATH" if name == "paths" else f"--{name.replace('_', '-')}"
            raise SqlPolicyError(f"{option} {complaint} --questions")


def _search_options(arguments: argparse.Namespace) -> SearchOptions:
    return SearchOptions(
        policy=arguments.policy,
        roles=arguments.role,
        codex=arguments.codex,
        replay=arguments.replay,
        seed=arguments.seed,
        budget=arguments.budget,
        rounds=arguments.rounds,
        hypotheses=arguments.hypotheses,
        retrieved=arguments.retrieve,
        max_samples=arguments.samples,
        timeout=arguments.timeout,
    )


def _checker_options(arguments: argparse.Namespace) -> CheckerOptions:
    return CheckerOptions(
        search=_search_options(arguments),
        target=arguments.target,
        db=arguments.db,
        paths=arguments.paths,
        regressions=arguments.regressions,
        strategy=arguments.strategy,
        rows=arguments.rows,
        context=arguments.context,
    )


def _model_options(arguments: argparse.Namespace) -> ModelOptions:
    if not arguments.db:
        raise SqlPolicyError(
            "--questions needs --db: a SQLite file or a folder of them, a DuckDB file, or postgresql://..."
        )
    if arguments.strategy != GUIDED and (arguments.helper_endpoint or arguments.replay):
        raise SqlPolicyError(f"--strategy {arguments.strategy} goes with neither a helper nor --replay")
    return ModelOptions(
        search=_search_options(arguments),
        helper=_extra_endpoint(arguments, "helper"),
        embedder=_extra_endpoint(arguments, "embedding"),
        target=_model_target(arguments),
        db=arguments.db,
        questions=arguments.questions,
        scopes=arguments.scope or MODEL_SCOPES,
        shows_all_columns=arguments.show == "all",
        jobs=arguments.jobs,
        model_timeout=arguments.model_timeout,
        max_tokens=arguments.max_tokens,
        max_calls=arguments.max_calls,
        max_rows=arguments.max_rows,
        journal=arguments.journal,
        export_chat=arguments.export_chat,
        export_few_shot=arguments.export_few_shot,
        strategy=arguments.strategy,
        few_shot=arguments.few_shot,
    )


def _model_target(arguments: argparse.Namespace) -> "Endpoint | str":
    """Returns the endpoint or the pipeline to explore. A URL as --target means the same as --endpoint."""
    if arguments.target and arguments.endpoint:
        raise SqlPolicyError("give an endpoint with --endpoint and --model, or a pipeline with --target")
    if arguments.target and not arguments.target.startswith(("http://", "https://")):
        return str(arguments.target)
    return guard_options.endpoint(arguments, url=arguments.target)


def _extra_endpoint(arguments: argparse.Namespace, name: str) -> "Endpoint | None":
    """Returns the helper's or the embedding model's endpoint. The target's key is never sent to either."""
    from sqlpolicy.guard.endpoint import Endpoint

    url = getattr(arguments, f"{name}_endpoint")
    model = getattr(arguments, f"{name}_model")
    if not (url or model):
        return None
    if not (url and model):
        raise SqlPolicyError(f"--{name}-endpoint and --{name}-model go together")
    key = guard_options.key(getattr(arguments, f"{name}_key_env"), f"SQLPOLICY_{name.upper()}_KEY")
    return Endpoint(url, model, key=key, timeout=arguments.model_timeout, tokens=arguments.max_tokens)


def _load_project(arguments: argparse.Namespace) -> Project:
    project = common.one_policy(arguments)
    common.note_gaps(project.policies[0].gaps)
    return project


def _load_policy(arguments: argparse.Namespace) -> Policy:
    return guard_options.policy_of(_load_project(arguments).policies[0], runs_queries=True)


def _print_report(output_format: str, report: dict[str, Any], lines: Iterable[str]) -> None:
    if output_format == "json":
        common.show_json(**report)
    else:
        common.show(lines)
