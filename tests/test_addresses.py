"""No error repeats the password of an address, whatever its form."""

import random
import string

import pytest

from sqlpolicy.addresses import without_address, without_arguments

ADDRESSES = [
    "postgresql://u:{secret}@/d?host={folder}",
    "postgresql://me@corp:{secret}@/d?host={folder}",
    "postgresql://u@/d?host={folder}&password={secret}",
    "postgresql://u@/d?host={folder}&pasword={secret}",
    "postgresql:/u:{secret}@localhost/d",
    "postgresql//u:{secret}@localhost/d",
    "jdbc:postgresql://localhost/d?user=u&password={secret}",
    "oracle://u:{secret}@localhost/d",
    "host={folder} password = {secret}",
    "host={folder} pw={secret}",
    "Server=localhost;Uid=u;Pwd={{{secret}}}",
    "u:{secret}@tcp(localhost:1)/d",
    "u/{secret}@localhost",
    "localhost:5432:d:u:{secret}",
]
COMMANDS = ["lint {}", "lint --format {}", "lint --policy={}", "lint --role {}", "drift {}", "{}"]


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_planted_password_is_in_no_error(repo, address):
    repo.write_default_project()
    generator = random.Random(address)
    for command in COMMANDS * 3:
        halves = ["".join(generator.choices(string.ascii_lowercase + string.digits, k=7)) for _ in range(2)]
        secret = generator.choice(["", *"/@:;&?#=' \\%*€\n", "//", "%40"]).join(halves)
        argument = address.format(secret=secret, folder=repo.path)
        done = repo.run(*(word.format(argument) for word in command.split()))
        assert done.code == 2
        assert not any(half in done.out + done.err for half in halves), (command, argument)


@pytest.mark.parametrize("arguments", ["lint -phunter2", "lint --pw hunter2", "drift hunter2", "--password hunter2"])
def test_an_unknown_option_is_named_without_its_value(repo, arguments):
    done = repo.run(*arguments.split())
    assert done.code == 2
    assert "hunter2" not in done.err


def test_a_password_is_not_taken_for_the_port_of_an_address_without_a_host():
    assert without_address('invalid port "hunter2"', "postgresql://u:hunter2/d") == 'invalid port "***"'


def test_the_harmless_parts_of_an_address_stay():
    address = "postgresql://reader:abc@db.example:5432/shop?sslmode=require&password=hunter2"
    shown = "postgresql://reader:***@db.example:5432/shop?sslmode=require&***"
    assert without_address(f"{address}: no hunter2 for reader", address) == f"{shown}: no *** for reader"


@pytest.mark.parametrize(
    "argument",
    ["q/missing.sql", "checks.py:is_safe", "python:checks:is_safe", "HEAD@{1}", r"C:\q\a.sql", "app@localhost"],
)
def test_an_ordinary_argument_is_repeated(argument):
    assert without_arguments(f"{argument}: not found", ["lint", argument]) == f"{argument}: not found"
