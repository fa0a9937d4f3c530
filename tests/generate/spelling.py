"""SQL as tokens that know their part, and the many ways to spell them that mean the same."""

from dataclasses import dataclass
from random import Random
from string import ascii_letters, ascii_lowercase, digits
from typing import NamedTuple

_PLAIN = set(ascii_lowercase + digits + "_$éß名")
_KEYWORDS = {"select", "user", "order", "table", "left", "true"}
_NEEDS_AS = {"year", "filter", "value", "old", "new", "set"}
_GAPS = (" ", "  ", "\n", "\r\n", "\t", " /* , ssn */ ", "/**/", " -- FROM x; '\n", ' /* a /* nested; */ " */ ')


class Name(NamedTuple):
    """A name that the schema gives."""

    text: str


class Alias(NamedTuple):
    """A name that the statement makes up."""

    text: str
    made_up: bool = True


class Table(NamedTuple):
    schema: str
    name: str
    qualified: bool


AS = object()
"""The AS before an alias, which may be left out."""


def sql(template, *parts):
    """Tokens of a template whose words and signs stand apart. Each `{}` takes a token, or a list of them."""
    tokens, remaining = [], iter(parts)
    for word in template.split():
        part = next(remaining) if word == "{}" else word
        tokens += part if isinstance(part, list) else [part]
    return tokens


def commas(parts):
    return [token for part in parts for token in sql(", {}", part)][1:]


@dataclass(frozen=True)
class Style:
    """Each field that is on varies one thing, at random."""

    seed: int = 0
    keyword_case: bool = False
    as_spelling: bool = False
    name_case: bool = False
    quoting: bool = False
    qualification: bool = False
    renaming: bool = False
    gaps: bool = False


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def is_plain(name):
    return _PLAIN.issuperset(name) and name[0] not in digits + "$" and name not in _KEYWORDS


def spell(tokens, style=Style()):
    rng = Random(style.seed)

    def any_case(word):
        return "".join(rng.choice((each.lower(), each.upper())) if each in ascii_letters else each for each in word)

    def name(text, *, quote=False):
        if quote or not is_plain(text) or (style.quoting and rng.random() < 0.5):
            return quoted(text)
        return any_case(text) if style.name_case else text

    words, without_as = [], False
    for token in tokens:
        if token is AS:
            word = rng.choice(("AS", "as", "As", "aS", "")) if style.as_spelling else "AS"
        elif isinstance(token, Table):
            qualify = token.qualified or (style.qualification and rng.random() < 0.5)
            word = f"{name(token.schema)}.{name(token.name)}" if qualify else name(token.name)
        elif isinstance(token, Name | Alias):
            text = f"z{style.seed % 9}_{token.text}" if style.renaming and isinstance(token, Alias) else token.text
            word = name(text, quote=without_as and text in _NEEDS_AS)
        else:
            word = any_case(token) if style.keyword_case and token[0] in ascii_letters else token
        without_as = not word
        words += [word, rng.choice(_GAPS) if style.gaps else " "] * bool(word)
    return "".join(words).rstrip(" ")
