"""`grant-beyond-policy` for MySQL and MariaDB, whose grants are kept by name and may cover a whole database."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlpolicy import rules
from sqlpolicy.analysis.generic.mysql_grants import SYSTEM_DATABASES, matches_database_pattern
from sqlpolicy.analysis.loader import AccountStatement
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.changes import Origin
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation, Schema
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.lint.review.causes import latest
from sqlpolicy.lint.review.exposures import ROLE, Exposure
from sqlpolicy.lint.review.subjects import without_grants
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.document import Location
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.sql import commands
from sqlpolicy.sql.commands import Account
from sqlpolicy.wording import join_words

_IN_POLICY = {"SELECT": "SELECT", "INSERT": "INSERT", "UPDATE": "UPDATE", "DELETE": "DELETE", "DROP": "TRUNCATE"}
"""The privileges on rows, each with the policy's name for it."""
_EVERYONE = "PUBLIC"


class _Grant(NamedTuple):
    """A privilege on a column, a table, or with `*` on every table of the databases that match."""

    database: str
    table: str
    privilege: str
    column: str


class _Accounts:
    """The grants and roles that the statements leave. An account that they do not create is created somewhere else."""

    def __init__(self, statements: Sequence[AccountStatement]) -> None:
        self.grants: dict[Account, dict[_Grant, Origin]] = {}
        self.roles: dict[Account, dict[Account, Origin]] = {}
        for origin, command, database in statements:
            for account in command.accounts:
                if isinstance(command, commands.AccountChange):
                    self._change_account(origin, command, account)
                elif not command.routine:
                    self._change_privileges(origin, command, database, self.grants.setdefault(account, {}))

    def _change_account(self, origin: Origin, command: commands.AccountChange, account: Account) -> None:
        roles = self.roles.setdefault(account, {})
        if command.action == "grant":
            self.roles[account] = dict.fromkeys(command.roles or (), origin) | roles
        elif command.action == "revoke":
            self.roles[account] = {role: roles[role] for role in roles if role not in (command.roles or roles)}
        elif command.action in ("drop", "revoke all"):
            self.grants.pop(account, None)
            if command.action == "drop":
                roles.clear()

    @staticmethod
    def _change_privileges(origin: Origin, command: commands.Grant, current: str, own: dict[_Grant, Origin]) -> None:
        database, table = command.level
        named = [
            _Grant(current if database is None else database, table, privilege, column)
            for keyword, columns in command.privileges
            for privilege in _IN_POLICY
            if keyword in ("ALL", privilege)
            for column in columns or ("",)
        ]
        if not command.revokes:
            own.update({grant: origin for grant in named if grant not in own})
            return
        for grant in [grant for grant in own if grant in named or grant._replace(column="") in named]:
            del own[grant]

    def held_by(self, account: Account) -> Iterator[tuple[Account, Origin | None]]:
        """Yield the account and each role that it can activate, with the last statement on the way there."""
        held: dict[Account, Origin | None] = {account: None}
        pending = [account]
        for member in pending:
            for role, origin in self.roles.get(member, {}).items():
                if role not in held:
                    held[role] = latest([held[member], origin])
                    pending.append(role)
        return iter(held.items())


def excess_mysql_grants(policy: PolicyFile) -> Iterator[Exposure]:
    roles = policy.checker.roles
    assert isinstance(roles, DeclaredRoles)
    accounts = _Accounts(policy.account_statements)
    tables = [
        table for table in roles.catalog.all(Relation) if table.oid >= FIRST_USER_OID and table.kind != "sequence"
    ]
    for account in dict.fromkeys((*accounts.grants, *accounts.roles)):
        name = roles.find(f"{account.user}@{account.host}") or roles.find(account.user)
        if name:
            declared, place = roles.settings([name]).rights, roles.roles[name].key.place
            yield from _excess(policy, accounts, account, tables, name, declared, place)
        elif account.user.upper() == _EVERYONE:
            yield from _excess(policy, accounts, account, tables, _EVERYONE, without_grants(roles.catalog), None)


def _excess(
    policy: PolicyFile,
    accounts: _Accounts,
    account: Account,
    tables: list[Relation],
    name: str,
    declared: Rights,
    place: Location | None,
) -> Iterator[Exposure]:
    catalog = declared.catalog
    by_name: dict[str, list[Relation]] = {"*": tables}
    for table in tables:
        by_name.setdefault(table.name, []).append(table)
    for holder, membership in accounts.held_by(account):
        found: dict[tuple[Origin, str, str], dict[_Grant, list[Relation]]] = {}
        for grant, granted in accounts.grants.get(holder, {}).items():
            for table in by_name.get(grant.table, ()):
                if _is_in(catalog, table, grant) and _is_beyond(declared, table, grant):
                    origin = latest([granted, membership, policy.changes.creation(table)]) or granted
                    found.setdefault((origin, *grant[:2]), {}).setdefault(grant, []).append(table)
        for (origin, *_), excess in found.items():
            exposure = _word(catalog, origin, account, holder, excess)
            yield exposure._replace(role=name, place=place, reason=f"{ROLE} has no such grant")


def _is_in(catalog: Catalog, table: Relation, grant: _Grant) -> bool:
    """Whether the grant's database is the table's. One that the schema does not name is taken for its only one."""
    database = catalog.existing(Schema, table.parent).name
    if not database:
        return grant.database not in SYSTEM_DATABASES
    is_match = grant.table == "*" and matches_database_pattern(grant.database, database)
    return is_match or grant.database in ("*", database)


def _is_beyond(declared: Rights, table: Relation, grant: _Grant) -> bool:
    privilege = _IN_POLICY[grant.privilege]
    if privilege in ("DELETE", "TRUNCATE"):
        return not declared.has(privilege, table)
    columns = (column for column in table.columns if grant.column in ("", column.name))
    return not all(declared.has_column(privilege, table, column) for column in columns)


def _word(
    catalog: Catalog, origin: Origin, account: Account, holder: Account, excess: dict[_Grant, list[Relation]]
) -> Exposure:
    quote = catalog.dialect.quoted
    first = next(iter(excess))
    privileges = [f"{grant.privilege} ({quote(grant.column)})" if grant.column else grant.privilege for grant in excess]
    tables = list(dict.fromkeys(table for covered in excess.values() for table in covered))
    way = "" if holder == account else f" through the role {holder.user}"
    names = join_words([catalog.spell(table) for table in tables], 4)
    message = f"{ROLE} gets {join_words(privileges)} on {names}{way}, which is more than the policy grants"
    level = ".".join(part if part == "*" else quote(part) for part in first[:2] if part)
    grantee = _spell(catalog, holder)
    help = f"run `REVOKE {', '.join(privileges)} ON {level} FROM {grantee};` and grant less, or grant it in the policy"
    return Exposure(rules.GRANT_BEYOND_POLICY, origin, "", tables[0], message, help, first.privilege)


def _spell(catalog: Catalog, account: Account) -> str:
    if account.user.upper() == _EVERYONE:
        return _EVERYONE
    parts = account[:1] if account.host == "%" else account
    return "@".join(map(catalog.dialect.quoted, parts))
