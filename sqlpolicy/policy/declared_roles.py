"""The roles that a policy file declares: their inheritance, and the line that decides each refusal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import field

from sqlpolicy.analysis.state import Settings
from sqlpolicy.catalog.acl import TEMPORARY
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.needs import AGGREGATE, OWN, Extent, Need
from sqlpolicy.catalog.objects import BOOTSTRAP, FIRST_USER_OID, NO_PARENT, Column, Object, Relation, Role, Schema
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.policy import defaults
from sqlpolicy.policy.document import Location, YamlMapping, YamlString
from sqlpolicy.policy.effective_grants import DeclaredRights, EffectiveGrants, Owners, effective_grants
from sqlpolicy.policy.entries import Entry, entries
from sqlpolicy.policy.names import Matcher, role_name, single_name, unknown_name_error
from sqlpolicy.policy.roles import DeniedLabel, Reason, Roles
from sqlpolicy.policy.rows.declarations import (
    CallerRole,
    RoleRows,
    RowRules,
    RowsReader,
    ancestors,
    generated_from_masked,
    may_use,
)
from sqlpolicy.policy.unknown_names import raise_or_skip
from sqlpolicy.policy.validation import as_list
from sqlpolicy.policy.yaml_text import scalar
from sqlpolicy.problems import NOWHERE
from sqlpolicy.records import Record
from sqlpolicy.sql.tree import Name
from sqlpolicy.wording import join_words

if TYPE_CHECKING:
    from sqlpolicy.policy.labels.annotations import Annotation
    from sqlpolicy.policy.labels.propagation import Labels

_ROW_PRIVILEGES = ("SELECT", AGGREGATE, "UPDATE", "DELETE")


class DeclaredRole(Record):
    """One role as the policy file has it, before inheritance."""

    key: YamlString
    search_path: Name
    grants: list[Entry]
    denials: list[Entry]
    parents: dict[str, YamlString] = field(default_factory=dict)
    predefined: list[Role] = field(default_factory=list)
    """The server's predefined roles that it inherits, such as pg_read_all_data."""
    has_own_path: bool = False
    """Whether the role sets `search_path` itself."""
    rows: RoleRows = field(default_factory=RoleRows)
    denied_labels: list[YamlString] = field(default_factory=list)


def search_path(catalog: Catalog, value: list[YamlString] | YamlString) -> Name:
    """Read a `search_path` of the policy. Each of its schemas must exist."""
    names = []
    for text in as_list(value):
        names.append(single_name(catalog.dialect.for_tables, text).name)
        if names[-1] != "$user" and not catalog.find(Schema, NO_PARENT, names[-1]):
            known = [catalog.dialect.quote(schema.name) for schema in catalog.all(Schema)]
            raise_or_skip(unknown_name_error(text, f"unknown schema {text}", known))
    return tuple(names)


def _column_numbers(entry: Entry) -> frozenset[int]:
    """The columns that an entry on a table covers."""
    assert isinstance(entry.target, Relation)
    return frozenset(entry.target.by_number) if entry.columns is None else entry.columns


class DeclaredRoles(Roles):
    """The `roles` and `context` sections of a policy. `path` is the policy's own search path, and may be empty."""

    def __init__(
        self,
        catalog: Catalog,
        section: YamlMapping,
        path: Name,
        context: YamlMapping | None = None,
        labels: YamlMapping | None = None,
        annotations: Callable[[], Iterable["Annotation"]] = tuple,
    ) -> None:
        """`annotations` gives dbt's `meta` and `tags`. It is called only if the policy names a label."""
        self.roles: dict[str, DeclaredRole] = {}
        super().__init__(catalog, self.roles)
        self.path = path
        self._effective: dict[str, EffectiveGrants] = {}
        self._by_target: dict[str, dict[tuple[str, int], tuple[list[Entry], list[Entry]]]] = {}
        rows_reader = RowsReader(catalog, context, path or defaults.search_path(catalog))
        self.context = rows_reader.context
        """How the database reads each context value, where the policy says so."""
        self.context_names = [str(name) for name in context or ()]
        for key, body in section.items():
            self._add_role(key, body or YamlMapping(), rows_reader)
        for role in self.roles.values():
            for text in as_list((section[role.key] or {}).get("inherits")):
                self._add_parent(role, text)
        self._refuse_cycles()
        self.labels = self._read_labels(labels, annotations)
        """None if the policy names no label."""
        self.denies_labels = self.labels is not None and any(role.denied_labels for role in self.roles.values())
        self._granted_rights: dict[str, Rights] = {}
        self._grants_aggregate = any(
            grant.privilege == AGGREGATE for role in self.roles.values() for grant in role.grants
        )
        self._aggregating_rights: dict[tuple[str, ...], Rights | None] = {}
        self._owners = Owners(self._sole_owners(), self._owners_rights, frozenset(self.roles))
        self._rights_by_owner: dict[int, Rights] = {}
        self._refuse_open_parents()
        self._refuse_open_copies()

    def _read_labels(
        self, section: YamlMapping | None, annotations: Callable[[], Iterable["Annotation"]]
    ) -> "Labels | None":
        denied = [label for role in self.roles.values() for label in role.denied_labels]
        if not section and not denied:
            return None
        from sqlpolicy.policy.labels.declarations import read_labels
        from sqlpolicy.policy.labels.propagation import Labels

        paths = self.search_paths()
        declared = read_labels(Matcher(self.catalog, paths[0]), section or YamlMapping(), denied, list(annotations()))
        return Labels(self.catalog, declared, paths)

    def labels_with_graph(self) -> "Labels":
        """The labels with their graph of lineage. There is such a graph even if the policy has no label."""
        from sqlpolicy.policy.labels.propagation import Labels

        return self.labels or Labels(self.catalog, {}, self.search_paths())

    def search_paths(self) -> list[Name]:
        """The policy's search path, and then each other one that a role has."""
        own_paths = (role.search_path for role in self.roles.values())
        return list(dict.fromkeys((self.path or defaults.search_path(self.catalog), *own_paths)))

    def _sole_owners(self) -> dict[int, int]:
        """The owner of each object that exactly one role is granted `own` on, by oid.

        An object that several roles are granted `own` on belongs to whichever of them is the caller.
        """
        claims: dict[int, set[int]] = {}
        for name, role in self.roles.items():
            for entry in role.grants:
                if entry.privilege == OWN and (owner := self.catalog.find(Role, NO_PARENT, name)):
                    claims.setdefault(entry.target.oid, set()).add(owner.oid)
        return {oid: roles.pop() for oid, roles in claims.items() if len(roles) == 1}

    def _owners_rights(self, oid: int) -> Rights:
        if oid not in self._rights_by_owner:
            self._rights_by_owner[oid] = self.settings([self.catalog.existing(Role, oid).name]).rights
        return self._rights_by_owner[oid]

    def _canonical_name(self, text: YamlString) -> str:
        """The key in `roles` that a name means. Outside PostgreSQL, names that differ only in case are one role."""
        name = role_name(self.catalog.dialect, text)
        if self.catalog.dialect.is_postgres:
            return name
        return self.find(name) or name

    def _add_role(self, key: YamlString, body: YamlMapping, rows_reader: RowsReader) -> None:
        name = self._canonical_name(key)
        if other := self.roles.get(name):
            raise key.place.error(
                f"duplicate role {key}; it is the same name as {other.key} on line {other.key.place.line}"
            )
        default_path = defaults.search_path(self.catalog, self.catalog.overloads(Role, NO_PARENT, name))
        path = search_path(self.catalog, body["search_path"]) if "search_path" in body else self.path
        role = self.roles[name] = DeclaredRole(key, path or default_path, [], [], has_own_path="search_path" in body)
        matcher = self.matcher(name)
        role.grants += entries(matcher, body.get("grants"))
        role.denials += entries(matcher, body.get("deny"))
        role.denied_labels += as_list(body.get("deny_labels"))
        role.rows = rows_reader.read_role(matcher, self._own_path(name), body)

    def _own_path(self, name: str) -> Name:
        return tuple(name if schema == "$user" else schema for schema in self.roles[name].search_path)

    def matcher(self, name: str) -> Matcher:
        """A matcher that looks names up along the role's search path."""
        return Matcher(self.catalog, self._own_path(name))

    def _add_parent(self, role: DeclaredRole, text: YamlString) -> None:
        name = self._canonical_name(text)
        predefined = self.catalog.find(Role, NO_PARENT, name)
        if name in self.roles:
            role.parents[name] = text
        elif predefined and BOOTSTRAP < predefined.oid < FIRST_USER_OID and name != "pg_database_owner":
            role.predefined.append(predefined)
        else:
            raise unknown_name_error(text, f"unknown role {text}", [known.key for known in self.roles.values()])

    def _refuse_cycles(self) -> None:
        """Raise if a role inherits from itself. The search keeps its own stack, because a chain may be long."""
        done: set[str] = set()
        for start in self.roles:
            # The roles from `start` to the current one, each with the parents that it has yet to visit.
            stack = {start: iter(self.roles[start].parents.items())}
            while stack:
                name = next(reversed(stack))
                parent, text = next(stack[name], ("", None))
                if text is None:
                    done.add(stack.popitem()[0])
                elif parent in stack:
                    cycle = [*list(stack)[list(stack).index(parent) :], parent]
                    raise text.place.error(f"inheritance cycle: {' -> '.join(cycle)}")
                elif parent not in done:
                    stack[parent] = iter(self.roles[parent].parents.items())

    def with_ancestors(self, names: Sequence[str]) -> list[str]:
        """The roles and all that they inherit from, nearest first."""
        ancestry = list(names)
        seen = set(names)
        for name in ancestry:
            new_parents = [parent for parent in self.roles[name].parents if parent not in seen]
            ancestry += new_parents
            seen.update(new_parents)
        return ancestry

    def _effective_grants(self, name: str) -> EffectiveGrants:
        if name not in self._effective:
            self._effective[name] = self._grants_less(
                name, lambda role: chain(self._denials(role), self._labels_as_denials(role))
            )
        return self._effective[name]

    def _grants_less(self, name: str, denials: Callable[[DeclaredRole], Iterable[Entry]]) -> EffectiveGrants:
        """The grants of a role and its ancestors, less the `denials` of each of them."""
        roles = [self.roles[ancestor] for ancestor in self.with_ancestors([name])]
        return effective_grants(
            self.catalog,
            (entry for role in roles for entry in role.grants),
            (entry for role in roles for entry in denials(role)),
            [predefined for role in roles for predefined in role.predefined],
        )

    def _labels_as_denials(self, role: DeclaredRole) -> Iterator[Entry]:
        for label in role.denied_labels:
            if self.labels and label in self.labels.declared:
                yield from self.labels.denials(label, label.place)

    def denied_labels(self, name: str) -> dict[str, tuple[str, Location]]:
        """Each label that the role is denied, with the nearest role that denies it, and where."""
        denied: dict[str, tuple[str, Location]] = {}
        for ancestor in self.with_ancestors([name]):
            for label in self.roles[ancestor].denied_labels:
                if self.labels and label in self.labels.declared:
                    denied.setdefault(str(label), (ancestor, label.place))
        return denied

    def granted_rights(self, name: str) -> Rights:
        """What the role could read by its `grants` and `deny` alone, were it not for labels and masks."""
        if name not in self._granted_rights:
            grants = self._grants_less(name, attrgetter("denials")).with_aggregate_as_select()
            self._granted_rights[name] = DeclaredRights(self.catalog, [grants], self._catalog_roles([name]), [name])
        return self._granted_rights[name]

    def denied_label(self, names: Sequence[str], need: Need) -> DeniedLabel | None:
        if not self.labels:
            return None
        for name in filter(self.roles.__contains__, names):
            for label, (role, place) in self.denied_labels(name).items():
                path = self.labels.path_to_need(label, need)
                if path and (self.granted_rights(name).meets(need) or self._has_mask(name, need)):
                    return DeniedLabel(label, path, role, place)
        return None

    def _has_mask(self, name: str, need: Need) -> bool:
        masks = (self.roles[role].rows.masks.get(need.target.oid, ()) for role in self.with_ancestors([name]))
        return isinstance(need.column, Column) and need.column.number in chain.from_iterable(masks)

    def _denials(self, role: DeclaredRole) -> Iterator[Entry]:
        """The role's own denials and masks. Denying SELECT denies `aggregate` too, except where this role grants it."""
        own_aggregates = [grant for grant in role.grants if grant.privilege == AGGREGATE]
        for denial in (*role.denials, *self._masks_as_denials(role)):
            yield denial
            if self._grants_aggregate and denial.privilege == "SELECT" and isinstance(denial.target, Relation):
                kept = (_column_numbers(grant) for grant in own_aggregates if grant.target.oid == denial.target.oid)
                yield denial._replace(privilege=AGGREGATE, columns=_column_numbers(denial).difference(*kept))

    def _masks_as_denials(self, role: DeclaredRole) -> Iterator[Entry]:
        """A masked column cannot be read as it is, whatever the role is granted. Nor can one generated from it."""
        for oid, masks in role.rows.masks.items():
            table = self.catalog.existing(Relation, oid)
            for number, mask in masks.items():
                generated = (column.number for column in generated_from_masked(table, [number]))
                yield Entry("SELECT", table, frozenset((number, *generated)), mask.place)

    def row_rules(self, names: Sequence[str]) -> RowRules | None:
        own_rows = (self.roles[name].rows for name in self.with_ancestors(names))
        if not any(rows.conditions or rows.masks for rows in own_rows):
            return None
        return RowRules(self.catalog, [self._caller_role(name) for name in names], self.context)

    def _caller_role(self, name: str) -> CallerRole:
        ancestry = [self.roles[ancestor] for ancestor in self.with_ancestors([name])]
        rows = RoleRows()
        for role in ancestry:
            rows.add(role.rows)
        denied_columns = frozenset(
            (denial.target.oid, number)
            for role in ancestry
            for denial in chain(role.denials, self._labels_as_denials(role))
            if denial.privilege == "SELECT"
            for number in rows.masks.get(denial.target.oid, ())
            if denial.columns is None or number in denial.columns
        )
        return CallerRole(rows, self.settings([name]).rights, denied_columns)

    def _refuse_open_parents(self) -> None:
        """Raise if a role could get around a child table's condition or mask by using the parent table."""
        children = {
            table: self.catalog.existing(Relation, table)
            for role in self.roles.values()
            for table in (*role.rows.conditions, *role.rows.masks)
        }
        children = {oid: table for oid, table in children.items() if table.parents}
        for name in self.roles if children else ():
            role = self._caller_role(name)
            for child in children.values():
                for parent in ancestors(self.catalog, child):
                    missing = role.rows.missing_on_parent(child, parent)
                    if missing and any(may_use(role.rights, privilege, parent) for privilege in _ROW_PRIVILEGES):
                        raise missing.place.error(
                            f"{name} may use {self.catalog.describe(parent)}, whose rows include those of "
                            f"{self.catalog.spell(child)}; declare this on {self.catalog.spell(parent)}"
                        )

    def _refuse_open_copies(self) -> None:
        """Raise if a role could get around a condition or a mask by using a table that shows the same rows."""
        catalog = self.catalog
        if not any(role.rows.conditions or role.rows.masks for role in self.roles.values()):
            return
        for copy in (table for table in catalog.all(Relation) if table.shows):
            originals = [table for table in catalog.all(Relation) if table.name in copy.shows]
            entries = [copy]
            for entry in entries:
                entries += [view for view in catalog.dependents(Relation, entry.oid) if view not in entries]
            for name, original in product(self.roles, originals):
                role = self._caller_role(name)
                missing = role.rows.missing_on_copy(original, copy)
                if missing and any(may_use(role.rights, *use) for use in product(_ROW_PRIVILEGES, entries)):
                    raise missing.place.error(
                        f"{name} may use {catalog.spell(copy)}, which shows the rows of {catalog.spell(original)}; "
                        f"declare this on {catalog.spell(copy)} too, or do not grant it"
                    )

    def settings(self, names: Sequence[str]) -> Settings:
        catalog_roles = self._catalog_roles(names)
        rights = DeclaredRights(
            self.catalog, [self._effective_grants(name) for name in names], catalog_roles, names, self._owners
        )
        path = defaults.common_value([self.roles[name].search_path for name in names])
        callers_roles = [role for role in catalog_roles if role.name in names]
        return defaults.initial_settings(rights, callers_roles, path or self.path or defaults.search_path(self.catalog))

    def aggregating_rights(self, names: Sequence[str]) -> Rights | None:
        if not self._grants_aggregate:
            return None
        key = tuple(names)
        if key not in self._aggregating_rights:
            grants = [self._effective_grants(name) for name in names]
            widened = [role_grants.with_aggregate_as_select() for role_grants in grants]
            rights = DeclaredRights(self.catalog, widened, self._catalog_roles(names), names, self._owners)
            self._aggregating_rights[key] = None if widened == grants else rights
        return self._aggregating_rights[key]

    def _catalog_roles(self, names: Sequence[str]) -> list[Role]:
        """The schema's roles that have the names of these roles and of their ancestors."""
        return list(filter(None, (self.catalog.find(Role, NO_PARENT, name) for name in self.with_ancestors(names))))

    def is_declared(self) -> bool:
        return True

    def _entries_for(self, names: Sequence[str], need: Need) -> Iterator[tuple[str, list[Entry], list[Entry]]]:
        """Yield each role and ancestor, with its own grants and denials of the need's privilege and object."""
        for name in self.with_ancestors(names):
            if name not in self._by_target:
                index: dict[tuple[str, int], tuple[list[Entry], list[Entry]]] = {}
                for grant in self.roles[name].grants:
                    index.setdefault((grant.privilege, grant.target.oid), ([], []))[0].append(grant)
                for denial in self.roles[name].denials:
                    index.setdefault((denial.privilege, denial.target.oid), ([], []))[1].append(denial)
                self._by_target[name] = index
            yield name, *self._by_target[name].get((need.privilege, need.target.oid), ([], []))

    def granted(self, name: str, privilege: str, target: Object) -> bool:
        """Whether a line of the role itself, and not of an ancestor, grants the privilege."""
        _, grants, _ = next(self._entries_for([name], Need(privilege, target, NOWHERE)))
        return bool(grants)

    def granted_only_by_pattern(self, name: str, privilege: str, target: Object) -> bool:
        """Whether the role has the privilege from lines such as `public.*`, and from none that names the object."""
        lines = self._entries_for([name], Need(privilege, target, NOWHERE))
        return {entry.is_pattern for _, grants, _ in lines for entry in grants} == {True}

    def granting_entry(self, names: Sequence[str], need: Need) -> tuple[str, Entry] | None:
        """The nearest role and line that give the privilege."""
        for name, grants, _ in self._entries_for(names, need):
            for entry in grants:
                if entry.columns is None or not isinstance(need.column, Column) or need.column.number in entry.columns:
                    return name, entry
        return None

    def reason(self, names: Sequence[str], needs: Sequence[Need]) -> Reason:
        """Point at a denial if one applies, or else at a grant of too few columns, or else at the role."""
        need = needs[0]
        if denied_label := self.denied_label(names, need):
            return denied_label.reason(with_path=True)
        privilege = "CREATE" if need.privilege == TEMPORARY else need.privilege
        target = self.matcher(names[0]).spell(need.target)
        has_no_name = isinstance(need.target, Schema) and not need.target.name
        if has_no_name:
            target = self.catalog.describe(need.target)
        quote = self.catalog.dialect.quote
        columns = {
            missing.column.number: quote(missing.column.name) for missing in needs if isinstance(missing.column, Column)
        }
        entries_by_role = list(self._entries_for(names, need))
        for name, _, denials in entries_by_role:
            for entry in denials:
                if not entry.columns or need.column is Extent.OBJECT or not entry.columns.isdisjoint(columns):
                    denied = f"{self._column_names(entry)} of {target}" if entry.columns else target
                    return Reason(f"{name} is denied {privilege} on {denied}", "take it out of that deny", entry.place)
        if privilege == "SELECT" and (masked := self._mask_reason(names, need.target, target, columns)):
            return masked
        aggregated = self.granting_entry(names, replace(need, privilege=AGGREGATE)) if privilege == "SELECT" else None
        if aggregated:
            name, entry = aggregated
            what = f"{self._column_names(entry)} of {target}" if entry.columns else target
            text = f"{name} may only aggregate {what}, and only in SQL that the guard checks"
            return Reason(text, "grant select in place of aggregate", entry.place)
        for name, grants, _ in entries_by_role:
            for entry in grants:
                if entry.columns:
                    fix = "grant all of the table"
                    if columns:
                        fix = f"add {join_words(list(columns.values()))} to that list"
                    return Reason(
                        f"{name} is granted {privilege} only on {self._column_names(entry)}", fix, entry.place
                    )
        keyword = privilege.lower()
        value = f"{{{keyword}: [{', '.join(map(scalar, columns.values()))}]}}" if columns else f"[{keyword}]"
        place = self.roles[names[0]].key.place
        fix = f"add `{scalar(target)}: {value}` to the role's grants"
        if has_no_name:
            fix = f"set `database: NAME` in the policy, and add `NAME: {value}` to the role's grants"
        return Reason(f"{names[0]} has no grant of {privilege} on {target}", fix, place)

    def _mask_reason(self, names: Sequence[str], table: Object, spelt: str, columns: dict[int, str]) -> Reason | None:
        """The mask that takes one of the columns away. `columns` has the name of each column by its number."""
        ancestry = self.with_ancestors(names)
        for name in ancestry:
            for number, mask in self.roles[name].rows.masks.get(table.oid, {}).items():
                if number in columns:
                    fix = "run the query through `Guard.confine`, which applies the mask"
                    return Reason(f"{name} sees {columns[number]} of {spelt} only through a mask", fix, mask.place)
        for name in ancestry:
            for entry in self._masks_as_denials(self.roles[name]):
                if entry.target.oid == table.oid and (generated := columns.keys() & (entry.columns or ())):
                    text = f"{columns[min(generated)]} of {spelt} is generated from a column that is masked for {name}"
                    return Reason(text, "give it a mask too", entry.place)
        return None

    def _column_names(self, entry: Entry) -> str:
        assert isinstance(entry.target, Relation)
        names = (entry.target.by_number[number].name for number in sorted(entry.columns or ()))
        return join_words([self.catalog.dialect.quote(name) for name in names])
