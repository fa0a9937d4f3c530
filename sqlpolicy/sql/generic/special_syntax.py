"""Rewrites syntax whose words are not columns: types, parts of dates, hints, samples and paths into JSON.

Each `rewrite_` function returns whether it recognised, and consumed, the syntax at the writer's position.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlpolicy.problems import RefusedError
from sqlpolicy.rules import UNANALYZABLE
from sqlpolicy.sql import tree
from sqlpolicy.sql.generic.cursor import Cursor, column_name, unexpected, unsupported
from sqlpolicy.sql.generic.grammar import UNITS, words
from sqlpolicy.sql.generic.lexemes import NAME, NUMBER, LexemeWriter
from sqlpolicy.sql.generic.lexer import Kind, Token

_CASTS = words("cast try_cast safe_cast parse try_parse column_get weight_string")
_SEPARATORS = {
    "from": words("substring substr mid trim overlay extract date_part"),
    "for": words("substring substr mid overlay"),
    "placing": words("overlay"),
    "in": words("position"),
    "separator": words("group_concat"),
    "value": words("json_object json_objectagg"),
}
"""The words that stand in the place of a comma, each with its functions: `substring(a FROM 2)`."""
_TYPE_TAILS = ("precision", "varying", "with time zone", "with local time zone", "without time zone")
_TABLE_HINTS = words(
    """forcescan forceseek holdlock index keepdefaults keepidentity noexpand nolock nowait paglock readcommitted
    readcommittedlock readpast readuncommitted repeatableread rowlock serializable snapshot tablock tablockx updlock
    xlock"""
)
_SAMPLE_METHODS = words("bernoulli reservoir system")
_SAMPLE_WORDS = _SAMPLE_METHODS | words("block bucket of out percent repeatable row rows seed %")
_FOR_XML_WORDS = words(
    "absent auto base64 binary elements explicit include_null_values path raw root type without_array_wrapper xsinil"
)
_QUERY_WORDS = words("select from table values with")
_VALUE_KINDS = (Kind.NUMBER, Kind.PARAMETER)


def refuse_hidden_query(tokens: Sequence[Token]) -> None:
    """Refuse tokens that are about to be skipped, if they could hold a query."""
    for token in tokens:
        if token.key in ("select", "from") or token.kind is Kind.BAD:
            raise unexpected(token)


def is_plain_list(writer: LexemeWriter, ahead: int) -> bool:
    """Return whether parentheses with no query in them open at `ahead`."""
    if writer.peek(ahead).key != "(":
        return False
    return _QUERY_WORDS.isdisjoint(writer.peek(offset).key for offset in range(ahead, writer.closing_offset(ahead)))


def skip_angle_brackets(cursor: Cursor) -> None:
    """Skip the <...> of a type such as ARRAY<INT>."""
    start = cursor.index
    depth = 0
    while depth or cursor.index == start:
        key = cursor.next().key
        if key == "<":
            depth += 1
        elif key == ">":
            depth -= 1
    refuse_hidden_query(cursor.tokens[start : cursor.index])


def replace_type(writer: LexemeWriter) -> None:
    """Replace the type after `::` with INT."""
    first = writer.name_token()
    while writer.key == "." and writer.dialect.name in ("duckdb", "redshift"):
        writer.index += 1
        writer.name_token()
    if writer.key == "<" and first.key in ("array", "map", "struct"):
        skip_angle_brackets(writer)
    while writer.take(*_TYPE_TAILS) or writer.key == "(" or writer.sees("[ ]"):
        if writer.key == "(" or writer.sees("[ ]"):
            refuse_hidden_query(writer.group().tokens)
    writer.emit("::")
    writer.emit("INT", value=True)


def replace_json_path(writer: LexemeWriter) -> None:
    """Replace the keys after a colon, as in `info:a.b`, with `[1]`. Subscripts stay, as they may hold a column."""
    if writer.key != "[":
        writer.name_token()
        while writer.key == "." and writer.peek(1).is_name:
            writer.index += 2
    for text in ("[", NUMBER, "]"):
        writer.emit(text, value=True)


def rewrite_argument_start(writer: LexemeWriter) -> bool:
    """Replace an argument that is a keyword or a type with a number, or skip the label before an argument."""
    token = writer.peek()
    call = writer.level.call
    if length := _date_part_length(writer):
        writer.index += length
    elif call in ("convert", "try_convert") and writer.level.argument == (1 if writer.is_mysql else 0):
        refuse_hidden_query(writer.until(",", ")").tokens)
    elif call == "trim" and token.key in ("leading", "trailing", "both") and writer.peek(1).key not in (",", ")"):
        writer.note_keyword(writer.next())
        writer.take("from")
        writer.last = ""
        return True
    elif call == "normalize" and token.key in ("nfc", "nfd", "nfkc", "nfkd") and writer.level.argument:
        writer.index += 1
    elif call in writer.grammar.lambdas and writer.dialect.name == "snowflake" and writer.level.argument:
        return _rewrite_typed_parameters(writer)
    elif _is_table_argument(writer):
        _rewrite_table_argument(writer)
        return True
    elif call.startswith("json_") and writer.sees("null on null )", "absent on null )"):
        writer.index += 3
    elif token.is_name and _is_named_argument(writer):
        writer.index += 2
        writer.last = ""
        if _is_table_argument(writer):
            _rewrite_table_argument(writer)
        return True
    else:
        return False
    writer.emit(NUMBER, value=True)
    return True


def _is_table_argument(writer: LexemeWriter) -> bool:
    """Return whether BigQuery's `TABLE shop.orders` or `MODEL shop.churn` comes next."""
    if writer.key not in ("table", "model") or writer.dialect.name != "bigquery":
        return False
    ahead = 1
    while writer.peek(ahead).is_name and writer.peek(ahead + 1).key == ".":
        ahead += 2
    name = writer.peek(ahead)
    return name.is_name and name.key not in writer.dialect.reserved and writer.peek(ahead + 1).key in (",", ")")


def _rewrite_table_argument(writer: LexemeWriter) -> None:
    """Rewrite BigQuery's argument `TABLE t` as `(SELECT * FROM t)`, since the function may read any of its columns."""
    keyword = writer.next()
    if keyword.key == "model":
        raise unsupported("a model", keyword.start)
    for text in ("(", "SELECT"):
        writer.emit(text)
    writer.emit("*", keyword)
    writer.emit("FROM")
    while writer.key not in (",", ")"):
        token = writer.next()
        writer.emit("." if token.key == "." else NAME, token)
    writer.emit(")", value=True)


def _rewrite_typed_parameters(writer: LexemeWriter) -> bool:
    """Emit the parameters of Snowflake's `x INT -> ...` or `(a INT, b INT) -> ...` without their types."""
    start = writer.index
    parameters = writer.until("->", ",", ")")
    if writer.key != "->" or len(parameters.tokens) < 2:
        writer.index = start
        return False
    refuse_hidden_query(parameters.tokens)
    writer.emit("(")
    for index, item in enumerate((parameters.group() if parameters.key == "(" else parameters).items()):
        if index:
            writer.emit(",")
        writer.emit(NAME, item.name_token())
    writer.emit(")")
    writer.emit("->", writer.next())
    return True


def _is_named_argument(writer: LexemeWriter) -> bool:
    arrow = writer.peek(1).key
    return arrow == "=>" or (arrow == ":=" and writer.dialect.name == "duckdb")


def _date_part_length(writer: LexemeWriter) -> int:
    """Return the number of tokens in the part of a date that comes next, such as WEEK(MONDAY), or 0 if none does."""
    token = writer.peek()
    call = writer.level.call
    dialect = writer.dialect.name
    length = 1
    if token.key == "week" and writer.peek(1).key == "(":
        length += writer.closing_offset(1)
    follower = writer.peek(length).key
    is_extract = call == "extract" or (call == "date_part" and dialect == "snowflake")
    is_quoted_part = token.kind is Kind.QUOTED and dialect == "duckdb"
    if is_extract and follower == "from" and (token.kind in (Kind.WORD, Kind.STRING) or is_quoted_part):
        return length
    if token.key not in UNITS or follower not in (",", ")"):
        return 0
    if writer.grammar.unit_arguments.get(call) != writer.level.argument:
        return 0
    # In Databricks, only the forms with three arguments take a unit: `datediff(day, placed)` reads the column day.
    if dialect == "databricks" and _count_arguments(writer) != 3:
        return 0
    return length


def _count_arguments(writer: LexemeWriter) -> int:
    """Count the arguments of the current call from here on, without consuming them."""
    start = writer.index
    count = len(list(writer.until(")").items()))
    writer.index = start
    return count


def rewrite_in_call(writer: LexemeWriter) -> bool:
    """Rewrite a keyword that follows a value among a function's arguments, such as the AS of `CAST(a AS int)`."""
    call = writer.level.call
    key = writer.key
    if call in _SEPARATORS.get(key, ()):
        writer.comma(writer.next())
    elif writer.dialect.name == "bigquery" and writer.take("having max", "having min"):
        writer.comma()
    elif key == "as" and call in _CASTS:
        writer.index += 1
        _skip_cast_type(writer)
    elif (writer.is_mysql and key == "using" and call in ("convert", "char")) or _is_json_returning(writer):
        refuse_hidden_query(writer.until(")").tokens)
    elif key == "columns" and call == "json_table" and writer.peek(1).key == "(":
        writer.index += 1
        writer.result.columns[writer.level.at] = tuple(_declared_columns(writer.group()))
    elif call == "listagg" and writer.sees("on overflow"):
        tail = writer.until(")").tokens
        if any(
            token.is_name and token.key not in words("on overflow error truncate with without count") for token in tail
        ):
            raise unexpected(tail[0])
    else:
        return False
    return True


def _is_json_returning(writer: LexemeWriter) -> bool:
    """Return whether the type of a JSON function's result comes next, as in `json_value(a, '$' RETURNING int)`."""
    has_clause = writer.is_mysql or writer.dialect.name == "tsql"
    return has_clause and writer.key == "returning" and writer.level.call.startswith("json_")


def _skip_cast_type(writer: LexemeWriter) -> None:
    """Skip the type of a cast. A FORMAT, USING or AT TIME ZONE after it may hold a column, and becomes an argument."""
    start = writer.index
    writer.next()
    while writer.key != ")":
        if writer.key == "<":
            skip_angle_brackets(writer)
        elif writer.key in ("(", "["):
            writer.group()
        elif writer.take("format", "using", "at time zone"):
            writer.comma()
            break
        elif writer.key == ",":
            raise unexpected(writer.peek())
        else:
            writer.next()
    refuse_hidden_query(writer.tokens[start : writer.index])


def _declared_columns(group: Cursor) -> Iterator[str]:
    """Yield the columns that JSON_TABLE's COLUMNS or OPENJSON's WITH declares, those of NESTED PATH included."""
    refuse_hidden_query(group.tokens)
    pending = [group]
    while pending:
        for item in pending.pop().items():
            if item.key == "nested" and (item.peek(1).key == "path" or item.peek(1).kind is Kind.STRING):
                item.until("columns")
                item.expect("columns")
                pending.append(item.group())
            else:
                yield item.column()


def rewrite_after_table(writer: LexemeWriter) -> bool:
    """Skip a hint, a sample, a time travel clause, FOR XML or INTO, none of which reads a column."""
    key = writer.key
    dialect = writer.dialect.name
    if key == "tablesample" or (key == "sample" and dialect == "snowflake"):
        writer.index += 1
        _skip_sample(writer)
        return True
    if dialect == "duckdb" and writer.take("using sample"):
        _skip_sample(writer)
        return True
    if key == "into" and (writer.is_mysql or dialect == "tsql"):
        return writer.level.clause in ("select", "from", "where", "output") and _rewrite_into(writer)
    if key == "into" and dialect == "snowflake" and writer.level.clause == "select":
        _skip_variables(writer)
        return True
    if writer.is_mysql:
        return _rewrite_index_hint(writer)
    if dialect == "tsql":
        return _rewrite_tsql_clause(writer)
    if key == "match_recognize" and writer.peek(1).key == "(" and dialect in ("snowflake", "bigquery"):
        raise unsupported(key.upper(), writer.at)
    return dialect == "snowflake" and _rewrite_time_travel(writer)


def _rewrite_index_hint(writer: LexemeWriter) -> bool:
    """Skip MySQL's USE INDEX (...), FORCE INDEX (...) or IGNORE INDEX (...)."""
    if writer.key not in ("use", "force", "ignore") or writer.peek(1).key not in ("index", "key"):
        return False
    writer.index += 2
    writer.take("for join", "for order by", "for group by")
    refuse_hidden_query(writer.group().tokens)
    return True


def _rewrite_tsql_clause(writer: LexemeWriter) -> bool:
    """Skip T-SQL's WITH (...), or FOR XML or FOR JSON with its options."""
    if writer.key == "with" and writer.peek(1).key == "(":
        _read_with_list(writer)
        return True
    if not writer.take("for xml", "for json"):
        return False
    while True:
        if writer.key in _FOR_XML_WORDS or writer.key == ",":
            writer.index += 1
        elif writer.key == "(" and writer.peek(1).kind is Kind.STRING and writer.peek(2).key == ")":
            writer.index += 3
        else:
            return True


def rewrite_system_time(writer: LexemeWriter) -> bool:
    """Note that T-SQL's FOR SYSTEM_TIME reads a table's history. Skip a period, whose ends read no column."""
    if not writer.sees("for system_time"):
        return False
    name = -1
    while writer.peek(name - 1).key == ".":
        name -= 3 if writer.peek(name - 2).key == "." else 2
    writer.result.history_reads.append(writer.peek(name).start)
    if writer.take("for system_time contained in"):
        ends = [token for token in writer.group().tokens if token.key != ","]
    elif writer.take("for system_time from", "for system_time between"):
        ends = [writer.next()]
        writer.expect("to", "and")
        ends.append(writer.next())
    else:
        return False
    for token in ends:
        if token.kind not in (*_VALUE_KINDS, Kind.STRING):
            raise unexpected(token)
    return True


def _read_with_list(writer: LexemeWriter) -> None:
    """Read T-SQL's WITH (...): the columns of the OPENJSON before it, or else table hints."""
    openjson_at = writer.closed_openjson_at if writer.last == ")" else -1
    writer.index += 1
    group = writer.group()
    if openjson_at >= 0:
        writer.result.columns[openjson_at] = tuple(_declared_columns(group))
    elif group.key in _TABLE_HINTS:
        refuse_hidden_query(group.tokens)
    else:
        raise unexpected(group.peek())


def _skip_sample(writer: LexemeWriter) -> None:
    def is_part(token: Token) -> bool:
        if token.kind is Kind.QUOTED:
            return writer.dialect.name == "duckdb" and token.text.lower() in _SAMPLE_METHODS
        return token.key in _SAMPLE_WORDS or token.kind in _VALUE_KINDS

    while writer.key == "(" or is_part(writer.peek()):
        tokens = writer.group().tokens if writer.key == "(" else (writer.next(),)
        for token in tokens:
            if not (token.key == "," or is_part(token)):
                raise unsupported("a sample whose size is not a constant", token.start)


def _rewrite_time_travel(writer: LexemeWriter) -> bool:
    """Skip Snowflake's AT, BEFORE, CHANGES or END (... => ...). It sees no column, but it could call a function."""
    if writer.key not in ("at", "before", "changes", "end") or writer.peek(1).key != "(" or writer.peek(3).key != "=>":
        return False
    writer.result.reads_changes |= writer.key == "changes"
    writer.index += 1
    tokens = writer.group().tokens
    refuse_hidden_query(tokens)
    for name, after in pairwise(tokens):
        if name.is_name and after.key == "(" and name.key not in writer.dialect.library.functions:
            raise unsupported("this function in a time travel clause", name.start)
    return True


def _rewrite_into(writer: LexemeWriter) -> bool:
    """Skip an INTO of variables or an OUTPUT INTO. T-SQL's SELECT INTO a table is left as it is."""
    target = writer.peek(1)
    if writer.is_mysql and target.key in ("outfile", "dumpfile"):
        raise RefusedError(UNANALYZABLE, f"INTO {target.key.upper()} writes a file on the server", target.start)
    is_output = writer.level.clause == "output"
    if target.kind is Kind.PARAMETER or (is_output and target.key.startswith("#")):
        writer.index += 2
        while writer.is_mysql and writer.key == "," and writer.peek(1).kind is Kind.PARAMETER:
            writer.index += 2
        if is_output and is_plain_list(writer, 0):
            writer.group()
        return True
    if is_output and not writer.result.output_into and len(writer.levels) == 1:
        writer.index += 1
        table = writer.table()
        names = [item.name_token() for item in writer.group().items()] if is_plain_list(writer, 0) else []
        columns = [tree.TargetColumn(column_name(writer.dialect, name), name.start) for name in names]
        writer.result.output_into = table, columns
        return True
    if is_output or writer.is_mysql:
        raise unsupported("INTO anything but a variable or a temporary table", target.start)
    return False


def _skip_variables(writer: LexemeWriter) -> None:
    """Skip Snowflake's `INTO :a, :b`, in which the colons may be left out."""
    while writer.take("into", ","):
        if writer.peek().kind is Kind.PARAMETER:
            writer.next()
        else:
            writer.name_token()


def rewrite_top(writer: LexemeWriter) -> bool:
    """Skip T-SQL's `TOP (...)`, if it has only constants and variables."""
    tokens = writer.tokens[writer.index + 1 : writer.index + writer.closing_offset(1) + 1]
    if any(token.is_name for token in tokens):
        return False
    writer.index += 1 + len(tokens)
    writer.take("percent")
    writer.take("with ties")
    return True


def rewrite_interval(writer: LexemeWriter) -> bool:
    """Replace the keyword INTERVAL with a minus sign, so that its amount is read as an expression."""
    after = writer.peek(1)
    signed = after.key in ("-", "+") and writer.peek(3).key in UNITS
    if writer.dialect.name in ("sqlite", "tsql"):
        return False
    if not (
        "interval" in writer.dialect.reserved
        or after.kind in (*_VALUE_KINDS, Kind.STRING)
        or after.key == "("
        or signed
    ):
        return False
    token = writer.next()
    if signed:
        writer.note_keyword(token)
    writer.level.awaits_unit = True
    writer.emit("-")
    return True


def skip_unit(writer: LexemeWriter) -> None:
    """Skip the unit of an interval: DAY, DAY TO SECOND, or Databricks's DAY 2 HOURS."""
    writer.index += 1
    if writer.key == "to" and writer.peek(1).key in UNITS:
        writer.index += 2
    while (
        writer.dialect.name == "databricks"
        and writer.peek().kind in (Kind.NUMBER, Kind.STRING)
        and writer.peek(1).key in UNITS
    ):
        writer.index += 2
    writer.level.awaits_unit = False
