"""Estimates the depth and size of a statement's parse tree from its tokens, before libpg_query builds the tree."""

import re

from sqlpolicy.records import Record
from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres.native import LAST_CHARACTER, token_kind
from sqlpolicy.sql.postgres.tokens import CLOSE, COMMA, DOT, IDENTIFIERS, OPEN, SEMICOLON, STRINGS


def _kinds(names: str) -> frozenset[int]:
    return frozenset(map(token_kind, names.split()))


_AND = token_kind("AND")
_AS = token_kind("AS")
_BETWEEN = token_kind("BETWEEN")
_CASE = token_kind("CASE")
_END = token_kind("END_P")
_SET = token_kind("SET")
_UPDATE = token_kind("UPDATE")
_OPERANDS = IDENTIFIERS | STRINGS | _kinds("ICONST FCONST PARAM NULL_P TRUE_P FALSE_P") | {DOT}
_ITEM_DIVIDERS = _kinds("AND OR WHEN THEN ELSE")
_CHAINS = _kinds("UNION INTERSECT EXCEPT JOIN")
_SEPARATORS = frozenset((COMMA, SEMICOLON))
_OPENERS = frozenset((OPEN, ord("[")))
_CLOSERS = frozenset((CLOSE, ord("]")))
_NEVER_INSIDE_CASE = _SEPARATORS | _CLOSERS | _CHAINS
_MAY_BE_UPDATE = re.compile(rb"update\b")


class _Level(Record):
    """What lies between two brackets, or between CASE and END. Commas, AND and OR divide it into items."""

    opener: int
    is_assigned_list: bool = False
    """It is the column list of `SET (a, b) = ...`."""
    has_update: bool = False
    chain_length: int = 0
    """The number of joins and set operations so far. Each makes the tree one level deeper."""
    operators: int = 0
    """The number of operators in the current item."""
    inner_depth: int = 0
    """The depth of the deepest level inside the current item."""
    deepest_item: int = 0
    open_betweens: int = 0
    """The number of BETWEENs whose AND is still to come."""
    commas: int = 0
    copies: int = 1
    """How often the tree repeats the tokens that are being read: once for each column that they are assigned to."""

    def end_item(self) -> None:
        self.deepest_item = max(self.deepest_item, self.operators + self.inner_depth)
        self.operators = self.inner_depth = 0

    def add_operator(self, kind: int) -> None:
        """Count a token that is not an operand, a bracket or a separator."""
        if kind in _CHAINS:
            self.chain_length += 1
            self.end_item()
        elif kind == _AND and self.open_betweens:
            self.open_betweens -= 1
        elif kind in _ITEM_DIVIDERS:
            self.end_item()
        else:
            self.operators += 1
            if kind == _BETWEEN:
                self.open_betweens += 1
            elif kind == _UPDATE:
                self.has_update = True


def may_skip(data: bytes) -> bool:
    """Whether a text surely passes `check`. It must be too short to be deep, and have at most one UPDATE.

    The tree of `SET (a, b) = x` repeats x for each column. That can pass the limit only if x has an UPDATE of its own.
    """
    if len(data) > limits.DEPTH:
        return False
    lowered = data.lower()
    return lowered.count(b"update") < 2 or len(_MAY_BE_UPDATE.findall(lowered)) < 2


def check(kinds: list[int]) -> None:
    """Refuse a statement, given without its comments, whose tree could be too deep or too large."""
    stack: list[_Level] = []
    level = _Level(OPEN)
    previous = 0
    size = 0
    for kind in kinds:
        size += level.copies
        # After a dot or AS, any keyword is a name.
        if kind in _OPERANDS or (previous in (DOT, _AS) and kind > LAST_CHARACTER):
            previous = kind if kind == DOT else 0
            continue
        while level.opener == _CASE and kind in _NEVER_INSIDE_CASE:  # That CASE was a column label.
            level = _leave(level, stack)
        if kind in _SEPARATORS:
            level.end_item()
            level.commas += 1
            level.copies = stack[-1].copies if stack else 1
        elif kind in _OPENERS or kind == _CASE:
            stack.append(level)
            level = _Level(kind, level.has_update and previous in (_SET, COMMA), copies=level.copies)
            if len(stack) > limits.DEPTH:
                break
        elif stack and (kind in _CLOSERS or (kind == _END and level.opener == _CASE)):
            level = _leave(level, stack)
        else:
            level.add_operator(kind)
        if level.operators + level.chain_length > limits.DEPTH:
            break
        previous = kind
    _enforce_limits(level, stack, size)


def _enforce_limits(level: _Level, stack: list[_Level], size: int) -> None:
    """Close the levels that are still open, and refuse the statement if it is too deep or too large."""
    while stack:
        level = _leave(level, stack)
    level.end_item()
    if level.deepest_item + level.chain_length > limits.DEPTH:
        raise limits.exceeded("levels of operators, joins and brackets", limits.DEPTH)
    if size > limits.TOKENS:
        raise limits.exceeded("tokens", limits.TOKENS)


def _leave(level: _Level, stack: list[_Level]) -> _Level:
    """Close a level, add its depth to the level around it, and return that one."""
    outer = stack.pop()
    level.end_item()
    outer.inner_depth = max(outer.inner_depth, level.deepest_item + level.chain_length + 1)
    if level.is_assigned_list:
        outer.copies = min(outer.copies * (level.commas + 1), limits.TOKENS)
    return outer
