"""The records of a catalog. They are immutable and refer to each other by oid, so a rename changes only one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from sqlpolicy.catalog.acl import DEFAULT_ACLS, NO_GRANTS, Acl
from sqlpolicy.catalog.types import Fields, Type
from sqlpolicy.positions import Place
from sqlpolicy.records import FrozenRecord

if TYPE_CHECKING:
    from sqlpolicy.catalog.needs import Analysis

_T = TypeVar("_T")

# The oids of the objects that every catalog has. BOOTSTRAP is the first superuser.
BOOTSTRAP, DATABASE, SYSTEM_SCHEMA, TEMP_SCHEMA, DATABASE_OWNER = range(1, 6)
FIRST_USER_OID = 100_000
NO_PARENT = 0
"""The `parent` of an object that is in no schema or table, such as a role or a schema."""


if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    @dataclass_transform(frozen_default=True, eq_default=False, kw_only_default=True, field_specifiers=(field,))
    def catalog_record(cls: type[_T]) -> type[_T]: ...

else:

    def catalog_record(cls):
        """Make a dataclass whose instances store only the fields that they are given. The class has the defaults.

        A large schema has many objects, and most of their fields keep the default. Only the type checker verifies the
        constructor's arguments and keeps the objects frozen: doing so at run time would slow each schema's replay.
        """
        dataclass(cls, init=False, eq=False, repr=False, kw_only=True)
        cls.__init__ = _store_fields
        for name, declared in cls.__dataclass_fields__.items():
            if callable(declared.default_factory):
                setattr(cls, name, declared.default_factory())
        return cls

    def _store_fields(self, **fields):
        self.__dict__ = fields


@catalog_record
class Object:
    """Anything in a database that has a name and an oid."""

    space: ClassVar[type[Object]]
    """The object's namespace. Names are unique within one namespace and parent, except for overloads."""

    oid: int
    name: str
    parent: int = NO_PARENT
    """The oid of the object's schema, or of the table that it is a part of."""
    owner: int = BOOTSTRAP
    acl: Acl = NO_GRANTS
    place: Place | None = None
    """Where a schema file last defined it. It is kept for routines and triggers."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "space"):
            cls.space = cls

    def __repr__(self) -> str:
        return f"{type(self).__name__}(oid={self.oid}, name={self.name!r})"

    @property
    def noun(self) -> str:
        """What a message calls this kind of object."""
        return type(self).__name__.lower()

    def references(self) -> Iterator[int]:
        """The oids of the objects that this one depends on. Dropping one with CASCADE drops this one too."""
        return iter(())


@catalog_record
class Database(Object):
    """The current database, or another one that a name can refer to."""

    acl: Acl = DEFAULT_ACLS["database"]
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    complete: bool = True
    """Whether all types are known. An unknown extension, for example, may have brought types of its own."""
    adopted: bool = False
    """Whether the policy names no database, so that the first one that the schema files name is taken as current."""
    guessed: bool = False
    """Whether the name was adopted though there are other databases, in any of which a session might start."""
    owners_have_all_privileges: bool = True
    """Whether the role that creates a table has every privilege on it."""
    platform_oids: range = range(0)
    """The oids of the objects that a hosting platform, such as Supabase, makes before the first migration."""
    unknown_extensions: tuple[str, ...] = ()
    """The names of the extensions that were created, and whose objects are not known."""
    loose_collations: bool = False
    """Whether a nondeterministic collation was created. Under one, different strings can be equal."""
    backfills: tuple[Fill, ...] = ()
    """The writes in the schema files that may copy values between columns. Their analyses have only their tables."""
    do_blocks: tuple[Code, ...] = ()
    """The DO blocks in the schema files that may copy values between columns through their variables."""


@catalog_record
class Schema(Object):
    """A namespace for relations, routines and types."""

    acl: Acl = DEFAULT_ACLS["schema"]


@catalog_record
class Language(Object):
    """A language in which routines are written."""

    acl: Acl = DEFAULT_ACLS["language"]


@catalog_record
class Setting(Object):
    """A configuration parameter. `context` is that of pg_settings, and says who may change it."""

    context: str
    secret: bool = False


@catalog_record
class Extension(Object):
    """An installed extension. `members` has the oids of its objects."""

    members: tuple[int, ...] = ()


@catalog_record
class Role(Object):
    """A user or a group."""

    attributes: frozenset[str] = frozenset(("inherit",))
    """Any of `superuser`, `inherit`, `bypassrls`, `createrole` and `isreplication`."""
    member_of: Mapping[int, bool] = field(default_factory=dict)
    """The oid of each role that this one is a member of, and whether it inherits that role's privileges."""
    cannot_become: frozenset[int] = frozenset()
    """Those of `member_of` that were granted WITH SET FALSE."""
    administers: frozenset[int] = frozenset()
    """Those of `member_of` that were granted WITH ADMIN OPTION."""
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    settings_in_database: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@catalog_record
class DefaultPrivileges(Object):
    """What `owner`'s new objects of one kind get, in the schema `parent` or in all."""


@catalog_record
class DataType(Object):
    """A type other than a row type. `category` is PostgreSQL's `typcategory`."""

    acl: Acl = DEFAULT_ACLS["type"]
    category: str = "U"
    base: Type | None = None
    """The type that a domain is built on."""
    default: Analysis | None = None
    checks: Mapping[str, Analysis] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        return "type"

    @cached_property
    def type(self) -> Type:
        return Type(self.name) if self.parent == SYSTEM_SCHEMA and self.oid < FIRST_USER_OID else Type("", self.oid)

    def references(self) -> Iterator[int]:
        if self.base:
            yield self.base.oid


@catalog_record
class EnumType(DataType):
    """An enum. Its labels decide whether ADD VALUE and RENAME VALUE fail, and a prompt shows them."""

    labels: frozenset[str] = frozenset()


class Column(NamedTuple):
    number: int
    """The number never changes, and is not reused after a drop. A system column's number is negative."""
    name: str
    type: Type | None
    acl: Acl = NO_GRANTS
    default: Analysis | None = None
    generated: bool = False
    """Whether `default` is computed whenever the row is written."""
    local: bool = True
    """Whether the table declares the column itself, and does not only inherit it."""
    comment: str = ""
    type_text: str = ""
    """The type as the definition spells it, in a dialect whose types are not resolved."""
    spelling: str = ""
    """The name in the letter case of its definition, in a dialect that ignores case but keeps it for output."""
    collation: str = ""
    """The collation or the character set that its definition or its table's names. Not kept for PostgreSQL."""
    generated_from: tuple[int, ...] = ()
    """The numbers of the columns that a generated column reads. In PostgreSQL, `default` says that."""


class UnresolvedKey(NamedTuple):
    """A key in a dialect other than PostgreSQL, as its definition declares it."""

    kind: str
    columns: tuple[int, ...]
    table: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """The columns of `table` that a foreign key refers to. Without any, it means the primary key."""


SYSTEM_COLUMNS = tuple(
    Column(-number, name, Type(type_))
    for number, (name, type_) in enumerate(
        (("ctid", "tid"), ("xmin", "xid"), ("cmin", "cid"), ("xmax", "xid"), ("cmax", "cid"), ("tableoid", "oid")), 1
    )
)


class View(FrozenRecord, frozen=True):
    """A view's query, resolved when it was created."""

    analysis: Analysis
    invoker: bool = False
    """Whether its tables are checked against the current role, and not against the view's owner."""
    tables: tuple[int, ...] = ()
    """The oids of the relations in the view's FROM clause, which FOR UPDATE locks."""
    updatable: UpdatableView | None = None
    barrier: bool = False
    """Whether it is a `security_barrier`, whose conditions are evaluated before those of the query that uses it."""
    check_option: str = ""
    """`local` or `cascaded`, if new rows must meet the view's WHERE clause."""
    definition: object = None
    """The parsed query, for an engine that resolves a view again at each use, or if `analysis` lacks its bindings."""
    text: str = ""
    """The query as it was written. Its names meant the objects in `analysis`, which may have been renamed since."""
    text_at: int = 0
    """The byte offset of `text` among the positions in `analysis`."""


class UpdatableView(FrozenRecord, frozen=True):
    """How writes pass through a view to the relation `base`."""

    base: int
    columns: Mapping[int, int]
    filter: Analysis
    """What the view's WHERE clause needs, other than the row that is being written."""
    reading: Analysis
    """What a write needs in addition if it reads the view."""


class Fill(NamedTuple):
    """A query whose rows were stored in a table, as by CREATE TABLE AS. Lineage reads it, and privileges do not."""

    query: object
    """The parsed query or statement, or None if it is not known."""
    analysis: Analysis
    """What its names meant at the time."""
    columns: tuple[int, ...] = ()
    """The number of the column that each output went to. Without any, outputs went to the columns of their names."""


@catalog_record
class Relation(Object):
    """Anything that PostgreSQL keeps in pg_class. `parents` has the oids of the tables that it inherits from."""

    kind: str = "table"
    """`table`, `foreign table`, `view`, `materialized view`, `sequence`, `index` or `type`."""
    acl: Acl = DEFAULT_ACLS["table"]
    columns: tuple[Column, ...] = ()
    system_columns: tuple[Column, ...] = ()
    last_number: int = 0
    """The highest column number so far, dropped columns included."""
    parents: tuple[int, ...] = ()
    partitioned: bool = False
    not_null: frozenset[int] = frozenset()
    """The numbers of columns that are known never to be NULL. It is kept only for PostgreSQL."""
    partition_key: frozenset[int] = frozenset()
    """The numbers of the columns that decide which partition a row is in."""
    row_security: bool = False
    forces_row_security: bool = False
    view: View | None = None
    owned_by: tuple[int, int] | None = None
    """The table and column of a serial or identity column's sequence."""
    comment: str = ""
    unresolved_keys: tuple[UnresolvedKey, ...] = ()
    possible_keys: tuple[tuple[int, ...], ...] | None = None
    """Outside PostgreSQL, the columns of every unique key that it has or once had. None if they are not all known."""
    replaces_on_conflict: bool = False
    """Whether one of its constraints says ON CONFLICT REPLACE, so that a plain write may delete other rows."""
    counters: frozenset[int] = frozenset()
    """The numbers of its AUTO_INCREMENT columns."""
    collation: str = ""
    """The `collation` of new text columns that name none."""
    shows: tuple[str, ...] = ()
    """The names of the tables whose rows it shows, as SQLite's full-text tables and MySQL's MERGE tables can."""
    drops_at_commit: bool = False
    temporary: bool = False
    """Set only outside PostgreSQL. In PostgreSQL a table is temporary if it is in the temporary schema."""
    row_id: tuple[int, ...] | None = None
    """The columns that `rowid` and its like stand for. None where that is not known."""
    extension: str = ""
    """The extension that ships it, if that is not in contrib."""
    pseudo_columns: frozenset[str] = frozenset()
    """The columns that the engine adds to say which file a row is from, such as `_file_name`. A star skips them."""
    history: int = 0
    """The oid of the table that keeps the old rows of one of SQL Server's temporal tables."""
    has_unknown_columns: bool = False
    """Whether it may have columns besides `columns`, whose order is then not known either."""
    fills: tuple[Fill, ...] = ()
    is_model: bool = False
    """Whether it is built anew from its `fills`, as a dbt model is, and so is no source of values of its own."""

    @property
    def noun(self) -> str:
        return self.kind

    @property
    def type(self) -> Type:
        return Type("", self.oid)

    @cached_property
    def by_name(self) -> Mapping[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def by_number(self) -> Mapping[int, Column]:
        return {column.number: column for column in self.columns + self.system_columns}

    def any_column(self, name: str) -> Column | None:
        """The ordinary or system column of this name."""
        return self.by_name.get(name) or next((column for column in self.system_columns if column.name == name), None)

    def references(self) -> Iterator[int]:
        yield from self.parents
        if self.owned_by:
            yield self.owned_by[0]
        if self.view:
            yield from self.view.analysis.references()
        for column in self.columns:
            if column.type and column.type.oid:
                yield column.type.oid
            if column.default:
                yield from column.default.references()


@catalog_record
class Index(Relation):
    """An index on the columns `keys` of `table`."""

    kind: str = "index"
    table: int
    keys: tuple[int, ...] = ()
    included: tuple[int, ...] = ()
    constraint: str = ""
    """`pkey`, `key` or `excl` where the index stands for a constraint of the same name."""
    analysis: Analysis | None = None

    def references(self) -> Iterator[int]:
        yield self.table
        if self.analysis:
            yield from self.analysis.references()


@catalog_record
class Part(Object):
    """Something attached to the table `parent`."""

    analysis: Analysis | None = None

    def __init_subclass__(cls) -> None:
        cls.space = cls

    def references(self) -> Iterator[int]:
        yield self.parent
        if self.analysis:
            yield from self.analysis.references()


@catalog_record
class Constraint(Part):
    """A check or a foreign key."""

    columns: tuple[int, ...] = ()
    target: int = 0
    keys: tuple[int, ...] = ()
    """The columns of `target` that a foreign key refers to."""
    on_update: str = ""
    on_delete: str = ""
    """These two are `CASCADE`, `SET NULL` or `SET DEFAULT` if the foreign key changes the rows that refer to a key."""
    set_on_delete: tuple[int, ...] = ()
    """The columns that ON DELETE SET NULL or SET DEFAULT lists, if it lists any."""

    def references(self) -> Iterator[int]:
        yield from super().references()
        yield self.target


@catalog_record
class RowPolicy(Part):
    """A row security policy. `analysis` is of its USING clause, and `check` of its WITH CHECK clause."""

    command: str
    roles: frozenset[int]
    permissive: bool
    check: Analysis | None = None
    using_text: tuple[str, int] = ("", 0)
    """The USING clause as it was written, and its offset in that statement. See `analysis.rows.policy_text`."""
    check_text: tuple[str, int] = ("", 0)

    @property
    def noun(self) -> str:
        return "policy"

    def references(self) -> Iterator[int]:
        yield from super().references()
        if self.check:
            yield from self.check.references()


@catalog_record
class Rule(Part):
    """A rewrite rule, as CREATE RULE makes it."""

    command: str
    replaces: bool
    """Whether the rule is an unconditional DO INSTEAD."""
    enabled: bool = True


@catalog_record
class Trigger(Part):
    """A trigger on a table or a view. `analysis` is of its WHEN condition.

    A row trigger on a partitioned table is kept once, though the server copies it to each partition.
    """

    timing: str
    """`BEFORE`, `AFTER` or `INSTEAD OF`."""
    events: frozenset[str]
    """Any of `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE`."""
    for_each_row: bool
    function: int = 0
    """The oid of the function that it calls, or 0 if the schema lacks that."""
    function_name: tuple[str, ...] = ()
    """The function's name as CREATE TRIGGER gave it."""
    arguments: tuple[str, ...] = ()
    columns: frozenset[int] = frozenset()
    """The numbers of the columns in UPDATE OF."""
    condition: str = ""
    """The WHEN condition, in a form that is the same however it was laid out."""
    transition_tables: tuple[tuple[str, str], ...] = ()
    """`OLD` or `NEW`, and the name that REFERENCING gives to those rows."""
    deferred: bool = False
    """Whether it is INITIALLY DEFERRED, and so fires at the commit."""
    enabled: str = "ORIGIN"
    """`ORIGIN`, `ALWAYS`, `REPLICA` or `DISABLED`."""
    enabled_on_partitions: Mapping[int, str] = field(default_factory=dict)
    """The value of `enabled` for each partition, by oid, that does not follow the table above it."""
    body: Sequence[Any] = ()
    """The tokens of its statements, in a dialect other than PostgreSQL. Lineage follows them."""

    def references(self) -> Iterator[int]:
        yield from super().references()
        yield self.function


@catalog_record
class EventTrigger(Object):
    """A trigger on DDL. Its fields are as in `Trigger`."""

    event: str
    """`ddl_command_start`, `ddl_command_end`, `sql_drop`, `table_rewrite` or `login`."""
    tags: frozenset[str] = frozenset()
    """The commands that it is limited to, such as `CREATE TABLE`."""
    function: int = 0
    function_name: tuple[str, ...] = ()
    enabled: str = "ORIGIN"

    @property
    def noun(self) -> str:
        return "event trigger"

    def references(self) -> Iterator[int]:
        yield self.function


@catalog_record
class Routine(Object):
    """A function, a procedure or an aggregate."""

    kind: str = "function"
    """`function`, `procedure` or `aggregate`."""
    acl: Acl = DEFAULT_ACLS["function"]
    parameters: Fields = ()
    """The parameters that a call passes. For a procedure that includes the OUT parameters."""
    signature: tuple[Type | None, ...] = ()
    optional: int = 0
    """How many of the last parameters have defaults."""
    variadic: bool = False
    returns: Type | None = None
    outputs: Fields = ()
    builtin: str = ""
    """The name under which the server or a contrib extension ships it."""
    extension: str = ""
    """The extension that ships it, if that is not in contrib."""
    operators: tuple[str, ...] = ()
    """The names of that extension's operators that call it."""
    is_cast: bool = False
    """Whether one of that extension's casts calls it."""
    guard_limit: str = ""
    """The guard's limit that a call of that extension's function crosses, if any."""
    declared: bool = False
    """Whether a policy declares it under `functions`. Such a function takes any arguments."""
    code: Code | None = None

    @property
    def noun(self) -> str:
        return self.kind

    def references(self) -> Iterator[int]:
        yield from (type_.oid for type_ in (*self.signature, self.returns) if type_)
        if self.code and self.code.analysis:
            yield from self.code.analysis.references()


@dataclass(frozen=True, slots=True)
class Code:
    """What runs when a routine is called: `source`, resolved at each call, or an `analysis` fixed at creation."""

    language: str = ""
    source: str = ""
    analysis: Analysis | None = None
    variables: Fields = ()
    """All of the routine's parameters, in the order in which the body numbers them."""
    defaults: Analysis | None = None
    definer: bool = False
    settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    returns_set: bool = False
    immutable: bool = False
    leakproof: bool = False
    strict: bool = False
    is_unread: bool = False
    """Whether the body was skipped, because its caller needs no privileges for it."""
    definition: object = None
    """The parsed CREATE FUNCTION, in a dialect other than PostgreSQL. Lineage follows its body."""
    replaces: Code | None = field(default=None, compare=False)
    """If this is a policy's declaration under `functions`, the code that the schema has. Lineage follows that."""


@catalog_record
class Operator(Object):
    """An operator that calls a function."""

    operands: tuple[Type | None, ...]
    function: int

    def references(self) -> Iterator[int]:
        yield self.function


@catalog_record
class Conversion(Object):
    """A cast that calls a function."""

    source: Type | None
    target: Type | None
    function: int
    implicit: bool

    @property
    def noun(self) -> str:
        return "cast"

    def references(self) -> Iterator[int]:
        yield self.function
