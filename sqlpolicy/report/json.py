"""JSON, for programs."""

import json
from dataclasses import fields
from typing import TextIO

from sqlpolicy.lint.results import Results
from sqlpolicy.policy.findings import Finding


def write(results: Results, out: TextIO) -> None:
    names = [field.name for field in fields(Finding)]
    findings = [{name: getattr(each.finding, name) for name in names} for each in results.found]
    out.write(json.dumps({"version": 1, "findings": findings, "summary": results.summary()}, indent=2) + "\n")
