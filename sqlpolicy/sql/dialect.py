"""How an engine spells names."""

from collections.abc import Container
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase, digits

_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_PLAIN = frozenset(ascii_lowercase + digits + "_")

# PostgreSQL's keywords that cannot stand as a bare column name. A test holds the list against the parser.
_RESERVED = """
    all analyse analyze and any array as asc asymmetric authorization binary both case cast check collate collation
    column concurrently constraint create cross current_catalog current_date current_role current_schema current_time
    current_timestamp current_user default deferrable desc distinct do else end except false fetch for foreign freeze
    from full grant group having ilike in initially inner intersect into is isnull join lateral leading left like limit
    localtime localtimestamp natural not notnull null offset on only or order outer overlaps placing primary references
    returning right select session_user similar some symmetric system_user table tablesample then to trailing true
    union unique user using variadic verbose when where window with
"""


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    name_bytes: int
    """Longer names are cut to this many bytes."""
    output_columns: int
    """The most that one query may return."""
    reserved: Container[str]

    def fold(self, name: str) -> str:
        """The name that an unquoted word stands for. Only ASCII letters change case."""
        return self.clip(name.translate(_LOWER))

    def clip(self, name: str, spare: int = 0) -> str:
        return name.encode("utf-8", "replace")[: self.name_bytes - spare].decode("utf-8", "ignore")

    def quote(self, name: str) -> str:
        """The name as it must be written in SQL."""
        if name and _PLAIN.issuperset(name) and name[0] not in digits and name not in self.reserved:
            return name
        return '"' + name.replace('"', '""') + '"'

    def spell(self, parts: tuple[str, ...]) -> str:
        return ".".join(map(self.quote, parts))

    def split(self, text: str, separator: str = ".") -> list[tuple[str, bool]]:
        """Read names out of a string such as `hr."Users"`. Each comes with whether it was quoted.

        Raises ValueError for an empty name or a stray quote.
        """
        names = []
        rest = text.strip()
        while True:
            if rest.startswith('"'):
                end = _closing_quote(rest)
                name, quoted, rest = self.clip(rest[1:end].replace('""', '"')), True, rest[end + 1 :].lstrip()
            else:
                word = rest.partition(separator)[0]
                name, quoted, rest = self.fold(word.strip()), False, rest[len(word) :]
            if not name or (not quoted and '"' in name) or rest[:1] not in ("", separator):
                raise ValueError(f"{text!r} is not a valid name")
            names.append((name, quoted))
            if not rest:
                return names
            rest = rest[1:].lstrip()

    def parse(self, text: str, separator: str = ".") -> tuple[str, ...]:
        return tuple(name for name, _ in self.split(text, separator))


def _closing_quote(text: str) -> int:
    end = text[1:].replace('""', "__").find('"')
    if end < 0:
        raise ValueError(f"{text!r} lacks a closing quote")
    return end + 1


POSTGRES = Dialect("postgres", name_bytes=63, output_columns=1664, reserved=frozenset(_RESERVED.split()))
