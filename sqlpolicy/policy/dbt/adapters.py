"""The parts of dbt's behaviour that depend on the warehouse, which dbt reaches through an adapter."""

from contextlib import suppress
from typing import Any

from sqlpolicy.policy.dbt.yaml_values import as_mapping
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.tree import Name

_TYPES = {"tsql": ("sqlserver",), "redshift": ("redshift", "postgres"), "databricks": ("databricks", "spark")}
_TYPE_NAMES = {
    "bigquery": {"string": "string", "text": "string", "float": "float64", "integer": "int64"},
    "databricks": {"string": "string"},
    "tsql": {"string": "varchar(8000)", "timestamp": "datetime2(6)", "boolean": "bit"},
    "mysql": {"string": "char"},
    "mariadb": {"string": "char"},
}


def adapter_types(dialect: Dialect) -> tuple[str, ...]:
    """Return the adapter's type, followed by the types whose macros it inherits."""
    return _TYPES.get(dialect.name, (dialect.name,))


def fold_name(dialect: Dialect, name: Name) -> Name:
    """Return a relation's name as the catalog stores it. dbt quotes such names, except in Snowflake."""
    return tuple(dialect.fold_table(part, quoted=dialect.name != "snowflake") for part in name)


def spell_name(dialect: Dialect, name: Name) -> str:
    """Return a relation's name as dbt writes it into SQL."""
    return dialect.spell(fold_name(dialect, name))


def fold_part(dialect: Dialect, part: str, *, quoted: bool) -> str:
    """Fold one part of a name. Where dbt adds no quotes, the project may have written its own."""
    if not quoted and part.startswith(tuple(quotes[0] for quotes in dialect.quotes)):
        with suppress(ValueError):
            return dialect.for_tables.parse(part)[-1]
    return dialect.fold_table(part, quoted=quoted)


def quoting(dialect: Dialect, *settings: Any) -> tuple[bool, ...]:
    """Return whether dbt quotes a database, a schema and an identifier, by its default and some `quoting` settings."""
    policy = dict.fromkeys(("database", "schema", "identifier"), dialect.name != "snowflake")
    for setting in settings:
        policy |= {
            part: bool(value) for part, value in as_mapping(setting).items() if part in policy and value is not None
        }
    return tuple(policy.values())


def type_name(dialect: Dialect, label: str) -> str:
    """dbt's `api.Column.translate_type`: the warehouse's name for a type such as `string`. Others stay as they are."""
    names = _TYPE_NAMES.get(dialect.name, {})
    return names.get(label.lower()) or ("text" if label.lower() == "string" else label)
