"""Picks the tables that a question is about, and those that join them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from heapq import nlargest
from itertools import pairwise
from math import log

from sqlpolicy.catalog.objects import Relation
from sqlpolicy.guard.embeddings import Embedder, SemanticIndex, Similarities
from sqlpolicy.guard.keys import Key
from sqlpolicy.guard.words import stem, whole_words, words

# The weight of a word in a table's name, in a column's name and in a comment.
_NAME_WEIGHT = 2.5
_COLUMN_WEIGHT = 1.0
_COMMENT_WEIGHT = 0.7

_PARTIAL_MATCH_FACTOR = 0.5
"""The share of its weight that a word gets when it matches only part of another."""
_SCHEMA_FACTOR = 0.5
"""The factor with which a schema's score is added to each of its tables."""
_JOIN_BONUS = 0.1
"""What a table gains by joining a chosen one, as a share of the best score."""
_SYNONYM_FACTOR = 1.0
"""The share of its weight that a word gets when a model finds it the same as another in meaning."""
_MEANING_WEIGHT = 30.0
"""The score of a table whose description a model finds the same as the question in meaning."""
_SHORTEST_PART = 4
_MOST_WORDS = 200
_MOST_TABLES_SHARING_AN_ID = 12
_CANDIDATES = 60


class Selector:
    """A search index over tables. A table is known by its position in `tables`."""

    def __init__(self, tables: list[Relation], keys: Mapping[int, list[Key]], embedder: Embedder | None = None) -> None:
        self._tables = tables
        self._postings: dict[str, dict[int, float]] = {}
        """For each word, its weight in each table that has it."""
        self._links: dict[int, set[int]] = {index: set() for index in range(len(tables))}
        """For each table, the tables that it joins."""
        for index, table in enumerate(tables):
            self._index_words(index, table)
        self._link_foreign_keys(keys)
        self._link_id_columns()
        self._semantic_index = None
        if embedder:
            descriptions = [_description(table) for table in tables]
            vocabulary = sorted({word for text in descriptions for word in whole_words(text) if not word.isdecimal()})
            self._semantic_index = SemanticIndex(embedder, descriptions, vocabulary)

    def _index_words(self, index: int, table: Relation) -> None:
        name = words(table.name)
        comments = " ".join([table.comment, *(column.comment for column in table.columns)])
        weighted = [(word, _COMMENT_WEIGHT) for word in words(comments)]
        weighted += [(word, _COLUMN_WEIGHT) for column in table.columns for word in words(column.name)]
        weighted += [(word, _COLUMN_WEIGHT + (_NAME_WEIGHT - _COLUMN_WEIGHT) / len(name)) for word in name]
        for word, weight in weighted:
            self._postings.setdefault(word, {})[index] = weight

    def _link_foreign_keys(self, keys: Mapping[int, list[Key]]) -> None:
        index_by_oid = {table.oid: index for index, table in enumerate(self._tables)}
        for index, table in enumerate(self._tables):
            for key in keys[table.oid]:
                self._link([index, index_by_oid.get(key.target, index)])

    def _link_id_columns(self) -> None:
        """Take `users.id` and `user_id` in one schema to join, even without a foreign key."""
        tables_by_id = defaultdict(list)
        for index, table in enumerate(self._tables):
            for column in table.columns:
                name = words(column.name)
                if name == ["id"]:
                    name = [*words(table.name), "id"]
                if name and name[-1].endswith("id"):
                    tables_by_id[table.parent, "".join(name)].append(index)
        for indexes in tables_by_id.values():
            if len(indexes) <= _MOST_TABLES_SHARING_AN_ID:
                self._link(indexes)

    def _link(self, indexes: list[int]) -> None:
        for index in indexes:
            self._links[index].update(other for other in indexes if other != index)

    def select(self, question: str, count: int, preferred: Collection[int] = ()) -> list[Relation]:
        """Choose `count` tables, best first. Each choice raises the scores of the tables that join it.

        The tables whose oids are in `preferred` come before all others.
        """
        scores = self._scores(question)
        bonus = _JOIN_BONUS * max(scores, default=0)
        head_start = 2 * (max(scores, default=0) - min(scores, default=0)) + 1
        for index, table in enumerate(self._tables):
            if table.oid in preferred:
                scores[index] += head_start
        candidates = set(nlargest(max(count, _CANDIDATES), range(len(scores)), key=scores.__getitem__))
        chosen: list[int] = []
        while candidates and len(chosen) < count:
            best = max(sorted(candidates), key=scores.__getitem__)
            chosen.append(best)
            for neighbour in self._links[best]:
                scores[neighbour] += bonus / len(chosen)
            candidates = (candidates | self._links[best]).difference(chosen)
        return [self._tables[index] for index in chosen]

    def _scores(self, question: str) -> list[float]:
        """Score each table. A table also gains from matches elsewhere in its schema."""
        tables = self._tables
        scores = [0.0] * len(tables)
        schema_scores = defaultdict[int, float](float)
        for evidence in self._evidence(question):
            best = defaultdict[int, float](float)
            for index, score in evidence.items():
                scores[index] += score
                best[tables[index].parent] = max(best[tables[index].parent], score)
            for schema, score in best.items():
                schema_scores[schema] += score
        return [
            score + _SCHEMA_FACTOR * schema_scores[table.parent] for score, table in zip(scores, tables, strict=True)
        ]

    def _evidence(self, question: str) -> Iterator[dict[int, float]]:
        """Yield the tables' scores for each word of the question, and for its meaning. A rare word counts for more."""
        question_words = whole_words(question)[:_MOST_WORDS]
        similar = Similarities([], {})
        if self._semantic_index and question_words:
            similar = self._semantic_index.compare(question, list(dict.fromkeys(question_words)))
            yield {index: _MEANING_WEIGHT * max(similarity, 0) for index, similarity in enumerate(similar.of_tables)}
        synonyms = {stem(word): neighbours for word, neighbours in similar.of_words.items()}
        stems = words(question)[:_MOST_WORDS]
        compounds = [first + second for first, second in pairwise(stems) if first + second in self._postings]
        for word in dict.fromkeys(stems + compounds):
            matches = self._matches(word)
            rarity = self._rarity(matches)
            scores = {index: rarity * weight for index, weight in matches.items()}
            for synonym, similarity in synonyms.get(word, {}).items():
                postings = self._postings.get(stem(synonym), {})
                factor = _SYNONYM_FACTOR * similarity * min(rarity, self._rarity(postings))
                scores |= {index: max(factor * weight, scores.get(index, 0)) for index, weight in postings.items()}
            yield scores

    def _rarity(self, matches: Collection[int]) -> float:
        return log(1 + len(self._tables) / (len(matches) or 1))

    def _matches(self, word: str) -> dict[int, float]:
        """Return the weight of a word in each table that has it, whole or in part."""
        matches = dict(self._postings.get(word, {}))
        if len(word) < _SHORTEST_PART:
            return matches
        for known, postings in self._postings.items():
            if word in known or (len(known) >= _SHORTEST_PART and word.startswith(known)):
                matches |= {
                    index: max(_PARTIAL_MATCH_FACTOR * weight, matches.get(index, 0))
                    for index, weight in postings.items()
                }
        return matches


def _description(table: Relation) -> str:
    """A table in plain words, for an embedding model: `order lines: order id, unit price`."""
    columns = ", ".join(" ".join([*whole_words(column.name), *column.comment.split()]) for column in table.columns)
    return " ".join([*whole_words(table.name), *table.comment.split()]) + f": {columns}"
