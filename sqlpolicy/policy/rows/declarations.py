"""Reads `context`, `rows` and `masks` from a policy, and combines them for a caller's roles."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import field

from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Column, Relation
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.policy.document import YamlMapping, YamlString
from sqlpolicy.policy.names import Matcher, object_name, single_name, unknown_name_error
from sqlpolicy.policy.rows.expressions import ExpressionChecker, PolicyExpression, read_expression
from sqlpolicy.policy.unknown_names import raise_or_skip
from sqlpolicy.records import Record
from sqlpolicy.sql.tree import Name
from sqlpolicy.wording import did_you_mean

_KINDS_WITH_ROWS = ("table", "foreign table", "materialized view")

Conditions = tuple[tuple[PolicyExpression, ...], ...]
"""Alternatives, one for each role of a caller. A row must meet every condition of at least one alternative."""


class RoleRows(Record):
    """One role's conditions and masks, by the oid of the table. A table's partitions and children have them too."""

    conditions: dict[int, tuple[PolicyExpression, ...]] = field(default_factory=dict)
    masks: dict[int, dict[int, PolicyExpression]] = field(default_factory=dict)
    """For each table, the mask of each column number."""

    def add(self, other: "RoleRows") -> None:
        """Narrow these rows by an ancestor's. Where both mask a column, this role's mask stays."""
        for table, conditions in other.conditions.items():
            self.conditions[table] = (*self.conditions.get(table, ()), *conditions)
        for table, masks in other.masks.items():
            self.masks[table] = {**masks, **self.masks.get(table, {})}

    def missing_on_parent(self, child: Relation, parent: Relation) -> PolicyExpression | None:
        """A condition or mask of the child that a use of its parent would not be subject to."""
        for condition in self.conditions.get(child.oid, ()):
            if all(condition.pieces != other.pieces for other in self.conditions.get(parent.oid, ())):
                return condition
        return self._missing_mask(child, parent)

    def missing_on_copy(self, table: Relation, copy: Relation) -> PolicyExpression | None:
        """Likewise for a table that shows the same rows. It may have other columns, so any condition on it will do."""
        if table.oid in self.conditions and copy.oid not in self.conditions:
            return self.conditions[table.oid][0]
        return self._missing_mask(table, copy)

    def _missing_mask(self, table: Relation, other: Relation) -> PolicyExpression | None:
        for number, mask in self.masks.get(table.oid, {}).items():
            column = other.by_name.get(table.by_number[number].name)
            if column and column.number not in self.masks.get(other.oid, ()):
                return mask
        return None


class RowsReader:
    """Reads the policy's `context`, and then each role's `rows` and `masks`."""

    def __init__(self, catalog: Catalog, section: YamlMapping | None, search_path: Name) -> None:
        """Without a `context` section, a condition may use any `:name`."""
        self._catalog = catalog
        self._checker = ExpressionChecker(catalog)
        self._known_names = None if section is None else list(section)
        self.context: dict[str, PolicyExpression] = {}
        """How the database reads each context value, where the policy says so."""
        for name, text in (section or {}).items():
            if not name.isidentifier():
                raise name.place.error(f"{name} cannot be written as :name; use letters, digits and underscores")
            if text is not None and text.lower() not in ("null", "~"):  # A policy's YAML reads every scalar as text.
                expression = self.context[str(name)] = read_expression(catalog.dialect, text, search_path)
                if expression.names:
                    raise text.place.error(f"an expression under context may not use :{expression.names[0]}")
                self._checker.check(expression, text, None)

    def read_role(self, matcher: Matcher, search_path: Name, body: YamlMapping) -> RoleRows:
        rows = RoleRows()
        for key, text in (body.get("rows") or {}).items():
            for table, condition in self._on_tables(self._tables(matcher, key), text, search_path):
                rows.conditions[table.oid] = (*rows.conditions.get(table.oid, ()), condition)
        for key, masks in (body.get("masks") or {}).items():
            tables = self._tables(matcher, key)
            for column_key, text in masks.items():
                name = single_name(self._catalog.dialect, column_key).name
                with_column = [table for table in tables if name in table.by_name]
                if tables and not with_column:
                    known = {self._catalog.dialect.quote(column) for table in tables for column in table.by_name}
                    raise_or_skip(unknown_name_error(column_key, f"{key} has no column {column_key}", known))
                for table, mask in self._on_tables(with_column, text, search_path):
                    rows.masks.setdefault(table.oid, {})[table.by_name[name].number] = mask
        return rows

    def _tables(self, matcher: Matcher, key: YamlString) -> list[Relation]:
        name = object_name(self._catalog.dialect, key)
        relations = matcher.objects(Relation, name)
        tables = [relation for relation in relations if relation.kind in _KINDS_WITH_ROWS]
        if not tables and relations and not name[-1].is_pattern:
            raise key.place.error(
                f"{key} is a {relations[0].kind}; conditions and masks are declared on tables, and hold behind views"
            )
        if not tables:
            message = f"{key} matches no table" if name[-1].is_pattern else f"unknown table {key}"
            raise_or_skip(unknown_name_error(key, message, matcher.known_names(Relation)))
        return tables

    def _on_tables(
        self, tables: Iterable[Relation], text: YamlString, search_path: Name
    ) -> Iterator[tuple[Relation, PolicyExpression]]:
        """Yield each table and each of its descendants once, with the expression checked against its columns."""
        expression = read_expression(self._catalog.dialect, text, search_path)
        for name in expression.names:
            if self._known_names is not None and name not in self._known_names:
                hint = did_you_mean(name, self._known_names) or "; add it under `context`"
                raise text.place.error(f"unknown context name :{name}{hint}")
        seen: set[int] = set()
        for table in tables:
            if table.oid in seen:
                continue
            on_table = replace(expression, table=table.oid)
            self._checker.check(on_table, text, table)
            family = [table]
            for member in family:
                if member.oid not in seen:
                    seen.add(member.oid)
                    family += self._catalog.children(member.oid)
                    yield member, on_table


class CallerRole(NamedTuple):
    """One of a caller's roles, after inheritance."""

    rows: RoleRows
    rights: Rights
    denied_columns: frozenset[tuple[int, int]]
    """The table and number of each masked column on which `deny` takes SELECT away."""


class RowRules:
    """The conditions and masks of one caller."""

    def __init__(self, catalog: Catalog, roles: Sequence[CallerRole], context: Mapping[str, PolicyExpression]) -> None:
        self._catalog = catalog
        self._roles = roles
        self.context = context
        """How the database reads each context value, where the policy says so."""
        self.tables = frozenset(table for role in roles for table in role.rows.conditions)
        """The oids of the tables on which any of the roles has a condition."""
        self.masked_tables = frozenset(table for role in roles for table in role.rows.masks)

    @property
    def all_conditions(self) -> Iterator[PolicyExpression]:
        return (
            condition
            for role in self._roles
            for conditions in role.rows.conditions.values()
            for condition in conditions
        )

    @property
    def names(self) -> frozenset[str]:
        """The context names that any condition or mask uses."""
        expressions: list[PolicyExpression] = []
        for role in self._roles:
            expressions += (condition for conditions in role.rows.conditions.values() for condition in conditions)
            expressions += (mask for masks in role.rows.masks.values() for mask in masks.values())
        return frozenset(name for expression in expressions for name in expression.names)

    def conditions(self, table: int, privilege: str) -> Conditions | None:
        """What a row must meet for the caller to use it with this privilege. None means that every row may be used.

        The roles that have the privilege count. If none has it, the table is reached through a view or a function,
        and then the roles that have a condition on it count.
        """
        if table not in self.tables:
            return None
        relation = self._catalog.existing(Relation, table)
        roles = [role for role in self._roles if may_use(role.rights, privilege, relation)]
        if any(table not in role.rows.conditions for role in roles):
            return None
        alternatives = (role.rows.conditions.get(table) for role in roles or self._roles)
        return tuple(dict.fromkeys(filter(None, alternatives)))

    def masks(self, table: int) -> dict[int, PolicyExpression]:
        """The mask of each column number. A column that one of the roles may read in full has none."""
        if table not in self.masked_tables:
            return {}
        relation = self._catalog.existing(Relation, table)
        masks: dict[int, PolicyExpression] = {}
        for role in reversed(self._roles):
            masks |= role.rows.masks.get(table, {})
        return {
            number: mask
            for number, mask in masks.items()
            if not any(role.rights.has_column("SELECT", relation, relation.by_number[number]) for role in self._roles)
        }

    def may_name_masked(self, relation: Relation, column: Column) -> bool:
        """Whether a statement may name a masked column, if the mask is then put in its place.

        That takes a role with the mask which may read some of the table, and which is not denied the column.
        """
        return any(
            column.number in role.rows.masks.get(relation.oid, ())
            and (relation.oid, column.number) not in role.denied_columns
            and may_use(role.rights, "SELECT", relation)
            for role in self._roles
        )


def may_use(rights: Rights, privilege: str, table: Relation) -> bool:
    """Whether a role has the privilege on the table, or on any column of it."""
    return rights.has(privilege, table) or bool(rights.granted_columns(privilege, table))


def ancestors(catalog: Catalog, table: Relation) -> list[Relation]:
    """The tables that this one inherits from or is a partition of, directly or not."""
    oids = list(table.parents)
    for oid in oids:
        oids += [parent for parent in catalog.existing(Relation, oid).parents if parent not in oids]
    return [catalog.existing(Relation, oid) for oid in oids]


def generated_from_masked(table: Relation, masked: Collection[int]) -> list[Column]:
    """The generated columns that have no mask, and would show something of a column that has one."""
    sources = [table.by_number[number] for number in masked if number in table.by_number]
    first = len(sources)
    generated = [column for column in table.columns if column.generated_from or (column.generated and column.default)]
    for source in sources:
        sources += [
            column
            for column in generated
            if column not in sources
            and (source.number in column.generated_from or (column.default and column.default.mentions(table, source)))
        ]
    return sources[first:]
