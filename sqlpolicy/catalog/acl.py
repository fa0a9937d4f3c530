"""Who was granted what on one object."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

PUBLIC = 0
OWNER = -1
"""Stands for the object's owner, so that a change of owner leaves the list as it is."""

COLUMN_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "REFERENCES")
PRIVILEGES = {
    "table": (*COLUMN_PRIVILEGES, "DELETE", "TRUNCATE", "TRIGGER", "MAINTAIN"),
    "sequence": ("USAGE", "SELECT", "UPDATE"),
    "function": ("EXECUTE",),
    "schema": ("USAGE", "CREATE"),
    "type": ("USAGE",),
    "language": ("USAGE",),
    "database": ("CONNECT", "TEMPORARY", "CREATE"),
    "setting": ("SET", "ALTER SYSTEM"),
}
_PUBLIC_BY_DEFAULT = {
    "function": ("EXECUTE",),
    "type": ("USAGE",),
    "language": ("USAGE",),
    "database": ("CONNECT", "TEMPORARY"),
}


def with_grant_option(privilege: str) -> str:
    return f"{privilege} WITH GRANT OPTION"


class Grant(NamedTuple):
    grantee: int
    privilege: str
    grantor: int = OWNER


class Acl:
    """An immutable set of grants. A grant option is a grant of its own, named by `with_grant_option`."""

    __slots__ = ("grants", "holders")

    def __init__(self, grants: Iterable[Grant] = ()) -> None:
        self.grants = frozenset(grants)
        self.holders: dict[str, set[int]] = {}
        for grantee, privilege, _ in self.grants:
            self.holders.setdefault(privilege, set()).add(grantee)

    def plus(self, grants: Iterable[Grant]) -> Acl:
        return Acl(self.grants.union(grants))

    def minus(self, grants: Iterable[Grant]) -> Acl:
        return Acl(self.grants.difference(grants))

    def without_orphans(self, table: Acl | None = None) -> Acl:
        """Drop each grant whose grantor has no grant option that leads back to the owner, here or on the `table`."""
        kept = {grant for grant in self.grants if grant.grantor == OWNER}
        while len(kept) < len(self.grants):
            options = {grant[:2] for grant in kept.union(table.grants if table else ())}
            more = {
                grant
                for grant in self.grants - kept
                if (grant.grantor, with_grant_option(grant.privilege.partition(" WITH")[0])) in options
            }
            if not more:
                return Acl(kept)
            kept |= more
        return self

    def owned_by(self, role: int) -> Acl:
        """The list as it reads once `role` is the owner."""
        if not any(role in (grant.grantee, grant.grantor) for grant in self.grants):
            return self
        return Acl(
            Grant(OWNER if to == role else to, what, OWNER if by == role else by) for to, what, by in self.grants
        )


NO_GRANTS = Acl()
DEFAULT_ACLS = {
    kind: Acl(
        [Grant(OWNER, each) for each in privileges] + [Grant(PUBLIC, each) for each in _PUBLIC_BY_DEFAULT.get(kind, ())]
    )
    for kind, privileges in PRIVILEGES.items()
}
USABLE_SCHEMA = DEFAULT_ACLS["schema"].plus([Grant(PUBLIC, "USAGE")])
