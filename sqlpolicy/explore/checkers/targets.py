"""The checkers that can be explored: sqlpolicy itself, or another one in a child process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.checkers import regressions
from sqlpolicy.explore.codex import FALSE_PERMIT, FALSE_REFUSAL, Step
from sqlpolicy.explore.loop import DISCARDED, RIGHT
from sqlpolicy.explore.plain_tables import ROLE, Tables, setup_script
from sqlpolicy.explore.process import CRASH, Process, TargetError
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.policy.policy import Policy

SQLPOLICY = "sqlpolicy"
Allows = Callable[[Case], bool | None]
"""Returns a checker's verdict, or None for a refusal that is stricter than the engine on purpose."""


class Outcome(NamedTuple):
    kind: str
    detail: str = ""


class Target:
    """A checker of PostgreSQL's privileges. The right verdict follows from the case itself."""

    rules: Sequence[Step] | None = None
    """A target that has an engine judge each case lists the rules to try. They need not keep the sample's meaning."""

    def __init__(self, name: str, allows: Allows, process: Process | None = None) -> None:
        self.process = process
        self.name = name
        self.calls = 0
        self.details: dict[Case, str] = {}
        """What there is to say about a failure, such as the error message if the target crashed or hung."""
        self._allows = allows

    def outcome(self, case: Case) -> Outcome:
        """Ask the checker, and compare its answer with the right one."""
        outcome = self._judge(case)
        if outcome.detail:
            self.details[case] = outcome.detail
        return outcome

    def _judge(self, case: Case) -> Outcome:
        return self.compare(case, case.allowed)

    def compare(self, case: Case, expected: bool) -> Outcome:
        """Ask the checker about a case as it stands, whose right verdict is known."""
        self.calls += 1
        try:
            allowed = self._allows(case)
        except TargetError as error:
            return Outcome(error.kind, error.detail)
        if bool(allowed) == expected:
            return Outcome(RIGHT)
        if allowed is None:
            return Outcome(DISCARDED)
        return Outcome(FALSE_PERMIT if allowed else FALSE_REFUSAL)

    def record(self, case: Case) -> dict[str, Any]:
        """Describe a case for a report, a codex or a regression file."""
        return regressions.record(case)


@contextmanager
def errors_as_crashes() -> Iterator[None]:
    """sqlpolicy runs in this process, and an error of its own is a failure like any other target's."""
    try:
        yield
    except SqlPolicyError as error:
        raise TargetError(CRASH, str(error)) from None
    except Exception as error:
        raise TargetError(CRASH, f"{type(error).__name__}: {error}") from None


@lru_cache(maxsize=64)
def _policy(tables: Tables) -> Policy:
    return Policy.from_sql(setup_script(tables, ROLE))


def sqlpolicy_target() -> Target:
    def allows(case: Case) -> bool:
        with errors_as_crashes():
            verdict = _policy(case.tables).check(case.sql, ROLE)
            return verdict.allowed or not verdict.findings  # This also tests that the findings can be worded.

    return Target(SQLPOLICY, allows)


def ask_process(process: Process, request: dict[str, Any]) -> bool:
    reply = process.call(request)
    allowed = reply.get("allowed") if isinstance(reply, dict) else reply
    if not isinstance(allowed, bool):
        raise TargetError(CRASH, "its answer is neither true nor false")
    return allowed


def process_target(process: Process) -> Target:
    return Target(process.name, lambda case: ask_process(process, regressions.question(case)), process)
