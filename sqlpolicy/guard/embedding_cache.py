"""Keeps the vectors of a schema's texts in the user's cache folder, for later runs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sqlpolicy.extras import import_extra
from sqlpolicy.lint.cache.store import Entry, Store, open_store

_SAMPLE = "order lines: order id, unit price"
"""A name may come to stand for another model. The vector of this text shows whether it has."""
_TOLERANCE = 0.02
"""How far that vector may move, as a share of its length. An endpoint does not give exactly the same one each time."""


class EmbeddingCache:
    """Has an entry for each list of texts. It is encrypted with a digest of those texts, and holds only numbers."""

    def __init__(self, store: Store, model: str) -> None:
        self._store = store
        self._model = model

    def vectors(self, texts: Sequence[str], embed: Callable[[Sequence[str]], Any]) -> Any:
        """Return `embed(texts)`, or what it returned in an earlier run. Both are arrays of 32-bit floats."""
        numpy = import_extra("numpy", "embeddings", "choosing tables by embeddings")
        name = ("embeddings", self._model, *texts)
        content = ascii(texts).encode()
        (sample,) = embed([_SAMPLE])
        entry = self._store.load(name, content)
        if entry and len(entry.data) == sample.nbytes * (len(texts) + 1):
            stored = numpy.frombuffer(entry.data, numpy.float32).reshape(-1, len(sample))
            if numpy.linalg.norm(stored[0] - sample) <= _TOLERANCE * numpy.linalg.norm(sample):
                return stored[1:]
        vectors = embed(texts)
        self._store.save(name, content, Entry(sample.tobytes() + vectors.tobytes(), {}))
        return vectors


def open_cache(model: str) -> EmbeddingCache | None:
    """Return the cache for the model of this name, or None where `lint` would use none."""
    store = open_store([Path.cwd()])
    return EmbeddingCache(store, model) if store else None
