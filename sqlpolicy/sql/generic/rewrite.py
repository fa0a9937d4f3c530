"""Rewrites a query's tokens into the small part of SQL that sqlglot parses without loss.

Every word is either syntax that this project knows, or is handed over as a quoted name. So sqlglot never recognises
a function, whose builder might drop an argument, and never mistakes a column for a type. Only the names and the
structure must survive, so most operators become `/`.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.sql.generic import special_syntax
from sqlpolicy.sql.generic.cursor import CLOSERS, OPENERS, column_name, unexpected, unsupported
from sqlpolicy.sql.generic.grammar import CORE, ENDS_ITEM, KEEPS_VALUE, UNITS, Phrase, words
from sqlpolicy.sql.generic.lexemes import NAME, NUMBER, STRING, BracketLevel, LexemeWriter, Rewritten
from sqlpolicy.sql.generic.lexer import END, Kind, Token

NEXT_VALUE = "\0next value"
VALUES_OF = "\0values"
WITH_EXPRESSION = "\0with"
"""These are the keys of the calls that stand for NEXT VALUE FOR s, MySQL's VALUES(column) and BigQuery's WITH(...)."""
_CLAUSES = {"from": "from", "join": "from", "update": "from", "output": "output", "select": "select"} | dict.fromkeys(
    words("values where having qualify set returning limit ORDER_BY GROUP_BY WINDOW"), "where"
)
_WRITE_WORDS = words("delete insert update")
_BEFORE_A_WRITE = ("", "THEN", "DO", "FOR")
"""After these lexemes, one of those words is syntax, as in THEN DELETE. The empty one is the statement's start."""
_AFTER_A_WRITE = words("into overwrite set")
"""Before these words it is syntax too, even where it could be an alias."""
_COMPARISONS = words("= < > <= >= <> != ==")
_FRAME_STARTS = words("between unbounded current interval")
_FRAME_WORDS = words("unbounded current row preceding following exclude no others ties group")
_STAR_MODIFIERS = {
    "duckdb": words("exclude except replace rename like ilike"),
    "snowflake": words("exclude replace rename ilike"),
    "bigquery": words("except replace"),
    "databricks": words("except"),
    "redshift": words("exclude"),
}
_PIPE_STAR_MODIFIERS = words("except replace rename")
_TYPES_WITH_METHODS = words("geography geometry hierarchyid")
_JOIN_KINDS = words("INNER LEFT RIGHT FULL OUTER NATURAL SEMI ANTI ASOF POSITIONAL")
_STRING_ALIASES = ("mysql", "mariadb", "sqlite", "tsql")
_AFTER_A_LIST = ("group by", "order by", "using", "having", "qualify", "limit", "union", "except", "intersect")
_TRAILING_COMMAS = ("duckdb", "snowflake", "bigquery")


def rewrite(dialect: Dialect, tokens: list[Token], names: Collection[Token] = ()) -> Rewritten:
    """Return the lexemes of a query. The words in `names` are taken for names, wherever they stand."""
    marked = [
        replace(token, kind=Kind.QUOTED, key="", text=column_name(dialect, token)) if token in names else token
        for token in tokens
    ]
    return _Rewriter(dialect, marked).run()


class _Rewriter(LexemeWriter):
    """Consumes a query's tokens from left to right, and emits lexemes.

    Each method is named for the syntax that it rewrites. One that returns a bool consumes nothing and returns False
    if that syntax does not come next.
    """

    def run(self) -> Rewritten:
        pairs = pairwise(token.key for token in self.tokens)
        self.result.hierarchical = self.dialect.name in ("snowflake", "redshift") and ("connect", "by") in pairs
        while self:
            if self.level.call and self.last in ("(", ",") and special_syntax.rewrite_argument_start(self):
                continue
            kind = self.peek().kind
            if kind is Kind.WORD:
                self._word()
            elif kind is Kind.SYMBOL:
                self._symbol()
            elif kind is Kind.STRING:
                self._string()
            elif kind is Kind.QUOTED and self._is_quoted_type():
                self.index += 1
            elif kind is Kind.NUMBER:
                self.emit(NUMBER, self.next(), value=True)
                if self.key == ".":
                    raise unexpected(self.peek())
            else:
                self._name(self.next())
        if len(self.levels) > 1 or (self.last == "," and self.dialect.name not in _TRAILING_COMMAS):
            raise unexpected(END)
        return self.result

    def _is_quoted_type(self) -> bool:
        """Whether a built-in type in quotes comes before a string, as in DuckDB's `"date" '2020-01-01'`."""
        if self.dialect.name != "duckdb" or self.peek(1).kind is not Kind.STRING:
            return False
        is_expression = not (self.after_value or self.wants_table or self.last in (".", "AS"))
        return is_expression and self.peek().text.lower() in (*self.grammar.typed_literals, "interval")

    def _name(self, token: Token) -> None:
        """Emit a name. If it is that of a function, also open the brackets of its arguments."""
        is_call = self.key == "(" and not (self.after_value or self.last in ("INTO", "INSERT", "AS", "TABLE"))
        is_call = is_call and not self.sees("( + )") and not (self.level.clause == "from" and self.sees("( nolock )"))
        built_in = token.key if self.last != "." and self._is_built_in(token.key) else ""
        self.emit(NAME, token, value=True)
        if is_call:
            starts_query = self.peek(1).key in ("select", "with") or (self.peek(1).key == "from" and built_in != "trim")
            if starts_query and not self.sees("( with ("):
                call = ""
            elif built_in or token.key in self.grammar.lambdas or token.key == WITH_EXPRESSION:
                call = token.key
            else:
                call = "\0"  # The function has no syntax of its own.
            self.open(BracketLevel("(", call, token.start), self.next())

    def _is_built_in(self, key: str) -> bool:
        """Return whether the engine has a function of this name. Only a built-in one may have special syntax."""
        table_functions = {
            "json_table": self.is_mysql,
            "openjson": self.dialect.name == "tsql",
            "columns": self.dialect.name == "duckdb",
        }
        return key in self.dialect.library.functions or table_functions.get(key, False)

    def _string(self) -> None:
        """Emit a string, or a name where the engine accepts a string as one."""
        token = self.next()
        dialect = self.dialect.name
        is_alias = self.last == "AS" or (self.after_value and self.last != STRING)
        beside_dot = "." in (self.last, self.key)
        if (is_alias and dialect in _STRING_ALIASES) or (beside_dot and dialect == "sqlite"):
            self._name(token)
        elif self.wants_table or (self.last == "IN" and dialect == "sqlite"):
            if dialect != "sqlite" and not (dialect == "duckdb" and token.text.isidentifier()):
                raise unsupported("a file or a string in the place of a table", token.start)
            self._name(token)
        else:
            self.emit(STRING, token, value=True)

    # Words

    def _word(self) -> None:
        after = self.peek(1)
        if self.key == "safe" and after.key == "." and self.peek(3).key == "(" and self.dialect.name == "bigquery":
            self.index += 2  # SAFE.f(x) reads what f(x) reads.
            return
        if after.key == "::" and self.key in _TYPES_WITH_METHODS and self.dialect.name == "tsql":
            self._static_method()
            return
        if self.last == "." or after.key == ".":
            self._name(self.next())
            return
        if self._star_modifier() or self._window_frame():
            return
        is_rewritten = self._word_after_value() if self.after_value else self._word_before_value()
        if not is_rewritten:
            self._keyword_or_name(self.next())

    def _static_method(self) -> None:
        """Emit T-SQL's `geography::Point` as the name of one function."""
        type_ = self.next()
        self.index += 1
        method = self.name_token()
        if self.key != "(":  # This is a constant, such as `geography::[Null]`.
            self.emit(NUMBER, value=True)
            return
        text = f"{type_.text}::{method.text}"
        self._name(Token(Kind.WORD, type_.start, method.end, text, text.lower()))

    def _keyword_or_name(self, token: Token) -> None:
        key = token.key
        dialect = self.dialect
        if key in _WRITE_WORDS and key not in dialect.reserved and not self._may_start_a_write():
            self._name(token)
            return
        if key in CORE or (key in ("true", "false") and dialect.name != "sqlite"):
            self._keyword(token)
            return
        allowed = self.key == "(" or self.last == "AS" or key in dialect.library.constants
        if key in dialect.reserved and not (allowed or key in dialect.scoping.row_ids or key == "dual"):
            raise unexpected(token)
        self._name(token)

    def _may_start_a_write(self) -> bool:
        """Whether DELETE, INSERT or UPDATE can be syntax here. Anywhere else, it is a name in some dialects."""
        starts_a_cte = self.last == "(" and self.peek(-3).key in ("as", "materialized")
        is_alias = self.level.clause in ("select", "from") and self.key not in _AFTER_A_WRITE
        return (self.after_value and not is_alias) or self.last in _BEFORE_A_WRITE or starts_a_cte

    def _keyword(self, token: Token) -> None:
        key = token.key
        level = self.level
        if self.last == "," and key in ("from", "where") and self.dialect.name not in _TRAILING_COMMAS:
            raise unexpected(token)
        if key == "join" and self.last not in _JOIN_KINDS:
            self.emit("INNER")  # In sqlglot's tree, only a comma then gives a join without a kind.
        if key == "using" and self.tokens[0].key in ("delete", "merge", "with") and len(self.levels) == 1:
            level.clause = "from"
        if key not in ("and", "or"):
            level.awaits_unit = False
        level.clause = _CLAUSES.get(key, level.clause)
        level.after_star = False
        self.keyword(token, value=key in KEEPS_VALUE or (key == "not" and self.after_value))

    def _word_after_value(self) -> bool:
        key = self.key
        level = self.level
        if level.awaits_unit and key in UNITS:
            special_syntax.skip_unit(self)
            return True
        if level.call == WITH_EXPRESSION and key == "as":
            self.comma(self.next())
            return True
        if level.call and special_syntax.rewrite_in_call(self):
            return True
        if key == "for" and self.dialect.name == "tsql" and special_syntax.rewrite_system_time(self):
            return True
        if self._phrase() or special_syntax.rewrite_after_table(self):
            return True
        return self._keyword_after_value() or self._unpivot_into()

    def _keyword_after_value(self) -> bool:
        key = self.key
        level = self.level
        if key in ("for", "if") and (level.opener == "[" or (key == "for" and level.call == "pivot")):
            self.keyword(self.next())
        elif key in self.grammar.infix and (key in ENDS_ITEM or self.peek(1).key not in (",", ")", "from")):
            self._keyword(self.next())
        elif key == "merge" and self.tokens[0].key == "with" and self.last == ")" and self.peek(1).is_name:
            self.keyword(self.next())
        else:
            return False
        return True

    def _unpivot_into(self) -> bool:
        """Skip DuckDB's `INTO NAME n VALUE a, b`, which only names the outputs of UNPIVOT."""
        if not (self.dialect.name == "duckdb" and self.sees("into name") and self.peek(3).key in ("value", "values")):
            return False
        self.index += 4
        self.next()
        while self.take(","):
            self.next()
        return True

    def _word_before_value(self) -> bool:
        key = self.key
        if self._phrase() or self._statement_head():
            return True
        if key == "interval" and special_syntax.rewrite_interval(self):
            return True
        follower = self.peek(1)
        if follower.kind is Kind.STRING and self._literal_prefix():
            return True
        if follower.key == "(" and self._word_before_parenthesis():
            return True
        return self._dialect_prefix()

    def _literal_prefix(self) -> bool:
        """Skip the type or the character set before a string: DATE '2020-01-01', or MySQL's _utf8'a'."""
        token = self.peek()
        if not (token.key in self.grammar.typed_literals or (self.is_mysql and token.key[0] == "_")):
            return False
        if token.key[0] == "_" or self.last == "AS":
            self.note_keyword(token)
        self.index += 1
        return True

    def _word_before_parenthesis(self) -> bool:
        """Skip ANY, ALL, SOME or ROW, or emit a keyword as the function of the same name."""
        key = self.key
        is_quantifier = key in ("any", "all", "some") and (self.last in _COMPARISONS or self.last == "LIKE")
        if is_quantifier or (key == "row" and self.is_mysql):
            self.index += 1
        elif key == "values" and self.last == "INSERT" and self.dialect.name == "redshift":
            self.emit("(")  # sqlglot would take `VALUES (...)` for the list of columns, which is left out here.
            self.emit(")")
            self.keyword(self.next())
        elif key in ("values", "value") and self.is_upsert:
            self._name(replace(self.next(), key=VALUES_OF))
        elif key == "top" and self.dialect.name == "tsql":
            return special_syntax.rewrite_top(self)
        elif key == "with" and self.dialect.name == "bigquery":
            self._name(replace(self.next(), key=WITH_EXPRESSION))
        elif self._is_keyword_function():
            self._name(self.next())
        else:
            return False
        return True

    def _is_keyword_function(self) -> bool:
        """Return whether the next word is Databricks's exists(array, lambda) or the string function insert()."""
        if self.key == "exists":
            return self.dialect.name == "databricks" and self.peek(2).key not in ("select", "with", "(", "from")
        return self.key == "insert" and bool(self.result.lexemes) and self.last != "THEN"

    def _dialect_prefix(self) -> bool:
        """Rewrite PIVOT's IN (ANY), ARRAY<type>, LAMBDA, PRIOR or NEXT VALUE FOR."""
        key = self.key
        dialect = self.dialect.name
        if self.last == "SELECT" and self.sees("with aggregation_threshold", "with differential_privacy"):
            raise unsupported(f"WITH {self.peek(1).key.upper()}", self.at)
        if key == "any" and self.level.call == "" and self.last == "(" and self.levels[-2].call == "pivot":
            self.keyword(self.next(), value=True)
        elif key in ("array", "struct", "range") and self.peek(1).key == "<" and dialect == "bigquery":
            self.index += 1
            special_syntax.skip_angle_brackets(self)
        elif key == "lambda" and dialect == "duckdb":
            self._lambda()
        elif key == "prior" and self.result.hierarchical and self.last != "AS":
            self.index += 1
            self.emit("-")
        elif dialect in ("tsql", "mysql", "mariadb") and self.sees("next value for", "previous value for"):
            self._next_value()
        else:
            return False
        return True

    def _statement_head(self) -> bool:
        """Rewrite the words that start a statement, such as REPLACE INTO, INSERT OR REPLACE or DELETE QUICK."""
        key = self.key
        after = self.peek(1)
        first = not self.result.lexemes
        if key == "replace" and after.key != "(" and (after.key == "into" or (first and self.is_mysql)):
            self.result.replaces = True
            self.emit("INSERT", self.next())
        elif self.last in ("INSERT", "UPDATE") and self.take("or replace"):
            self.result.replaces = True
        elif (key == "merge" and first) or (
            key in ("pivot", "unpivot") and self.dialect.name == "duckdb" and self.last in ("", "(")
        ):
            self.keyword(self.next())
        elif (self.last == "DELETE" and self.dialect.name == "tsql" and key == "from" and self._has_second_from()) or (
            self.last == "DELETE" and self.is_mysql and self.sees("quick from", "quick ignore")
        ):
            self.index += 1
        else:
            return False
        return True

    def _has_second_from(self) -> bool:
        """Return whether another FROM follows this one, as in T-SQL's `DELETE FROM t FROM t JOIN u ON ...`."""
        start = self.index
        self.index += 1
        self.until("from", "where")
        has_second = self.key == "from"
        self.index = start
        return has_second

    def _lambda(self) -> None:
        """Rewrite DuckDB's `lambda a, b:` as `(a, b) ->`."""
        self.index += 1
        self.emit("(")
        while self.key != ":":
            token = self.next()
            self.emit("," if token.key == "," else NAME, token)
        self.emit(")")
        self.emit("->", self.next())

    def _next_value(self) -> None:
        """Rewrite `NEXT VALUE FOR s` as a call whose argument is the sequence."""
        self.emit(NAME, replace(self.peek(), key=NEXT_VALUE))
        self.index += 3
        self.emit("(")
        self.emit(NAME, self.name_token())
        while self.key == ".":
            self.emit(".", self.next())
            self.emit(NAME, self.name_token())
        self.emit(")", value=True)

    def _star_modifier(self) -> bool:
        """Rewrite a word that modifies a star, as in `* EXCLUDE (a)` or `* ILIKE 'a%'`."""
        key = self.key
        after = self.peek(1)
        if not (self.level.after_star and self.after_value):
            return False
        is_added = self.peek().start == self.peek().end  # The rewrite of a pipeline has added the word.
        if key not in (_PIPE_STAR_MODIFIERS if is_added else _STAR_MODIFIERS.get(self.dialect.name, ())):
            return False
        if key in ("like", "ilike"):
            if self.last != "*" or after.kind is not Kind.STRING or self.peek(2).key in ("escape", "||"):
                return False
            self.emit("ILIKE", self.next())
        else:
            self.keyword(self.next())
        return True

    def _window_frame(self) -> bool:
        """Rewrite a word of a window's frame, as in ROWS BETWEEN 1 PRECEDING AND CURRENT ROW."""
        key = self.key
        after = self.peek(1)
        level = self.level
        if level.call != "over":
            return False
        if level.in_window_frame and key in _FRAME_WORDS:
            self.keyword(self.next(), value=True)
            return True
        begins = after.key in _FRAME_STARTS or after.kind in (Kind.NUMBER, Kind.PARAMETER, Kind.STRING)
        if key in ("rows", "range", "groups") and begins and (self.after_value or self.last == "("):
            level.in_window_frame = True
            self.emit("ROWS", self.next())
            return True
        return False

    def _phrase(self) -> bool:
        """Replace the longest of the grammar's phrases that comes next."""
        for phrase in self.grammar.phrases.get(self.key, ()):
            if phrase.after_value in (None, self.after_value) and (taken := self._take_phrase(phrase)):
                self._emit_replacement(phrase, taken)
                return True
        return False

    def _take_phrase(self, phrase: Phrase) -> list[Token] | None:
        """Consume and return the tokens of the phrase, or return None if it does not come next."""
        ahead = 0
        length = 0
        for part in phrase.pattern:
            token = self.peek(ahead)
            is_lookahead = len(part) > 2 and part[0] == "["
            wanted = part[1:-1] if is_lookahead else part
            if wanted == "NAME":
                fits = token.is_name and token.key not in CORE
                fits = fits and (is_lookahead or token.key not in self.dialect.reserved)
            elif wanted == "STRING":
                fits = token.kind is Kind.STRING
            elif wanted == "VALUE":
                fits = token.kind in (Kind.NUMBER, Kind.PARAMETER)
            elif wanted == "LIST":
                fits = special_syntax.is_plain_list(self, ahead)
            else:
                fits = token.key == wanted or (wanted == "END" and (token is END or token.key == ")"))
            if not fits:
                return None
            if wanted == "LIST":
                ahead = self.closing_offset(ahead)
            ahead += 1
            if not is_lookahead:
                length = ahead
        self.index += length
        return list(self.tokens[self.index - length : self.index])

    def _emit_replacement(self, phrase: Phrase, taken: list[Token]) -> None:
        """Emit what replaces a phrase. A word of the replacement in lower case is emitted as a name."""
        keywords = {token.key: token for token in taken if token.key in phrase.pattern}
        for token in keywords.values():
            self.note_keyword(token)
        for text in phrase.result:
            token = keywords.get(text.lower().partition("_")[0], END)
            if text == "(":
                self.open(BracketLevel("("), token)
            elif text == ")":
                self.close(replace(END, key=")"))
            elif text.islower():
                self.emit(NAME, token)
            else:
                self.emit(NUMBER if text[0].isdigit() else text, token)
            self.level.clause = _CLAUSES.get(text, _CLAUSES.get(text.lower(), self.level.clause))
        self.after_value = phrase.ends_value
        if phrase.result:
            self.level.after_star = False
        if "DUPLICATE" in phrase.result:
            self.is_upsert = True
        if "WINDOW" in phrase.result:
            self.in_windows = True
        if phrase.pattern[0] == "map":
            self.open(BracketLevel("{", "map"), self.next())

    # Symbols

    def _symbol(self) -> None:
        key = self.key
        if self._phrase():
            return
        token = self.next()
        if key in OPENERS:
            self._opener(token)
        elif key in CLOSERS:
            if self.last == "," and self.dialect.name not in _TRAILING_COMMAS:
                raise unexpected(token)
            self.closed_openjson_at = self.level.at if self.level.call == "openjson" else -1
            self.close(token)
        elif key == ",":
            self._comma(token)
        elif key == ".":
            self._dot(token)
        elif key in ("::", "?::"):
            special_syntax.replace_type(self)
        elif key == ":":
            self._colon(token)
        elif key == "*" and not self.after_value:
            if not (self.sees("columns (") and self.dialect.name == "duckdb"):
                self.emit("*", token, value=True)
                self.level.after_star = True
        else:
            self._operator(token)

    def _comma(self, token: Token) -> None:
        """Emit a comma. DuckDB allows one at the end of a list, and before a keyword that one is left out."""
        if not self.after_value:
            raise unexpected(token)
        ends_list = (self.key == "for" and self.level.call == "pivot") or self.sees(*_AFTER_A_LIST)
        if not (ends_list and self.dialect.name == "duckdb"):
            self.comma(token)

    def _opener(self, token: Token) -> None:
        key = token.key
        dialect = self.dialect.name
        if (key == "{" and dialect not in ("duckdb", "snowflake")) or (key == "[" and self.is_mysql):
            raise unexpected(token)
        is_window = self.last == "OVER" or (
            self.in_windows and self.last == "AS" and self.key not in ("select", "with")
        )
        if is_window:
            call = "over"
        elif self.last in ("PIVOT", "UNPIVOT") and self.level.clause == "from":
            call = "pivot"
        else:
            call = ""
        holds_tables = self.wants_table and self.last not in ("INSERT", "USING")
        self.open(BracketLevel(key, call, clause="from" if holds_tables else ""), token)

    def _dot(self, token: Token) -> None:
        """Emit a dot. In `database..table`, the default schema is put between the dots."""
        if self.key == "*" and self.is_mysql and self.tokens[0].key == "delete" and self._in_delete_targets():
            self.index += 1  # `DELETE t.* FROM` means `DELETE t FROM`.
        elif self.key == "." and self.dialect.name in ("tsql", "snowflake"):
            self.emit(".", token)
            self.emit(NAME, Token(Kind.QUOTED, token.end, token.end, self.dialect.default_schema), value=True)
        else:
            self.emit(".", token)

    def _in_delete_targets(self) -> bool:
        return not self.levels[1:] and self.level.clause != "where" and self.peek(1).key in (",", "from", "using")

    def _colon(self, token: Token) -> None:
        """Rewrite the colon of a key and its value, of a JSON path, or of DuckDB's slices and prefix aliases."""
        level = self.level
        dialect = self.dialect.name
        if (level.opener == "{" or level.call in ("json_object", "json_objectagg")) and not level.has_key:
            lexemes = self.result.lexemes
            if dialect == "duckdb" and not level.call and self.last == NAME and lexemes[-2].text in ("[", ","):
                lexemes[-1] = lexemes[-1]._replace(text=STRING)
            self.comma(token)
            level.has_key = True
        elif dialect in ("snowflake", "databricks") and self.after_value:
            special_syntax.replace_json_path(self)
        elif dialect == "duckdb" and level.opener == "[":
            if self.after_value and self.key not in ("]", ":"):
                self.emit("/", token)
            elif not self.after_value and self.key == "]":
                self.emit(NUMBER, value=True)
        elif dialect == "duckdb":
            self.emit(":", token)
        else:
            raise unexpected(token)

    def _operator(self, token: Token) -> None:
        key = token.key
        level = self.level
        self.level.after_star = False
        if not self.after_value and key in ("-", "+", "~", "!", "@"):
            self.emit("-", token)
        elif not self.after_value or key in (";", "=>", ":="):
            raise unexpected(token)
        elif key == "->" and level.call in self.grammar.lambdas and self._follows_lambda_parameters():
            self.emit("->", token)
        elif self.dialect.name == "tsql" and self.key == "=" and key not in _COMPARISONS:
            self._compound_assignment()
        else:
            self._binary_operator(token)

    def _binary_operator(self, token: Token) -> None:
        """Emit `=`, `<`, OR or `/` for an operator, which may be several adjacent symbols such as `<<`."""
        key = token.key
        while self.dialect.name == "duckdb" and self.touches() and self.key in words("< > & | ^ @ / ~ ->"):
            self.index += 1
        if self.key == key and key in "<>&" and self.touches():
            self.index += 1
        if key == "=":
            self.emit("=", token)
        elif key in _COMPARISONS:
            self.emit("<", token)
        elif self.is_mysql and (key == "||" or key == self.peek(-2).key == "&"):
            self.emit("OR", token)
        else:
            self.emit("/", token)

    def _follows_lambda_parameters(self) -> bool:
        """Return whether the argument so far is a name, or a list of names in brackets.

        The first argument is a value and never a lambda, except in COLUMNS(...) and in a call written as
        `list.f(...)`.
        """
        texts = [lexeme.text for lexeme in self.result.lexemes[-10:]]
        if self.level.argument == 0 and self.level.call != "columns" and self.peek(-4).key != ".":
            return False
        if texts[-1] == ")" and "(" in texts:
            start = len(texts) - 1 - texts[::-1].index("(")
            return set(texts[start + 1 : -1]) <= {NAME, ","} and texts[start - 1] in ("(", ",")
        return texts[-1] == NAME and texts[-2] in ("(", ",")

    def _compound_assignment(self) -> None:
        """Rewrite T-SQL's `a += 1` as `a = a / 1`, because it reads the column as well as writing it."""
        lexemes = self.result.lexemes
        start = len(lexemes) - 1
        while start > 1 and lexemes[start - 1].text == ".":
            start -= 2
        name = lexemes[start:]
        self.emit("=", self.next())
        lexemes += name
        self.emit("/")
