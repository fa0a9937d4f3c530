"""The checkers that can be explored."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore import world as worlds
from sqlpolicy.explore.loop import RIGHT
from sqlpolicy.explore.process import CRASH, Process, TargetError
from sqlpolicy.explore.rewrites.base import Case
from sqlpolicy.explore.world import ROLE, SELECT, World
from sqlpolicy.policy.policy import Policy

OWN = "sqlpolicy"
FALSE_PERMIT, FALSE_REFUSAL = "false-permit", "false-refusal"


class Outcome(NamedTuple):
    kind: str
    detail: str = ""


class Target:
    def __init__(self, name: str, allows: Callable[[Case], bool], process: Process | None = None) -> None:
        self.process = process
        self.name = name
        self.calls = 0
        self.details: dict[Case, str] = {}
        """What it said as it crashed."""
        self._allows = allows

    def outcome(self, case: Case, expected: bool | None = None) -> Outcome:
        self.calls += 1
        expected = case.allowed if expected is None else expected
        try:
            allowed = self._allows(case)
        except TargetError as error:
            self.details[case] = error.detail
            return Outcome(error.kind, error.detail)
        return Outcome(RIGHT if allowed == expected else FALSE_PERMIT if allowed else FALSE_REFUSAL)


def question(case: Case) -> dict[str, Any]:
    """What a target is asked. A table of which nothing may be read is missing from `granted`."""
    return {
        "sql": case.sql,
        "tables": {each.label: each.names for each in case.world},
        "granted": {each.label: each.holding(SELECT) for each in case.world if each.holds(SELECT)},
    }


@lru_cache(maxsize=64)
def _policy(world: World) -> Policy:
    return Policy.from_sql(worlds.script(world, ROLE))


def own() -> Target:
    def allows(case: Case) -> bool:
        try:
            verdict = _policy(case.world).check(case.sql, ROLE)
            return verdict.allowed or not verdict.findings  # wording them is a part of the test
        except SqlPolicyError as error:
            raise TargetError(CRASH, str(error)) from None
        except Exception as error:
            raise TargetError(CRASH, f"{type(error).__name__}: {error}") from None

    return Target(OWN, allows)


def in_process(process: Process) -> Target:
    def allows(case: Case) -> bool:
        reply = process.call(question(case))
        allowed = reply.get("allowed") if isinstance(reply, dict) else reply
        if not isinstance(allowed, bool):
            raise TargetError(CRASH, "its answer is neither true nor false")
        return allowed

    return Target(process.name, allows, process)
