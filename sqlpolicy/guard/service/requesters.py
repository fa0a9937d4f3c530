"""Turns the claims of a verified token into a guard, a context and a name."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.guard import cautions
from sqlpolicy.guard.database import GuardedDatabase
from sqlpolicy.guard.guard import Guard
from sqlpolicy.guard.login import SetupError
from sqlpolicy.guard.mcp_server import Requester
from sqlpolicy.policy.policy import Policy
from sqlpolicy.policy.rows.context_values import context_reader
from sqlpolicy.wording import did_you_mean

_MOST_CACHED_GUARDS = 256
_MOST_PREPARED_ROLES = 20
_MOST_REPORTED_PAIRS = 10


class ForbiddenError(Exception):
    """A valid token gives no role or no usable context. The text holds no value of a claim."""


class ClaimNames(NamedTuple):
    """Where a token has the role and the context."""

    role: str
    context: Mapping[str, str]
    """The claim for each `:name` that is not in a claim of its own name."""
    has_one_role: bool = False
    """Whether a token may name only one of the served roles."""


class Requesters:
    """Keeps a guard for each set of roles. No guard holds a context, so callers of all tenants share it."""

    def __init__(
        self,
        policy: Policy,
        roles: Sequence[str] | None,
        claim_names: ClaimNames,
        new_guard: Callable[[Sequence[str]], Guard],
        new_database: Callable[[Guard], GuardedDatabase] | None,
    ) -> None:
        """`roles` are those that a token may name. None stands for all of the policy's."""
        checker = policy._checker  # See the comment on Guard's private fields.
        self._roles = checker.roles
        self._served = sorted(set(map(self._roles.require, roles or self._roles.names)))
        self._claim_names = claim_names
        self._guard = lru_cache(_MOST_CACHED_GUARDS)(new_guard)
        self._lock = Lock()
        self._database = lru_cache(_MOST_CACHED_GUARDS)(new_database) if new_database else None
        callers = [checker.caller(role) for role in self._served]
        self.dialect = self._roles.catalog.dialect
        self.runs_queries = new_database is not None
        self.has_rows = any(caller.rows and caller.rows.tables for caller in callers)
        if not callers:
            raise SqlPolicyError("the policy has no role that a token could name")
        known = {name for caller in callers for name in context_reader(caller).known_names}
        for name in claim_names.context:
            if name not in known:
                raise SqlPolicyError(f"--claim gives {name}, which the policy does not use{did_you_mean(name, known)}")

    def prepare(self, report: Callable[[str], None], *, needs_every_role: bool) -> None:
        """Report what the operator should know of the roles. Of a policy with many, only the first are looked at.

        Raises SqlPolicyError unless the database can be used for every role, or else for at least one.
        """
        roles = self._served if needs_every_role else self._served[:_MOST_PREPARED_ROLES]
        guards = {role: self._guard((role,)) for role in roles}
        failures = {}
        for role, guard in guards.items():
            for caution in cautions.about_unconfined_tables(guard):
                report(f"role {role}: {caution}")
            try:
                if self._database:
                    self._database(guard)
            except SetupError as error:
                failures[role] = error
        if failures and (needs_every_role or len(failures) == len(roles)):
            raise next(iter(failures.values()))
        for role, failure in failures.items():
            report(f"role {role}: {failure}")
        if not self._claim_names.has_one_role:
            pairs = cautions.about_combined_roles([guard._caller for guard in guards.values()])
            for caution in islice(pairs, _MOST_REPORTED_PAIRS):
                report(caution)

    def for_claims(self, claims: Mapping[str, Any]) -> Requester:
        """Raises ForbiddenError. It does not use the database."""
        roles = self._named_roles(claims)
        with self._lock:  # Otherwise each of many first requests would build a guard of its own.
            guard = self._guard(roles)
        claim_for = {name: self._claim_names.context.get(name, name) for name in guard._context.known_names}
        # A condition might take NULL or '' for "every tenant", so such a claim counts as missing.
        given = {name: value for name in claim_for if (value := _claim(claims, claim_for[name])) not in (None, "")}
        needed = guard._caller.rows.names if guard._caller.rows else frozenset()
        if missing := sorted(claim_for[name] for name in needed - given.keys()):
            raise ForbiddenError(f"the token has no value for the claim {missing[0]}, which the role needs")
        try:
            context = guard._context.read(given)
        except SqlPolicyError as error:
            raise ForbiddenError(str(error)) from None
        for name, value in context.items():
            if isinstance(given[name], bool) and not isinstance(value, bool):  # `true` must not stand for tenant 1.
                raise ForbiddenError(f"the context's value for :{name} must be a number, and not true or false")
        return Requester(guard, partial(self._database, guard) if self._database else None, context, claims["sub"])

    def _named_roles(self, claims: Mapping[str, Any]) -> tuple[str, ...]:
        """An issuer also lists roles of other applications. Those are passed over, and so is another spelling."""
        named = _claim(claims, self._claim_names.role)
        roles = tuple(role for role in self._served if role in (named if isinstance(named, list) else [named]))
        if not roles:
            raise ForbiddenError(f"the token's claim {self._claim_names.role} names no role that is served")
        if len(roles) > 1 and self._claim_names.has_one_role:
            raise ForbiddenError(f"the token's claim {self._claim_names.role} may name only one role that is served")
        return roles


def _claim(claims: Any, name: str) -> object:
    """Return a claim, or None. Dots lead into objects, unless they are part of a claim's name, as in a URL."""
    if not isinstance(claims, Mapping):
        return None
    if name in claims:
        return claims[name]
    outer, dot, inner = name.rpartition(".")
    return _claim(_claim(claims, outer), inner) if dot else None
