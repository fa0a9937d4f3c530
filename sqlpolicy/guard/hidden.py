"""Finds hidden names in text that others wrote: a comment in the schema, or a server's message."""

from collections.abc import Set

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation, Routine, Schema
from sqlpolicy.guard.words import words
from sqlpolicy.sql.dialect import Dialect

_QUOTES = "\"'`«»“”„「」"
"""The quotation marks of the servers' messages, in their several languages."""


class HiddenNames:
    """The names that the real catalog has and the visible one lacks.

    Names are compared by the stems of their words, so `pay_rates` is found in "the pay rate".
    """

    def __init__(self, real: Catalog, visible: Catalog, among: Set[str] | None = None) -> None:
        """With `among`, no other name counts as hidden."""
        hidden = (_names(real) if among is None else among) - _names(visible)
        self._phrases = (
            {tuple(words(name)) for name in hidden} - {tuple(words(name)) for name in _names(visible)} - {()}
        )
        self._lengths = set(map(len, self._phrases))

    def occur_in(self, text: str, *, known: str = "") -> bool:
        """Whether the text has a hidden name that `known` does not.

        `known` is the model's own text. Holding back a name that it wrote would confirm that the name exists.
        """
        return bool(self._phrases_in(text) - self._phrases_in(known))

    def _phrases_in(self, text: str) -> set[tuple[str, ...]]:
        return self._phrases & {
            tuple(text_words[start : start + length])
            for text_words in (words(text), words(text.lower()))
            for length in self._lengths
            for start in range(len(text_words))
        }


def possible_names(dialect: Dialect, message: str) -> str:
    """An error's text without the server's own words, such as "type" and "order", which a hidden column may share.

    PostgreSQL and MySQL quote a name, unless it is qualified or a function's. The others do not, so all may be names.
    """
    if dialect.name not in ("postgres", "mysql", "mariadb"):
        return message
    quotes = [index for index, character in enumerate(message) if character in _QUOTES]
    quoted = message[quotes[0] : quotes[-1]] if quotes else ""
    return " ".join([quoted, *(word for word in message.split() if not word.rstrip(".,:;").isalpha())])


def _names(catalog: Catalog) -> set[str]:
    """Return the names of the user's relations, columns, schemas and routines."""
    relations = [relation for relation in catalog.all(Relation) if relation.oid >= FIRST_USER_OID]
    schemas = [schema for schema in catalog.all(Schema) if schema.oid >= FIRST_USER_OID]
    routines = [routine for routine in catalog.all(Routine) if routine.oid >= FIRST_USER_OID and not routine.builtin]
    column_names = {column.name for relation in relations for column in relation.columns}
    return {db_object.name for db_object in (*relations, *schemas, *routines)} | column_names
