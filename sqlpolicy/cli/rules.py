"""`sqlpolicy rules`. Its output is Markdown, and is docs/rules.md."""

import argparse
from textwrap import fill

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.rules import RULES
from sqlpolicy.text import did_you_mean


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="RULE", help="default: all of them")


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.names:
        if name not in RULES:
            raise SqlPolicyError(f"unknown rule {name}{did_you_mean(name, RULES)}")
    paragraphs = [] if arguments.names else ["# Rules", "This page is the output of `sqlpolicy rules`."]
    for rule in (RULES[name] for name in arguments.names or RULES):
        text = f"**{rule.severity.capitalize()}.** {rule.summary} {rule.explanation}"
        paragraphs += f"## {rule.id}", fill(text, 120, break_on_hyphens=False)
    print("\n\n".join(paragraphs))
    return 0
