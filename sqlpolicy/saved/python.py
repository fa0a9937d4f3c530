"""The SQL that a Python file hands to a database."""

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_left
from contextlib import suppress

from sqlpolicy.saved import script
from sqlpolicy.saved.document import Document, Saved, Suppression
from sqlpolicy.saved.python_literals import start
from sqlpolicy.saved.python_values import Value, Values, last_name
from sqlpolicy.saved.snippet import Snippet
from sqlpolicy.saved.style import Style
from sqlpolicy.sql.postgres.tokens import OPEN, code_tokens
from sqlpolicy.text import Lines

_RUN = "execute executemany executescript exec_driver_sql copy_expert read_sql read_sql_query read_database"
_RUN_THE_SECOND = ("execute_values", "execute_batch")
_MAY_RUN = "fetch fetchrow fetchval fetchmany fetch_all fetch_one fetch_val prepare cursor copy stream raw text"
"""Much else has these names."""
_KEYWORDS = ("sql", "query", "statement", "operation", "command", "text", "raw_query")
_STARTS = b"""
    select insert update delete merge with values table truncate copy create alter drop grant revoke call do explain
    declare prepare execute lock set reset show begin start commit end rollback savepoint release refresh vacuum analyze
    reindex cluster comment listen notify fetch discard
"""
_DATABASE = re.compile(r"(?:.*_)?(?:c|cur|curs|cursor|con|conn|connection|db|database|pool|engine|tx|op)\d*", re.I)
_SQL = re.compile(r"(?:.*_)?(?:sql|query|stmt|statement)(?:_.*)?", re.I)
_BUILT = "pass values as parameters, or explain it in a comment: # sqlpolicy: ignore[unanalyzable] REASON"


def read(data: bytes, style: Style) -> Document:
    lines = Lines(data)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            reader = _Reader(ast.parse(data.decode()), lines, style)
            return reader.read()
    except SyntaxError as error:
        place = Snippet.at(b"", lines.span(min(max(error.lineno or 1, 1), len(lines)))[0])
        return Document([[Saved.unanalyzable(f"this Python cannot parse the file: {error.msg}", place)]])
    except (ValueError, RecursionError, MemoryError):
        return Document([[Saved.unanalyzable("the file is nested too deeply to be read", Snippet(b""))]])


def _starts_like_sql(text: bytes) -> bool:
    first = next((token for token in code_tokens(text[:2000]) if token.kind != OPEN), None)
    return first is not None and text[first.start : first.end].lower() in _STARTS.split()


class _Reader:
    def __init__(self, module: ast.Module, lines: Lines, style: Style) -> None:
        self.lines = lines
        self.style = style
        self.values = Values(module, lines)
        self.document = Document()
        self.seen: dict[object, list[Saved]] = {}
        self.by_line: dict[int, list[Saved]] = {}
        """The statements that start, or are run, on each line."""

    def read(self) -> Document:
        calls = [node for node in self.values.parents if isinstance(node, ast.Call)]
        for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
            self._call(call)
        self._suppressions()
        return self.document

    def _call(self, call: ast.Call) -> None:
        name = last_name(call.func)
        given = [
            *call.args[name in _RUN_THE_SECOND :],
            *(each.value for each in call.keywords if each.arg in (*_KEYWORDS, None)),
        ]
        runs = name in _RUN.split() or name in _RUN_THE_SECOND
        if not given or not (runs or name in _MAY_RUN.split()) or (name == "text" and not self._is_sqlalchemy(call)):
            return
        receiver = last_name(call.func.value) if isinstance(call.func, ast.Attribute) else ""
        on_database = bool(_DATABASE.fullmatch(receiver)) or name == "text" or name.startswith("read_")
        style = self.style.declaring(["format"]) if len(call.args) > 1 else self.style
        for value in self.values.of(given[0]):
            like_sql = _starts_like_sql(value.text)
            if not value.exact:
                named_so = bool(_SQL.fullmatch(last_name(given[0]))) or name in (
                    "text",
                    "fetch",
                    "fetchrow",
                    "fetchval",
                )
                if runs or like_sql or (on_database and named_so):
                    self._refuse(call, given[0], "the SQL is built at run time", _BUILT)
            elif name == "text" and not like_sql:
                if not isinstance(self.values.parents[call], ast.keyword):  # as a column's default is
                    self._refuse(call, given[0], "this is a part of a statement that is built at run time", _BUILT)
            elif name == "read_sql" and len(value.text.split()) == 1:
                table = Snippet.at(b"TABLE ", value.parts[0].locate(0))
                self._check(call, Value((table, *value.parts)), style, surely_sql=True)
            elif like_sql or (runs and on_database):
                self._check(call, value, style, surely_sql=runs or on_database)

    def _is_sqlalchemy(self, call: ast.Call) -> bool:
        """`text` is also how user interfaces show prose."""
        root = call.func
        while isinstance(root, ast.Attribute):
            root = root.value
        names = [last_name(root)]
        if bindings := self.values.bound_to(root):
            imports = [(each, self.values.parents[each]) for each in bindings if isinstance(each, ast.alias)]
            names = [getattr(statement, "module", None) or each.name for each, statement in imports]
        return last_name(root) == "db" or any(each in ("sa", "text") or "sql" in each for each in names)

    def _refuse(self, call: ast.Call, argument: ast.expr, message: str, help: str) -> None:
        while isinstance(argument, ast.Call) and last_name(argument.func) == "text" and argument.args:
            argument = argument.args[0]  # it is met again as a call of its own
        if argument not in self.seen:
            source = Snippet.at(ast.dump(argument).encode(), start(self.lines, argument))
            self.seen[argument] = [Saved.unanalyzable(message, source, help)]
            self.document.queries.append(self.seen[argument])
        self.by_line.setdefault(call.lineno, []).extend(self.seen[argument])
        self.by_line.setdefault(argument.lineno, []).extend(self.seen[argument])

    def _check(self, call: ast.Call, value: Value, style: Style, *, surely_sql: bool) -> None:
        snippet = Snippet.joined(value.parts)
        key = snippet.data, snippet.locate(0)
        if key not in self.seen:
            found = script.read(snippet, style)
            if not surely_sql and any(each.problem for each in found.statements):
                return
            self.document.add(found)
            self.seen[key] = found.statements
        for line in (call.lineno, self.lines.position(key[1])[0]):
            self.by_line.setdefault(line, []).extend(self.seen[key])

    def _suppressions(self) -> None:
        if b"sqlpolicy" not in self.lines.data:
            return
        starts = sorted(self.by_line)
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self.lines.data.decode(), newline=None).readline):
                if token.type != tokenize.COMMENT:
                    continue
                line, column = token.start
                at = self.lines.span(line)[0] + len(token.line[:column].encode())
                if suppression := Suppression.read(token.string, at):
                    self.document.suppressions.append(suppression)
                    for following in starts[bisect_left(starts, line) :][:1]:
                        for statement in self.by_line[following]:
                            statement.suppressions = [*statement.suppressions, suppression]
