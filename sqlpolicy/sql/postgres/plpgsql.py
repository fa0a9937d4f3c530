"""Extracts from a PL/pgSQL body the SQL statements that it may run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import field

from sqlpolicy.problems import RefusedError
from sqlpolicy.records import FrozenRecord, Record
from sqlpolicy.rules import UNANALYZABLE
from sqlpolicy.sql.postgres import declarations, native, nodes, sqlstates
from sqlpolicy.sql.postgres.declarations import Variable
from sqlpolicy.sql.postgres.native import Node, ParseError
from sqlpolicy.sql.postgres.statements import PostgresStatement, statements
from sqlpolicy.sql.postgres.tokens import code_tokens, without_comments, without_literal

# These are the parser's modes for a piece of SQL in the body. Its other modes are for assignments.
_STATEMENT = 0
_EXPRESSION = 2
_SELECT = b"SELECT "
_EXIT_STATEMENTS = ("PLpgSQL_stmt_return", "PLpgSQL_stmt_exit")
ERROR_LEVEL = 21
_ERRCODE_OPTION = 0
_UNBRANCHED_STATEMENTS = (
    "PLpgSQL_stmt_execsql",
    "PLpgSQL_stmt_perform",
    "PLpgSQL_stmt_call",
    "PLpgSQL_stmt_dynexecute",
)

TRIGGER_VARIABLES = (
    *("new", "old", "tg_name", "tg_when", "tg_level", "tg_op", "tg_relid"),
    *("tg_relname", "tg_table_name", "tg_table_schema", "tg_nargs", "tg_argv"),
)
EVENT_TRIGGER_VARIABLES = ("tg_event", "tg_tag")

Conditions = tuple[PostgresStatement | None, ...]
"""The condition of each IF in whose THEN branch something lies. None stands for any other branch or a loop."""


class Step(FrozenRecord, frozen=True):
    """One SQL statement of a body. An expression or an assignment becomes a SELECT."""

    statement: PostgresStatement
    always_runs: bool
    """It runs exactly once whenever the body does."""
    dynamic: bool = False
    """It selects a string, which is then run as SQL."""
    conditions: Conditions = ()
    shift: int | None = None
    """The offset that turns its positions into positions in the body, if that is known."""


class Raise(FrozenRecord, frozen=True):
    """A RAISE of an error, as opposed to a notice."""

    error: str
    """The name or the SQLSTATE of the error's condition. It is empty if it is computed, or if the RAISE is bare."""
    is_bare: bool
    conditions: Conditions


class Return:
    """A RETURN that is under no condition, though it may be in a handler."""


class Handler(FrozenRecord, frozen=True):
    """One WHEN of an EXCEPTION clause. `conditions` are the names and SQLSTATEs that it lists."""

    conditions: list[str]
    actions: list[Action]

    def catches(self, error: str) -> bool:
        return any(sqlstates.catches(condition, error) for condition in self.conditions)


class TrappingBlock(FrozenRecord, frozen=True):
    """A block with an EXCEPTION clause."""

    actions: list[Action]
    handlers: list[Handler]
    conditions: Conditions


Action = Step | Raise | Return | TrappingBlock


class Body(Record):
    """The statements and variables of a body, and the labels that may qualify a variable."""

    steps: list[Step] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    labels: set[str] = field(default_factory=set)
    actions: list[Action] = field(default_factory=list)
    """The steps again, nested in their trapping blocks and handlers, with the RAISEs and RETURNs between them."""
    declaration_steps: list[Step] = field(default_factory=list)
    """The steps of its DECLARE sections: initial values and the queries of cursors."""
    initial_values: list[tuple[str, Step]] = field(default_factory=list)
    function: Node = field(default_factory=dict)
    """The parse tree, from which `control_flow` reads the branches."""
    steps_by_expression: dict[int, list[Step]] = field(default_factory=dict)
    """The steps of each piece of SQL in that tree, by the `id` of its node."""
    prefers_variables: bool = False
    """Whether a name that is both a variable and a column means the variable."""


class Header(FrozenRecord, frozen=True):
    """As much of a function's signature as its body's grammar depends on."""

    name: str = "inline_code_block"
    parameters: Sequence[str] = ()
    cursors: frozenset[str] = frozenset()
    returns: str = "void"
    """`void`, `value`, or `outputs` where OUT parameters give the result."""
    returns_set: bool = False
    records: frozenset[str] = frozenset()
    """The parameters that are known to be rows."""


def parse_trigger(source: str, name: str) -> Body:
    """Parse the body of a trigger function. The parser is given the variables that the server sets as parameters."""
    return parse(source, Header(name, TRIGGER_VARIABLES, returns="value", records=frozenset(("new", "old"))))


def parse(source: str, header: Header) -> Body:
    """Parse a PL/pgSQL body. Raises RefusedError if it cannot be understood."""
    text = without_comments(source.encode())
    declared = declarations.read(text)
    declared.records |= header.records
    try:
        function = native.parse_plpgsql(_create_function_sql(declared, header))
    except ParseError as error:
        raise RefusedError(UNANALYZABLE, f"the body does not parse: {without_literal(error.message)}") from None
    except ValueError:
        raise RefusedError(UNANALYZABLE, "the body's parse tree cannot be read") from None
    body = Body(labels={header.name}, function=function, prefers_variables=declared.prefers_variables)
    for name, value in declared.values:
        body.initial_values += ((name, Step(statement, False)) for statement in statements(b"SELECT " + value))
    body.steps += (step for _, step in body.initial_values)
    body.actions += body.steps
    walk = _StepCollector(body, text)
    walk.visit(function["datums"], certain=False)
    body.declaration_steps += body.steps
    walk.visit(function["action"], certain=True)
    named = {variable.name for variable in declared.variables}.union(header.parameters)
    named.update(f"${number + 1}" for number in range(len(header.parameters)))
    body.variables = [Variable(name) for name in walk.names - named] + declared.variables
    return body


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _create_function_sql(declared: declarations.Declarations, header: Header) -> bytes:
    """Wrap the rewritten body in a CREATE FUNCTION, which is what libpg_query parses."""
    parameters = [
        f"{_quoted(name) if name else ''} {declarations.substitute_type(name, name in header.cursors, declared)}"
        for name in header.parameters
    ]
    if header.returns == "outputs":
        parameters.append('OUT " result" text')
    returns = "void" if header.returns == "void" else "text"
    if header.returns_set:
        returns = f"SETOF {returns}"
    head = f"CREATE FUNCTION {_quoted(header.name)}({', '.join(parameters)}) RETURNS {returns} LANGUAGE plpgsql AS '"
    return head.encode() + declared.text.replace(b"'", b"''") + b"'"


class _StepCollector:
    """Visits every node, whatever its kind, so that no statement's expressions can be missed."""

    def __init__(self, body: Body, text: bytes) -> None:
        self.body = body
        self.text = text
        self.searched = 0
        """The offset in the text from which the next statement is searched for."""
        self.actions = body.actions
        """The actions of the block or the handler that is being visited."""
        self.conditions: Conditions = ()
        self.names: set[str] = set()
        self.may_have_left = False
        """Whether a RETURN or an EXIT has been seen, so that what follows may not run."""
        self.exits: Conditions = ()
        """The conditions of the RETURNs and EXITs so far. Whether a later statement runs depends on them too."""

    def visit(self, node: Any, *, certain: bool, dynamic: bool = False) -> None:
        """Add a step for each piece of SQL in or below the node. `always_runs` and `dynamic` are as in `Step`."""
        if isinstance(node, list):
            for child in node:
                self.visit(child, certain=certain)
        elif isinstance(node, dict):
            for key, value in node.items():
                if key == "PLpgSQL_expr":
                    always_runs = certain and not self.may_have_left
                    shift = self._shift(value)
                    conditions = self._all_conditions()
                    steps = [
                        Step(statement, always_runs, dynamic, conditions, shift) for statement in _statements(value)
                    ]
                    self.body.steps += steps
                    self.body.steps_by_expression[id(value)] = steps
                    self.actions += steps
                elif key.startswith("PLpgSQL_"):
                    self._visit_fields(key, value, certain)

    def _all_conditions(self) -> Conditions:
        return self.conditions + self.exits[:20]

    def _shift(self, expression: Node) -> int | None:
        """Return the `Step.shift` of a piece of SQL.

        The tree has no offsets, so the text is searched for. The parser rewrites PERFORM as SELECT and replaces an INTO
        clause with spaces, so the search leaves out a leading SELECT and stops at a run of spaces.
        """
        text = expression["query"].encode()
        mode = expression.get("parseMode", _STATEMENT)
        skipped = len(_SELECT) if mode == _STATEMENT and text.startswith(_SELECT) else 0
        offset = self.text.find(text[skipped:].partition(b"     ")[0], self.searched)
        if offset < 0 or mode not in (_STATEMENT, _EXPRESSION):
            return None
        self.searched = offset + 1
        return offset - (skipped if mode == _STATEMENT else len(_SELECT))

    def _visit_fields(self, kind: str, node: Node, certain: bool) -> None:
        """Visit the fields of a PL/pgSQL node, keeping track of the conditions under which each runs."""
        if "label" in node:
            self.body.labels.add(node["label"])
        if "refname" in node:
            self.names.add(node["refname"])
        if kind in ("PLpgSQL_stmt_commit", "PLpgSQL_stmt_rollback"):
            self.body.steps += (Step(statement, False) for statement in statements(kind.rpartition("_")[2].encode()))
        if "exceptions" in node:
            self._visit_trapping_block(node)
            return
        certain &= kind in _UNBRANCHED_STATEMENTS or kind == "PLpgSQL_stmt_block"
        outer = self.conditions
        first = len(self.body.steps)
        for key, value in node.items():
            if key == "then_body":
                self.conditions = (*outer, self.body.steps[first].statement)
            elif kind not in _UNBRANCHED_STATEMENTS and (kind, key) != ("PLpgSQL_stmt_block", "body"):
                self.conditions = (*outer, None)
            dynamic = key == "dynquery" or (key == "query" and kind.startswith("PLpgSQL_stmt_dyn"))
            self.visit(value, certain=certain, dynamic=dynamic)
            self.conditions = outer
        if kind in _EXIT_STATEMENTS:
            self._note_exit(kind, node)
        elif kind == "PLpgSQL_stmt_raise" and node["elog_level"] >= ERROR_LEVEL:
            is_bare = not {"condname", "message", "options"} & node.keys()
            self.actions.append(Raise("" if is_bare else _raised_condition(node), is_bare, self._all_conditions()))

    def _note_exit(self, kind: str, node: Node) -> None:
        """Record that later statements may not run. An EXIT without a label skips only the rest of its own loop."""
        self.may_have_left = True
        if kind == "PLpgSQL_stmt_exit":
            if "label" in node:
                self.exits += (None,)
        elif self.conditions:
            self.exits += self.conditions
        elif not self.exits:
            self.actions.append(Return())
        else:
            self.exits += (None,)

    def _visit_trapping_block(self, node: Node) -> None:
        """Visit a block and its handlers. None of their steps always runs, because an error can undo the block."""
        outer_actions = self.actions
        block = TrappingBlock([], [], self._all_conditions())
        self.actions = block.actions
        self.visit(node.get("body"), certain=False)
        for clause in nodes.children(node["exceptions"]["PLpgSQL_exception_block"], "exc_list"):
            handler = Handler([condition["condname"] for condition in nodes.children(clause, "conditions")], [])
            block.handlers.append(handler)
            self.actions = handler.actions
            self.visit(clause.get("action"), certain=False)
        self.actions = outer_actions
        self.actions.append(block)


def _raised_condition(node: Node) -> str:
    """The name or the SQLSTATE of the error that a RAISE raises. It is empty if ERRCODE is not a constant."""
    for option in nodes.children(node, "options"):
        if option.get("opt_type", _ERRCODE_OPTION) == _ERRCODE_OPTION:
            select = next(_statements(option["expr"]["PLpgSQL_expr"])).node
            value = next(nodes.children(select, "targetList"), {}).get("val", {})
            return str(value.get("A_Const", {}).get("sval", {}).get("sval", ""))
    return str(node.get("condname", "raise_exception"))


def _statements(expression: Node) -> Iterator[PostgresStatement]:
    """Parse a piece of SQL of the body. An expression, or the value of an assignment, is parsed as a SELECT."""
    text = expression["query"].encode()
    mode = expression.get("parseMode", _STATEMENT)
    if declarations.MARK.encode() in text:
        raise RefusedError(UNANALYZABLE, "the body's declarations are not understood")
    if mode == _STATEMENT:
        return statements(text)
    if mode == _EXPRESSION:
        return statements(b"SELECT " + text)
    depth = 0
    for token in code_tokens(text):
        word = text[token.start : token.end]
        if word == b"[":
            depth += 1
        elif word == b"]":
            depth -= 1
        elif word in (b":=", b"=") and not depth:
            target = text[: token.start]
            sql = b"SELECT " + text[token.end :]
            if b"[" in target:  # The subscripts of the target are expressions too.
                sql = b"SELECT " + target + b";" + sql
            return statements(sql)
    raise RefusedError(UNANALYZABLE, "an assignment in the body is not understood")
