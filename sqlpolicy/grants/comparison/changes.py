"""Works out which role gains or loses which access between two versions of a policy and its schema.

A role is compared twice: with the privileges that the policy gives it, and with those that the schema's own GRANTs give
it. Either may be what a database has. A loss is a gain with the two sides swapped.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from sqlpolicy.catalog.acl import OWNER, PUBLIC, TEMPORARY
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import Object, Relation, Role, Routine, RowPolicy, Schema
from sqlpolicy.grants import indirect
from sqlpolicy.grants.access import Coverage, Permission, Securable, in_order, minus
from sqlpolicy.grants.actual_grants import DIALECTS_WITH_GRANTS, changed_builtins
from sqlpolicy.grants.comparison.code import compare_code
from sqlpolicy.grants.comparison.counterparts import Counterparts, Version
from sqlpolicy.grants.comparison.declared import declared_changes
from sqlpolicy.grants.comparison.event_triggers import event_trigger_changes
from sqlpolicy.grants.comparison.labels import LabelComparison
from sqlpolicy.grants.comparison.pairing import Pairing
from sqlpolicy.grants.comparison.platform_triggers import platform_trigger_changes
from sqlpolicy.grants.comparison.privileges import Explain, generated_changes, indirect_changes, privilege_changes
from sqlpolicy.grants.comparison.reactions import reaction_changes
from sqlpolicy.grants.comparison.records import Actor, Change, described_change, privilege_change
from sqlpolicy.grants.comparison.roles import role_change, role_changes
from sqlpolicy.grants.comparison.rows import row_changes
from sqlpolicy.grants.comparison.unfollowed import scripts_of, unfollowed_changes
from sqlpolicy.grants.dbt_grants import access_by_dbt
from sqlpolicy.grants.policy_access import PolicyAccess, mentioned_builtins
from sqlpolicy.grants.schema_access import SchemaAccess, can_name, has_no_rows
from sqlpolicy.policy.migrations.supabase_api import API_ROLES
from sqlpolicy.policy.policy_file import PolicyFile

_HARMLESS_LANGUAGES = ("sql", "plpgsql")


class _Side:
    """One version of a policy and its schema."""

    def __init__(self, policy: PolicyFile, builtins: Sequence[Securable]) -> None:
        self.policy = policy
        self.declared = PolicyAccess(policy, builtins)
        self._builtins = builtins
        self.declared_actor = cache(self._declared_actor)
        self.schema_actors = cache(self._schema_actors)

    @cached_property
    def schema(self) -> SchemaAccess:
        return SchemaAccess(self.policy, self._builtins)

    def _declared_actor(self, role: str) -> Actor | None:
        declared = self.declared
        if role not in declared.roles.roles:
            return None
        objects, rights = declared.inventory.objects, declared.rights(role)
        access = {
            (securable, privilege): coverage
            for (securable, privilege), coverage in declared.access(role).items()
            if securable.kind != "function" or can_name(rights, objects[securable])
        }
        return Actor(
            Version(declared.catalog, self.policy.changes), declared.inventory, self.policy.checker.caller(role), access
        )

    def _schema_actors(self, role: str) -> list[Actor]:
        """Return the role, and each role that it can become."""
        schema = self.schema
        version = Version(schema.catalog, schema.changes)
        names = schema.acting_roles(role)
        return [Actor(version, schema.inventory, schema.caller(name), schema.effective_access(name)) for name in names]


def changes(old: PolicyFile | None, new: PolicyFile | None, stale: Collection[str] = ()) -> Iterator[Change]:
    """Yield the gains and losses of each role. A side is None if the policy does not exist there.

    `stale` has the keys and conditions of the new policy that name something which its schema has lost.
    """
    policies = [policy for policy in (old, new) if policy]
    builtins = [securable for policy in policies for securable in mentioned_builtins(policy)]
    builtins += (securable for policy in policies for securable in changed_builtins(policy.checker.roles.catalog))
    before, after = (_Side(policy, builtins) if policy else None for policy in (old, new))
    comparer = _Comparer(stale, compares_schemas=bool(old and new and _schemas_differ(old, new)))
    sides = [side for side in (after, before) if side]
    names = dict.fromkeys(name for side in sides for name in side.declared.roles.roles)
    if any(side.policy.build.supabase_api for side in sides):
        names.update(dict.fromkeys(API_ROLES))
    for name in names:
        for direction, side, other in (("gain", after, before), ("loss", before, after)):
            found: dict[str, Change] = {}
            for change in comparer.only_in(name, side, other, is_gain=direction == "gain") if side else ():
                if direction == "gain" or not change.undecided:
                    found.setdefault(change.text, replace(change, role=name, change=direction))
            yield from found.values()
    if old and new and comparer.compares_schemas:
        yield from unfollowed_changes(old, new)
        yield from event_trigger_changes(old, new)


def _schemas_differ(old: PolicyFile, new: PolicyFile) -> bool:
    def content(policy: PolicyFile) -> object:
        gaps = [gap.message for gap in policy.gaps]
        migrations = policy.build.scripts.migrations
        listed = [(table.name, table.columns) for migration in migrations for table in migration.tables]
        return [script.text for script in scripts_of(policy)], listed, gaps, policy.build.supabase_api

    return content(old) != content(new)


class _Comparer:
    def __init__(self, stale: Collection[str], *, compares_schemas: bool) -> None:
        self._stale = stale
        self.compares_schemas = compares_schemas
        self._counterparts: dict[tuple[Catalog, Catalog], Counterparts] = {}
        self._labels = cache(_label_comparison)

    def _pair(self, side: Actor, other: Actor) -> Pairing:
        for first, second in ((side, other), (other, side)):
            if (first.catalog, second.catalog) not in self._counterparts:
                self._counterparts[first.catalog, second.catalog] = Counterparts(first.version, second.version)
        return Pairing(
            side,
            other,
            self._counterparts[side.catalog, other.catalog],
            self._counterparts[other.catalog, side.catalog],
        )

    def only_in(self, role: str, side: _Side, other: _Side | None, *, is_gain: bool) -> Iterator[Change]:
        """Yield what the role has in `side` and lacks in `other`."""
        if actor := side.declared_actor(role):
            other_actor = other and other.declared_actor(role)
            pairings = [self._pair(actor, other_actor)] if other_actor else []
            explain = partial(_explain_declared, role, side, other, pairings, is_gain)
            yield from _access_changes(actor, pairings, explain, is_gain=is_gain)
            pairing = pairings[0] if pairings else None
            yield from declared_changes(
                role, side.declared, other.declared if other else None, pairing, self._stale, is_gain=is_gain
            )
            if labels := self._labels(side, other):
                yield from labels.by_policy(role, is_gain=is_gain)
        if side.policy.dbt_models:
            yield from self._by_dbt(role, side, other)
        if other and self.compares_schemas and side.policy.empty.dialect.name in DIALECTS_WITH_GRANTS:
            yield from self._in_schema(role, side, other, is_gain=is_gain)

    def _by_dbt(self, role: str, side: _Side, other: _Side | None) -> Iterator[Change]:
        """Yield what dbt's own grants give the role on only this side."""
        access = access_by_dbt(side.declared, role)
        other_access = access_by_dbt(other.declared, role) if other else {}
        for securable, privilege, coverage in in_order(minus(access, other_access)):
            yield privilege_change(side.declared.inventory, (securable, privilege), coverage, cause="granted by dbt")
        if access and other and (labels := self._labels(side, other)):
            yield from labels.by_schema([access], [other_access])

    def _in_schema(self, role: str, side: _Side, other: _Side, *, is_gain: bool) -> Iterator[Change]:
        actors, others = side.schema_actors(role), other.schema_actors(role)
        if any(actor.rights.superuser for actor in others):
            return
        if any(actor.rights.superuser for actor in actors):
            yield role_change("SUPERUSER", "every privilege, as a superuser")
            return
        for actor in actors:
            # The role that it corresponds to comes first, since causes are worded by comparing with that one.
            pairings = [
                self._pair(actor, old) for old in sorted(others, key=lambda old: old.rights.name != actor.rights.name)
            ]
            found = [
                *_access_changes(actor, pairings, partial(_explain_granted, actor, pairings, is_gain), is_gain=is_gain)
            ]
            found += role_changes(pairings[0]) if pairings else ()
            if pairings and is_gain and role == "authenticated" and actor.catalog.database.platform_oids:
                found += platform_trigger_changes(pairings[0])
            becoming = f"as {actor.rights.name}, after SET ROLE"
            yield from (change if actor is actors[0] else replace(change, cause=becoming) for change in found)
        if labels := self._labels(side, other):
            yield from labels.by_schema([actor.access for actor in actors], [old.access for old in others])
        api, other_api = side.policy.build.supabase_api, other.policy.build.supabase_api
        for schema in side.schema.catalog.all(Schema) if api and other_api and role in API_ROLES and actors else ():
            assert api and other_api
            if api.exposes(schema.name) and not other_api.exposes(schema.name) and actors[0].has("USAGE", schema):
                text = f"the use of {actors[0].catalog.describe(schema)} through the Data API"
                yield described_change(actors[0], schema, "USAGE", text, "config.toml")


def _label_comparison(side: _Side, other: _Side | None) -> LabelComparison | None:
    """None if neither side has a label."""
    if side.declared.roles.labels or (other and other.declared.roles.labels):
        return LabelComparison(side.declared, other.declared if other else None)
    return None


def _access_changes(actor: Actor, pairings: Sequence[Pairing], explain: Explain, *, is_gain: bool) -> Iterator[Change]:
    yield from privilege_changes(actor, pairings, explain)
    code = list(compare_code(actor, pairings))
    settled = {
        db_object.oid
        for db_object, privilege, findings in code
        if privilege in ("SELECT", "EXECUTE") and not findings and _was_readable(pairings, db_object)
    }
    reached = list(indirect_changes(actor, pairings, settled))
    yield from reached
    yield from generated_changes(actor, pairings)
    yield from row_changes(actor, pairings, is_gain=is_gain)
    named = {change.through for change in reached}
    for db_object, _, findings in code:
        # The columns that it reaches say more than that its outputs differ.
        yield from (
            change for change, is_output in findings if not (is_output and actor.catalog.describe(db_object) in named)
        )
    if is_gain:
        yield from reaction_changes(actor, pairings)
        compared = {db_object.oid for db_object, _, _ in code}
        for routine in indirect.opaque_routines(actor.caller):
            if routine.oid not in compared and actor.has("EXECUTE", routine):
                text = f"whatever {actor.catalog.describe(routine)} reaches, which cannot be analysed"
                yield described_change(actor, routine, "EXECUTE", text, undecided=True)


def _was_readable(pairings: Sequence[Pairing], db_object: Object) -> bool:
    """Whether a view or routine gave anything on the other side, where its owner may have lacked a privilege."""
    counterparts = ((pairing, pairing.forward.oid(db_object.oid)) for pairing in pairings)
    return any(oid in pairing.other.indirect_access for pairing, oid in counterparts)


def _noun(securable: Securable, db_object: Object) -> str:
    return db_object.noun if securable.kind == "table" else securable.kind


def _age(
    pairings: Sequence[Pairing], actor: Actor, permission: Permission, coverage: Coverage, is_gain: bool
) -> str | None:
    """Say so if the object or the columns exist on only this side."""
    db_object = actor.inventory.objects.get(permission[0])
    age = "new" if is_gain else "dropped"
    if not pairings or not db_object:
        return None
    forward = pairings[0].forward
    if not forward.of(db_object):
        return f"the {_noun(permission[0], db_object)} is {age}"
    if isinstance(db_object, Relation) and coverage.columns:
        columns = filter(None, map(db_object.any_column, coverage.columns))
        if not any(forward.column(db_object.oid, column.number) for column in columns):
            return f"the column{'s are' if len(coverage.columns) > 1 else ' is'} {age}"
    return None


def _explain_declared(
    role: str,
    side: _Side,
    other: _Side | None,
    pairings: Sequence[Pairing],
    is_gain: bool,
    permission: Permission,
    coverage: Coverage,
) -> tuple[bool, str | None]:
    """A USAGE, EXECUTE or TEMPORARY that no line grants gives no data, so it is left out for a new object or role."""
    securable, privilege = permission
    actor = side.declared_actor(role)
    assert actor
    db_object = actor.inventory.objects.get(securable)
    if not db_object:
        return True, None
    roles = side.declared.roles
    granting = next((name for name in roles.with_ancestors([role]) if roles.granted(name, privilege, db_object)), None)
    old = pairings[0].forward.of(db_object) if pairings else None
    is_new = not old or (isinstance(old, Routine) and not can_name(pairings[0].other.rights, old))
    is_definer = isinstance(db_object, Routine) and indirect.runs_with_other_privileges(actor.caller, db_object)
    if is_new and privilege in ("USAGE", "EXECUTE", TEMPORARY) and not granting and not is_definer:
        return False, None
    age = _age(pairings, actor, permission, coverage, is_gain)
    if other and not pairings and securable not in other.declared.inventory.objects:
        age = f"the {_noun(securable, db_object)} is {'new' if is_gain else 'dropped'}"
    return True, age or (f"inherited from {granting}" if granting not in (None, role) else None)


def _explain_granted(
    actor: Actor, pairings: Sequence[Pairing], is_gain: bool, permission: Permission, coverage: Coverage
) -> tuple[bool, str | None]:
    """Leave out what gives no data: USAGE on a schema, a new sequence, or a function that runs as its caller."""
    securable, privilege = permission
    db_object = actor.inventory.objects.get(securable)
    if not db_object:
        return True, "in the schema"
    old = pairings[0].forward.of(db_object) if pairings else None
    if isinstance(db_object, Routine) and privilege == "EXECUTE" and db_object.code and not db_object.builtin:
        is_plain = db_object.code.language in ("", *_HARMLESS_LANGUAGES) or not old
        users = actor.catalog.dependents(Object, db_object.oid) if old else []
        unlocks = any(isinstance(user, RowPolicy | Relation) for user in users)  # Without it, a query on these fails.
        if is_plain and not unlocks and not indirect.runs_with_other_privileges(actor.caller, db_object):
            return False, None
    is_new_default = not old and (
        securable.kind == "sequence" or (isinstance(db_object, Routine) and not db_object.code)
    )
    only_later_columns = (
        privilege in ("SELECT", "INSERT", "UPDATE", "REFERENCES") and not coverage.columns and securable.kind == "table"
    )
    if (securable.kind, privilege) == ("schema", "USAGE") or is_new_default or only_later_columns:
        return False, None
    if old and has_no_rows(pairings[0].other.rights, old, privilege) and pairings[0].other.rights.has(privilege, old):
        return True, f"row security {'now lets' if is_gain else 'no longer lets'} rows through"
    holders = db_object.acl.holders.get(privilege, set()).union(
        *(column.acl.holders.get(privilege, ()) for column in getattr(db_object, "columns", ()))
    )
    holders = {db_object.owner if holder == OWNER else holder for holder in holders} & actor.rights.roles
    cause = f"the schema {'grants' if is_gain else 'granted'} it"
    if holders and actor.rights.role not in holders and actor.catalog.dialect.is_postgres:
        cause += " to PUBLIC" if PUBLIC in holders else f" to {actor.catalog.existing(Role, min(holders)).name}"
    age = _age(pairings, actor, permission, coverage, is_gain)
    return True, f"{age}, and {cause}" if age else cause
