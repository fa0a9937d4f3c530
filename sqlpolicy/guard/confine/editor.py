"""Changes the text of one statement at its tokens, and leaves the rest as it was written."""

from bisect import bisect_left
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import count
from operator import attrgetter, itemgetter

from sqlpolicy.guard.confine.fragments import Fragment, Piece
from sqlpolicy.guard.confine.refusals import unsupported
from sqlpolicy.sql import limits
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.postgres import native
from sqlpolicy.sql.postgres.tokens import COMMENTS

OPENERS = frozenset("([{")
CLOSERS = frozenset(")]}")
_QUERY_STARTS = ("select", "with", "from", "table", "values")
_IN_WORDS = frozenset(
    bytes([code]) for code in range(256) if code > 127 or chr(code).isalnum() or chr(code) in "_$'\"`"
)
"""The bytes that could join up with a name or a string beside them."""
_span = attrgetter("start", "end")
_MOST_PIECES = 1_000_000


class Editor:
    """The tokens of a statement, and the edits that are to be made to it. Tokens are referred to by their index."""

    def __init__(self, dialect: Dialect, data: bytes, offset: int = 0) -> None:
        """`offset` is the position of `data` in the statement's tree. Comments and closing semicolons are left out."""
        self.dialect = dialect
        self.data = data
        self.offset = offset
        self.spans = _token_spans(dialect, data)
        while self.spans and data[self.spans[-1][0]] == ord(";"):
            self.spans.pop()
        lowered = data.lower()
        if data.isascii():  # Then the offsets of bytes are those of characters, and one decoding is enough.
            text = lowered.decode()
            keys = [text[start:end] for start, end in self.spans]
        else:
            keys = [lowered[start:end].decode() for start, end in self.spans]
        self.keys = [*keys, ""]
        """Each token in lower case, with any quotes. An empty key follows the last, and so also precedes the first."""
        self.last = len(self.spans) - 1
        self.edits: list[tuple[int, int, Fragment]] = []
        """The offsets between which each fragment goes."""
        self._piece_count = 0
        self._unused_names: dict[str, str] = {}

    # Reading

    @cached_property
    def distinct_keys(self) -> frozenset[str]:
        return frozenset(self.keys)

    def index(self, at: int) -> int:
        """The token at a position of the statement's tree."""
        return bisect_left(self.spans, (at - self.offset, 0))

    def text(self, first: int, last: int) -> str:
        return self.data[self.spans[first][0] : self.spans[last][1]].decode()

    def is_keyword(self, index: int, words: Container[str]) -> bool:
        """Whether the token is one of the reserved words, and not a name that is spelt like it."""
        return self.keys[index] in words and self.keys[index - 1] not in (".", "as")

    def name_end(self, index: int) -> int:
        """The last token of one identifier. Only PostgreSQL's `U&"a" UESCAPE '!'` has more than one."""
        return index + 2 if self.keys[index + 1] == "uescape" and self.keys[index].startswith('u&"') else index

    def name(self, index: int) -> str:
        """The identifier that starts at this token, in lower case and without its quotes and escapes."""
        text = self.text(index, self.name_end(index))
        if self.keys[index].startswith('u&"'):
            (statement,) = native.parse(f"SELECT 1 AS {text}".encode())
            (target,) = statement["stmt"]["SelectStmt"]["targetList"]
            text = target["ResTarget"]["name"]
        elif text[0] in '"`[':
            text = text[1:-1].replace(text[-1] * 2, text[-1])
        return (self.dialect.clip(text) if self.dialect.is_postgres else text).lower()

    def name_parts(self, index: int) -> list[int]:
        """The first token of each part of a dotted name."""
        parts = [index]
        while self.keys[(end := self.name_end(parts[-1])) + 1] == ".":
            parts.append(end + 2)
        return parts

    def dotted_name_end(self, index: int) -> int:
        if self.keys[index + 1] not in (".", "uescape"):
            return index
        return self.name_end(self.name_parts(index)[-1])

    def closer(self, opener: int) -> int:
        """The bracket that closes this one."""
        depth = 0
        for index in range(opener, self.last + 1):
            depth += (self.keys[index] in OPENERS) - (self.keys[index] in CLOSERS)
            if not depth:
                break
        return index

    def level(self, index: int) -> Iterator[int]:
        """Yield the tokens from this one on that are in no further brackets, up to the bracket that ends the level."""
        while index <= self.last and self.keys[index] not in CLOSERS:
            if self.keys[index] in OPENERS:
                index = self.closer(index)
            yield index
            index += 1

    def subquery_tokens(self, first: int) -> set[int]:
        """The tokens after this one that are inside a subquery which starts after it."""
        inside: set[int] = set()
        for index in range(first + 1, self.last):
            if self.keys[index] == "(" and self.keys[index + 1] in _QUERY_STARTS and index not in inside:
                # A bracket before this one may hold the rest of a set operation, and then counts as well.
                start = index
                while self.keys[start - 1] == "(" and start - 1 > first:
                    start -= 1
                inside.update(range(start, self.closer(start)))
        return inside

    def unused_name(self, stem: str) -> str:
        """A name that is nowhere in the text, not even as the start of another."""
        if stem not in self._unused_names:
            lowered = self.data.lower()
            taken = {rest[: len(rest) - len(rest.lstrip(b"0123456789"))] for rest in lowered.split(stem.encode())[1:]}
            number = next(number for number in count(1) if b"%d" % number not in taken)
            self._unused_names[stem] = f"{stem}{number}_" if taken else stem
        return self._unused_names[stem]

    # Editing

    def replace(self, first: int, last: int, fragment: Fragment) -> None:
        """Replace a run of tokens. Spaces keep the fragment apart from any word that touches them."""
        start, end = self.spans[first][0], self.spans[last][1]
        before = " " if self.data[start - 1 : start] in _IN_WORDS else ""
        after = " " if self.data[end : end + 1] in _IN_WORDS else ""
        self._add(start, end, [before, *fragment, after] if before or after else fragment)

    def insert_before(self, index: int, fragment: Fragment) -> None:
        start = self.spans[index][0]
        self._add(start, start, [" ", *fragment] if self.data[start - 1 : start] in _IN_WORDS else fragment)

    def insert_after(self, index: int, fragment: Fragment) -> None:
        """Fragments that are inserted at one place keep their order."""
        end = self.spans[index][1]
        self._add(end, end, [*fragment, " "] if self.data[end : end + 1] in _IN_WORDS else fragment)

    def discard_edit(self, index: int) -> None:
        """Undo any replacement that starts at this token."""
        self.edits = [edit for edit in self.edits if edit[0] != self.spans[index][0] or edit[0] == edit[1]]

    def _add(self, start: int, end: int, fragment: Fragment) -> None:
        self._piece_count += len(fragment)
        if self._piece_count > _MOST_PIECES:
            raise limits.exceeded("pieces in the confined text", _MOST_PIECES)
        self.edits.append((start, end, fragment))

    def result(self, first: int = 0, last: int | None = None) -> list[Piece]:
        """The edited text from one token to another, which are by default the statement's first and last."""
        pieces: list[Piece] = []
        copied_to = self.spans[first][0]
        for start, end, fragment in sorted(self.edits, key=itemgetter(0, 1)):
            if start < copied_to:
                raise unsupported("a statement of this form", start + self.offset, "two changes to its text overlap")
            pieces.append(self.data[copied_to:start].decode())
            pieces += fragment
            copied_to = end
        pieces.append(self.data[copied_to : self.spans[self.last if last is None else last][1]].decode())
        return pieces


def _token_spans(dialect: Dialect, data: bytes) -> list[tuple[int, int]]:
    """The text has been parsed, so it has no bad token and is within the limits."""
    if dialect.is_postgres:
        tokens = native.scan(data)
        if b"--" in data or b"/*" in data:
            tokens = [
                token for token, kind in zip(tokens, native.token_kinds(tokens), strict=True) if kind not in COMMENTS
            ]
        return list(map(_span, tokens))
    from sqlpolicy.sql.generic import lexer

    return [
        (token.start, token.end) for token in lexer.tokens(dialect.name, data) if token.kind is not lexer.Kind.COMMENT
    ]
