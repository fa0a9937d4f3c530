"""Finds hidden names in text that others wrote: a comment in the schema, or a server's message."""

from sqlpolicy.agent.words import words
from sqlpolicy.catalog import objects as o
from sqlpolicy.catalog.catalog import Catalog


class HiddenNames:
    """A name that something visible has too is not hidden. Names are compared by their words, in any form."""

    def __init__(self, real: Catalog, visible: Catalog) -> None:
        hidden = _names(real) - _names(visible)
        self._runs = {tuple(words(each)) for each in hidden} - {tuple(words(each)) for each in _names(visible)} - {()}
        self._sizes = set(map(len, self._runs))

    def are_in(self, text: str) -> bool:
        own = words(text)
        return any(tuple(own[start : start + size]) in self._runs for size in self._sizes for start in range(len(own)))


def _names(catalog: Catalog) -> set[str]:
    relations = [each for each in catalog.all(o.Relation) if each.oid >= o.FIRST_USER_OID]
    schemas = [each for each in catalog.all(o.Schema) if each.oid >= o.FIRST_USER_OID]
    return {each.name for each in (*relations, *schemas)} | {each.name for own in relations for each in own.columns}
