"""The macros and generic tests of dbt_expectations. Its tests name their arguments alike, so one query serves most."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sqlpolicy.policy.dbt.stand_ins.builtin import both
from sqlpolicy.policy.dbt.stand_ins.dbt_utils import MACROS as DBT_UTILS
from sqlpolicy.policy.dbt.stand_ins.definition import StandIn, Tools, function, reading, select, text
from sqlpolicy.policy.dbt.yaml_values import as_list

_ON_ROWS = """
    equal_expression: expression compare_model compare_expression group_by compare_group_by row_condition
        compare_row_condition tolerance tolerance_percent;
    expect_column_distinct_count_to_be_greater_than: column_name value group_by row_condition;
    expect_column_distinct_count_to_be_less_than: column_name value group_by row_condition;
    expect_column_distinct_count_to_equal: column_name value group_by row_condition;
    expect_column_distinct_count_to_equal_other_table: compare_model column_name compare_column_name row_condition
        compare_row_condition;
    expect_column_distinct_values_to_be_in_set: column_name value_set quote_values row_condition;
    expect_column_distinct_values_to_contain_set: column_name value_set quote_values row_condition;
    expect_column_distinct_values_to_equal_set: column_name value_set quote_values row_condition;
    expect_column_max_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_mean_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_median_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_min_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_most_common_value_to_be_in_set: column_name value_set top_n quote_values data_type row_condition;
    expect_column_pair_values_A_to_be_greater_than_B: column_A column_B or_equal row_condition;
    expect_column_pair_values_to_be_equal: column_A column_B row_condition;
    expect_column_pair_values_to_be_in_set: column_A column_B value_pairs_set row_condition;
    expect_column_proportion_of_unique_values_to_be_between: column_name min_value max_value group_by row_condition
        strictly;
    expect_column_quantile_values_to_be_between: column_name quantile min_value max_value group_by row_condition
        strictly;
    expect_column_stdev_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_sum_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_unique_value_count_to_be_between: column_name min_value max_value group_by row_condition strictly;
    expect_column_value_lengths_to_be_between: column_name min_value max_value row_condition strictly;
    expect_column_value_lengths_to_equal: column_name value row_condition;
    expect_column_values_to_be_between: column_name min_value max_value row_condition strictly;
    expect_column_values_to_be_decreasing: column_name sort_column strictly row_condition group_by step;
    expect_column_values_to_be_in_set: column_name value_set quote_values row_condition;
    expect_column_values_to_be_increasing: column_name sort_column strictly row_condition group_by step;
    expect_column_values_to_be_null: column_name row_condition;
    expect_column_values_to_be_unique: column_name row_condition;
    expect_column_values_to_be_within_n_moving_stdevs: column_name date_column_name group_by period lookback_periods
        trend_periods test_periods sigma_threshold sigma_threshold_upper sigma_threshold_lower take_diffs take_logs;
    expect_column_values_to_be_within_n_stdevs: column_name group_by sigma_threshold;
    expect_column_values_to_have_consistent_casing: column_name display_inconsistent_columns;
    expect_column_values_to_match_like_pattern: column_name like_pattern row_condition;
    expect_column_values_to_match_like_pattern_list: column_name like_pattern_list match_on row_condition;
    expect_column_values_to_match_regex: column_name regex row_condition is_raw flags;
    expect_column_values_to_match_regex_list: column_name regex_list match_on row_condition is_raw flags;
    expect_column_values_to_not_be_in_set: column_name value_set quote_values row_condition;
    expect_column_values_to_not_be_null: column_name row_condition;
    expect_column_values_to_not_match_like_pattern: column_name like_pattern row_condition;
    expect_column_values_to_not_match_like_pattern_list: column_name like_pattern_list match_on row_condition;
    expect_column_values_to_not_match_regex: column_name regex row_condition is_raw flags;
    expect_column_values_to_not_match_regex_list: column_name regex_list match_on row_condition is_raw flags;
    expect_compound_columns_to_be_unique: column_list quote_columns ignore_row_if row_condition;
    expect_grouped_row_values_to_have_recent_data: group_by timestamp_column datepart interval row_condition;
    expect_multicolumn_sum_to_equal: column_list sum_total group_by row_condition;
    expect_row_values_to_have_data_for_every_n_datepart: date_col date_part interval row_condition
        exclusion_condition test_start_date test_end_date;
    expect_row_values_to_have_recent_data: column_name datepart interval row_condition;
    expect_select_column_values_to_be_unique_within_record: column_list quote_columns ignore_row_if row_condition;
    expect_table_aggregation_to_equal_other_table: expression compare_model compare_expression group_by
        compare_group_by row_condition compare_row_condition tolerance tolerance_percent;
    expect_table_row_count_to_be_between: min_value max_value group_by row_condition strictly;
    expect_table_row_count_to_equal: value group_by row_condition;
    expect_table_row_count_to_equal_other_table: compare_model group_by compare_group_by factor row_condition
        compare_row_condition;
    expect_table_row_count_to_equal_other_table_times_factor: compare_model factor group_by compare_group_by
        row_condition compare_row_condition;
    expression_between: expression min_value max_value group_by_columns row_condition strictly;
    expression_is_true: expression test_condition group_by_columns row_condition;
"""
"""The tests that read rows, each with its parameters after `model`."""
_ON_THE_DEFINITION = """
    column_values_to_be_in_type_list column_values_to_be_of_type column_to_exist table_column_count_to_be_between
    table_column_count_to_equal table_column_count_to_equal_other_table table_columns_to_contain_set
    table_columns_to_match_ordered_list table_columns_to_match_set table_columns_to_not_contain_set
""".split()
"""These tests only ask for a relation's columns, and read none of its rows."""
_EXPRESSIONS = """
    column_name column_A column_B column_list group_by group_by_columns sort_column date_column_name date_col
    timestamp_column expression min_value max_value value sum_total
""".split()
"""The arguments that are SQL on the model's columns."""


def _tests_on_rows() -> Iterator[tuple[str, StandIn]]:
    for entry in _ON_ROWS.split(";")[:-1]:
        name, _, parameters = entry.partition(":")
        yield f"test_{name.strip()}", StandIn({}, partial(_on_rows, parameters.split()), takes_any_arguments=True)


def _on_rows(parameters: list[str], tools: Tools, model: Any, *in_order: Any, **by_name: Any) -> str:
    given = dict(zip(parameters, in_order, strict=False)) | by_name
    if given.get("quote_columns"):
        given["column_list"] = list(map(tools.dialect.quoted, given["column_list"]))
    if given.get("quote_values") is False:
        given["value"] = given.get("value_set")
    expressions = [str(sql) for name in _EXPRESSIONS for sql in as_list(given.get(name))]
    own = select(model, expressions, where=[given.get("row_condition")])
    if not any(name.startswith("compare_") and value for name, value in given.items()):
        return own
    compared = [given.get(f"compare_{name}") or given.get(name) for name in ("column_name", "expression", "group_by")]
    condition = given.get("compare_row_condition") or given.get("row_condition")
    return both(own, select(given.get("compare_model") or model, *compared, where=[condition]))


def _on_the_definition(tools: Tools, model: Any, *_: Any, **__: Any) -> str:
    return "SELECT 1"


MACROS: dict[str, StandIn] = {
    **dict(_tests_on_rows()),
    **dict.fromkeys((f"test_expect_{name}" for name in _ON_THE_DEFINITION), function(_on_the_definition)),
    **dict.fromkeys(("type_timestamp", "type_datetime"), text("", "timestamp")),
    "group_by": DBT_UTILS["group_by"],
    "log_natural": reading("x"),
    "md5": reading("string_value"),
    "median": text("field", "min({field})"),
    "percentile_cont": text("field quantile partition", "min({field}) OVER (PARTITION BY ({partition}))"),
    "rand": text("", "0.5"),
    "regexp_instr": text(
        "source_value regexp position occurrence is_raw flags", "CAST(CAST({source_value} AS text) AS integer)"
    ),
}
