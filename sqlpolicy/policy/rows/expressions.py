"""The SQL expressions in a policy: row conditions, masks, and the expressions under `context`."""

from collections.abc import Callable, Iterator, Sequence

from sqlpolicy import rules
from sqlpolicy.analysis.engines import engine_for
from sqlpolicy.analysis.record import StatementKind
from sqlpolicy.analysis.resolver.names import SearchPath
from sqlpolicy.analysis.state import Settings
from sqlpolicy.catalog.catalog import Catalog
from sqlpolicy.catalog.objects import BOOTSTRAP, Object, Relation, Role
from sqlpolicy.catalog.rights import Rights
from sqlpolicy.pasted import describe_pasted
from sqlpolicy.policy.document import Location, YamlString
from sqlpolicy.policy.unknown_names import UnknownNameError, raise_or_skip
from sqlpolicy.problems import Problem
from sqlpolicy.records import FrozenRecord
from sqlpolicy.sql import outline
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.outline import Kind, Token
from sqlpolicy.sql.statement import encode
from sqlpolicy.sql.tree import Name
from sqlpolicy.wording import did_you_mean

MOST_CHARACTERS = 100_000
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_UNKNOWN_NAME_RULES = (rules.UNKNOWN_TABLE, rules.UNKNOWN_COLUMN, rules.UNKNOWN_FUNCTION, rules.UNKNOWN_OBJECT)


class PolicyExpression(FrozenRecord, frozen=True):
    """One SQL expression of a policy. Its parentheses are balanced and it has no comments, so it can be embedded."""

    pieces: tuple[str, ...]
    """The SQL before the first `:name`, that name without its colon, the SQL after it, and so on."""
    place: Location
    search_path: Name
    """The search path along which its tables and functions are looked up."""
    table: int = 0
    """The oid of the table that it is declared on, whose name may qualify its columns. It is 0 under `context`."""

    @property
    def text(self) -> str:
        return self.render(lambda name: f":{name}")

    @property
    def names(self) -> tuple[str, ...]:
        """The context names that it uses, in order of their first use."""
        return tuple(dict.fromkeys(self.pieces[1::2]))

    def render(self, sql_of_name: Callable[[str], str]) -> str:
        """The expression with the given SQL in place of each `:name`."""
        return "".join(sql_of_name(piece) if index % 2 else piece for index, piece in enumerate(self.pieces))


def read_expression(dialect: Dialect, text: YamlString, search_path: Name) -> PolicyExpression:
    """Split an expression at its `:name`s. Text that could escape from parentheses raises PolicyError."""
    if len(text) > MOST_CHARACTERS:
        raise text.place.error(f"an expression may have at most {MOST_CHARACTERS:,} characters")
    data, problem = encode(text)
    if problem:
        raise text.place.error(problem.message)
    tokens = [token for statement in outline.statements(dialect, data) for token in statement]
    code = [token for token in tokens if token.kind is not Kind.COMMENT]
    _require_one_expression(dialect, code, text)
    pieces = [""]
    copied_to = 0
    comments = [(token.start, token.end) for token in tokens if token.kind is Kind.COMMENT]
    for start, end in sorted([*_name_spans(code), *comments]):
        pieces[-1] += data[copied_to:start].decode()
        if data[start] == ord(":"):
            pieces += [data[start + 1 : end].decode(), ""]
        else:
            pieces[-1] += " "
        copied_to = end
    pieces[-1] = (pieces[-1] + data[copied_to:].decode()).rstrip()
    pieces[0] = pieces[0].lstrip()
    return PolicyExpression(tuple(pieces), text.place, search_path)


def _require_one_expression(dialect: Dialect, code: Sequence[Token], text: YamlString) -> None:
    if not code:
        raise text.place.error("the expression is empty")
    awaited = []  # The closing bracket of each bracket that is open.
    for token in code:
        if token.kind in (Kind.STRING, Kind.QUOTED):
            continue
        is_variable = dialect.name == "snowflake" and token.text[0] == "$"
        if token.text[0] in "$?" and _is_parameter(token) and not is_variable:
            raise text.place.error(f"write :name for what is known about the caller, and not {token.text}")
        if token.text in _BRACKETS:
            awaited.append(_BRACKETS[token.text])
        elif awaited and token.text == awaited[-1]:
            awaited.pop()
        elif token.text in (";", *_BRACKETS.values()) or (token.text == "," and not awaited):
            raise text.place.error(f'syntax error at or near "{token.text}"; write one SQL expression')
    if awaited:
        raise text.place.error(f'the expression lacks a closing "{awaited[-1]}"')


def _is_parameter(token: Token) -> bool:
    """Whether a token is `$1`, or a `?` that is not PostgreSQL's operator."""
    return token.text[1:].isdecimal() or token.kind is Kind.WORD


def _name_spans(code: Sequence[Token]) -> Iterator[tuple[int, int]]:
    """Yield the offsets of each `:name`. A colon that touches the value before it, as in `tags[1:n]`, is SQL's own."""
    for index, token in enumerate(code):
        if token.kind is Kind.WORD and token.text[0] == ":":  # SQLite's lexer reads a `:name` as one token.
            yield token.start, token.end
        elif token.text == ":" and index + 1 < len(code):
            before, after = code[index - 1], code[index + 1]
            follows_value = before.end == token.start and (before.kind is not Kind.SYMBOL or before.text in (")", "]"))
            if after.kind is Kind.WORD and after.start == token.end and not follows_value:
                yield token.start, after.end


class ExpressionChecker:
    """Analyses a policy's expressions against its schema. They need no grant, so a superuser runs them."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._engine = engine_for(catalog.dialect)
        superuser = Role(oid=BOOTSTRAP, name="", attributes=frozenset(("superuser",)))
        self._rights = Rights(catalog, [superuser])
        self._paths: dict[Name, SearchPath] = {}

    def check(self, expression: PolicyExpression, text: YamlString, table: Relation | None) -> None:
        """Raise PolicyError unless the expression is valid over the table's columns. `text` is its YAML."""
        source = f" FROM {qualified_name(self._catalog, table)}" if table else ""
        body = expression.render(lambda name: "NULL").encode()
        tokens = [token for statement in outline.statements(self._catalog.dialect, body) for token in statement]
        if self._catalog.dialect.name == "sqlite":
            body = _with_backticks(body, tokens)
        elif self._catalog.dialect.is_postgres and any(token.text == "==" for token in tokens):
            raise text.place.error("PostgreSQL has no operator ==; write =")
        sql = f"SELECT 1{source} WHERE ({body.decode()}) IS NULL"
        path = expression.search_path
        if path not in self._paths:
            self._paths[path] = SearchPath.of(self._catalog, path, self._rights)
        session = self._engine.new_session(
            self._catalog, Settings(self._rights, path), self._paths[path], from_file=False
        )
        for statement in self._engine.statements(sql.encode()):
            analyzed = session.run(statement)
            for problem in analyzed.problems:
                if not problem.via:
                    _report(problem, text, expression)
            if all(token.text != "select" for token in tokens):
                for need in analyzed.needs:
                    if need.target.noun == "aggregate" and not need.via:
                        raise text.place.error(f"{need.target.name} is an aggregate, but the expression sees one row")
            if not analyzed.problems and analyzed.kind is not StatementKind.SELECT:
                raise text.place.error("an expression of the policy may only read")


def qualified_name(catalog: Catalog, table: Relation) -> str:
    """The table's name with its schema, so that it means the same along any search path."""
    parts = [table.name]
    container = catalog.get(Object, table.parent)
    while container and container.name:
        parts.insert(0, container.name)
        container = catalog.get(Object, container.parent)
    return ".".join(map(catalog.dialect.quoted, parts))


def _with_backticks(data: bytes, tokens: Sequence[Token]) -> bytes:
    """Quote names with backticks, since SQLite takes a misspelt name in double quotes for a string."""
    for token in reversed(tokens):
        if token.kind is Kind.QUOTED and token.text[0] == '"':
            name = data[token.start + 1 : token.end - 1].replace(b'""', b'"').replace(b"`", b"``")
            data = b"%s`%s`%s" % (data[: token.start], name, data[token.end :])
    return data


def _report(problem: Problem, text: YamlString, expression: PolicyExpression) -> None:
    message = problem.message
    if problem.rule is rules.SYNTAX_ERROR:  # The parser may name what `check` wrote around the policy's own text.
        if message.endswith('"NULL"') and expression.names:
            message = "syntax error at a :name, which stands for one value"
        elif message.endswith('")"') and ")" not in text:
            message = "syntax error at the end of the expression"
    if advice := describe_pasted(text):
        message += f"; {advice}"
    elif (text.isidentifier() and not did_you_mean(text, problem.known())) or not any(map(str.isalnum, text)):
        message += f"; in YAML a SQL string needs both kinds of quotes, as in \"'{text}'\""
    elif problem.name:
        message += did_you_mean(problem.name, problem.known())
    if problem.rule not in _UNKNOWN_NAME_RULES:
        raise text.place.error(message)
    raise_or_skip(UnknownNameError.about(text, message))
