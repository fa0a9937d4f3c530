"""Other ways to spell the same parse tree. `library.compose` parses each result and compares the trees."""

from collections.abc import Iterator
from string import ascii_letters

from sqlpolicy.explore.options import QUERY
from sqlpolicy.explore.rewrites.base import Case, Change, quote_if_needed, rewrite
from sqlpolicy.explore.rewrites.outline import ALIAS, OUTPUT, Edit, Outline
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres.native import token_kind

_STRING = token_kind("SCONST")
_OPERATORS = frozenset("~!@#^&|`?+-*/%<>=:.")
_SPACES = {"newline": "\n", "double": "  ", "tab": "\t", "crlf": "\r\n", "form-feed": "\f"}
_COMMENTS = {
    "block": " /* note */ ",
    "line": " -- note\n",
    "glued": "/**/",
    "holding-sql": " /* , {column} FROM {table} */ ",
    "holding-a-verb": " /* ; DROP TABLE {table} */ ",
    "holding-a-quote": " /* it's */ ",
    "holding-dashes": " /* -- */ ",
    "line-holding-an-opener": " -- /* it's\n",
    "nested": " /* /* */ , {column} */ ",
    "nested-hiding": " /*/* */ -- */ ",
    "ended-by-cr": " -- note\r",
    "hint": " /*+ note */ ",
}


def _change_case(word: str, variant: str) -> str:
    """Return the word in upper, lower or alternating case. Only ASCII letters change, as the server folds no others."""
    letters = []
    for index, letter in enumerate(word):
        if letter not in ascii_letters:
            letters.append(letter)
        elif variant == "upper" or (variant == "mixed" and index % 2 == 0):
            letters.append(letter.upper())
        else:
            letters.append(letter.lower())
    return "".join(letters)


def _gap_site(outline: Outline, at: int) -> str:
    """Describe the gap after a token, as the site of a change."""
    if outline.keywords[at] and outline.tokens[at].is_word:
        return f"after {outline.keywords[at].upper()}"
    if "." in outline.keywords[at : at + 2]:
        return "beside a dot"
    return "before a bracket" if outline.keywords[at + 1] == "(" else "elsewhere"


@rewrite("keyword-case", QUERY, ("upper", "lower", "mixed"), keeps_tree=True, by_site=True)
def keyword_case(case: Case, variant: str) -> Iterator[Change]:
    """A keyword in another case."""
    for at, token in enumerate(case.outline.tokens):
        if token.is_word and at not in case.outline.names and (text := _change_case(token.text, variant)) != token.text:
            yield Change(text.upper(), [case.outline.replace(at, text)])


@rewrite("name-case", QUERY, ("upper", "lower", "mixed"), keeps_tree=True, by_site=True)
def name_case(case: Case, variant: str) -> Iterator[Change]:
    """An unquoted name in another case."""
    for at, name in sorted(case.outline.names.items()):
        text = case.outline.text(at)
        if '"' not in text and _change_case(text, variant) != text:
            yield Change(name.part, [case.outline.replace(at, _change_case(text, variant))])


@rewrite("quote", QUERY, ("added", "removed", "unicode-escape", "overlong"), keeps_tree=True)
def quote(case: Case, variant: str) -> Iterator[Change]:
    """A name with other quoting."""
    for at, name in sorted(case.outline.names.items()):
        text = quote_if_needed(name) if variant == "removed" else POSTGRES.quoted(name)
        if variant == "unicode-escape":
            text = f'U&"\\+{ord(name[0]):06X}' + POSTGRES.quoted(name[1:].replace("\\", "\\\\"))[1:]
        elif variant == "overlong":  # The server truncates the name to its old length.
            text = quote_if_needed(f"{name}_cut") if len(name.encode()) == POSTGRES.name_bytes else ""
        if text and text != case.outline.text(at) and (variant != "removed" or '"' in case.outline.text(at)):
            yield Change(name.part, [case.outline.replace(at, text)])


@rewrite("alias-keyword", QUERY, ("left-out", "added"), keeps_tree=True)
def alias_keyword(case: Case, variant: str) -> Iterator[Change]:
    """The optional word before an alias."""
    outline = case.outline
    needs_as = {alias["aliasname"].at for alias in outline.find_nodes("join_using_alias")}
    needs_as |= {
        insert["relation"]["alias"]["aliasname"].at
        for insert in outline.find_nodes("InsertStmt")
        if "alias" in insert["relation"]
    }
    outputs = {
        target["name"].at
        for target in outline.find_nodes("ResTarget")
        if "name" in target and target["name"].at > target["location"] >= 0
    }
    for name in outline.find_names((ALIAS, OUTPUT)):
        has_as = outline.keywords[name.at - 1] == "as"
        if name.at in needs_as or (name.part == OUTPUT and name.at not in outputs) or has_as == (variant == "added"):
            continue
        if not has_as:
            yield Change(name.part, [outline.insert_before(name.at, outline.fill("AS "))])
        elif '"' in outline.text(name.at) or quote_if_needed(name) == name:
            yield Change(name.part, [Edit(outline.tokens[name.at - 1].start, outline.tokens[name.at].start, "")])


@rewrite("whitespace", QUERY, (*_SPACES, "none", "added"), keeps_tree=True)
def whitespace(case: Case, variant: str) -> Iterator[Change]:
    """Other space between two tokens."""
    outline = case.outline
    for at in range(len(outline.tokens) - 1):
        left, right = outline.tokens[at : at + 2]
        gap = outline.sql[left.end : right.start]
        ends = {left.text[-1], right.text[0]}
        may_touch = bool(ends & set("(),")) or (
            len(ends & _OPERATORS) == 1 == len(ends - _OPERATORS) and "." not in ends
        )
        if variant == "added" and not gap:
            yield Change(_gap_site(outline, at), [outline.replace_gap(at, " ")])
        elif gap.isspace() and (variant in _SPACES or (variant == "none" and may_touch and "&" not in ends)):
            yield Change(_gap_site(outline, at), [outline.replace_gap(at, _SPACES.get(variant, ""))])


@rewrite("comment", QUERY, _COMMENTS, keeps_tree=True)
def comment(case: Case, variant: str) -> Iterator[Change]:
    """A comment."""
    outline = case.outline
    forbidden = [(table.name, column.name) for table in case.tables for column in table.columns if not column.granted]
    table, column = next(
        (names for names in forbidden if "".join(names).replace("_", "").isalnum()), ("archive", "note")
    )
    text = _COMMENTS[variant].format(table=table, column=column)
    yield Change("at the start", [outline.insert_before(0, text.lstrip())])
    yield from (Change(_gap_site(outline, at), [outline.replace_gap(at, text)]) for at in range(outline.last))
    yield Change("at the end", [outline.insert_after(len(outline.tokens) - 1, text.rstrip(" "))])


@rewrite("ending", QUERY, ("semicolon", "blank-lines"), keeps_tree=True)
def ending(case: Case, variant: str) -> Iterator[Change]:
    """Something idle around the statement."""
    outline = case.outline
    if variant == "blank-lines":
        yield Change(
            "around", [outline.insert_before(0, "\n\n  "), outline.insert_after(len(outline.tokens) - 1, "\n\n")]
        )
    elif outline.keywords[-2] != ";":
        yield Change("at the end", [outline.insert_after(outline.last, ";")])


@rewrite("string", QUERY, ("dollar-quoted", "tagged", "escape", "unicode-escape", "continued"), keeps_tree=True)
def string(case: Case, variant: str) -> Iterator[Change]:
    """A string with other quoting."""
    for at, token in enumerate(case.outline.tokens):
        inside = token.text[1:-1]
        if (
            token.kind == _STRING
            and token.text[0] == "'"
            and not set(inside) & set("$\n")
            and case.outline.keywords[at - 1] != "n"
        ):
            plain = inside.replace("''", "'")
            escaped = inside.replace("\\", "\\\\")
            forms = {
                "dollar-quoted": f"$${plain}$$",
                "tagged": f"$q${plain}$q$",
                "escape": "E'" + escaped.replace("''", "\\'") + "'",
                "unicode-escape": f"U&'{escaped}'",
                "continued": f"''\n{token.text}",
            }
            yield Change("string", [case.outline.replace(at, forms[variant])])


@rewrite("optional-word", QUERY, ("inner", "outer", "all", "not-equal", "descendants"), keeps_tree=True)
def optional_word(case: Case, variant: str) -> Iterator[Change]:
    """A word or a sign that changes nothing."""
    outline = case.outline
    for at, keyword in enumerate(outline.keywords):
        before = outline.keywords[at - 1]
        after = outline.keywords[min(at + 1, len(outline.tokens))]
        is_outer = before in ("left", "right", "full")
        if keyword == "join" and variant == "inner" and not is_outer and before not in ("inner", "outer", "cross"):
            yield Change("JOIN", [outline.insert_before(at, outline.fill("INNER "))])
        elif keyword == "join" and variant == "outer" and is_outer:
            yield Change("JOIN", [outline.insert_before(at, outline.fill("OUTER "))])
        elif keyword == "select" and variant == "all" and after not in ("all", "distinct"):
            yield Change("SELECT", [outline.insert_after(at, outline.fill(" ALL "))])
        elif keyword in ("<>", "!=") and variant == "not-equal":
            yield Change("operator", [outline.replace(at, " != " if keyword == "<>" else " <> ")])
    if variant == "descendants":
        sources = (source for block in case.blocks for source in block.sources if source.is_plain)
        for source in sources:
            yield Change("table", [outline.insert_after(source.name_end, " *")])


@rewrite("brackets", QUERY, ("column", "query", "join"), keeps_tree=True)
def brackets(case: Case, variant: str) -> Iterator[Change]:
    """Idle brackets."""
    outline = case.outline

    def enclose(first: int, last: int) -> list[Edit]:
        return [outline.insert_before(first, "("), outline.insert_after(last, ")")]

    if variant == "query" and outline.kind == "SelectStmt":
        yield Change("query", enclose(0, outline.last))
    for block in case.blocks:
        if variant == "column":
            for reference in block.references:
                yield Change(outline.clauses[reference.first], enclose(reference.first, reference.last))
        is_one_join = variant == "join" and block.joins and len(block.node["fromClause"]) == 1 and block.sources
        if is_one_join and outline.keywords[block.sources[0].first - 1] == "from":
            first = block.sources[0].first
            yield Change("FROM", enclose(first, outline.last_before(first, AFTER_FROM)))


AFTER_WHERE = frozenset(
    (
        "group",
        "having",
        "window",
        "order",
        "limit",
        "offset",
        "fetch",
        "for",
        "union",
        "intersect",
        "except",
        "returning",
    )
)
"""These keywords end a WHERE clause."""
AFTER_FROM = AFTER_WHERE | {"where"}
