"""Reads and writes the codex as a YAML file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.explore.codex import Entry, Step
from sqlpolicy.files import atomic_write
from sqlpolicy.policy import document
from sqlpolicy.policy.document import Location, YamlList, YamlMapping, YamlString
from sqlpolicy.text import display_path, read_text

VERSION = 1
_HEAD = "# Known weaknesses. `sqlpolicy explore` rewrites this file, and keeps all but its comments.\n"
_REQUIRED = ("id", "kind", "scope", "summary")
_OPTIONAL = ("failures", "targets", "traits", "recipes", "example")
_NOUNS: dict[type, str] = {YamlMapping: "a mapping", YamlList: "a list", YamlString: "text"}


def load(path: Path) -> list[Entry]:
    """Return the file's entries. A file that is missing or empty is a new codex."""
    return parse(read_text(path), display_path(path)) if path.exists() else []


def parse(source: str, name: str) -> list[Entry]:
    root = document.read(source, name, "codex")
    if root is None:
        return []
    root = _expect(YamlMapping, root, Location(name, 1, 1), "a codex")
    if root.get("version") != str(VERSION):
        place = root.key("version").place if "version" in root else root.place
        raise place.error(f"a codex must have `version: {VERSION}`; one of a later version needs a later sqlpolicy")
    _check_keys(root, ("version", "entries"), (), "a codex")
    entries: dict[str, Entry] = {}
    for node in _expect(YamlList, root["entries"], root.place, "entries"):
        entry = _entry(_expect(YamlMapping, node, root.place, "an entry"))
        if entries.setdefault(entry.id, entry) is not entry:
            raise node.place.error(f"a second entry has the id {entry.id}")
    return list(entries.values())


def _expect(kind: type, value: Any, near: Location, what: str) -> Any:
    """Return the YAML value if it is of this kind, and raise otherwise. A missing mapping or list is an empty one."""
    if value is None and kind is not YamlString:
        value = kind()
        value.place = near
    if not isinstance(value, kind):
        place: Location = getattr(value, "place", near)
        raise place.error(f"{what} must be {_NOUNS[kind]}")
    return value


def _check_keys(table: YamlMapping, required: tuple[str, ...], optional: tuple[str, ...], what: str) -> None:
    known = (*required, *optional)
    for key in table:
        if key not in known:
            raise key.place.error(f"{what} has no key {key}; its keys are {', '.join(known)}")
    for name in required:
        if name not in table:
            raise table.place.error(f"{what} lacks {name}")


def _entry(node: YamlMapping) -> Entry:
    def counts(key: str) -> Counter[str]:
        mapping = _expect(YamlMapping, node.get(key), node.place, key)
        for name, value in mapping.items():
            if not (isinstance(value, str) and value.isascii() and value.isdecimal() and len(value) < 15):
                raise name.place.error(f"{name} must be a whole number")
        return Counter({str(name): int(value) for name, value in mapping.items()})

    def listed(key: str) -> list[Any]:
        return list(_expect(YamlList, node.get(key), node.place, key))

    _check_keys(node, _REQUIRED, _OPTIONAL, "an entry")
    name, kind, scope, summary = (str(_expect(YamlString, node[key], node.place, key)) for key in _REQUIRED)
    recipes = [
        tuple(_step(step, node.place) for step in _expect(YamlList, recipe, node.place, "a recipe"))
        for recipe in listed("recipes")
    ]
    targets = [str(_expect(YamlString, target, node.place, "a target")) for target in listed("targets")]
    example = _plain(_expect(YamlMapping, node.get("example"), node.place, "example"))
    return Entry(name, kind, scope, summary, counts("failures"), recipes, counts("traits"), targets, example)


def _step(value: Any, near: Location) -> Step:
    parts = [
        str(_expect(YamlString, part, near, "a part of a step")) for part in _expect(YamlList, value, near, "a step")
    ]
    if len(parts) not in (2, 3):
        raise getattr(value, "place", near).error("a step is [rewrite, variant] or [rewrite, variant, site]")
    return Step(parts[0], parts[1], "".join(parts[2:]))


def _plain(value: Any) -> Any:
    """Convert a value to built-in types, and replace the characters that UTF-8 cannot encode."""
    if isinstance(value, dict):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    return value.encode("utf-8", "replace").decode() if isinstance(value, str) else value


def fields(entry: Entry) -> dict[str, Any]:
    """Return an entry as the data that the file holds."""
    data: dict[str, Any] = _plain(
        {
            "id": entry.id,
            "kind": entry.kind,
            "scope": entry.scope,
            "summary": entry.summary,
            "failures": dict(sorted(entry.failures.items())),
            "targets": entry.targets,
            "traits": dict(sorted(entry.traits.items())),
            "recipes": [[step[: 3 if step.site else 2] for step in recipe] for recipe in entry.recipes],
            "example": entry.example,
        }
    )
    return data


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> Any:
        """Double-quote unprintable text, which in another style would be hard to see or be read back changed."""
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if data.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(entries: Iterable[Entry]) -> str:
    data = {"version": VERSION, "entries": [fields(entry) for entry in entries]}
    return _HEAD + yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=999
    )


def save(path: Path, entries: Iterable[Entry]) -> None:
    """Write the entries, and keep what another run has added to the file in the meantime."""
    merged = {entry.id: entry for entry in load(path)}
    for entry in entries:
        stored = merged.setdefault(entry.id, entry)
        if stored is not entry:
            # Both counts include what the file held at the start, so the larger is taken and not the sum.
            failures = stored.failures | entry.failures
            traits = stored.traits | entry.traits
            stored.absorb(entry)
            stored.failures = failures
            stored.traits = traits
    text = to_yaml(merged.values())
    if len(text) > document.MOST_CHARACTERS:
        raise SqlPolicyError(
            f"{display_path(path)}: the codex would pass {document.MOST_CHARACTERS:,} characters; start a new one"
        )
    with atomic_write(path) as out:
        out.write(text)
