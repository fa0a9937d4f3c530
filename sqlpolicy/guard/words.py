"""Splits a name, a comment or a question into word stems, so that `orderLines` and "order line" match."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_UNSPACED_LETTER = re.compile(r"([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])")
"""A letter of Thai, Japanese or Chinese. Nothing shows where a word ends there, so each letter counts as one."""
_LINKING_WORDS = frozenset(("a", "an", "of", "the"))
_STOP_WORD_TEXT = """
    a all an and any are as at be been by did do does each find for from give had has have how in is it its list many me
    much not of on or return show tell than that the their them there those to was were what when where which who with
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_ENDINGS = ("ies", "ing", "ed", "es", "s", "e", "y")
_SHORTEST_STEM = 3


def words(text: str) -> list[str]:
    return [stem(word) for word in whole_words(_spaced(text))]


def term_words(text: str) -> list[str]:
    """Like `words`, but with the common words that a term may have, as "list price" does. "IT" is not "it"."""
    return [
        word if word.isupper() and word.casefold() in _STOP_WORDS else stem(word.casefold())
        for word in _WORD.findall(_spaced(text))
        if word.casefold() not in _LINKING_WORDS
    ]


def _spaced(text: str) -> str:
    return _UNSPACED_LETTER.sub(r" \1 ", text)


def whole_words(text: str) -> list[str]:
    """The words in lower case, without the most common ones."""
    return [word for word in map(str.casefold, _WORD.findall(text)) if word not in _STOP_WORDS]


def stem(word: str) -> str:
    ending = next(
        (ending for ending in _ENDINGS if word.endswith(ending) and len(word) - len(ending) >= _SHORTEST_STEM), ""
    )
    return word if word.endswith("ss") else word.removesuffix(ending)
