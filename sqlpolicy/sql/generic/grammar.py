"""The keywords of each dialect, and the phrases that are simplified because access does not depend on them.

The key of each table here is a list of dialects, separated by spaces.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

MYSQL_FAMILY = ("mysql", "mariadb")
_MYSQL = " ".join(MYSQL_FAMILY)
_ALL = f"{_MYSQL} sqlite duckdb snowflake bigquery redshift databricks tsql"
_WAREHOUSES = "duckdb snowflake bigquery redshift databricks"


def words(text: str) -> frozenset[str]:
    """Return the set of the words in a text."""
    return frozenset(text.split())


CORE = words(
    """all and as between case delete distinct else except exists from having in insert intersect into is join not null
    on or select set then union update using values when where with"""
)
"""These are keywords in every dialect. Where an engine accepts one as a bare name, such a use may be refused."""
KEEPS_VALUE = words("asc desc end null true false inner left right full outer cross natural semi anti asof positional")
"""The token after one of these keywords is read as if it followed a value."""
ENDS_ITEM = words("asc desc end")
"""These stay keywords before a comma, a closing bracket or FROM, where other words are aliases."""

_INFIX = {
    _ALL: "asc cross desc end escape full inner left like natural outer right",
    f"{_MYSQL} sqlite {_WAREHOUSES}": "limit",
    f"{_MYSQL} sqlite duckdb": "returning",
    _WAREHOUSES: "qualify",
    "duckdb databricks": "semi anti",
    "duckdb snowflake": "asof",
    "duckdb": "positional",
    "tsql": "output",
}
"""These words are keywords after a value, and names elsewhere."""

UNITS = words(
    """century day day_hour day_microsecond day_minute day_second days dayofweek dayofweekiso dayofyear dayofmonth
    decade d dd dow doy dw dy epoch epoch_second epoch_millisecond epoch_microsecond epoch_nanosecond h hh hour
    hour_microsecond hour_minute hour_second hours hr hrs iso_week isodow isoweek isowk isoww isoyear m mcs mi
    microsecond microseconds millennium millisecond milliseconds min mins minute minute_microsecond minute_second
    minutes mm mon mons month months ms msec n nanosecond nanoseconds ns q qq qtr quarter quarters s sec second
    second_microsecond seconds secs ss sql_tsi_day sql_tsi_hour sql_tsi_minute sql_tsi_month sql_tsi_quarter
    sql_tsi_second sql_tsi_week sql_tsi_year timezone timezone_hour timezone_minute tz tzoffset us w week weekday
    weekiso weekofyear weeks wk woy ww y year year_month yearofweek yearofweekiso years yr yrs yy yyyy date time
    datetime timestamp"""
)
"""The names of the parts of a date, as in `INTERVAL 1 day` and `dateadd(day, 1, placed)`."""
_UNIT_ARGUMENTS = {
    _MYSQL: {0: "timestampadd timestampdiff get_format"},
    "snowflake": {
        0: "extract date_part date_trunc dateadd datediff timeadd timediff timestampadd timestampdiff",
        1: "last_day",
    },
    "bigquery": {
        1: "date_trunc datetime_trunc time_trunc timestamp_trunc last_day",
        2: "date_diff datetime_diff time_diff timestamp_diff",
    },
    "redshift": {0: "dateadd datediff date_part pgdate_part"},
    "databricks": {0: "dateadd datediff date_add date_diff timestampadd timestampdiff timediff"},
    "tsql": {0: "dateadd datediff datediff_big datename datepart datetrunc date_bucket"},
}
"""The functions that take a part of a date, by the index of that argument."""
_TYPED_LITERALS = {
    _MYSQL: "date time timestamp",
    _WAREHOUSES: "date time timestamp timestamptz timestamp_ltz timestamp_ntz timestamp_tz datetime",
    "bigquery": "bignumeric bigdecimal decimal numeric json",
    "duckdb redshift": "bigint blob bool boolean decimal double float int integer json numeric text uuid varchar",
}
"""The types that may precede a string, as in `DATE '2020-01-01'`."""
_LAMBDAS = {
    "duckdb": """apply array_apply array_filter array_reduce array_transform columns filter list_apply list_filter
        list_reduce list_transform reduce""",
    "snowflake": "filter reduce transform",
    "bigquery": "array_filter array_transform array_includes",
    "databricks": """aggregate array_sort exists filter forall map_filter map_zip_with reduce transform
        transform_keys transform_values zip_with""",
}
"""The functions in whose arguments `->` makes a lambda."""

# Each rule has the form `place pattern > replacement`. Rules are separated by `|` or by a line break.
#
#   place        `+` is after a value, `-` is where a value is expected, and `?` is either.
#   pattern      NAME, STRING and VALUE (a number or a parameter) match one token. LIST matches brackets with only names
#                and constants in them. END matches the end of the statement or of its brackets. A part in square
#                brackets must come next, but is not consumed.
#   replacement  This is what sqlglot's parser gets. A final `$` says that the phrase ends a value.
#
# For example, `+ not ilike > LIKE` turns `a NOT ILIKE b` into `a LIKE b`, which reads the same columns.
_PHRASES = {
    _ALL: """
        ? order by > ORDER_BY | + group by > GROUP_BY | + limit all > $ | ? partition by > PARTITION_BY
        - grouping sets [(] > GROUPING_SETS | - rollup [(] > ROLLUP | - cube [(] > CUBE | + nulls first > $
        + nulls last > $ | + ignore nulls > $ | + respect nulls > $ | + with rollup > $ | + with cube > $
        + within group [(] > WITHIN GROUP | + over > OVER | + filter ( where > FILTER ( WHERE
        + window [NAME] [as] > WINDOW | + is not distinct from > = | + is distinct from > = | + is unknown > IS NULL $
        + is not unknown > IS NULL $ | + collate NAME > :: INT $ | + collate STRING > :: INT $ | + at time zone > /
        + offset VALUE rows > OFFSET 1 $ | + offset VALUE row > OFFSET 1 $ | + offset [VALUE] > OFFSET
        + offset [(] > OFFSET | + fetch first > LIMIT | + fetch next > LIMIT | + rows only > $ | + row only > $
        - row only > 1 $ | + rows with ties > $ | + row with ties > $ | + rows [fetch] > $
        - with recursive > WITH RECURSIVE | + with recursive > WITH RECURSIVE | + as materialized [(] > AS
        + as not materialized [(] > AS | + cross join > POSITIONAL CROSS JOIN | + default values > VALUES ( ) $
        + null on null > $ | + absent on null > $ | + not like > LIKE | + for system_time as of > FOR SYSTEM_TIME AS OF
        + for system_time all > $
    """,
    f"{_MYSQL} duckdb snowflake databricks": "- lateral [(] > LATERAL | - lateral [NAME] [(] > LATERAL",
    f"{_MYSQL} snowflake": """
        + for update of > FOR UPDATE OF | + for update > FOR UPDATE $ | + nowait [END] > $ | + skip locked > $
        + wait VALUE > $
    """,
    _MYSQL: """
        + lock in share mode > $ | + for share > $ | + straight_join > INNER JOIN | + div > / | + mod > / | + xor > OR
        + regexp > LIKE | + rlike > LIKE | + not regexp > LIKE | + not rlike > LIKE | + sounds like > LIKE
        + member of > / | + against [(] > / | + in boolean mode > $ | + in natural language mode > $
        + with query expansion > $ | + partition LIST > $ | + on duplicate key update > ON DUPLICATE KEY UPDATE
        - binary > - | - distinctrow > DISTINCT | - high_priority > | - low_priority > | - straight_join >
        - sql_small_result > | - sql_big_result > | - sql_buffer_result > | - sql_cache > | - sql_no_cache >
        - sql_calc_found_rows > | - delayed > | - ignore > | + value [(] > VALUES | + := > /
        + collate binary > :: INT $
    """,
    "sqlite": """
        + indexed by NAME > $ | + not indexed > $ | + glob > LIKE | + not glob > LIKE | + regexp > LIKE
        + not regexp > LIKE | + match > LIKE | + not match > LIKE | + not null > IS NULL $ | + is > = | + is not > =
    """,
    f"{_MYSQL} duckdb databricks": "? table [NAME] > SELECT * FROM",
    "sqlite duckdb": """
        + on conflict do nothing > ON CONFLICT DO NOTHING $ | + on conflict do update > ON CONFLICT DO UPDATE
        + on conflict [(] > ON CONFLICT | + do nothing > DO NOTHING $ | + do update > DO UPDATE | - or abort >
        - or fail > | - or ignore > | - or rollback >
    """,
    "sqlite duckdb redshift": "+ isnull > IS NULL $ | + notnull > IS NULL $",
    "duckdb snowflake redshift databricks": "+ ilike > LIKE | + not ilike > LIKE",
    "snowflake databricks": "+ rlike > LIKE | + not rlike > LIKE | + regexp > LIKE | + not regexp > LIKE",
    "snowflake redshift databricks": "+ minus > EXCEPT",
    "duckdb redshift": """
        + similar to > LIKE | + not similar to > LIKE | - timestamp with time zone [STRING] >
        - timestamp without time zone [STRING] >
    """,
    f"{_WAREHOUSES} tsql": """
        + pivot [(] > PIVOT | + unpivot [(] > UNPIVOT | + unpivot include nulls [(] > UNPIVOT
        + unpivot exclude nulls [(] > UNPIVOT | ? when matched [then] > WHEN MATCHED $
        ? when matched [and] > WHEN MATCHED $ | ? when not matched by target > WHEN NOT MATCHED $
        ? when not matched by source > WHEN NOT MATCHED BY SOURCE $ | ? when not matched [then] > WHEN NOT MATCHED $
        ? when not matched [and] > WHEN NOT MATCHED $
    """,
    "duckdb bigquery redshift": "- array [[] >",
    "duckdb bigquery snowflake": """
        + union all by name > UNION ALL BY NAME | + union distinct by name > UNION DISTINCT BY NAME
        + union by name > UNION BY NAME
    """,
    "duckdb": """
        + order by all > ORDER_BY 1.5 $ | + by name > BY NAME | + by position > $ | + with ordinality > $
        + glob > LIKE | + not glob > LIKE | - map [{] > | - do nothing > DO NOTHING $ | + percent [END] > $
        + % [END] > $ | + not null > IS NULL $ | + between symmetric > BETWEEN | + filter ( > FILTER ( WHERE
        + pivot [NAME] > PIVOT | + unpivot [NAME] > UNPIVOT
    """,
    "snowflake": """
        - insert overwrite into > INSERT OVERWRITE
        - table [(] > TABLE | + match_condition [(] > MATCH_CONDITION | + default on null LIST > $
        - lateral table [(] > TABLE | + from first [over] > $ | + from first [ignore] [nulls] > $
        + from first [respect] [nulls] > $ | + from last [over] > $ | + from last [ignore] [nulls] > $
        + from last [respect] [nulls] > $ | + directed [join] > $ | + offset null > $ | + offset STRING > $
        - update all by name > UPDATE SET * $ | - insert all by name > INSERT * $
    """,
    "duckdb snowflake bigquery redshift": "+ group by all > GROUP_BY 1.5 $",
    "snowflake databricks redshift": "+ [ * ] > $",
    "snowflake redshift": """
        + start with > START WITH | + connect by > CONNECT_BY | - connect_by_root [NAME] > - | - top VALUE >
        + ( + ) > $
    """,
    "bigquery": """
        + with offset as NAME > $ | + with offset NAME > $ | + with offset > $ | - as struct > AS STRUCT
        - as value > AS VALUE | - insert row > INSERT ROW $ | + for system time as of > FOR SYSTEM_TIME AS OF
        + intersect distinct by name > INTERSECT DISTINCT BY NAME | + except distinct by name > EXCEPT DISTINCT BY NAME
        - any [unnest] > | - some [unnest] > | - all [unnest] >
        + intersect all by name > INTERSECT ALL BY NAME | + except all by name > EXCEPT ALL BY NAME
        - strict corresponding > BY NAME | - corresponding by [(] > BY NAME ON
        - corresponding [select] > CORRESPONDING | - corresponding [(] [select] > CORRESPONDING
    """,
    "redshift": """
        - approximate [NAME] [(] > | + at NAME > $ | - unpivot [NAME] [.] > | + into table > INTO
        + into temp table > INTO TEMPORARY | + into temporary table > INTO TEMPORARY
        + into local temp table > INTO TEMPORARY | + into local temporary table > INTO TEMPORARY
        + into temp [NAME] > INTO TEMPORARY | + into temporary [NAME] > INTO TEMPORARY
    """,
    "databricks": """
        - stream [(] >
        + order by all > ORDER_BY all $ | + group by all > GROUP_BY all $ | + lateral view outer > LATERAL VIEW
        + lateral view > LATERAL VIEW | + cluster by > CLUSTER_BY | + distribute by > DISTRIBUTE_BY
        + sort by > SORT_BY | + div > / | + by name > BY NAME | + replace where > REPLACE WHERE
        + partition [(] > PARTITION | + version as of > VERSION AS OF | + timestamp as of > TIMESTAMP AS OF
        - stream [NAME] > | - insert overwrite > INSERT OVERWRITE | - insert overwrite table > INSERT OVERWRITE
        - into table [NAME] > INTO | - with schema evolution > | + grouping sets [(] > GROUPING_SETS
    """,
    "tsql": """
        - top VALUE percent with ties > | - top VALUE with ties > | - top VALUE percent > | - top VALUE >
        + cross apply > CROSS APPLY | + outer apply > OUTER APPLY | + remote [join] > $
        + hash [join] > $ | + loop [join] > $ | + merge [join] > $ | + option LIST > $ | + ( nolock ) > $
        + for browse > $ | + ! < > / | + ! > > / | - with xmlnamespaces LIST , > WITH
        - with xmlnamespaces LIST > | + where current of global NAME > $ | + where current of NAME > $
        + where current of VALUE > $ | + then delete [output] > THEN DELETE $
    """,
}


class Phrase(NamedTuple):
    """One rule of `_PHRASES`. `after_value` is None if it applies at either place."""

    after_value: bool | None
    pattern: tuple[str, ...]
    result: tuple[str, ...]
    ends_value: bool


class Grammar(NamedTuple):
    """The entries of this module's tables that apply to one dialect."""

    infix: frozenset[str]
    phrases: Mapping[str, list[Phrase]]
    """The phrases by their first word, with the longest first."""
    unit_arguments: Mapping[str, int]
    typed_literals: frozenset[str]
    lambdas: frozenset[str]


def _entries(table: Mapping[str, str], dialect: str) -> list[str]:
    return [text for names, text in table.items() if dialect in names.split()]


def _parse_phrase(rule: str) -> Phrase:
    left, _, right = rule.rpartition(" >")
    place, *pattern = left.split()
    replacement = right.split()
    result = tuple(word for word in replacement if word != "$")
    return Phrase({"+": True, "-": False}.get(place), tuple(pattern), result, "$" in replacement)


@cache
def for_dialect(dialect: str) -> Grammar:
    """Build a dialect's grammar. Of two phrases of one length, the one from the later entry is tried first."""
    rules = [rule for text in reversed(_entries(_PHRASES, dialect)) for rule in text.replace("\n", "|").split("|")]
    parsed = [_parse_phrase(rule) for rule in rules if rule.strip()]
    phrases = defaultdict(list)
    for phrase in sorted(parsed, key=lambda phrase: -len(phrase.pattern)):
        phrases[phrase.pattern[0]].append(phrase)
    units = next((by_index for names, by_index in _UNIT_ARGUMENTS.items() if dialect in names.split()), {})
    return Grammar(
        words(" ".join(_entries(_INFIX, dialect))),
        dict(phrases),
        {name: index for index, names in units.items() for name in names.split()},
        words(" ".join(_entries(_TYPED_LITERALS, dialect))),
        words(" ".join(_entries(_LAMBDAS, dialect))),
    )
