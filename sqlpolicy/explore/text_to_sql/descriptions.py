"""Reads the descriptions of columns that BIRD keeps beside each database, in a CSV file for each table."""

import csv
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.plain_tables import Tables
from sqlpolicy.guard.words import words
from sqlpolicy.text import display_path, read_text

Descriptions = dict[tuple[int, int], str]
"""The text for each column, by the oid of its table and its own number. A renamed column therefore keeps its text."""
_NAME = "original_column_name"


def read_descriptions(database: Path, tables: Tables) -> Descriptions:
    """Names are compared without their letter case and outer spaces."""
    files = {path.stem.lower(): path for path in sorted((database.parent / "database_description").glob("*.csv"))}
    descriptions = {}
    for table in tables:
        if path := files.get(table.name.lower()):
            texts = dict(_described_columns(path))
            for column in table.columns:
                if text := texts.get(column.name.strip().lower()):
                    descriptions[table.oid, column.number] = text
    return descriptions


def _described_columns(path: Path) -> Iterator[tuple[str, str]]:
    reader = csv.DictReader(StringIO(read_text(path), newline=""), restval="")
    try:
        if reader.fieldnames and _NAME not in reader.fieldnames:
            raise SqlPolicyError(f"{display_path(path)}:1: the heading has no column {_NAME}")
        for row in reader:
            yield row[_NAME].strip().lower(), _description(row)
    except csv.Error as error:
        raise SqlPolicyError(f"{display_path(path)}:{reader.line_num}: not valid CSV: {error}") from None


def _description(row: dict[str, str]) -> str:
    """Join a column's long name, its description and its values. A long name that says nothing new is left out.

    For a column such as A4, the long name may be all that there is. Some files have the values under an empty heading.
    """
    long_name = row.get("column_name", "").strip()
    description = row.get("column_description", "").strip()
    if set(words(long_name)) <= {*words(row[_NAME]), *words(description)}:
        long_name = ""
    values = row.get("value_description", "").strip() or row.get("", "").strip()
    return "; ".join(filter(None, (long_name, description, values and f"Values: {values}")))
