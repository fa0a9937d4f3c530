"""Finds and calls the macros of a dbt project and of its packages."""

import re
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Template, TemplateSyntaxError, Undefined, nodes

from sqlpolicy.policy.dbt import adapters, stand_ins
from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.sandbox import Sandbox
from sqlpolicy.policy.dbt.stand_ins.definition import StandIn, Tools
from sqlpolicy.policy.dbt.unknowns import has_marker
from sqlpolicy.policy.dbt.yaml_values import as_list, mappings_in
from sqlpolicy.policy.templates.sandbox import RenderError
from sqlpolicy.text import display_path, read_text

Macro = Callable[..., Any]
_HEADER = re.compile(r"{%[-+]?\s*(macro|test|data_test)\s+(\w+)")
_SHIMS = frozenset("spark_utils trino_utils tsql_utils athena_utils dbt_snowflake_query_tags".split())
"""Packages that only port dbt_utils and its like to another warehouse, or tag queries. They change no read."""


class _Return(Exception):
    """Carries the value of dbt's `return(value)` out of a macro."""


def return_from_macro(value: Any) -> None:
    raise _Return(value)


class Library:
    """A project's macros. A file is parsed, and a macro is compiled, when it is first called."""

    def __init__(self, layout: Layout, sandbox: Sandbox) -> None:
        self.layout = layout
        self.sandbox = sandbox
        self.files = cache(self._files)
        self.template = cache(self._template)
        self.only_searches_the_graph = cache(self._only_searches_the_graph)
        self.inline_template = cache(self._inline_template)
        self._definitions = cache(self._parse)
        self.search_orders = {
            str(entry.get("macro_namespace")): list(map(str, as_list(entry.get("search_order"))))
            for entry in mappings_in(layout.settings.get("dispatch"))
        }

    def _files(self, package: str) -> dict[str, list[Path]]:
        """Return the files that seem to define each macro of a package. The definition may be commented out."""
        files: dict[str, list[Path]] = {}
        layout = self.layout.packages.get(package)
        for path in layout.files("macro", ".sql") if layout else ():
            for tag, name in _HEADER.findall(read_text(path)):
                files.setdefault(name if tag == "macro" else f"test_{name}", []).append(path)
        return files

    def _parse(self, path: Path) -> dict[str, nodes.Macro] | str:
        """Return the macros of a file, or else the place of its syntax error."""
        text = plain_line_ends(read_text(path))
        try:
            return {macro.name: macro for macro in self.sandbox.parse_with_offsets(text).find_all(nodes.Macro)}
        except TemplateSyntaxError as error:
            line = text.count("\n", 0, error.lineno - 1) + 1
            return f"{display_path(path)}:{line}"

    def _inline_template(self, text: str) -> Template:
        return self.sandbox.compile_tree(self.sandbox.parse_with_offsets(plain_line_ends(text)), places_output=True)

    def has(self, package: str, name: str) -> bool:
        definitions = map(self._definitions, self.files(package).get(name, ()))
        return any(isinstance(found, str) or name in found for found in definitions)

    def _definition(self, package: str, name: str) -> nodes.Macro:
        for path in reversed(self.files(package)[name]):
            found = self._definitions(path)
            if isinstance(found, str):
                raise RenderError(f"the macro {name} cannot be read", f"the macros at {found} do not parse")
            if macro := found.get(name):
                return macro
        raise RenderError(f"the macro {package}.{name} is not known")

    def _template(self, package: str, name: str) -> Template:
        macro = self._definition(package, name)
        # Under another name, a recursive call goes through the namespace, which handles `return`.
        entry = nodes.Macro("entry", macro.args, macro.defaults, macro.body, lineno=macro.lineno)
        return self.sandbox.compile_tree(nodes.Template([entry], lineno=1), places_output=False)

    def _only_searches_the_graph(self, package: str, name: str) -> bool:
        """Whether a macro's result depends on nothing but its arguments and `graph`."""
        names = list(self._definition(package, name).find_all(nodes.Name))
        outer = {used.name for used in names} - {used.name for used in names if used.ctx != "load"}
        return "graph" in outer and outer <= {"graph", "execute", "return", "loop"}


def plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Names(Mapping[str, Any]):
    """Names that are looked up when they are first used."""

    def __init__(self, find: Callable[[str], Any], listed: Callable[[], Iterator[str]]) -> None:
        self._find = find
        self._listed = listed
        self._found: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def __iter__(self) -> Iterator[str]:
        return self._listed()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True


class _Package(_Names):
    """A package as a template sees it: `dbt_utils.star` looks up the macro `star`."""

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] or default

    def __contains__(self, name: object) -> bool:
        return bool(self[str(name)])


class Namespace:
    """The names that one rendering of a node of `package` sees: macros, packages, and dbt's own in `members`."""

    def __init__(
        self,
        library: Library,
        package: str,
        members: Mapping[str, Any],
        tools: Tools,
        graph_searches: dict[object, Any],
    ) -> None:
        """`graph_searches` keeps the results of the macros that only search the graph, for all the renderings."""
        self._graph_searches = graph_searches
        self._library = library
        self._members = members
        self._tools = tools
        self._project = library.layout.name
        self._owners = tuple(dict.fromkeys((package, self._project)))
        self._prefixes = (*adapters.adapter_types(tools.dialect), "default")
        self._entries: dict[tuple[str, str], Macro] = {}
        self._dispatched: dict[tuple[str, str | None], Macro] = {}
        self._names: dict[str, _Names] = {}
        self.names = self._names_in(package)

    def _names_in(self, package: str) -> _Names:
        if package not in self._names:
            self._names[package] = _Names(partial(self._look_up, package), partial(iter, self._members))
        return self._names[package]

    def with_name(self, name: str, value: Any) -> Mapping[str, Any]:
        return _Names(lambda other: value if other == name else self.names[other], self.names.__iter__)

    def _look_up(self, running: str, name: str) -> Any:
        """As in dbt, a name means a macro of the node's package or of the project, even in another package's macro."""
        for owner in self._owners:
            if self._library.has(owner, name):
                return partial(self._call, owner, name)
        if name == "context":
            return self.names
        if name in self._library.layout.packages or name in stand_ins.PACKAGES:
            return _Package(partial(self._in_package, name), lambda: iter(self._library.files(name)))
        if name in self._members:
            return self._members[name]
        if macro := self.find("dbt", name) or self.find(running, name):
            return macro
        return self._library.sandbox.globals[name]

    def _in_package(self, package: str, name: str) -> Any:
        if macro := self.find(package, name):
            return macro
        if package == "dbt" and name in self._members:
            return self._members[name]
        return Undefined(name=f"{package}.{name}")

    def find(self, package: str, name: str) -> Macro | None:
        """Return a package's macro, or its stand-in if the package is not installed."""
        is_installed = package in self._library.layout.packages
        prefix, _, dispatched = name.rpartition("__")
        stand_in = stand_ins.find(package, dispatched if prefix == "default" else name, self._tools.dialect)
        is_replaced = stand_in and prefix == "default" and stand_in.replaces_the_real_one and package != self._project
        if is_installed and not is_replaced:
            return partial(self._call, package, name) if self._library.has(package, name) else None
        if not stand_in:
            return None
        if prefix == "default":
            return partial(stand_in.call, self._tools)
        return partial(self._dispatch_stand_in, stand_in, package, name)

    def _dispatch_stand_in(self, stand_in: StandIn, package: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Do what the real macro does: call the implementation that `dispatch` finds, which may be the project's."""
        macro = self.dispatch(name, package)
        if stand_in.takes_any_arguments:
            return macro(*args, **kwargs)
        return macro(*stand_in.in_order(name, args, kwargs)[: self._parameter_count(macro)])

    def _parameter_count(self, macro: Any) -> int | None:
        """An override may be written for an older version of a package, whose macro had fewer parameters."""
        entry: Any = self._entry(*macro.args) if macro.func == self._call else None
        return len(entry.arguments) if entry and not entry.catch_varargs else None

    def _entry(self, package: str, name: str) -> Macro:
        if (package, name) not in self._entries:
            template = self._library.template(package, name)
            module: Any = template.make_module(self._names_in(package), shared=True)  # type: ignore[arg-type]
            self._entries[package, name] = module.entry
        return self._entries[package, name]

    def _call(self, package: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Searching the graph of a large project is slow, and a template may do it again in every scenario."""
        is_plain = not kwargs and all(type(argument) is str and not has_marker(argument) for argument in args)
        if not (is_plain and self._tools.executes and self._library.only_searches_the_graph(package, name)):
            return self._run(package, name, args, kwargs)
        self._tools.value("graph")  # The rendering notes that it has used the graph.
        key = package, name, args
        if key not in self._graph_searches:
            self._graph_searches[key] = self._run(package, name, args, {})
        found = self._graph_searches[key]
        return copy(found) if isinstance(found, list | dict) else found

    def _run(self, package: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        sandbox = self._library.sandbox
        scenario = sandbox.scenario
        callers, site = scenario.callers, scenario.site
        scenario.callers = (*callers, site)
        try:
            return sandbox.captured(self._entry(package, name)(*args, **kwargs))
        except _Return as result:
            return result.args[0]
        except TypeError as error:
            if not str(error).startswith("macro 'entry' "):
                raise
            raise RenderError(str(error).replace("macro 'entry'", f"the macro {name}")) from None
        finally:
            scenario.callers, scenario.site = callers, site

    def dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Macro:
        """dbt's `adapter.dispatch`: find `postgres__name` or `default__name` in each package of the search order."""
        key = macro_name, macro_namespace
        if key not in self._dispatched:
            self._dispatched[key] = self._implementation(*key)
        return self._dispatched[key]

    def _implementation(self, macro_name: str, macro_namespace: str | None) -> Macro:
        if macro_namespace in self._library.search_orders:
            packages = self._library.search_orders[macro_namespace]
        elif macro_namespace in self._library.layout.packages or macro_namespace in stand_ins.PACKAGES:
            packages = [self._project, macro_namespace]
        else:
            packages = [*self._owners, "dbt"]
        for package in packages:
            if not (package in self._library.layout.packages or package in stand_ins.PACKAGES or package in _SHIMS):
                raise RenderError(f"the package {package}, which may define {macro_name}, is missing", "run `dbt deps`")
            for prefix in self._prefixes:
                if macro := self.find(package, f"{prefix}__{macro_name}"):
                    return macro
        raise RenderError(f"the macro {macro_name} has no implementation for {self._prefixes[0]}")
