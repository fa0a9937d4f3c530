"""Where engines differ in what a name refers to and what a statement needs. The defaults are PostgreSQL's."""

from collections.abc import Mapping
from enum import Enum

from msgspec import field

from sqlpolicy.records import FrozenRecord


class AliasVisibility(Enum):
    """When a clause takes a name for an alias of the select list.

    A reference to an alias needs no privilege of its own, so preferring the alias wrongly would hide the read of a
    column. Where an engine's manual is unclear, use LAST.
    """

    NEVER = "never"
    ALWAYS = "before the input columns, even inside a call or a subquery"
    ALONE = "before the input columns if the name is the whole expression, and otherwise LAST"
    FIRST = "before the input columns, and LAST inside a call or a subquery"
    AFTER = "after the input columns, and before those of outer queries"
    LAST = "if no column has the name"
    NESTED = "like LAST, but only from inside a subquery or a window"


class Scoping(FrozenRecord, frozen=True):
    """The rules by which a dialect looks names up."""

    targets: AliasVisibility = AliasVisibility.NEVER
    """How an item of the select list sees the aliases before it."""
    where: AliasVisibility = AliasVisibility.NEVER
    group: AliasVisibility = AliasVisibility.NEVER
    """How an expression in GROUP BY sees aliases. A name alone may always be an alias, if it is no input column."""
    having: AliasVisibility = AliasVisibility.NEVER
    qualify: AliasVisibility = AliasVisibility.NEVER
    order: AliasVisibility = AliasVisibility.NEVER
    """How an expression in ORDER BY sees aliases. A name alone is always an alias first."""
    orders_by_outputs: bool = True
    """In ORDER BY, a selected column's own name counts as an alias."""
    having_sees_outer_columns: bool = False
    """Outside aggregates, HAVING skips an input column that is neither selected nor grouped, and looks further out."""
    on_sees_left: bool = False
    """A join's ON clause sees the earlier items of FROM, as `a` in `FROM a, b JOIN c ON ...`."""
    derived_sees_outer_columns: bool = True
    """A subquery in FROM or WITH sees the columns of outer queries."""
    allows_duplicate_names: bool = False
    """Two sources may share a name. If several columns of a subquery share a name, it refers to the first."""
    numbers_repeated_names: bool = False
    """The later columns of a FROM item that share the name `a` are called `a_1`, `a_2` and so on."""
    ignores_extra_aliases: bool = False
    """A function or a CTE may be given more column aliases than it has columns. The extra ones then name nothing."""
    fields: bool = False
    """`a.b` may be a field of the column `a`."""
    rows: AliasVisibility = AliasVisibility.NEVER
    """When an unqualified name is a table's whole row: FIRST, or AFTER the columns of its own level."""
    implicit_recursion: bool = False
    """A CTE may refer to itself without the word RECURSIVE."""
    ctes_hide_tables: bool = True
    """Under RECURSIVE, a CTE's name refers to that CTE everywhere, even before its definition ends."""
    orders_by_branches: bool = False
    """A set operation may be ordered by an expression of one of its select lists."""
    row_ids: frozenset[str] = frozenset()
    """The names of pseudo-columns, such as `rowid`, that stand for a table's key."""
    has_wildcard_tables: bool = False
    """`events_*` in FROM stands for all the tables whose names start with `events_`."""
    row_id_is_whole: bool = False
    """A row id needs SELECT on the table, and not only on its columns."""
    collates_names: bool = False
    """Names beyond ASCII are compared by a collation."""
    values_columns: tuple[str, int] = ("column", 1)
    """The prefix and first number of the column names of VALUES. With an empty prefix, the names count as unknown."""


class WriteRules(FrozenRecord, frozen=True):
    """The rules for what a write needs in a dialect."""

    fills_all_columns: bool = False
    """An INSERT without a column list writes every column."""
    upsert_reads: bool = False
    """ON DUPLICATE KEY UPDATE also needs SELECT on what it assigns, and UPDATE on what it inserts."""
    returning_inserts: bool = False
    """INSERT ... RETURNING also needs SELECT on what it inserts, and INSERT on what it returns."""
    values_see_target: bool = False
    """The VALUES of an INSERT may name its table's columns. MySQL asks for SELECT on them, and MariaDB for INSERT."""
    returning_sees_from: bool = True
    """RETURNING sees the statement's other tables, and not only its target."""
    locks_need_update: bool = True
    """Locking rows, as FOR UPDATE does, needs the UPDATE privilege."""
    defaults_need_privileges: bool = True
    """A write needs a privilege on the sequences that its defaults use."""
    insert_checks_all_defaults: bool = False
    """An INSERT needs the sequences of all the table's defaults, even those of the columns that it gives a value."""
    needs_select: bool = False
    """Every write also needs SELECT on its table, even if it reads nothing."""
    writes_ctes: bool = False
    """If the target of a write has a CTE's name, it is that CTE and not the table of the same name."""


class Library(FrozenRecord, frozen=True):
    """The functions of an engine whose catalog is not typed, by their names in lower case."""

    functions: frozenset[str] = frozenset()
    table_functions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns of each table function. They are empty if they depend on its arguments."""
    hazards: Mapping[str, str] = field(default_factory=dict)
    """The functions whose calls cannot be analysed, each with the reason."""
    constants: frozenset[str] = frozenset()
    """The functions that are called without brackets."""
    methods: frozenset[str] = frozenset()
    """The functions that are only called as `column.name(...)`."""
    properties: frozenset[str] = frozenset()
    """The parts of a value that are read as `column.name`, in a dialect that has no other fields."""
    sequence_functions: frozenset[str] = frozenset()
    """The functions that take a sequence as an argument."""
