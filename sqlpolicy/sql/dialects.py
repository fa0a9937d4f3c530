"""Describes the dialects other than PostgreSQL. docs/dialects.md says which were measured and which follow a manual."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from sqlpolicy.sql.dialect import Case, Dialect
from sqlpolicy.sql.traits import AliasVisibility, Library, Scoping, WriteRules

FIRST = AliasVisibility.FIRST
AFTER = AliasVisibility.AFTER
LAST = AliasVisibility.LAST

_ALIASES_LAST = Scoping(
    targets=LAST, where=LAST, group=LAST, having=LAST, qualify=LAST, order=LAST, ctes_hide_tables=False
)

# These are the reasons why the call of a built-in function cannot be analysed.
_FILES = "reads or writes files"
_DYNAMIC = "runs SQL that is given as a string"
_NAMED = "reads what is named at run time"
_REMOTE = "works on another server"
_CODE = "runs code from outside the database"

_CONSTANTS = "default current_date current_time current_timestamp"
"""The functions and keywords that stand for a value, without brackets, in every dialect."""


def _load_words(name: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return a dialect's reserved words and the names of its built-in functions."""
    text = (Path(__file__).parent / "words" / f"{name}.txt").read_text(encoding="utf-8")
    reserved, _, functions = text.partition("[reserved]")[2].partition("[functions]")
    return frozenset(reserved.split()), frozenset(functions.split())


def _build_dialect(
    name: str,
    title: str,
    *,
    constants: str,
    hazards: dict[str, str],
    tables: dict[str, str],
    sequences: str = "",
    methods: str = "",
    properties: str = "",
    **traits: Any,
) -> Dialect:
    """Build a dialect from its word file and these lists of names, which are separated by spaces.

    `constants` are the functions that need no brackets. `hazards` maps a reason to the functions that cannot be
    analysed for it. `tables` maps table functions to their columns. `sequences` are the functions that use a
    sequence, and `methods` those that are only called as `column.name(...)`. `properties` are read as `column.name`.
    """
    reserved, functions = _load_words(name)
    reasons = {function: reason for reason, names in hazards.items() for function in names.split()}
    library = Library(
        functions.difference(reasons),
        {function: tuple(columns.split()) for names, columns in tables.items() for function in names.split()},
        reasons,
        frozenset(constants.split()),
        frozenset(methods.split()),
        frozenset(properties.split()),
        frozenset(sequences.split()),
    )
    traits.setdefault("writing", WriteRules(fills_all_columns=True, writes_ctes=True))
    return Dialect(name, 4096, 32_767, reserved, title, is_postgres=False, library=library, **traits)


def _mysql_family(name: str, title: str, **traits: Any) -> Dialect:
    return _build_dialect(
        name,
        title,
        constants=f"{_CONSTANTS} current_user current_role localtime localtimestamp utc_date utc_time utc_timestamp",
        hazards={_FILES: "load_file des_encrypt des_decrypt binlog_gtid_pos"},
        tables={},
        sequences="nextval lastval setval",
        case=Case.UNICODE,
        table_case=Case.EXACT,
        alias_case=Case.EXACT,
        quotes=("``",),
        default_schema="",
        has_databases=False,
        scoping=Scoping(
            targets=AliasVisibility.NESTED,
            group=LAST,
            having=FIRST,
            order=LAST,
            having_sees_outer_columns=True,
            row_id_is_whole=True,
            collates_names=True,
            derived_sees_outer_columns=name == "mysql",
            ctes_hide_tables=False,
            row_ids=frozenset(("_rowid",)),
            values_columns=("", 0),
        ),
        **traits,
    )


def _mariadb() -> Dialect:
    writing = WriteRules(
        fills_all_columns=True,
        upsert_reads=True,
        values_see_target=True,
        returning_inserts=True,
        locks_need_update=False,
        insert_checks_all_defaults=True,
        writes_ctes=True,
    )
    return _mysql_family("mariadb", "MariaDB", writing=writing)


def _mysql() -> Dialect:
    """Build the MySQL dialect. It is used for MariaDB too, so it needs what either server needs, and knows the words
    of both.
    """
    mariadb = get_dialect("mariadb")
    mysql = _mysql_family("mysql", "MySQL", writing=replace(mariadb.writing, locks_need_update=True))
    library = replace(mysql.library, functions=mysql.library.functions | mariadb.library.functions)
    return replace(mysql, reserved=_load_words("mysql")[0] & _load_words("mariadb")[0], library=library)


def _sqlite() -> Dialect:
    return _build_dialect(
        "sqlite",
        "SQLite",
        constants=f"{_CONSTANTS} true false",
        hazards={_FILES: "readfile writefile edit fsdir zipfile", _CODE: "load_extension fts3_tokenizer fts5"}
        | {_NAMED: "rtreecheck optimize", _DYNAMIC: "eval sha3_query"},
        tables={
            "json_each json_tree jsonb_each jsonb_tree": "key value type atom id parent fullkey path",
            "generate_series": "value",
        },
        case=Case.ASCII,
        quotes=('""', "``", "[]"),
        default_schema="main",
        has_databases=False,
        scoping=Scoping(
            where=AFTER,
            group=AFTER,
            having=AFTER,
            order=AFTER,
            orders_by_outputs=False,
            allows_duplicate_names=True,
            orders_by_branches=True,
            row_ids=frozenset(("rowid", "oid", "_rowid_")),
        ),
        writing=WriteRules(fills_all_columns=True, returning_sees_from=False),
    )


def _duckdb() -> Dialect:
    readers = """
        read_csv read_csv_auto read_parquet read_json read_json_auto read_ndjson read_ndjson_auto read_json_objects
        read_text read_blob read_xlsx read_duckdb parquet_scan parquet_metadata parquet_schema sniff_csv glob
        delta_scan iceberg_scan st_read sqlite_scan
    """
    return _build_dialect(
        "duckdb",
        "DuckDB",
        constants=f"""{_CONSTANTS} localtime localtimestamp current_user current_role current_catalog current_schema
            session_user user""",
        hazards={
            _FILES: readers,
            _DYNAMIC: "query json_execute_serialized_sql json_serialize_plan",
            _NAMED: "query_table summary index_key getenv",
            _REMOTE: "postgres_scan postgres_query mysql_query",
        },
        tables={"range generate_series unnest repeat repeat_row": ""}
        | {"json_each json_tree": "key value type atom id parent fullkey path"},
        sequences="nextval currval setval",
        skips_schema=True,
        case=Case.ASCII,
        default_schema="main",
        scoping=Scoping(
            targets=LAST,
            where=LAST,
            group=LAST,
            having=FIRST,
            qualify=LAST,
            order=LAST,
            having_sees_outer_columns=True,
            on_sees_left=True,
            allows_duplicate_names=True,
            numbers_repeated_names=True,
            ignores_extra_aliases=True,
            fields=True,
            rows=AFTER,
            ctes_hide_tables=False,
            orders_by_branches=True,
            row_ids=frozenset(("rowid",)),
            values_columns=("col", 0),
        ),
    )


def _snowflake() -> Dialect:
    files = """
        build_scoped_file_url build_stage_file_url get_presigned_url get_stage_location infer_schema directory to_file
    """
    return _build_dialect(
        "snowflake",
        "Snowflake",
        constants=f"{_CONSTANTS} current_user localtime localtimestamp",
        hazards={_FILES: files, _NAMED: "identifier result_scan get_ddl validate", _DYNAMIC: "to_query"},
        tables={
            "flatten": "seq key path index value this",
            "split_to_table strtok_split_to_table": "seq index value",
            "generator": "?column?",
        },
        case=Case.UPPER,
        default_schema="PUBLIC",
        scoping=replace(_ALIASES_LAST, implicit_recursion=True),
    )


def _bigquery() -> Dialect:
    return _build_dialect(
        "bigquery",
        "BigQuery",
        constants=f"{_CONSTANTS} current_datetime",
        hazards={_REMOTE: "external_query"},
        tables={"unnest appends changes gap_fill range_sessionize vector_search": ""},
        case=Case.UNICODE,
        table_case=Case.EXACT,
        quotes=("``",),
        default_schema="",
        scoping=Scoping(
            group=AliasVisibility.ALONE,
            having=AliasVisibility.ALWAYS,
            qualify=AliasVisibility.ALWAYS,
            order=AliasVisibility.ALWAYS,
            fields=True,
            rows=FIRST,
            collates_names=True,
            ctes_hide_tables=False,
            row_ids=frozenset(("_partitiontime", "_partitiondate")),
            has_wildcard_tables=True,
        ),
    )


def _redshift() -> Dialect:
    return _build_dialect(
        "redshift",
        "Redshift",
        constants=f"{_CONSTANTS} current_user current_user_id current_schema current_aws_account current_namespace"
        " localtime localtimestamp session_user sysdate user",
        hazards={"changes a session": "set_config pg_cancel_backend pg_terminate_backend"},
        tables={"generate_series unnest": ""},
        case=Case.ASCII,
        scoping=replace(_ALIASES_LAST, fields=True),
    )


def _databricks() -> Dialect:
    return _build_dialect(
        "databricks",
        "Databricks",
        constants=f"{_CONSTANTS} current_user session_user user all",
        hazards={
            _FILES: "read_files cloud_files read_kafka read_kinesis list_secrets secret try_secret",
            _NAMED: "identifier table_changes event_log",
            _CODE: "java_method reflect try_reflect",
            _REMOTE: "remote_query http_request",
        },
        tables={
            "explode explode_outer posexplode posexplode_outer inline inline_outer json_tuple stack": "",
            "variant_explode variant_explode_outer": "pos key value",
            "range": "id",
        },
        case=Case.UNICODE,
        quotes=("``",),
        default_schema="default",
        scoping=Scoping(
            targets=LAST,
            group=LAST,
            having=LAST,
            qualify=LAST,
            order=LAST,
            fields=True,
            ctes_hide_tables=False,
            collates_names=True,
            row_ids=frozenset(("_metadata",)),
            values_columns=("col", 1),
        ),
        writing=WriteRules(fills_all_columns=True, needs_select=True, writes_ctes=True),
    )


def _tsql() -> Dialect:
    methods = """
        exist modify nodes query value write getancestor getdescendant getlevel getreparentedvalue isdescendantof
        tostring asbinaryzm asgml astextzm bufferwithcurves bufferwithtolerance curvetolinewithtolerance envelopeangle
        envelopecenter filter instanceof isvaliddetailed makevalid mindbcompatibilitylevel numrings reduce
        reorientobject ringn shortestlineto starea stasbinary stastext stboundary stbuffer stcentroid stcontains
        stconvexhull stcrosses stcurven stcurvetoline stdifference stdimension stdisjoint stdistance stendpoint
        stenvelope stequals stexteriorring stgeometryn stgeometrytype stinteriorringn stintersection stintersects
        stisclosed stisempty stisring stissimple stisvalid stlength stnumcurves stnumgeometries stnuminteriorring
        stnumpoints stoverlaps stpointn stpointonsurface strelate ststartpoint stsymdifference sttouches stunion
        stwithin
    """
    return _build_dialect(
        "tsql",
        "SQL Server",
        constants=f"{_CONSTANTS} current_user session_user system_user user",
        hazards={
            _REMOTE: "openquery opendatasource",
            _FILES: "openrowset",
            _NAMED: "containstable freetexttable changetable openxml object_definition",
        },
        tables={"string_split": "value ordinal", "openjson": "key value type", "generate_series": "value"},
        case=Case.UNICODE,
        methods=methods,
        properties="hasm hasz lat long m stsrid stx sty z",
        quotes=("[]", '""'),
        default_schema="dbo",
        # A table and its sequence are taken to have one owner, so ownership chaining skips the check.
        writing=WriteRules(fills_all_columns=True, writes_ctes=True, defaults_need_privileges=False),
        scoping=Scoping(
            collates_names=True,
            implicit_recursion=True,
            ctes_hide_tables=False,
            orders_by_branches=True,
            row_ids=frozenset(("$identity", "$rowguid", "identitycol", "rowguidcol")),
        ),
    )


_BUILDERS: dict[str, Callable[[], Dialect]] = {
    "mysql": _mysql,
    "mariadb": _mariadb,
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    "snowflake": _snowflake,
    "bigquery": _bigquery,
    "redshift": _redshift,
    "databricks": _databricks,
    "tsql": _tsql,
}
NAMES = tuple(_BUILDERS)


@cache
def get_dialect(name: str) -> Dialect:
    """Return the dialect with one of the `NAMES`. It is built at first use."""
    return _BUILDERS[name]()
