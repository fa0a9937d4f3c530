"""The page for an access review. Its data is JSON, and its script writes only text nodes."""

import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from sqlpolicy.catalog.needs import OWN
from sqlpolicy.catalog.objects import FIRST_USER_OID, Relation
from sqlpolicy.grants.access import Access, Reach, Thing, rank
from sqlpolicy.grants.least import Least
from sqlpolicy.text import display_path


def data(least: Least) -> dict[str, Any]:
    intent, inventory = least.intent, least.intent.inventory
    roles, quote = list(intent.roles.roles), intent.catalog.dialect.quote
    used = [least.used_through(role) for role in roles]
    tables = []
    for thing, item in sorted(inventory.things.items()):
        if thing.kind == "table" and isinstance(item, Relation) and item.oid >= FIRST_USER_OID:
            privileges = sorted((*inventory.privileges(thing), OWN), key=rank)
            cells = [
                [
                    _cell(thing, item, each, reach, needs)
                    for each in privileges
                    if (reach := intent.access(role).get((thing, each)))
                ]
                for role, needs in zip(roles, used, strict=True)
            ]
            tables.append(
                {
                    "name": inventory.spell(thing),
                    "kind": item.kind,
                    "columns": list(map(quote, item.by_name)),
                    "cells": cells,
                }
            )
    return {
        "policy": display_path(intent.policy.path),
        "roles": [{"name": role, "queries": needs is not None} for role, needs in zip(roles, used, strict=True)],
        "tables": tables,
        "unread": len(least.usage.unread),
    }


def _cell(thing: Thing, table: Relation, privilege: str, reach: Reach, needs: list[Access] | None) -> list[Any]:
    """A privilege, the numbers of its columns or None for all, and what is used of it or None if that is not known."""

    def numbers(names: frozenset[str]) -> list[int]:
        return [index for index, name in enumerate(table.by_name) if name in names]

    used = [each[thing, privilege] for each in needs or () if (thing, privilege) in each]
    columns = frozenset().union(*(each.columns for each in used))
    state = None if needs is None else {"used": bool(used), "columns": numbers(columns & reach.columns)}
    return [privilege, None if reach.whole else numbers(reach.columns), state]


def page(least: Least) -> str:
    template = (Path(__file__).parent / "matrix.html").read_text(encoding="utf-8")
    script = template.partition("<script>")[2].partition("</script>")[0]
    digest = b64encode(sha256(script.encode()).digest()).decode()
    text = json.dumps(data(least), separators=(",", ":")).replace("<", "\\u003c")
    return template.replace("@DIGEST@", digest).replace("@DATA@", text)
