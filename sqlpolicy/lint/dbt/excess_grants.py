"""Reports where dbt's own grants give a role of the policy, or PUBLIC, more than the policy does."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from sqlpolicy import rules
from sqlpolicy.catalog.needs import Extent, Need
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.lint.collector import file_finding
from sqlpolicy.lint.extract.document import Suppression
from sqlpolicy.lint.results import ReportedFinding
from sqlpolicy.policy.dbt.granting import DbtGrant
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.positions import Place
from sqlpolicy.problems import NOWHERE
from sqlpolicy.text import read_text
from sqlpolicy.wording import join_words

_RULE = rules.GRANT_BEYOND_POLICY
_PUBLIC = "PUBLIC"


def excess_grants(policy: PolicyFile) -> Iterator[ReportedFinding]:
    """Yield one finding for each line of config, role and privilege, however many models that line applies to."""
    roles = policy.checker.roles
    assert isinstance(roles, DeclaredRoles)
    excess: dict[tuple[Place, str, str], dict[Relation, None]] = {}
    for grant in (grant for models in policy.dbt_models for grant in models.grants):
        table = roles.catalog.existing(Relation, grant.oid)
        for role in _receivers(roles, grant):
            if role == _PUBLIC or not policy.checker.caller(role).settings.rights.has(grant.privilege, table):
                excess.setdefault((grant.place, role, grant.privilege), {})[table] = None
    for (place, role, privilege), tables in excess.items():
        if not (policy.options.allows_suppressions and _is_suppressed(place)):
            yield _finding(policy, place, role, privilege, list(tables))


def _receivers(roles: DeclaredRoles, grant: DbtGrant) -> list[str]:
    """Return the role of the policy that a grant is to, and those that inherit from it."""
    grantee = grant.role_in(roles)
    if grantee is None:
        return [_PUBLIC] if grant.is_to_public else []
    return [name for name in roles.roles if grantee in roles.with_ancestors([name]) or grant.is_to_public]


def _is_suppressed(place: Place) -> bool:
    """Whether a comment suppresses the rule: anywhere in a model, or in YAML on the grant's line or the one above."""
    lines = read_text(Path(place.path)).splitlines()
    if place.path.lower().endswith((".yml", ".yaml")):
        lines = lines[max(place.line - 2, 0) : place.line]
    comments = (line[line.index(mark) :].rstrip(" -#}") for line in lines for mark in ("#", "--") if mark in line)
    suppressions = filter(None, (Suppression.read(comment, 0) for comment in comments))
    return any(suppression.reason and _RULE.id in suppression.rules for suppression in suppressions)


def _finding(policy: PolicyFile, place: Place, role: str, privilege: str, tables: list[Relation]) -> ReportedFinding:
    roles = policy.checker.roles
    names = sorted(map(roles.catalog.spell, tables))
    message = f"dbt grants {privilege} on all of {join_words(names, 5)} to {role}, which the policy does not"
    help = "take it out of the config, or grant it in the policy"
    located = file_finding(_RULE, place.path, message, place.line, place.column, help)
    finding = replace(located.finding, role=role, privilege=privilege, object=names[0])
    if role != _PUBLIC:
        reason = roles.reason([role], [_first_unmet_need(policy, role, privilege, tables[0])])
        if reason.place:
            finding = replace(
                finding, policy_path=reason.place.path, policy_line=reason.place.line, policy_reason=reason.text
            )
    # A baseline that has the finding must not hide a model that the line applies to later.
    return ReportedFinding(finding, None, sha256(" ".join(names).encode("utf-8", "replace")).digest()[:12])


def _first_unmet_need(policy: PolicyFile, role: str, privilege: str, table: Relation) -> Need:
    rights = policy.checker.caller(role).settings.rights
    lacking = (column for column in table.columns if not rights.has_column(privilege, table, column))
    has_some = bool(rights.granted_columns(privilege, table))
    return Need(privilege, table, NOWHERE, next(lacking, Extent.OBJECT) if has_some else Extent.OBJECT)
