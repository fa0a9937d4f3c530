"""Lines of source for showing: cut to size, without control characters, and without what may be a secret."""

from bisect import bisect_left
from functools import cached_property
from hashlib import sha256

from sqlpolicy.lint.results import Excerpt
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.secrets import is_sensitive, secret_spans
from sqlpolicy.text import Lines

_BEFORE, _AFTER = 100, 160


def digest(dialect: Dialect, sql: bytes) -> bytes:
    """Stands for a statement, whatever its spacing and case. A guessable secret must not go into it."""
    if is_sensitive(dialect, sql):
        for start, end in sorted(secret_spans(dialect, sql), reverse=True)[:1000]:
            sql = sql[:start] + sql[end:]
    return sha256(b"".join(sql.lower().split()).removesuffix(b";")).digest()[:12]


class Excerpts:
    def __init__(self, lines: Lines, dialect: Dialect) -> None:
        self.dialect = dialect
        self.lines = lines

    @cached_property
    def _secrets(self) -> list[tuple[int, int]]:
        data = self.lines.data
        return sorted(secret_spans(self.dialect, data)) if is_sensitive(self.dialect, data) else []

    def at(self, line: int, start: int, end: int) -> Excerpt:
        first, last = self.lines.span(line)
        left, right = max(first, start - _BEFORE), min(last, start + _AFTER)
        pieces = [self._shown(*span) for span in ((left, start), (start, min(end, right)), (min(end, right), right))]
        before = "..." * (left > first) + pieces[0]
        text = before + pieces[1] + pieces[2] + "..." * (right < last)
        return Excerpt(text, len(before), len(before) + len(pieces[1]))

    def _shown(self, start: int, end: int) -> str:
        data = bytearray(self.lines.data[start:end])
        spans = self._secrets
        for first, last in spans[max(bisect_left(spans, (start, 0)) - 1, 0) : bisect_left(spans, (end, 0))]:
            low, high = max(first, start) - start, min(last, end) - start
            data[low:high] = b"*" * (high - low) if high > low else data[low:high]
        text = data.decode("utf-8", "ignore").replace("\t", "    ")
        return "".join(each if each.isprintable() else "\ufffd" for each in text)
