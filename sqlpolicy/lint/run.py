"""One run of the linter."""

from sqlpolicy import rules
from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.lint.checking import about_file, check
from sqlpolicy.lint.project import Project
from sqlpolicy.lint.results import Results
from sqlpolicy.lint.selection import Selection
from sqlpolicy.text import display_path, enumerated

_COVER = "map its path to a role under `queries` in the policy, or pass --role"


def run(project: Project, selection: Selection) -> Results:
    if not selection.jobs:
        uncovered = enumerated([display_path(path) for path in selection.uncovered], 4)
        cause = (
            f"no role covers {uncovered}; {_COVER}" if uncovered else "no SQL file was found beside the schema's own"
        )
        raise SqlPolicyError(f"nothing to check: {cause}")
    results = Results([check(project, job) for job in selection.jobs])
    for path in selection.uncovered:
        message = "no role covers this file, so it was not checked"
        results.other.append(about_file(rules.UNCOVERED_FILE, display_path(path), message, help=_COVER))
    for gap in dict.fromkeys(gap for policy in project.policies for gap in policy.gaps):
        results.other.append(about_file(rules.SCHEMA_GAP, gap.path, gap.message, gap.line, gap.column))
    return results
