"""Reports the views, dbt models and functions that pass a label on to a role that is denied it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sqlpolicy import rules
from sqlpolicy.catalog.changes import Origin
from sqlpolicy.catalog.objects import Relation
from sqlpolicy.errors import UnreadableError
from sqlpolicy.lint.collector import file_finding
from sqlpolicy.lint.extract.document import Document, Suppression
from sqlpolicy.lint.extract.jinja_comments import suppress_by_jinja_comments
from sqlpolicy.lint.results import ReportedFinding
from sqlpolicy.lint.review.suppressions import Suppressions
from sqlpolicy.policy.declared_roles import DeclaredRoles
from sqlpolicy.policy.labels.exposures import LabelExposure, label_exposures
from sqlpolicy.policy.policy_file import PolicyFile
from sqlpolicy.policy.roles import spell_paths
from sqlpolicy.positions import Place
from sqlpolicy.snippet import Snippet
from sqlpolicy.sql import outline
from sqlpolicy.sql.statement import encode
from sqlpolicy.text import read_text

_RULE = rules.LABEL_EXPOSED


def exposed_labels(policy: PolicyFile) -> list[ReportedFinding]:
    """A finding for each exposure, at the definition that causes it, unless a comment there suppresses it."""
    return sorted(_findings(policy), key=lambda located: located.finding.line)


def _findings(policy: PolicyFile) -> Iterator[ReportedFinding]:
    roles = policy.checker.roles
    assert isinstance(roles, DeclaredRoles)
    exposures = list(label_exposures(roles))
    if not exposures:
        return
    suppressions = Suppressions(policy, set())
    for exposure in exposures:
        place = exposure.target.place
        if place and isinstance(exposure.target, Relation) and exposure.target.is_model:
            if policy.options.allows_suppressions and _is_suppressed_in_model(policy, Path(place.path)):
                continue
        elif origin := _defining_statement(policy, exposure):
            if suppressions.suppress(origin, _RULE):
                continue
            line, column = origin.lines.position(origin.start)
            place = Place(origin.path, line + origin.first_line - 1, column)
        yield _finding(roles, exposure, place)


def _defining_statement(policy: PolicyFile, exposure: LabelExposure) -> Origin | None:
    """The statement of the schema files since which the object has had the definition that passes the label on."""
    target = exposure.target
    if isinstance(target, Relation):
        names = {node.column for node in exposure.nodes} & target.by_name.keys()
        origin = policy.changes.since(target, lambda old: _query(old) == _query(target) and names <= old.by_name.keys())
    else:
        origin = policy.changes.since(target, lambda old: old.place == target.place)
    return origin if origin and origin.path else None


def _query(relation: Relation) -> object:
    """What fills the relation, in a form that changes only with its definition."""
    return (relation.view.text, id(relation.view.definition)) if relation.view else len(relation.fills)


def _is_suppressed_in_model(policy: PolicyFile, path: Path) -> bool:
    """Whether a comment anywhere in the model's file, in SQL or in Jinja, suppresses the rule."""
    try:
        data, _ = encode(read_text(path))
    except UnreadableError:
        return False
    document = Document()
    suppress_by_jinja_comments(Snippet(data), document)
    tokens = (token for statement in outline.statements(policy.empty.dialect, data) for token in statement)
    comments = (data[token.start : token.end].decode() for token in tokens if token.kind is outline.Kind.COMMENT)
    suppressions = [*document.suppressions, *filter(None, (Suppression.read(comment, 0) for comment in comments))]
    return any(suppression.reason and _RULE.id in suppression.rules for suppression in suppressions)


def _finding(roles: DeclaredRoles, exposure: LabelExposure, place: Place | None) -> ReportedFinding:
    role, label, target, nodes = exposure
    assert roles.labels
    denying_role, denial = roles.denied_labels(role)[label]
    paths = spell_paths([roles.labels.path(label, node) for node in nodes])
    is_relation = isinstance(target, Relation)
    described = f"{roles.labels.graph.kind(nodes[0])} {roles.catalog.spell(target)}"
    message = f"{described} brings data with the label {label} within the grants of {role}: {paths}"
    help = f"leave the value out, list it under the label's `cleared`, or put it under the `deny` of {role}"
    path, line, column = place or denial
    located = file_finding(_RULE, path, message, line, column, help)
    finding = replace(
        located.finding,
        role=role,
        privilege="SELECT" if is_relation else "EXECUTE",
        object=roles.catalog.spell(target),
        columns=tuple(node.column for node in nodes if node.column),
        policy_path=denial.path,
        policy_line=denial.line,
        policy_reason=f"{denying_role} is denied the label {label}",
    )
    return located._replace(finding=finding)
