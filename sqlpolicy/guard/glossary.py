"""The part of the policy's glossary that one caller may know, and its lines for a prompt."""

from collections.abc import Iterator

from sqlpolicy.catalog.objects import Relation
from sqlpolicy.guard import prompt
from sqlpolicy.guard.hidden import HiddenNames
from sqlpolicy.guard.words import term_words
from sqlpolicy.policy.checker import Caller
from sqlpolicy.policy.glossary import GlossaryEntry, Reference
from sqlpolicy.wording import printable

_MOST_ENTRIES_FOR_A_QUESTION = 20


class Glossary:
    """The entries that name nothing which is hidden from the caller."""

    def __init__(self, real: Caller, visible: Caller) -> None:
        self._visible = visible
        self._entries: list[GlossaryEntry] = []
        self._phrases: dict[GlossaryEntry, list[str]] = {}
        """For each entry, the stems of its term and of each synonym, with a space around every stem."""
        if not real.roles.glossary:
            return
        hidden = HiddenNames(real.catalog, visible.catalog)
        for entry in real.roles.glossary:
            references = tuple(filter(self._is_visible, entry.references))
            # A definition is about all of the entry's references. Without one, each reference stands for itself.
            if references != entry.references and (entry.definition or not references):
                continue
            if hidden.occur_in(entry.term) or hidden.occur_in(entry.definition):
                continue
            synonyms = tuple(synonym for synonym in entry.synonyms if not hidden.occur_in(synonym))
            shown = entry._replace(synonyms=synonyms, references=references)
            self._entries.append(shown)
            self._phrases[shown] = [_spaced_stems(phrase) for phrase in (entry.term, *synonyms) if term_words(phrase)]

    def _is_visible(self, reference: Reference) -> bool:
        table = self._visible.catalog.get(Relation, reference.table)
        return table is not None and (not reference.column or reference.column in table.by_name)

    def mentioned_in(self, question: str) -> list[GlossaryEntry]:
        stems = _spaced_stems(question) if self._entries else ""
        return [entry for entry in self._entries if any(phrase in stems for phrase in self._phrases[entry])]

    def tables_for(self, question: str, most: int) -> set[int]:
        """The oids of the tables of the terms in a question. A term with more than `most` singles none out."""
        by_entry = ({reference.table for reference in entry.references} for entry in self.mentioned_in(question))
        return {oid for oids in by_entry if len(oids) <= most for oid in oids}

    def lines(self, shown: list[Relation], question: str | None) -> Iterator[str]:
        """Yield a SQL comment for each entry that the question mentions, and for those whose tables are all shown."""
        oids = {table.oid for table in shown}
        fitting = (entry for entry in self._entries if all(reference.table in oids for reference in entry.references))
        entries = list(dict.fromkeys([*self.mentioned_in(question or ""), *fitting]))
        for entry in entries[:_MOST_ENTRIES_FOR_A_QUESTION] if question else entries:
            text = ", ".join((entry.term, *entry.synonyms)) + f": {entry.definition}"
            if references := [self._spell(reference) for reference in entry.references if reference.table in oids]:
                text += f" (see {', '.join(references)})"
            if references or entry.definition or entry.synonyms:
                yield f"-- {printable(' '.join(text.split()))}\n"

    def _spell(self, reference: Reference) -> str:
        catalog = self._visible.catalog
        table = prompt.table_name(self._visible, catalog.existing(Relation, reference.table))
        return f"{table}.{catalog.dialect.quote(reference.column)}" if reference.column else table


def _spaced_stems(text: str) -> str:
    return f" {' '.join(term_words(text))} "
