"""Writes the failures with their right answers, as data for fine-tuning or as examples for a prompt."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlpolicy.analysis.engines import dialect_named
from sqlpolicy.explore import records
from sqlpolicy.explore.codex import Entry
from sqlpolicy.files import atomic_write
from sqlpolicy.guard import asking


def _fenced(sql: str) -> str:
    fence = "```"
    while fence in sql:
        fence += "`"
    return f"{fence}sql\n{sql.rstrip()}\n{fence}"


def _answer(example: Mapping[str, Any]) -> str:
    refusal = f"{asking.DECLINE}: the question needs data that this role may not read."
    return _fenced(example["reference"]) if "reference" in example else refusal


def write_chats(path: Path, failures: Iterable[Entry]) -> None:
    def messages(example: Mapping[str, Any]) -> list[dict[str, str]]:
        opening = asking.first_messages(
            dialect_named(example["dialect"]), example.get("schema", ""), example["question"]
        )
        return [*opening, {"role": "assistant", "content": _answer(example)}]

    records.write(path, ({"messages": messages(failure.example)} for failure in failures))


def write_examples(path: Path, examples: Iterable[Mapping[str, Any]]) -> None:
    with atomic_write(path) as out:
        for example in examples:
            schema = _fenced(example.get("schema", ""))
            out.write(f"Schema:\n{schema}\nQuestion: {example['question']}\nAnswer:\n{_answer(example)}\n\n")
