"""Takes hidden names out of a query's plan, which names the indexes and partitions that the engine chose."""

import re
from collections.abc import Iterable

from sqlpolicy.analysis.record import AnalyzedStatement
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Index, Relation
from sqlpolicy.guard.hidden import HiddenNames
from sqlpolicy.policy.plans import planned_tables

_WORD = re.compile(r"[\w$]+")
_KEY_OR_WORD = re.compile(r'(?P<key>"[\w ]+": )|[\w$]+')
"""A key of a plan in JSON is the engine's own word."""


class PlanScreen:
    """Screens the plan of one query.

    A plan repeats the query's strings and aliases, so replacing a name in them would confirm a guess. Therefore only
    the names that belong to the query's own tables are replaced, and a word that the query itself has stays.
    """

    def __init__(self, analyzed: AnalyzedStatement, visible: Catalog, sql: str) -> None:
        real = analyzed.catalog
        tables = list(planned_tables(analyzed).values())
        columns = {column.name for table in tables for column in table.columns}
        self._hidden = HiddenNames(real, visible, among=columns | {table.name for table in tables})
        self._known = set(_WORD.findall(sql.lower()))
        visible_tables = filter(None, (visible.get(Relation, table.oid) for table in tables))
        names = _names_in_plans(real, tables) - _names_in_plans(visible, visible_tables)
        self._plain_names = {name for name in names if _WORD.fullmatch(name)}
        self._odd_names = sorted(names - self._plain_names, key=len, reverse=True)

    def screened(self, value: object) -> object:
        if not isinstance(value, str):
            return value
        for name in self._odd_names:
            value = value.replace(name, "***")
        return _KEY_OR_WORD.sub(lambda match: match[0] if match["key"] else self._screened_word(match[0]), value)

    def _screened_word(self, word: str) -> str:
        """Only a name has an underscore. A hidden column called `cost` must not hide the plan's own word."""
        if word.lower() in self._known:
            return word
        return "***" if word in self._plain_names or ("_" in word and self._hidden.occur_in(word)) else word


def _names_in_plans(catalog: Catalog, tables: Iterable[Relation]) -> set[str]:
    """The names of the tables and of their indexes. MySQL and SQLite also name the columns of an index."""
    names = set()
    for table in tables:
        names |= {table.name, *(index.name for index in catalog.parts(Index, table.oid))}
        if catalog.dialect.name in ("mysql", "mariadb", "sqlite"):
            names |= {column.name for column in table.columns}
    return names - {""}
