"""Bounds a statement's parse tree from its tokens, before libpg_query builds and prints it."""

from dataclasses import dataclass

from sqlpolicy.sql import limits
from sqlpolicy.sql.postgres.native import token_kind
from sqlpolicy.sql.postgres.tokens import CLOSE, COMMA, DOT, IDENTIFIERS, OPEN, SEMICOLON, STRINGS


def _kinds(names: str) -> frozenset[int]:
    return frozenset(map(token_kind, names.split()))


_AND, _AS, _BETWEEN, _CASE, _END, _SET, _UPDATE = map(
    token_kind, ("AND", "AS", "BETWEEN", "CASE", "END_P", "SET", "UPDATE")
)
_OPERANDS = IDENTIFIERS | STRINGS | _kinds("ICONST FCONST PARAM NULL_P TRUE_P FALSE_P") | {DOT}
_SIBLINGS = _kinds("AND OR WHEN THEN ELSE")
_CHAINS = _kinds("UNION INTERSECT EXCEPT JOIN")
_SEPARATORS = frozenset((COMMA, SEMICOLON))
_OPENERS, _CLOSERS = frozenset((OPEN, ord("["))), frozenset((CLOSE, ord("]")))


@dataclass(slots=True)
class _Level:
    """What lies between two brackets, or between CASE and END. Commas, AND and OR divide it into items."""

    opener: int
    assigns: bool = False
    """It is the column list of `SET (a, b) = ...`."""
    updates: bool = False
    chain: int = 0
    operators: int = 0
    inner: int = 0
    deepest: int = 0
    betweens: int = 0
    commas: int = 0
    copies: int = 1
    """How often the tree repeats the tokens that are being read: once for each column that they are assigned to."""

    def end_item(self) -> None:
        self.deepest = max(self.deepest, self.operators + self.inner)
        self.operators = self.inner = 0


def may_skip(data: bytes) -> bool:
    """Whether a text is too short to be deep, and has no UPDATE whose tree could be larger than it looks."""
    return len(data) <= limits.DEPTH and b"update" not in data.lower()


def check(kinds: list[int]) -> None:
    """Refuse a statement, given without its comments, whose tree could be too deep or too large."""
    stack: list[_Level] = []
    level = _Level(OPEN)
    previous, size, copies = 0, 0, 1
    for kind in kinds:
        size += copies
        if kind in _OPERANDS or (previous in (DOT, _AS) and kind > 255):  # after those, any keyword is a name
            previous = kind if kind == DOT else 0
            continue
        if kind in _SEPARATORS or kind in _CLOSERS or kind in _CHAINS:
            while level.opener == _CASE:  # it was a column label
                level, copies = _leave(level, stack)
        if kind in _SEPARATORS:
            if level.operators or level.inner:
                level.end_item()
            level.commas += 1
            copies = level.copies = stack[-1].copies if stack else 1
        elif kind in _OPENERS or kind == _CASE:
            stack.append(level)
            level = _Level(kind, level.updates and previous in (_SET, COMMA), copies=copies)
            if len(stack) > limits.DEPTH:
                break
        elif stack and (kind in _CLOSERS or (kind == _END and level.opener == _CASE)):
            level, copies = _leave(level, stack)
        elif kind in _CHAINS:
            level.chain += 1
            level.end_item()
        elif kind == _AND and level.betweens:
            level.betweens -= 1
        elif kind in _SIBLINGS:
            level.end_item()
        else:
            level.operators += 1
            level.betweens += kind == _BETWEEN
            level.updates |= kind == _UPDATE
        if level.operators + level.chain > limits.DEPTH:
            break
        previous = kind
    while stack:
        level, _ = _leave(level, stack)
    level.end_item()
    if level.deepest + level.chain > limits.DEPTH:
        raise limits.exceeded("levels of operators, joins and brackets", limits.DEPTH)
    if size > limits.TOKENS:
        raise limits.exceeded("tokens", limits.TOKENS)


def _leave(level: _Level, stack: list[_Level]) -> tuple[_Level, int]:
    outer = stack.pop()
    level.end_item()
    outer.inner = max(outer.inner, level.deepest + level.chain + 1)
    if level.assigns:
        outer.copies = min(outer.copies * (level.commas + 1), limits.TOKENS)
    return outer, outer.copies
