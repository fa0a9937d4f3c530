"""Compares a question with tables by meaning, with the vectors of an embedding model."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.extras import import_extra

if TYPE_CHECKING:
    from sqlpolicy.guard.embedding_cache import EmbeddingCache

Embed = Callable[[list[str]], Any]
"""Takes texts, and gives a vector for each: a list of lists of numbers, or an array."""

_BATCH = 32
_LONGEST_TEXT = 1000
_NEIGHBOURS = 4
_LEAST_SIMILARITY = 0.15


class Embedder:
    """Calls a model, and remembers the vectors of a schema's texts. Guards and threads may share it."""

    def __init__(self, embed: Embed, cache: "EmbeddingCache | None" = None) -> None:
        _numpy()
        self._cache = cache
        self._embed = embed
        self._known: dict[str, Any] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return Embedder, (self._embed, self._cache)

    def __call__(self, texts: Sequence[str]) -> Any:
        """Return an array with a row for each text, and remember nothing."""
        numpy = _numpy()
        rows: list[Any] = []
        for start in range(0, len(texts), _BATCH):
            batch = (text[:_LONGEST_TEXT] for text in texts[start : start + _BATCH])
            rows.extend(self._embed([text.encode("utf-8", "replace").decode() for text in batch]))
        if len(rows) != len(texts) or len(set(map(len, rows))) != 1:
            raise SqlPolicyError("the model for embeddings must give one vector for each text, all of one length")
        return numpy.array(rows, dtype=numpy.float32)

    def remembered(self, texts: Sequence[str]) -> Any:
        """Like a call, for texts that come again. Texts of like length go together, as a batch is padded."""
        with self._lock:  # Otherwise each of many first questions would have the whole schema embedded.
            if missing := sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text)):
                vectors = self._cache.vectors(missing, self) if self._cache else self(missing)
                self._known.update(zip(missing, vectors, strict=True))
        return _numpy().array([self._known[text] for text in texts])


class Similarities(NamedTuple):
    """How close a question is to a schema. Each figure is 1 for the same meaning, and near 0 for an unrelated one."""

    of_tables: list[float]
    of_words: dict[str, dict[str, float]]
    """For each word of the question, the schema's words that are closest to it."""


class SemanticIndex:
    """The vectors of a description of each table, and of each word that the tables use."""

    def __init__(self, embedder: Embedder, descriptions: Sequence[str], vocabulary: Sequence[str]) -> None:
        self._embedder = embedder
        self._vocabulary = vocabulary
        self._tables = _Space(embedder.remembered(descriptions))
        self._words = _Space(embedder.remembered(vocabulary or descriptions))

    def compare(self, question: str, question_words: Sequence[str]) -> Similarities:
        (whole,) = self._embedder([question])
        of_words = {}
        if question_words and self._vocabulary:
            for word, vector in zip(question_words, self._embedder(question_words), strict=True):
                similarities = self._words.similarities(vector)
                of_words[word] = {
                    self._vocabulary[index]: float(similarities[index])
                    for index in similarities.argsort(kind="stable")[-_NEIGHBOURS:]
                    if similarities[index] > _LEAST_SIMILARITY
                }
        return Similarities(self._tables.similarities(whole).tolist(), of_words)


class _Space:
    """Vectors of one kind of text.

    Models differ in how alike they find unrelated texts: the cosine may be 0.1 or 0.8. So a similarity is measured
    from the median of all, and the same weights serve every model.
    """

    def __init__(self, vectors: Any) -> None:
        self._vectors = _of_unit_length(vectors)

    def similarities(self, vector: Any) -> Any:
        if len(vector) != self._vectors.shape[1]:
            raise SqlPolicyError("the model for embeddings has changed the length of its vectors")
        cosines = self._vectors @ _of_unit_length(vector)
        median = _numpy().median(cosines)
        return (cosines - median) / max(1 - median, 1e-6)


def _of_unit_length(vectors: Any) -> Any:
    numpy = _numpy()
    finite = numpy.nan_to_num(vectors, posinf=0, neginf=0)
    return finite / numpy.maximum(numpy.linalg.norm(finite, axis=-1, keepdims=True), 1e-12)


def _numpy() -> Any:
    return import_extra("numpy", "embeddings", "choosing tables by embeddings")
