"""Finds the event triggers that only one version has, and that may grant access or take it away."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from sqlpolicy.catalog.objects import EventTrigger, Role, Routine
from sqlpolicy.grants.comparison.code_text import definition_words
from sqlpolicy.grants.comparison.counterparts import Version
from sqlpolicy.grants.comparison.records import Change
from sqlpolicy.grants.comparison.unfollowed import ANY_ROLE
from sqlpolicy.grants.indirect import own_objects
from sqlpolicy.policy.policy_file import PolicyFile

_DEFINING = frozenset(("grant", "revoke", "create", "alter", "drop", "reassign", "execute", "set_config"))
_WRITING = frozenset(("insert", "update", "delete", "merge", "truncate", "copy"))
_MESSAGE_LEVELS = ("debug", "log", "info", "notice", "warning")


class _Behaviour(NamedTuple):
    """When an event trigger fires, and what it runs."""

    firing: tuple[str, frozenset[str], str]
    words: tuple[str, ...]
    """The tokens of its function, and of each of the schema's routines that those name."""
    definers: tuple[str, ...]
    """The owner of each of these routines that is SECURITY DEFINER."""
    is_read: bool

    @property
    def may_give(self) -> bool:
        writes_as_owner = bool(self.definers) and not _WRITING.isdisjoint(self.words)
        return not self.is_read or writes_as_owner or not _DEFINING.isdisjoint(self.words)

    @property
    def may_limit(self) -> bool:
        refuses = any(word == "raise" and level not in _MESSAGE_LEVELS for word, level in pairwise(self.words))
        return not self.is_read or refuses or not {*_DEFINING, "assert", "strict"}.isdisjoint(self.words)


def event_trigger_changes(old: PolicyFile, new: PolicyFile) -> Iterator[Change]:
    """An event trigger also fires for later migrations, so it may concern any role."""
    before, after = _behaviours(old), _behaviours(new)
    for name, behaviour in after.items():
        if behaviour.may_give and behaviour not in before.values():
            cause = "it has changed" if name in before else "it is new, or newly enabled"
            yield _change(name, f"whatever event trigger {name} gives", cause)
    for name, behaviour in before.items():
        if behaviour.may_limit and behaviour not in after.values():
            cause = "it has changed" if name in after else "it no longer fires"
            yield _change(name, f"whatever event trigger {name} refused or took away", cause)


def _change(name: str, text: str, cause: str) -> Change:
    return Change(ANY_ROLE, "gain", "TRIGGER", "event trigger", name, (), True, None, cause, text, True)


def _behaviours(policy: PolicyFile) -> dict[str, _Behaviour]:
    catalog = policy.checker.roles.catalog
    return {
        catalog.dialect.quote(trigger.name): _behaviour(Version(catalog, policy.changes), trigger)
        for trigger in own_objects(catalog, EventTrigger)
        if trigger.enabled != "DISABLED"
    }


def _behaviour(version: Version, trigger: EventTrigger) -> _Behaviour:
    catalog = version.catalog
    function = catalog.get(Routine, trigger.function)
    routines = [function] if function else []
    words = [] if function else list(trigger.function_name)
    definers = []
    is_read = function is not None
    for routine in routines:
        body = definition_words(version, routine) or []
        words += body
        is_read = is_read and routine.code is not None and routine.code.language in ("sql", "plpgsql")
        if routine.code and routine.code.definer:
            owner = catalog.get(Role, routine.owner)
            definers.append(owner.name if owner else "")
        called = {word for word, following in pairwise(body) if following == "("}
        routines += [
            other
            for other in own_objects(catalog, Routine)
            if catalog.dialect.quote(other.name) in called and other not in routines
        ]
    return _Behaviour((trigger.event, trigger.tags, trigger.enabled), tuple(words), tuple(definers), is_read)
