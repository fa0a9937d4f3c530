"""Suggestions for a misspelt name."""

from itertools import product

import pytest

from sqlpolicy import Policy
from sqlpolicy.misspellings import KnownNames

WORDS = "order customer invoice payment refund user account event session product price stock".split()
MANY = KnownNames([*("_".join(words) for words in product(WORDS, repeat=3)), "users", 'hr."Payroll"'])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("order_refnd_stock", "order_refund_stock"),
        ("price_price_acount", "price_price_account"),
        ("uesrs", "users"),
        ("payrol", 'hr."Payroll"'),
        ("zzz", None),
    ],
)
def test_the_index_finds_the_name_among_many(written, meant):
    assert MANY.closest(written) == meant


def test_a_function_that_only_the_server_calls_is_not_suggested():
    (finding,) = Policy.from_sql("CREATE ROLE r").check("SELECT year(now())", "r").findings
    assert finding.rule == "unknown-function"
    assert "bytearecv" not in finding.help
