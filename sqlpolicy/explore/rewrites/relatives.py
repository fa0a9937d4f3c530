"""Which rewrites bring the same construct into a statement.

A target that cannot read `--` fails on a comment, on a name and on a string that hold it. Those failures have one
cause, and the plainest rewrite that shows it gives the archetype its name.
"""

from fnmatch import fnmatchcase
from functools import cache

from sqlpolicy.explore.codex import Step
from sqlpolicy.explore.rewrites.library import EXTRA_READ, REWRITES, WITHHOLD
from sqlpolicy.explore.rewrites.names import NAMES

_CARRIERS = {
    "quote/added": "*/mixed-case */with-a-space */with-a-quote */with-an-apostrophe */like-a-comment */reserved-word",
    "whitespace/newline": "comment/line* ending/blank-lines string/continued",
    "ending/semicolon": "comment/holding-a-verb wrap-condition/string-holding-sql",
    "comment/block": "wrap-condition/strings-like-a-comment",
    "comment/line": """
        comment/holding-dashes comment/line-holding-an-opener comment/nested-hiding comment/ended-by-cr
        */like-a-comment wrap-condition/string-holding-dashes
    """,
    "comment/holding-a-quote": "comment/line-holding-an-opener */with-an-apostrophe",
    "comment/holding-sql": "comment/holding-a-verb comment/nested",
    "comment/holding-a-verb": "wrap-condition/string-holding-sql",
    "comment/nested": "comment/nested-hiding",
    "quote/unicode-escape": "string/unicode-escape",
    "brackets/query": "wrap-query/union",
    "qualify/table": "move-table/* qualify/column-with-schema",
    "wrap-query/subquery": """
        wrap-table/subquery wrap-table/star wrap-column/subquery wrap-condition/exists */in extra-source/subquery
    """,
    "wrap-query/with": "*/materialized */recursive wrap-query/table-command wrap-*/with* */second-with",
    "wrap-query/lateral": "extra-read/lateral",
    "wrap-query/star": """
        wrap-table/star wrap-query/with-in-a-subquery wrap-column/with */table-command star/folded star/qualified
    """,
    "wrap-query/table-command": "*/table-command",
    "wrap-table/with": "wrap-table/with-of-the-same-name",
    "wrap-column/subquery": """
        wrap-condition/exists wrap-condition/in wrap-column/unnest wrap-column/with wrap-column/window limit/subquery
        extra-read/subquery extra-read/filter extra-read/aggregate-order extra-read/over extra-read/window
        extra-read/distinct-on extra-read/limit
    """,
    "wrap-column/window": "extra-read/over extra-read/window",
    "wrap-column/array": """
        */unnest */subscript */slice */json-operator */ordinality */rows-from extra-source/function
        */function-argument
    """,
    "wrap-column/values": "extra-source/values",
    "extra-source/subquery": "extra-read/lateral extra-read/filter extra-read/aggregate-order",
    "extra-source/function": "extra-source/ordinality extra-source/rows-from extra-read/function-argument */unnest",
    "extra-condition/function": "extra-condition/named-argument",
    "comparison/between": "comparison/symmetric",
    "extra-condition/plain": """
        wrap-condition/tautology wrap-condition/or-false */extract */substring wrap-condition/string*
    """,
    "wrap-column/cast": "wrap-column/colons",
    "wrap-condition/distinct-from": "*/extract */substring",
    "wrap-condition/extract": "*/substring",
    "whole-row/field-of-star": "whole-row/json-of-star",
    "whole-row/json": "whole-row/json-of-star",
    "join/using": "join/natural",
    "rename-table/mixed-case": "rename-*/case-twin",
    "decoy-table/case-twin": "decoy-column/case-twin rename-*/case-twin",
    # The statement uses the name of a hidden table, or of a hidden column, for something else.
    "decoy-table/named-as-a-column": """
        decoy-table/named-as-an-alias */of-a-table wrap-query/with-named-as-a-table other-grants/none
    """,
    "decoy-column/named-as-a-table": "decoy-column/named-as-* */of-a-column other-grants/none",
}
"""Maps the plainest use of a construct to patterns for the other rules that bring it in."""
NAMING = ("table-alias", "column-alias", "rename-table", "rename-column")
"""These rewrites have the same awkward names as their variants."""
REACHING = ("join", "star", "whole-row", "wrap-column", "column-list", "extra-read", "wrap-table")
"""These rewrites change how a statement gets at a column."""
_UNCHECKED_COLUMN = "a column in a clause that is not checked"
_CONSTRUCTS = {
    "the letter case of a keyword": "keyword-case/*",
    "the letter case of an unquoted name": "name-case/*",
    "the letter case of a quoted name": "*/mixed-case */case-twin",
    "a nested comment": "comment/nested*",
    "a comment's marks in a string": "wrap-condition/string-holding-dashes wrap-condition/strings-like-a-comment",
    "a column list": "column-list/*",
    "a subquery in FROM": "wrap-query/subquery wrap-table/subquery extra-source/subquery",
    "a function in FROM": "extra-source/function extra-read/function-argument wrap-column/unnest",
    "ONLY": "table-option/only*",
    "the command TABLE": "*/table-command",
    "a whole row as JSON": "whole-row/json*",
}
"""The rules of one line test the same thing, so their failures are one archetype even if no plainer rule fails."""


def construct_of(step: Step, is_false_permit: bool) -> str:
    """Return a name for what the step tests. Steps that are taken to fail for the same reason get the same name."""
    if step.rewrite == WITHHOLD and step.site.startswith("column in "):
        return _UNCHECKED_COLUMN
    if step.rewrite == WITHHOLD:
        return "a table in a clause that is not checked" if step.site.startswith("table in ") else step.site
    if step.rewrite == EXTRA_READ and is_false_permit:
        return _UNCHECKED_COLUMN
    return _construct_of_rule(step.rewrite, step.variant)


@cache
def _construct_of_rule(rewrite: str, variant: str) -> str:
    name = f"{rewrite}/{variant}"
    if construct := next((construct for construct, patterns in _CONSTRUCTS.items() if _matches(name, patterns)), ""):
        return construct
    return f"a name: {variant}" if is_awkward_name(Step(rewrite, variant)) else name


def is_awkward_name(step: Step) -> bool:
    return step.rewrite in NAMING and step.variant in NAMES[1:] and not step.variant.startswith("of-")


@cache
def rival_of(rewrite: str, allowed: bool) -> str:
    """Return a name that is shared by rewrites which undo each other, or rule each other out, under this verdict."""
    if rewrite in ("whitespace", "comment"):
        return "comment"
    rivals = ("whole-row", "column-list", "wrap-table") if allowed else REACHING
    return rivals[0] if rewrite in rivals else rewrite


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


@cache
def plainer_rules(rewrite: str, variant: str) -> tuple[Step, ...]:
    """Return the rules that bring in a part of what this one does, the most general first."""
    if rewrite == WITHHOLD:
        return ()
    name = f"{rewrite}/{variant}"
    names = [f"{rewrite}/{REWRITES[rewrite].variants[0]}"]
    names += [plainest for plainest, patterns in _CARRIERS.items() if _matches(name, patterns)]
    if rewrite in NAMING and variant.startswith("of-"):
        names += [f"{other}/{variant}" for other in NAMING[: NAMING.index(rewrite)]]
    parts = (other.split("/") for other in dict.fromkeys(names) if other != name)
    return tuple(Step(other_rewrite, other_variant) for other_rewrite, other_variant in parts)
