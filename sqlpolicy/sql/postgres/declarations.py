"""Reads the DECLARE sections of a PL/pgSQL body, and rewrites them for libpg_query.

That parser has no catalog. It fails on a qualified type, takes any type it does not know for a record, and leaves a
record's initial value out of its tree. So types and initial values are read here, and it is given only names.
"""

from dataclasses import dataclass, field

from sqlpolicy.problems import NOWHERE, RefusedError
from sqlpolicy.rules import UNANALYZABLE
from sqlpolicy.sql import limits, tree
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.statements import statements
from sqlpolicy.sql.postgres.tokens import BAD, Token, code_tokens

MARK = "/* declared */"
"""Left at each rewrite. If it turns up inside a statement, that was no declaration."""

_BEFORE_A_BLOCK = (b";", b">>", b"then", b"else", b"loop", b"begin")
_AFTER_A_TYPE = (b"collate", b"not", b"default", b":=", b"=", b";")
_OPENERS = (b"begin", b"if", b"loop", b"case")


@dataclass(slots=True)
class Variable:
    name: str
    type: tree.TypeName | None = None
    of_column: bool = False
    """The type is written as `table.column%TYPE`."""


@dataclass(slots=True)
class Declarations:
    text: bytes = b""
    """The rewritten body."""
    variables: list[Variable] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    """The initial values."""
    records: set[str] = field(default_factory=set)
    """The names that are followed by a dot somewhere."""


def read(source: bytes) -> Declarations:
    tokens = _tokens(source)
    words = [source[token.start : token.end].lower() for token in tokens]
    if sum(word in _OPENERS for word in words) > 2 * limits.DEPTH:
        raise limits.exceeded("blocks, loops and conditions", limits.DEPTH)
    found = Declarations()
    found.records = {
        _name(source, tokens[i - 1]) for i, word in enumerate(words) if word == b"." and i and tokens[i - 1].is_word
    }
    index = 0
    while words[index : index + 1] == [b"#"] and index + 3 < len(words):  # compiler options
        index += 3
    pieces: list[bytes] = []
    first, copied = index, tokens[index].start if tokens else 0
    declaring = False
    while index < len(words):
        if words[index] == b"declare" and (declaring or index == first or words[index - 1] in _BEFORE_A_BLOCK):
            declaring = True
        elif words[index] == b"begin":
            declaring = False
        elif declaring:
            end = _find(words, (b";",), index)
            if rewritten := _declaration(source, tokens[index : end + 1], words[index : end + 1], found):
                pieces += source[copied : tokens[index].end], rewritten
                copied = tokens[end].start
            index = end
        index += 1
    found.text = b"".join((*pieces, source[copied:]))
    return found


def _tokens(source: bytes) -> list[Token]:
    tokens = []
    for token in code_tokens(source):
        tokens.append(token)
        if token.kind == BAD:
            raise RefusedError(UNANALYZABLE, "the body holds text that does not scan")
        if len(tokens) > limits.BODY_TOKENS:
            raise limits.exceeded("tokens in a PL/pgSQL body", limits.BODY_TOKENS)
    return tokens


def _find(words: list[bytes], wanted: tuple[bytes, ...], start: int) -> int:
    found = next((index for index in range(start, len(words)) if words[index] in wanted), None)
    if found is None:
        raise RefusedError(UNANALYZABLE, "a declaration in the body is not closed")
    return found


def _name(source: bytes, token: Token) -> str:
    text = source[token.start : token.end].decode()
    return POSTGRES.clip(text[1:-1].replace('""', '"')) if text.startswith('"') else POSTGRES.fold(text)


def _declaration(source: bytes, tokens: list[Token], words: list[bytes], found: Declarations) -> bytes | None:
    """Note one declaration, given with its semicolon. Returns what is to follow its name, if it is to be rewritten."""
    if len(words) < 3 or not tokens[0].is_word:
        raise RefusedError(UNANALYZABLE, "a declaration in the body is not understood")
    variable = Variable(_name(source, tokens[0]))
    found.variables.append(variable)
    if words[1] in (b"alias", b"cursor", b"scroll") or words[1:3] == [b"no", b"scroll"]:
        return None
    start = 2 if words[1] == b"constant" else 1
    end = _find(words, _AFTER_A_TYPE, start)
    spelled = source[tokens[start].start : tokens[end].start]
    if b"%" in words[start:end]:
        percent = words.index(b"%")
        variable.of_column = words[percent + 1] == b"type"
        name = tuple(_name(source, token) for token in tokens[start:percent:2])
        variable.type = tree.TypeName(name, percent + 2 < end, NOWHERE) if name else None
    else:
        variable.type = parse_type(spelled)
    value = _find(words, (b"default", b":=", b"=", b";"), end)
    if words[value] != b";":
        found.values.append(source[tokens[value].end : tokens[-1].start])
    return f" {MARK} {stand_in(variable.name, words[end - 1] == b'refcursor', found)}".encode()


def stand_in(name: str, is_cursor: bool, found: Declarations) -> str:
    """A built-in type under which the parser accepts all that the body does with the variable."""
    return "refcursor" if is_cursor else "record" if name in found.records else "text"


def parse_type(text: bytes) -> tree.TypeName:
    parsed = list(statements(b"PREPARE p(" + text + b"\n) AS SELECT"))
    if len(parsed) != 1 or len(parsed[0].node.get("argtypes", ())) != 1:
        raise RefusedError(UNANALYZABLE, "the type of a variable in the body is not understood")
    type_ = nodes.type_name(parsed[0].node["argtypes"][0]["TypeName"])
    return tree.TypeName(type_.name, type_.array, NOWHERE)
