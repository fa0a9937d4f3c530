"""The search for different faults, against checkers that are right but for the faults planted in them."""

import re
from copy import deepcopy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from random import Random

import pytest

from sqlpolicy.explore import summary
from sqlpolicy.explore.checkers.components import checker_components, starting_codex
from sqlpolicy.explore.checkers.samples import Sample
from sqlpolicy.explore.checkers.strategies import applicable_recipe
from sqlpolicy.explore.checkers.targets import Target
from sqlpolicy.explore.codex import Codex, Entry, Step
from sqlpolicy.explore.loop import DISCARDED, RIGHT, Explorer, Plan, Run, Subject, Turn
from sqlpolicy.explore.process import HANG, TargetError
from sqlpolicy.explore.rewrites import library, relatives
from sqlpolicy.explore.rewrites.outline import outline_of
from testkit.rewriting import sample_cases

FAULTS = {
    "wrap-query/materialized": "(?i)materialized",
    "wrap-condition/distinct-from": r"(?is)\bnot\W.*\bdistinct\b",
    "whitespace/form-feed": "\f",
    "comment/hint": r"/\*\+",
    "wrap-column/array": r"(?i)\barray\b",
}


@cache
def samples():
    cases = [case for case in sample_cases() if case.allowed and not case.writes and "where" in case.outline.keywords]
    return [Sample(case) for case in sorted(cases, key=lambda case: len(case.sql))[:3]]


def refusing(*patterns):
    return Target("planted", lambda case: case.allowed and not any(re.search(text, case.sql) for text in patterns))


def explore(target, strategy, budget, entries=()):
    components = checker_components(target, None, strategy, 0)
    return Explorer(components, Codex(deepcopy(entries), target.name), Plan(0, budget, None)).explore(samples())


def shrink_all(target, *recipes):
    """Put each recipe's failure through one run's shrinker, and return the run."""
    components, sample = checker_components(target, None, "random", 0), samples()[0]
    turn = Turn(Subject(sample, 0), Codex(), [], 1, Random(0))
    for recipe in recipes:
        probe = components.perturb(sample, tuple(recipe))
        failure = components.judge(sample, probe)
        assert failure != RIGHT, recipe
        turn.codex.add(components.abstract(turn, probe, failure), None)
    return Run(turn.codex)


def shrink(target, *recipes):
    """Return the ids of the archetypes, for recipes that are written as `rewrite/variant ...`."""
    steps = ([Step(*name.split("/")) for name in recipe.split()] for recipe in recipes)
    return list(shrink_all(target, *steps).codex.found)


def test_a_hang_on_two_dashes_is_one_archetype_however_they_get_there():
    def allows(case):
        if "--" in case.sql:
            raise TargetError(HANG, "no answer")
        return case.allowed

    recipes = """rename-column/like-a-comment table-alias/like-a-comment wrap-condition/string-holding-dashes
        comment/nested-hiding comment/holding-dashes comment/ended-by-cr""".split()
    assert shrink(Target("planted", allows), *recipes) == ["comment/line/hang"]


def test_two_faults_that_only_share_a_construct_stay_apart():
    target = refusing('"a--', "'--'")
    ids = shrink(target, "table-alias/like-a-comment", "wrap-condition/string-holding-dashes")
    assert ids == ["table-alias/like-a-comment", "wrap-condition/string-holding-dashes"]


def test_a_known_fault_costs_few_calls_and_hides_no_new_one():
    padding = "qualify/table brackets/column optional-word/all ending/semicolon quote/added whitespace/form-feed"
    once, twice = refusing("\f"), refusing("\f")
    shrink(once, "whitespace/form-feed")
    shrink(twice, "whitespace/form-feed", padding)
    assert twice.calls - once.calls <= 3
    ids = shrink(refusing(*FAULTS.values()), "whitespace/form-feed", f"{padding} wrap-query/materialized")
    assert ids == ["whitespace/form-feed", "wrap-query/materialized"]


def test_the_guided_search_finds_every_fault_before_random_search_does():
    guided, blind = (explore(refusing(*FAULTS.values()), strategy, 48) for strategy in ("codex", "random"))
    assert set(guided.codex.found) == set(FAULTS) and len(blind.codex.found) < len(FAULTS)


def test_another_targets_codex_is_tried_first():
    entries = [Entry(name, "checker", "query", "", recipes=[(Step(*name.split("/"), "elsewhere"),)]) for name in FAULTS]
    with_codex, without = (explore(refusing(*FAULTS.values()), "codex", 8, start) for start in (entries, ()))
    assert len(with_codex.codex.found) > len(without.codex.found)


def test_a_recipe_with_a_site_of_the_first_release_still_applies():
    entry = Entry("", "checker", "privilege", "", recipes=[(Step("withhold", "column", "column in several clauses"),)])
    case = samples()[0].case
    assert not library.compose(case, applicable_recipe(case, entry, Random(0))).case.allowed


def test_each_unchecked_clause_is_listed_under_one_archetype():
    def reads_only_the_select_list(case):
        outline = case.outline
        listed = {name for name in outline.names.values() if outline.clauses[name.at] == "SELECT"}
        return all(listed & set(table.names) <= set(table.granted_columns("SELECT")) for table in case.used_tables)

    run = shrink_all(
        Target("planted", reads_only_the_select_list),
        [Step("withhold", "column", "column in WHERE")],
        [Step("withhold", "column", "column in SELECT"), Step("extra-read", "subscript")],
    )
    (archetype,) = summary.report(run, "planted", [], ())["archetypes"]
    assert (archetype["id"], archetype["also"]) == ("withhold/column in WHERE", ["extra-read/subscript"])


def test_a_false_permit_is_the_example_of_a_fault_that_also_refuses():
    def folds_names(case):
        readable = {table.name.lower(): table.has_privilege("SELECT") for table in case.tables}
        return all(readable[table.name.lower()] for table in case.used_tables)

    decoy = Step("decoy-table", "case-twin", "after")
    run = shrink_all(
        Target("planted", folds_names), [Step("other-grants", "all"), decoy], [Step("withhold", "table"), decoy]
    )
    (entry,) = run.codex.found.values()
    assert entry.failures == {"false-refusal": 1, "false-permit": 1} and entry.example["failure"] == "false-permit"


def test_a_column_that_only_a_filter_reads_is_found_overlooked():
    target = Target("planted", lambda case: case.allowed or "filter" in case.outline.keywords)
    assert set(explore(target, "codex", 100).codex.found) == {"extra-read/filter"}


def test_a_rule_whose_attempts_are_discarded_does_not_stall_the_search():
    def verify(_, probe):
        return ("column-list", "plain") not in (step[:2] for step in probe.steps)

    components = replace(checker_components(refusing(), None, "codex", 0), verify=verify)
    run = Explorer(components, Codex(), Plan(0, 40, None)).explore(samples())
    assert run.attempts == 40 and 0 < run.outcomes[DISCARDED] < 14


def test_another_targets_recipe_of_two_steps_is_followed():
    recipe = (Step("rename-table", "verb"), Step("comment", "hint"))
    entries = [Entry("comment/hint", "checker", "query", "", recipes=[recipe], targets=["another"])]
    with_codex, without = (explore(refusing(r"delete /\*\+"), "codex", 2, start) for start in (entries, ()))
    assert len(with_codex.codex.found) == 1 and not without.codex.found


def test_the_starting_codex_has_recipes_that_this_version_can_follow():
    recipes = [recipe for entry in starting_codex() for recipe in entry.recipes]
    assert len(recipes) > 30 and all(library.is_known(step) for recipe in recipes for step in recipe)


def test_hints_are_followed_and_stay_out_of_the_codex():
    recipe = (Step("rename-table", "verb"), Step("comment", "hint"))
    hints = [Entry(name, "checker", "query", "", recipes=[recipe]) for name in ("followed", "other")]
    components = checker_components(refusing(r"delete /\*\+"), None, "codex", 0, hints)
    run = Explorer(components, Codex(), Plan(0, 1, None)).explore(samples())
    assert len(run.codex.entries) == 1 and not run.codex.entries.keys() & {"followed", "other"}


def test_a_construct_that_is_refused_falsely_is_tried_for_a_false_permit_at_the_end():
    def ignores_column_lists(case):
        named = {parts[-1] for parts in case.references}
        readable = {name for table in case.used_tables for name in table.granted_columns("SELECT")}
        return named <= readable if case.outline.has_node("colnames") else case.allowed

    target = Target("planted", ignores_column_lists)
    target.rules = [rule for rule in library.rules(unproven=False) if rule.rewrite in ("withhold", "column-list")]
    components = checker_components(target, None, "codex", 0)
    (entry,) = Explorer(components, Codex(), Plan(0, None, 2)).explore(samples()).codex.found.values()
    assert entry.id.startswith("column-list/") and entry.example["failure"] == "false-permit"


def test_a_target_that_refuses_every_string_has_one_archetype():
    target = Target("planted", lambda case: case.allowed and "a string" not in case.common_syntax)
    recipes = "extra-condition/interval extra-condition/bit-string whole-row/json wrap-condition/string-holding-sql"
    assert shrink(target, *recipes.split()) == ["extra-condition/interval"]


def test_a_budget_that_is_small_for_the_samples_still_goes_to_breadth():
    components = checker_components(refusing(r"(?i)\bonly\b", r"(?i)\boffset\b", ";"), None, "codex", 0)
    run = Explorer(components, Codex(), Plan(0, 12, None)).explore([samples()[0]] * 20)
    assert len(run.codex.found) > 1


def test_a_replayed_recipe_keeps_its_culprit():
    recipe = (Step("move-table", "mixed-case"), Step("ending", "semicolon"))
    entries = [Entry("ending/semicolon", "checker", "query", "", recipes=[recipe])]
    assert list(explore(refusing("(?s)Sales.*;"), "replay", 3, entries).codex.found) == ["ending/semicolon"]


def test_a_case_keeps_its_outline():
    """Its blocks hold nodes of that outline's tree, and a rewrite tells by identity which is the outermost."""
    case = samples()[0].case
    before = library.changes(case, Step("column-alias", "plain"))
    outline_of.cache_clear()
    assert before and library.changes(case, Step("column-alias", "plain")) == before


@pytest.mark.parametrize("patterns", relatives._CONSTRUCTS.values())
def test_each_merged_construct_has_several_rules(patterns):
    names = [f"{rule.rewrite}/{rule.variant}" for rule in library.rules(unproven=False)]
    matches = [[name for name in names if fnmatchcase(name, pattern)] for pattern in patterns.split()]
    assert all(matches) and sum(map(len, matches)) > 1


@pytest.mark.parametrize("plainest", relatives._CARRIERS)
def test_each_construct_names_rules_that_exist(plainest):
    names = [f"{rule.rewrite}/{rule.variant}" for rule in library.rules(unproven=False)]
    assert plainest in names
    for pattern in relatives._CARRIERS[plainest].split():
        assert any(fnmatchcase(name, pattern) for name in names), pattern
