"""Checks PostgreSQL's front end against the grammar that the parser ships."""

import inspect

import pytest
from postgast import pg_query_pb2

from sqlpolicy import Policy
from sqlpolicy.analysis.postgres.session import _HANDLERS
from sqlpolicy.sql.dialect import POSTGRES
from sqlpolicy.sql.postgres import lower, lower_expressions, lower_reads, lower_writes, native, nodes
from sqlpolicy.sql.postgres.statements import psql_statements, statements

MESSAGES = pg_query_pb2.DESCRIPTOR.message_types_by_name

# These nodes are lowered field by field. Each is listed with the fields that are skipped, as they hold no reference.
READ_BY_FIELD = {
    "SelectStmt": "",
    "InsertStmt": "",
    "UpdateStmt": "",
    "DeleteStmt": "",
    "MergeStmt": "",
    "MergeWhenClause": "",
    "OnConflictClause": "",
    "InferClause": "",
    "ReturningClause": "",
    "JoinExpr": "",
    "RangeSubselect": "",
    "RangeFunction": "",
    "RangeTableSample": "",
    "CommonTableExpr": "ctecolnames ctecoltypes ctecoltypmods ctecolcollations",
    "FuncCall": "",
    "SubLink": "xpr",
    "CaseExpr": "xpr",
    "CoalesceExpr": "xpr",
    "MinMaxExpr": "xpr",
    "RowExpr": "xpr",
    "A_Indirection": "",
    "TypeCast": "",
}


@pytest.mark.parametrize("kind", READ_BY_FIELD)
def test_no_clause_of_the_grammar_goes_unread(kind):
    source = "".join(map(inspect.getsource, (lower, lower_expressions, lower_reads, lower_writes, nodes)))
    clauses = [field.json_name for field in MESSAGES[kind].fields if field.message_type]
    assert [name for name in clauses if f'"{name}"' not in source] == READ_BY_FIELD[kind].split()


def test_every_kind_of_statement_has_a_handler_or_is_known_to_be_refused():
    unhandled = {name for name in MESSAGES if name.endswith("Stmt")} - {*_HANDLERS, *lower.QUERIES}
    parts_of_others = {"RawStmt", "SetOperationStmt", "ReturnStmt", "PLAssignStmt", "ReplicaIdentityStmt"}
    assert unhandled - parts_of_others == {"ImportForeignSchemaStmt"}


def test_reserved_words_are_those_of_the_parser():
    words = {name.lower().removesuffix("_p") for name in pg_query_pb2.Token.keys()}  # noqa: SIM118
    reserved = {word for word in words if native.scan(word.encode())[0].keyword_kind >= 3}
    assert reserved == POSTGRES.reserved


@pytest.mark.parametrize(
    ("text", "tags"),
    [
        ("", []),
        (";; -- a;b\n/* ; /* ; */ ; */;", []),
        ("SELECT ';', \";\", $a$;$a$, E'\\';'; TABLE t", ["SelectStmt", "SelectStmt"]),
        ("SELEC 1; SELECT 2", ["Invalid", "SelectStmt"]),
        ("SELECT (1; SELECT 2", ["Invalid", "SelectStmt"]),
        ("SELECT 1; SELECT 'open; SELECT 2", ["SelectStmt", "Invalid", "SelectStmt"]),
        ("x; CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b); TABLE t", ["Invalid", "RuleStmt", "SelectStmt"]),
        (
            "x; CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; SELECT 2; END; END",
            ["Invalid", "CreateFunctionStmt", "TransactionStmt"],
        ),
    ],
)
def test_a_text_is_split_into_statements(text, tags):
    assert [statement.tag for statement in statements(text.encode())] == tags


@pytest.mark.parametrize("sql", ["SELECT :x", "SELECT ?", "SELECT %s", "SELECT {{ x }}", "\\dt", "SELECT 1\0"])
def test_check_knows_no_placeholders(sql):
    policy = Policy.from_sql("CREATE ROLE r")
    assert policy.check("SELECT $1", "r").allowed
    assert not policy.check(sql, "r").allowed


def test_a_short_text_whose_updates_multiply_its_tree_is_refused():
    columns = ",".join("a" * 40)
    sql = "SELECT 1"
    for _ in range(5):
        sql = f"WITH w AS (UpDaTe/**/t SET ({columns}) = ({sql})) SELECT 1"
    (statement,) = statements(sql.encode())
    assert len(sql) < 1000
    assert statement.problem.is_limit


@pytest.mark.parametrize("sql", ["UPDATE t SET (a, updated_at) = (1, now())", "SELECT updated_at, updated_by FROM t"])
def test_a_short_text_with_at_most_one_update_is_not_scanned(sql, monkeypatch):
    monkeypatch.delattr(native, "scan")
    (statement,) = statements(sql.encode())
    assert statement.problem is None


def test_a_string_that_is_not_utf8_does_not_stop_the_decoder():
    (statement,) = native.parse(b"SELECT '\xff'")
    (target,) = statement["stmt"]["SelectStmt"]["targetList"]
    assert target["ResTarget"]["val"]["A_Const"]["sval"] == {"sval": "\ufffd"}


@pytest.mark.parametrize(
    "text",
    [
        "-- a\n/* b */ CREATE TABLE t (a int);;\n\n  -- c\nALTER TABLE t ADD b text DEFAULT ';' -- d",
        "CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b); SET a = 'é'; DROP TABLE t",
        "CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END; DO $$ BEGIN NULL; END $$;",
        "COPY t FROM stdin;\nSELECT 1;\n\\.\nDROP TABLE t;",
        "CREATE TABLE t (a int CHECK (a NOT /**/ IN (1))); DROP TABLE t; DROP",
    ],
)
def test_a_short_schema_file_gives_the_same_statements_as_a_long_one(text):
    short, long = (psql_statements(text.encode() + padding) for padding in (b"\n", b"\n" * 3000))
    expected = [(statement.tag, statement.start) for statement in long]
    assert len(expected) > 1
    assert [(statement.tag, statement.start) for statement in short] == expected


def test_a_token_has_its_character_or_its_name_for_a_kind():
    kinds = native.token_kinds(native.scan(b"{ ; END x 1 -- a"))
    assert kinds == [*b"{;", *map(native.token_kind, ("END_P", "IDENT", "ICONST", "SQL_COMMENT"))]
    (unnamed,) = native.token_kinds(native.scan(b"VACUUM"))
    assert unnamed > max(map(native.token_kind, native._NAMED_TOKENS))
