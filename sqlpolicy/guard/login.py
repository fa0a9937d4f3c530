"""Checks that PostgreSQL shows the login the same rows as it would show the policy's roles.

This matters when queries run as the login: the database lacks the role, the login may not set it, or the caller has
several. It also matters for a confined query that reads a masked column, which the role itself is not granted.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlpolicy.analysis.record import AnalyzedStatement
from sqlpolicy.catalog import provided
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation, Routine
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.grants.rows import managed
from sqlpolicy.guard.drivers.base import ReadTables, TableName
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres.tokens import tokens

# A role that the database lacks counts as a role with no attributes, to which only the policies for PUBLIC apply.
_PROTECTED_TABLES = """
    WITH caller AS (SELECT * FROM pg_catalog.pg_roles WHERE rolname = ANY (%(roles)s::text[])),
    protected AS (
        SELECT *, (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace), EXISTS (
            SELECT FROM caller WHERE rolsuper OR rolbypassrls
                OR (NOT relforcerowsecurity AND pg_catalog.pg_has_role(caller.oid, relowner, 'USAGE'))
        ) AS role_bypasses, NOT pg_catalog.row_security_active(oid) AS login_bypasses
        FROM pg_catalog.pg_class WHERE relrowsecurity AND pg_catalog.has_any_column_privilege(oid, 'SELECT')
    )
"""
_BYPASSED_BY_LOGIN = f"""{_PROTECTED_TABLES}
    SELECT protected.oid::regclass::text, rolsuper, rolbypassrls
    FROM protected JOIN pg_catalog.pg_roles ON rolname = current_user
    WHERE login_bypasses AND NOT role_bypasses ORDER BY 1 LIMIT 1
"""
_BYPASSED_BY_ROLE = f"""{_PROTECTED_TABLES}
    SELECT nspname, relname FROM protected WHERE role_bypasses AND NOT login_bypasses
"""
_READ_POLICIES = f"""{_PROTECTED_TABLES}
    SELECT nspname, relname,
        polrelid::regclass::text, polname, polpermissive,
        0 = ANY (polroles) OR EXISTS (
            SELECT FROM unnest(polroles) AS subject WHERE pg_catalog.pg_has_role(nullif(subject, 0), 'USAGE')
        ),
        0 = ANY (polroles) OR EXISTS (
            SELECT FROM unnest(polroles) AS subject, caller
            WHERE pg_catalog.pg_has_role(caller.oid, nullif(subject, 0), 'USAGE')
        ),
        pg_catalog.cardinality(%(roles)s::text[]) = (
            SELECT count(*) FROM caller WHERE NOT pg_catalog.has_any_column_privilege(caller.oid, polrelid, 'SELECT')
        ),
        EXISTS (SELECT FROM caller),
        ARRAY(
            SELECT DISTINCT ARRAY[other.nspname, other.relname]::text[]
            FROM pg_catalog.pg_depend JOIN protected AS other ON other.oid = refobjid AND other.oid <> polrelid
            WHERE classid = 'pg_policy'::regclass AND objid = policy.oid AND refclassid = 'pg_class'::regclass
        ),
        pg_catalog.pg_get_expr(polqual, polrelid) || ARRAY(
            WITH called AS (
                SELECT pg_proc.* FROM pg_catalog.pg_depend JOIN pg_catalog.pg_proc ON pg_proc.oid = refobjid
                WHERE classid = 'pg_policy'::regclass AND objid = policy.oid AND refclassid = 'pg_proc'::regclass
            )
            SELECT coalesce(pg_catalog.pg_get_function_sqlbody(called.oid), prosrc)
            FROM called JOIN pg_catalog.pg_language ON pg_language.oid = prolang
            WHERE NOT prosecdef AND lanname IN ('sql', 'plpgsql')
        )
    FROM pg_catalog.pg_policy AS policy JOIN protected ON protected.oid = polrelid
    WHERE polcmd IN ('r', '*') AND polqual IS NOT NULL AND NOT login_bypasses ORDER BY 3, 4
"""
_CURRENT_ROLE_WORDS = (b"current_user", b"current_role", b"user", b"pg_has_role", b"row_security_active")
_READS_MORE = "a query whose masks, conditions or aggregates read more than the role's grants"


class SetupError(SqlPolicyError):
    """The database's roles and row policies do not let a query run safely. Trying again does not help."""


class _RowPolicy(NamedTuple):
    table: str
    name: str
    is_permissive: bool
    applies_to_login: bool
    applies_to_role: bool
    is_table_closed_to_role: bool
    """Whether the role is in the database, and may not read the table itself."""
    has_role: bool
    """Whether the database has any of the roles."""
    reads: Sequence[Sequence[str]]
    """The schema and name of each other table with row security that its condition names."""
    texts: Sequence[str]
    """Its condition, and then the bodies of the functions that it calls."""

    @property
    def condition(self) -> str:
        return self.texts[0]

    @property
    def is_exported(self) -> bool:
        return self.name.startswith(managed.policy_name(POSTGRES, ""))


def refuse_differing_login(
    connection: Any, roles: Sequence[str], tables: ReadTables | None, *, lacks_columns: bool = False
) -> None:
    """Raise SetupError if the connection's login may see a row that none of the roles would, or may miss one.

    `tables` are all that the query reads, or None if that is not known.
    `lacks_columns` says that the role can be set, but may not read all that the confined query does.
    """
    names = ", ".join(roles)
    refusal = f"{_READS_MORE if lacks_columns else 'queries'} cannot run as {names}"
    policies = _row_policies(connection, roles)
    bypassed = {TableName(*row) for row in connection.execute(_BYPASSED_BY_ROLE, {"roles": list(roles)})}
    if tables is not None:
        tables = _with_reads_of_policies(tables, policies)
    excesses = (_excess(of_table, table, tables) for table, of_table in policies.items() if table not in bypassed)
    if cause := _bypass(connection, roles) or next(filter(None, excesses), ""):
        remedy = "create the role in the database and grant it to the login" if len(roles) == 1 else "name one role"
        if lacks_columns:
            remedy = "grant the role those columns"
        raise SetupError(
            f"{refusal}, and the login would see rows that are hidden from {names}: {cause}; "
            f"{remedy}, or use a login that has the same row policies"
        )
    shortfalls = (
        _shortfall_of_bypassed(policies.get(table, []), table, is_confined=is_confined)
        if table in bypassed
        else _shortfall(policies.get(table, []))
        for table, is_confined in (tables or {}).items()
    )
    if cause := next(filter(None, shortfalls), ""):
        raise SetupError(f"{refusal}, and the login would miss rows: {cause}")


def refuse_role_dependence(sql: str, analyzed: AnalyzedStatement, role: str) -> None:
    """Raise SetupError if the query, or a view or a function that it uses, may give the login another answer."""
    if cause := _role_dependence(sql, analyzed):
        raise SetupError(
            f"{_READS_MORE} cannot run as {role}, and the login might see what is hidden from {role}: {cause}; "
            "grant the role those columns"
        )


def _role_dependence(sql: str, analyzed: AnalyzedStatement) -> str:
    if _names_current_role(sql.encode()):
        return "the confined query depends on the current user"
    catalog = analyzed.catalog
    for used in dict.fromkeys(need.target for need in analyzed.needs if need.target.oid >= FIRST_USER_OID):
        text = used.view.text if isinstance(used, Relation) and used.view and used.kind == "view" else ""
        if isinstance(used, Routine) and used.code and not used.code.definer:
            text = used.code.source
            if not text and used.kind == "function" and not provided.is_provided(catalog, used):
                return f"the text of {catalog.describe(used)} is not known, and it runs as its caller"
        if _names_current_role(text.encode()):
            return f"{catalog.describe(used)} depends on the current user"
    return ""


def _bypass(connection: Any, roles: Sequence[str]) -> str:
    """Return why the login bypasses a table's row security, or an empty string."""
    row = connection.execute(_BYPASSED_BY_LOGIN, {"roles": list(roles)}).fetchone()
    if not row:
        return ""
    table, is_superuser, has_bypassrls = row
    if is_superuser:
        return f"it is a superuser, and so bypasses the row security of {table}"
    if has_bypassrls:
        return f"it has BYPASSRLS, and so bypasses the row security of {table}"
    return f"it owns {table}, and so bypasses its row security"


def _row_policies(connection: Any, roles: Sequence[str]) -> dict[TableName, list[_RowPolicy]]:
    """The policies for reading, of each table that the login may read and whose row security it does not bypass."""
    policies = defaultdict(list)
    for schema, table, *fields in connection.execute(_READ_POLICIES, {"roles": list(roles)}):
        policies[TableName(schema, table)].append(_RowPolicy(*fields))
    return policies


def _with_reads_of_policies(tables: ReadTables, policies: Mapping[TableName, Sequence[_RowPolicy]]) -> ReadTables:
    """Add the tables that these tables' row policies read, and so on. The guard does not confine such a read."""
    unconfined: dict[TableName, bool] = {}
    pending = list(tables)
    while pending:
        applied = (policy for policy in policies.get(pending.pop(), ()) if policy.applies_to_login)
        for read in (TableName(*name) for policy in applied for name in policy.reads):
            if read not in unconfined:
                unconfined[read] = False
                pending.append(read)
    return {**tables, **unconfined}


def _excess(policies: Sequence[_RowPolicy], table: TableName, tables: ReadTables | None) -> str:
    """Return which of a table's policies may show the login more rows than the roles, or an empty string.

    The policies that `export` wrote only repeat the policy's `rows`. So they do not count where the guard has put those
    conditions into the query, or where the query does not read the table.
    """
    of_role = [policy for policy in policies if policy.applies_to_role]
    of_login = [policy for policy in policies if policy.applies_to_login]
    is_confined = tables is not None and tables.get(table, True)
    if permissive := [policy for policy in of_role if policy.is_permissive]:
        is_left_to_guard = is_confined and all(policy.is_exported for policy in permissive)
    else:  # The query can reach such a table only through a view or a condition.
        is_left_to_guard = tables is not None and any(
            policy.is_exported and policy.is_table_closed_to_role for policy in policies
        )
    if not is_left_to_guard:
        for policy in of_login:
            if policy.is_permissive and not _is_matched(policy, of_role):
                return f"the row policy {policy.name} on {policy.table} applies only to the login"
    for policy in of_role:
        if not policy.is_permissive and not _is_matched(policy, of_login) and not (is_confined and policy.is_exported):
            return f"the restrictive row policy {policy.name} on {policy.table} does not apply to the login"
        if _is_matched(policy, of_login) and any(_names_current_role(text.encode()) for text in policy.texts):
            return f"the row policy {policy.name} on {policy.table} depends on the current user"
    return ""


def _shortfall(policies: Sequence[_RowPolicy]) -> str:
    """Return why the login may see fewer rows of a table than the roles, and what to do, or an empty string."""
    of_role = [policy for policy in policies if policy.applies_to_role]
    of_login = [policy for policy in policies if policy.applies_to_login]
    for policy in policies:
        subject = f"the row policy {policy.name} on {policy.table}"
        if not policy.is_permissive:
            # If the database lacks the role, the operator's own policies for the login stand in for the role's.
            if policy.applies_to_login and (policy.is_exported or policy.has_role) and not _is_matched(policy, of_role):
                return f"{subject} restricts it and not the role; if that is another role's, make the login NOINHERIT"
        elif policy.applies_to_role and not _is_matched(policy, of_login):
            return f"{subject} does not apply to it; grant the role to the login, which must have INHERIT"
    if any(policy.is_permissive for policy in policies) and not any(policy.is_permissive for policy in of_login):
        return f"no row policy on {policies[0].table} applies to it; create one for the login"
    return ""


def _shortfall_of_bypassed(policies: Sequence[_RowPolicy], table: TableName, *, is_confined: bool) -> str:
    """Like `_shortfall`, for a table whose row security a role bypasses, and the login does not."""

    def repeats_guard(policy: _RowPolicy) -> bool:
        return is_confined and policy.is_exported and policy.applies_to_role

    of_login = [policy for policy in policies if policy.applies_to_login]
    is_opened = any(policy.condition == "true" or repeats_guard(policy) for policy in of_login if policy.is_permissive)
    if is_opened and all(repeats_guard(policy) for policy in of_login if not policy.is_permissive):
        return ""
    return f"only the role bypasses the row security of {table.schema}.{table.name}; let the login read all its rows"


def _is_matched(policy: _RowPolicy, others: Sequence[_RowPolicy]) -> bool:
    """Whether another policy of its kind has the same condition, or, if it is permissive, lets all rows through."""
    conditions = {other.condition for other in others if other.is_permissive == policy.is_permissive}
    return policy.condition in conditions or (policy.is_permissive and "true" in conditions)


def _names_current_role(code: bytes) -> bool:
    """Whether some SQL asks who the current user is, or which privileges that user has."""
    words = (code[token.start : token.end].lower() for token in tokens(code))
    return any(
        word in _CURRENT_ROLE_WORDS or (word.startswith(b"has_") and word.endswith(b"_privilege")) for word in words
    )
