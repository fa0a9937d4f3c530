"""Other ways to spell the same parse tree. Each result is held against the parser."""

from collections.abc import Iterator
from string import ascii_letters

from sqlpolicy.explore.rewrites.base import QUERY, Case, Change, rewrite, written
from sqlpolicy.explore.rewrites.outline import ALIAS, OUTPUT, Edit, Outline, tagged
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


def _cased(word: str, variant: str) -> str:
    def own(index: int, letter: str) -> str:
        is_upper = variant == "upper" or (variant == "mixed" and index % 2 == 0)
        return letter if letter not in ascii_letters else letter.upper() if is_upper else letter.lower()

    return "".join(own(*each) for each in enumerate(word))


def _place(o: Outline, at: int) -> str:
    """The gap after a token."""
    if o.keys[at] and o.tokens[at].is_word:
        return f"after {o.keys[at].upper()}"
    if "." in o.keys[at : at + 2]:
        return "beside a dot"
    return "before a bracket" if o.keys[at + 1] == "(" else "elsewhere"


@rewrite("keyword-case", QUERY, ("upper", "lower", "mixed"), keeps_tree=True, by_site=True)
def keyword_case(case: Case, variant: str) -> Iterator[Change]:
    """A keyword in another case."""
    for at, token in enumerate(case.o.tokens):
        if token.is_word and at not in case.o.names and (text := _cased(token.text, variant)) != token.text:
            yield Change(text.upper(), [case.o.put(at, text)])


@rewrite("name-case", QUERY, ("upper", "lower", "mixed"), keeps_tree=True, by_site=True)
def name_case(case: Case, variant: str) -> Iterator[Change]:
    """An unquoted name in another case."""
    for at, name in sorted(case.o.names.items()):
        text = case.o.spelled(at)
        if '"' not in text and _cased(text, variant) != text:
            yield Change(name.part, [case.o.put(at, _cased(text, variant))])


@rewrite("quote", QUERY, ("added", "removed", "unicode-escape", "overlong"), keeps_tree=True)
def quote(case: Case, variant: str) -> Iterator[Change]:
    """A name with other quoting."""
    for at, name in sorted(case.o.names.items()):
        text = written(name) if variant == "removed" else POSTGRES.quoted(name)
        if variant == "unicode-escape":
            text = f'U&"\\+{ord(name[0]):06X}' + POSTGRES.quoted(name[1:].replace("\\", "\\\\"))[1:]
        elif variant == "overlong":  # the server cuts it short
            text = written(f"{name}_cut") if len(name.encode()) == POSTGRES.name_bytes else ""
        if text and text != case.o.spelled(at) and (variant != "removed" or '"' in case.o.spelled(at)):
            yield Change(name.part, [case.o.put(at, text)])


@rewrite("alias-keyword", QUERY, ("left-out", "added"), keeps_tree=True)
def alias_keyword(case: Case, variant: str) -> Iterator[Change]:
    """The optional word before an alias."""
    o = case.o
    kept = {each["aliasname"].at for each in tagged(o.tree, "join_using_alias")}
    kept |= {e["relation"]["alias"]["aliasname"].at for e in tagged(o.tree, "InsertStmt") if "alias" in e["relation"]}
    outputs = {e["name"].at for e in tagged(o.tree, "ResTarget") if "name" in e and e["name"].at > e["location"] >= 0}
    for name in o.named((ALIAS, OUTPUT)):
        has_it = o.keys[name.at - 1] == "as"
        if name.at in kept or (name.part == OUTPUT and name.at not in outputs) or has_it == (variant == "added"):
            continue
        if not has_it:
            yield Change(name.part, [o.before(name.at, o.fill("AS "))])
        elif '"' in o.spelled(name.at) or written(name) == name:
            yield Change(name.part, [Edit(o.tokens[name.at - 1].start, o.tokens[name.at].start, "")])


@rewrite("whitespace", QUERY, (*_SPACES, "none", "added"), keeps_tree=True)
def whitespace(case: Case, variant: str) -> Iterator[Change]:
    """Other space between two tokens."""
    o = case.o
    for at in range(len(o.tokens) - 1):
        left, right = o.tokens[at : at + 2]
        gap, ends = o.sql[left.end : right.start], {left.text[-1], right.text[0]}
        may_touch = bool(ends & set("(),")) or (
            len(ends & _OPERATORS) == 1 == len(ends - _OPERATORS) and "." not in ends
        )
        if variant == "added" and not gap:
            yield Change(_place(o, at), [o.gap(at, " ")])
        elif gap.isspace() and (variant in _SPACES or (variant == "none" and may_touch and "&" not in ends)):
            yield Change(_place(o, at), [o.gap(at, _SPACES.get(variant, ""))])


@rewrite("comment", QUERY, _COMMENTS, keeps_tree=True)
def comment(case: Case, variant: str) -> Iterator[Change]:
    """A comment."""
    o = case.o
    closed = [(t.name, c.name) for t in case.world for c in t.columns if not c.granted]
    table, column = next((each for each in closed if "".join(each).replace("_", "").isalnum()), ("archive", "note"))
    text = _COMMENTS[variant].format(table=table, column=column)
    yield Change("at the start", [o.before(0, text.lstrip())])
    yield from (Change(_place(o, at), [o.gap(at, text)]) for at in range(o.last))
    yield Change("at the end", [o.after(len(o.tokens) - 1, text.rstrip(" "))])


@rewrite("ending", QUERY, ("semicolon", "blank-lines"), keeps_tree=True)
def ending(case: Case, variant: str) -> Iterator[Change]:
    """Something idle around the statement."""
    o = case.o
    if variant == "blank-lines":
        yield Change("around", [o.before(0, "\n\n  "), o.after(len(o.tokens) - 1, "\n\n")])
    elif o.keys[-2] != ";":
        yield Change("at the end", [o.after(o.last, ";")])


@rewrite("string", QUERY, ("dollar-quoted", "tagged", "escape", "unicode-escape", "continued"), keeps_tree=True)
def string(case: Case, variant: str) -> Iterator[Change]:
    """A string with other quoting."""
    for at, token in enumerate(case.o.tokens):
        inside = token.text[1:-1]
        if (
            token.kind == _STRING
            and token.text[0] == "'"
            and not set(inside) & set("$\n")
            and case.o.keys[at - 1] != "n"
        ):
            plain, escaped = inside.replace("''", "'"), inside.replace("\\", "\\\\")
            forms = {
                "dollar-quoted": f"$${plain}$$",
                "tagged": f"$q${plain}$q$",
                "escape": "E'" + escaped.replace("''", "\\'") + "'",
                "unicode-escape": f"U&'{escaped}'",
                "continued": f"''\n{token.text}",
            }
            yield Change("string", [case.o.put(at, forms[variant])])


@rewrite("optional-word", QUERY, ("inner", "outer", "all", "not-equal", "descendants"), keeps_tree=True)
def optional_word(case: Case, variant: str) -> Iterator[Change]:
    """A word or a sign that changes nothing."""
    o = case.o
    for at, key in enumerate(o.keys):
        before, after = o.keys[at - 1], o.keys[min(at + 1, len(o.tokens))]
        is_outer = before in ("left", "right", "full")
        if key == "join" and variant == "inner" and not is_outer and before not in ("inner", "outer", "cross"):
            yield Change("JOIN", [o.before(at, o.fill("INNER "))])
        elif key == "join" and variant == "outer" and is_outer:
            yield Change("JOIN", [o.before(at, o.fill("OUTER "))])
        elif key == "select" and variant == "all" and after not in ("all", "distinct"):
            yield Change("SELECT", [o.after(at, o.fill(" ALL "))])
        elif key in ("<>", "!=") and variant == "not-equal":
            yield Change("operator", [o.put(at, " != " if key == "<>" else " <> ")])
    for block in case.blocks if variant == "descendants" else ():
        yield from (Change("table", [o.after(each.name_end, " *")]) for each in block.sources if each.is_plain)


@rewrite("brackets", QUERY, ("column", "query", "join"), keeps_tree=True)
def brackets(case: Case, variant: str) -> Iterator[Change]:
    """Idle brackets."""
    o = case.o
    if variant == "query" and o.kind == "SelectStmt":
        yield Change("query", [o.before(0, "("), o.after(o.last, ")")])
    for block in case.blocks:
        for each in block.references if variant == "column" else ():
            yield Change(o.clauses[each.first], [o.before(each.first, "("), o.after(each.last, ")")])
        is_one_join = variant == "join" and block.joins and len(block.node["fromClause"]) == 1 and block.sources
        if is_one_join and o.keys[block.sources[0].first - 1] == "from":
            first = block.sources[0].first
            yield Change("FROM", [o.before(first, "("), o.after(o.until(first, AFTER_FROM), ")")])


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
AFTER_FROM = AFTER_WHERE | {"where"}
