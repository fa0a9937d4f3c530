"""Fills the holes of a text with stand-ins so that it parses, and the known text around them can be checked.

In `SELECT ssn FROM users WHERE {condition} ORDER BY {column}` both holes become a parameter. The statement then
parses, and the read of `ssn` is found. A stand-in never names a real table or column.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from sqlpolicy.policy.templates.scanning import code_spans
from sqlpolicy.policy.templates.text import Hole, HoleKind, Literal, Piece, Pieces
from sqlpolicy.policy.templates.value_positions import (
    BEFORE_A_VALUE,
    BEFORE_AN_OPERAND,
    is_value_position,
    string_endings,
)
from sqlpolicy.records import Record
from sqlpolicy.snippet import Snippet
from sqlpolicy.sql.dialect import Dialect

STAND_IN = b"sqlpolicy_hole"
"""The name that stands for an unknown table, column or part of a name."""
MAX_PARSES = 80
"""The most times that one statement is parsed in search of stand-ins that fit."""

_PARAMETER = b" :" + STAND_IN + b" "
_NAME = b" " + STAND_IN + b" "
_STAND_INS = (
    b" ",
    _PARAMETER,
    _NAME,
    b" %s = 1 " % STAND_IN,
    b" WHERE 1 = 1 ",
    b" SELECT 1 ",
    b" SELECT 1 FROM %s " % STAND_IN,
    b" (SELECT 1) ",
    b" FROM %s " % STAND_IN,
    b" VALUES (1) ",
    b" = ",
    b" AND ",
    b" WITH %s AS (SELECT 1) " % STAND_IN,
    b" %s AS (SELECT 1) " % STAND_IN,
    b" WHEN 1 = 1 THEN 1 ",
    b" SELECT ",
)
"""In the order in which they are tried. Nothing comes first, because a name could turn into an alias that hides one."""
_BEFORE_A_NAME = frozenset(b"from join into update table using as truncate".split())

ErrorFinder = Callable[[bytes], int | None]
"""Parses SQL, and returns the offset of its first syntax error, or None if it has none."""


class _Slot(Record):
    """One hole of a statement, with the stand-ins to try in it."""

    hole: Hole
    stand_ins: Sequence[bytes]
    is_reported: bool
    chosen: int = 0


class Filled:
    """A text with a stand-in in each hole."""

    def __init__(self, pieces: Pieces, dialect: Dialect, find_error: ErrorFinder) -> None:
        self._find_error = find_error
        literals: list[Literal | _Slot] = [piece for piece in pieces if isinstance(piece, Literal)]
        self._statements = [literals] if len(literals) == len(pieces) else list(_statements(pieces, dialect))
        reported = [slot.hole for statement in self._statements for slot in _reported_slots(statement)]
        self.holes = list(dict.fromkeys(reported))
        """The holes that are to be reported. The others were taken for values."""
        self._unparsed = [parts for parts in self._statements if _reported_slots(parts) and not _fit(parts, find_error)]
        self.parses = not self._unparsed
        """False if no stand-ins were found with which a statement that has holes parses."""

    @cached_property
    def snippet(self) -> Snippet:
        """The text to check. Finding the part of a statement that parses is costly, and most variants are dropped."""
        for statement in self._unparsed:
            _keep_a_beginning(statement, self._find_error)
        return _snippet([part for statement in self._statements for part in statement])


def _reported_slots(parts: Sequence[Literal | _Slot]) -> list[_Slot]:
    return [part for part in parts if isinstance(part, _Slot) and part.is_reported]


def _snippet(parts: Sequence[Literal | _Slot]) -> Snippet:
    snippets = []
    for part in parts:
        if isinstance(part, _Slot):
            snippets.append(Snippet.at(_text(part), part.hole.at))
        elif part.verbatim:
            snippets.append(Snippet(part.data, part.at.__add__))
        else:
            snippets.append(Snippet.at(part.data, part.at))
    return Snippet.joined(snippets)


def _text(part: Literal | _Slot) -> bytes:
    return part.stand_ins[part.chosen] if isinstance(part, _Slot) else part.data


def _statements(pieces: Pieces, dialect: Dialect) -> Iterator[list[Literal | _Slot]]:
    """Split the text after its semicolons, and make a slot of each hole by the tokens around it."""
    data = b"".join(_probe_text(piece) for piece in pieces)
    spans = list(code_spans(dialect, data))
    words = [data[start:end].lower() for start, end in spans]
    string_ends = string_endings(dialect)
    statement: list[Literal | _Slot] = []
    offset = 0
    index = 0  # The first token that does not end before `offset`.
    for piece in pieces:
        end = offset + len(_probe_text(piece))
        if isinstance(piece, Hole):
            is_code = index < len(spans) and spans[index][0] <= offset
            statement.append(_slot(piece, words, index if is_code else None, string_ends))
        done = offset
        while index < len(spans) and spans[index][1] <= end:
            if words[index] == b";" and isinstance(piece, Literal):
                yield [*statement, piece.part(done - offset, spans[index][1] - offset)]
                statement = []
                done = spans[index][1]
            index += 1
        if isinstance(piece, Literal):
            statement.append(piece.part(done - offset))
        offset = end
    yield statement


def _probe_text(piece: Piece) -> bytes:
    """The text with which a piece is lexed, to find out whether a hole lies in a string, a comment or a longer name."""
    if isinstance(piece, Literal):
        return piece.data
    if piece.kind is HoleKind.NUMBER:
        return b"1"
    return _NAME if piece.kind is HoleKind.BOUND else STAND_IN


def _slot(hole: Hole, words: Sequence[bytes], index: int | None, string_ends: tuple[bytes, ...]) -> _Slot:
    """Make the slot of a hole that lies in the token `words[index]`, or in a comment if `index` is None."""
    if hole.kind is HoleKind.BOUND:
        return _Slot(hole, [_PARAMETER], is_reported=False)
    if index is None:
        return _Slot(hole, [STAND_IN], is_reported=hole.kind in (HoleKind.UNKNOWN, HoleKind.ESCAPED))
    word = words[index]
    before = words[index - 1] if index else b""
    if word.endswith(string_ends):
        return _Slot(hole, [b"1"], is_reported=hole.kind is HoleKind.UNKNOWN)
    if hole.kind is HoleKind.NUMBER:
        # `events_{year}` is a name that is not known, but `:id{n}` and `%(id{n})s` are placeholders.
        is_placeholder = before.endswith((b":", b"@")) or (index > 1 and words[index - 2].endswith(b"%"))
        is_in_name = (word[:1].isalpha() or word[:1] in b'_"`') and not is_placeholder
        return _Slot(hole, [STAND_IN if is_in_name else b"1"], is_in_name)
    is_qualified = before == b"." or words[index + 1 : index + 2] == [b"."]
    if word != STAND_IN or is_qualified or before.endswith((b":", b"@")):
        # Glued to a word, a hole may also be a clause that starts with a space, as in `WHERE a = b{more}`.
        is_name = word.replace(STAND_IN, b"_").endswith((b"__", b'"', b"`")) or word.startswith(STAND_IN + b"_")
        return _Slot(hole, [STAND_IN] if is_name or word == STAND_IN else [*_STAND_INS, STAND_IN], is_reported=True)
    return _slot_of_whole_token(hole, words, index)


def _slot_of_whole_token(hole: Hole, words: Sequence[bytes], index: int) -> _Slot:
    before = words[index - 1] if index else b""
    if hole.kind is HoleKind.VARIABLE and is_value_position(words, index):
        return _Slot(hole, [_PARAMETER], is_reported=False)
    if before in _BEFORE_A_NAME:
        return _Slot(hole, [_NAME, *_STAND_INS], is_reported=True)
    ends_operand = words[index + 1 : index + 2] in ([b")"], [b","], [b"from"])
    if before in BEFORE_A_VALUE or (before in BEFORE_AN_OPERAND and ends_operand):
        return _Slot(hole, [_PARAMETER, *_STAND_INS], is_reported=True)
    return _Slot(hole, _STAND_INS, is_reported=True)


def _fit(parts: list[Literal | _Slot], find_error: ErrorFinder) -> bool:
    """Choose stand-ins with which the statement parses. Each step takes the change that moves the error furthest."""
    reached = _progress(parts, find_error)
    parses = 1
    while reached is not None:
        slots = [part for part in parts[: reached[0] + 2] if isinstance(part, _Slot)]
        best = None
        for slot in reversed(slots[-3:]):
            kept = slot.chosen
            for candidate in range(len(slot.stand_ins)):
                slot.chosen = candidate
                parses += 1
                if parses > MAX_PARSES:
                    break
                progress = _progress(parts, find_error)
                if progress is None:
                    return True
                if progress > reached:
                    reached = progress
                    best = slot, slot.chosen
            slot.chosen = kept
        if best is None:
            return False
        best[0].chosen = best[1]
    return True


def _progress(parts: Sequence[Literal | _Slot], find_error: ErrorFinder) -> tuple[int, int] | None:
    """Return the index of the part in which the first syntax error lies, and the offset in it. None means no error."""
    offset = find_error(b"".join(map(_text, parts)))
    if offset is None:
        return None
    for index, part in enumerate(parts):
        if offset < len(_text(part)):
            return index, 0 if isinstance(part, _Slot) else offset
        offset -= len(_text(part))
    return len(parts), 0


def _keep_a_beginning(parts: list[Literal | _Slot], find_error: ErrorFinder) -> None:
    """Cut the statement off after a hole, so that at least its beginning is checked."""
    slots = [index for index, part in enumerate(parts) if isinstance(part, _Slot) and part.is_reported]
    for index in reversed(slots[-4:]):
        slot = parts[index]
        assert isinstance(slot, _Slot)
        text = b"".join(map(_text, parts[: index + 1]))
        ending = Literal(b")" * (text.count(b"(") - text.count(b")")) + b";", slot.hole.at, verbatim=False)
        beginning = [*parts[: index + 1], ending]
        if _fit(beginning, find_error):
            dropped = [part for part in parts[index + 1 :] if isinstance(part, _Slot)]
            for part in dropped:
                part.stand_ins, part.chosen = [b""], 0
            parts[:] = [*beginning, *dropped]
            return
