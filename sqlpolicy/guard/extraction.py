"""Finds the SQL in a model's reply. It only chooses a text: the guard then judges exactly that text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from markdown_it import MarkdownIt

from sqlpolicy import rules
from sqlpolicy.analysis.engines import engine_for
from sqlpolicy.analysis.record import StatementKind
from sqlpolicy.guard.endpoint import Reply
from sqlpolicy.guard.reasoning import split_reasoning
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.statement import encode

_VERBS = (
    "select|with|values|table|insert|update|delete|merge|create|drop|alter|truncate|explain|show|set|call|copy|"
    "begin|commit|rollback|grant|revoke|declare|pragma"
)
_START = re.compile(rf"(?:\(\s*)*\b(?:{_VERBS})\b(?=[\s(*;])", re.I)
_SENTENCE = re.compile(r"\s*(?:\*\*|#+ |[-*] |\d\. )?([A-Z][a-z]*|[A-Za-z]+(?=: ))(?:[,:!.']|\*\*| [a-z]+\b|\s*$)")
_CLAUSES = frozenset(
    """and as by case cross else end except fetch from full group having in inner intersect join left limit not offset
    on or order right then union when where window""".split()
) | frozenset(_VERBS.split("|"))
_INLINE = re.compile(r"(`+)(?:sql\s)?([^`].*?)(?<!`)\1(?!`)|<sql>(.*?)</sql>", re.I | re.S)
_LONGEST_REPLY = 200_000
_MOST_CANDIDATES = 20


def without_thoughts(text: str) -> str:
    """Remove the reasoning, in which a model writes drafts before its answer."""
    return split_reasoning(text)[1]


def extract(reply: Reply, dialect: Dialect) -> str:
    """Return the SQL of a reply, or "" if it has none.

    In a reply that was cut off, only a closed fence counts, because any other query may have lost its WHERE clause.
    The fence must open the reply or follow the end of the reasoning. Many chat templates put the opening tag into the
    prompt, so other text may be reasoning that never ended, and its fences drafts.
    """
    reasoning, text = split_reasoning(reply.text)
    text = text[:_LONGEST_REPLY]
    is_cut = reply.is_cut or len(text) == _LONGEST_REPLY
    if is_cut and not reasoning and not text.startswith(("```", "~~~")):
        return ""
    if not is_cut and _starts_as_sql(text) and _parses(dialect, text):
        return text
    blocks = [block for block, is_closed in _fences(text) if is_closed or not is_cut]
    if not is_cut and not any(map(_starts_as_sql, blocks)):
        blocks = [*filter(None, map(_sql_in_json, (text, *blocks)))] or _inline_code(text, dialect)
    if candidates := _outermost([block.strip() for block in blocks if _starts_as_sql(block)][-_MOST_CANDIDATES:]):
        # A model that corrects itself gives its answer last. It may also repeat the schema.
        return max(reversed(candidates), key=lambda sql: (_is_query(dialect, sql), _parses(dialect, sql)))
    return "" if is_cut else _sql_in_prose(dialect, text)


def _outermost(candidates: list[str]) -> list[str]:
    """Drop each candidate that is a subquery or CTE of another, as a reply may go on to explain those."""
    compact = ["".join(sql.split()).lower().rstrip(";") for sql in candidates]
    return [
        sql
        for sql, compact_sql in zip(candidates, compact, strict=True)
        if not any(f"({compact_sql})" in other for other in compact)
    ]


def _starts_as_sql(text: str) -> bool:
    data = text.lstrip("( \t\r\n")
    while data.startswith(("--", "/*", "#")):
        data = data.partition("*/" if data[0] == "/" else "\n")[2].lstrip("( \t\r\n")
    return bool(_START.match(data)) or data.startswith("FROM ")  # DuckDB lets a query start with FROM.


def _fences(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each fenced code block, and whether it is closed. Models also put fences in the middle of a line."""
    text = re.sub(r"(?<=[^\s`])[ \t]{0,8}```", "\n```", text)
    # After the language, a query may start on the same line. Other words there only describe the block.
    text = re.sub(rf"(?i)```(sql[ \t]+(?=(?:{_VERBS}|from)\b|\(|--|/\*|#)|(?=select\b|with\b))", "```sql\n", text)
    text = re.sub(r"(?m)^```(?=[ \t]+\S+ |[.,])", "```\n", text)
    for token in MarkdownIt("commonmark").parse(text):
        if token.type == "fence" and token.map:
            yield token.content, token.map[1] - token.map[0] > len(token.content.splitlines()) + 1


def _sql_in_json(text: str) -> str:
    """Return the `sql` or `query` field if the text is a JSON object, and otherwise ""."""
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(text), dict):
            return next(
                (value for key, value in fields.items() if key.lower() in ("sql", "query") and type(value) is str), ""
            )
    return ""


def _inline_code(text: str, dialect: Dialect) -> list[str]:
    """Return the text in backticks or `<sql>` tags.

    A single word does not count, since backticks quote a name in MySQL. If a query stands unmarked before the first
    such text, that query is returned instead.
    """
    matches = [match for match in _INLINE.finditer(text[:20_000]) if len((match[2] or match[3] or "").split()) > 1]
    if (
        matches
        and _parses(dialect, bare := _sql_in_prose(dialect, text[: matches[0].start()]))
        and len(bare.split()) > 3
    ):
        return [bare]
    return [match[2] or match[3] for match in matches]


def _sql_in_prose(dialect: Dialect, text: str) -> str:
    """Find unmarked SQL. It starts at a keyword that is in capitals or opens a line; another may be plain English."""
    starts = [match for match in _START.finditer(text) if match[0].isupper() or _opens_line(text, match.start())]
    for start in starts[:_MOST_CANDIDATES]:
        rest = text[start.start() :]
        cuts = [rest[:end].strip() for end in _possible_ends(rest)]
        cuts += [cut[:-1] for cut in cuts if cut.endswith(".")]
        if sql := next((cut for cut in cuts if _parses(dialect, cut)), ""):
            return sql
        word = start[0].strip("( \t\r\n")
        next_words = rest[len(start[0]) :].split()[:3]
        if word.lower() == "with" and "as" not in " ".join(next_words).lower() and "(" not in "".join(next_words):
            continue
        if word in ("SELECT", "select") or word.lower() == "with":
            # The guard will say what is wrong with this query. One of its subqueries must not be taken in its place.
            return cuts[0]
    return ""


def _opens_line(text: str, at: int) -> bool:
    return text[max(at - 200, 0) : at].rstrip(" \t")[-1:] in ("", "\n", ":")


def _possible_ends(text: str) -> Iterator[int]:
    """Yield where the SQL may end: before a sentence that follows a line or a semicolon, but never before a clause."""
    breaks = (
        separator.end()
        for separator in re.finditer(r"[\n;]", text)
        if (word := _SENTENCE.match(text, separator.end()))
        and word[1].lower() not in _CLAUSES
        and not _is_unfinished(text[max(separator.end() - 200, 0) : separator.end()])
    )
    yield from islice(breaks, _MOST_CANDIDATES)
    yield len(text)


def _is_unfinished(before: str) -> bool:
    """Whether the SQL ends in a comma, an operator or a keyword that needs more text after it."""
    last = "".join(before.lower().split()[-1:])
    return last.endswith((",", "(", "=")) or last == "distinct" or (last in _CLAUSES and last != "end")


def _parses(dialect: Dialect, text: str) -> bool:
    statements = list(engine_for(dialect).statements(encode(text)[0]))
    return bool(statements) and not any(
        statement.problem and statement.problem.rule is rules.SYNTAX_ERROR for statement in statements
    )


def _is_query(dialect: Dialect, text: str) -> bool:
    """Whether each statement of the text that parses is a SELECT."""
    engine = engine_for(dialect)
    kinds = {engine.kind_of(statement) for statement in engine.statements(encode(text)[0])}
    return kinds <= {StatementKind.SELECT, StatementKind.SELECT_INTO, StatementKind.INVALID}
