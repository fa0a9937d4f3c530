"""Reads a text of SQL: its statements, named queries, psql commands and suppressions."""

import re
from collections.abc import Iterator
from itertools import pairwise

from sqlpolicy.problems import NOWHERE
from sqlpolicy.saved import placeholders
from sqlpolicy.saved.document import Document, Saved, Suppression
from sqlpolicy.saved.psql import Psql
from sqlpolicy.saved.snippet import Snippet
from sqlpolicy.saved.style import Style
from sqlpolicy.sql.postgres.pieces import Piece, split_all

_HEADER = re.compile(rb"--\s*(?:name\s*:|:name\s)")
"""It starts a named query of sqlc, aiosql, yesql or HugSQL."""
_SQLC_HEADER = re.compile(rb"--\s*name:\s*\S+\s+:(?:one|many|exec\w*|batch\w+|copyfrom)\s*")


def read(snippet: Snippet, style: Style, *, psql: bool = False) -> Document:
    """With `psql` the text is known to be psql's. Any backslash command shows that too."""
    data = snippet.data
    pieces = list(split_all(data, psql=True))
    headers = [span for piece in pieces for span in piece.comments if _HEADER.match(data, *span)]
    if any(_SQLC_HEADER.fullmatch(data, *span) for span in headers):
        style = style.declaring(["sqlc"])
    commands = Psql()
    if psql or any(map(_is_command, pieces)):
        style = style._replace(variables=commands.variables)
    else:
        style = style._replace(attributes=bool(headers))
    reader = _Reader(style, commands)
    reader.read(snippet, pieces)
    return reader.document


def _is_command(piece: Piece) -> bool:
    return piece.start != NOWHERE and not piece.kinds and not piece.problem


class _Reader:
    def __init__(self, style: Style, psql: Psql) -> None:
        self.style = style
        self.psql = psql
        self.document = Document([[]])
        self.waiting: list[Suppression] = []
        self.previous = b""

    def read(self, text: Snippet, pieces: list[Piece]) -> None:
        for piece in pieces:
            found = list(self._statements(text, piece)) if piece.start != NOWHERE else []
            headers = [start for start, end in piece.comments if _HEADER.match(text.data, start, end)]
            inner = [start for start in headers if piece.start < start < piece.code_end]
            if inner and any(each.problem for each in found):  # named queries need no semicolons
                for start, end in pairwise((min(piece.start, piece.comments[0][0]), *inner, piece.end)):
                    block = text.part(start, end)
                    self.read(block, list(split_all(block.data, psql=True)))
                continue
            if len(headers) > len(inner) and self.document.queries[-1]:
                self.document.queries.append([])
            self._note(text, [span for span in piece.comments if span[0] < piece.code_end])
            for statement in found:
                statement.suppressions, statement.conditional = self.waiting, self.psql.branches > 0
            if found:
                self.document.queries[-1] += found
                self.waiting = []
            self._note(text, [span for span in piece.comments if span[0] >= piece.code_end])

    def _note(self, text: Snippet, comments: list[tuple[int, int]]) -> None:
        for start, end in comments:
            if suppression := Suppression.read(text.data[start:end].decode(), text.locate(start)):
                before = text.data[text.data.rfind(b"\n", 0, start) + 1 : start]
                suppression.trails = before.rstrip().endswith(b";") and text.data.startswith(b"--", start)
                self.waiting = self.waiting + [suppression] * (not suppression.trails)
                self.document.suppressions.append(suppression)

    def _statements(self, text: Snippet, piece: Piece) -> Iterator[Saved]:
        own = text.part(piece.start, piece.code_end)
        if piece.problem:
            yield Saved.refused(piece.problem.moved(-piece.start), own)
        elif piece.kinds:
            self.previous = own.data
            yield from placeholders.parse(own, piece.kinds, self.style)
        elif isinstance(sent := self.psql.run(own, self.previous), Snippet):
            for each in split_all(sent.data, psql=False):
                yield from self._statements(sent, each) if each.start != NOWHERE else ()
        elif sent:
            yield sent
