"""The inputs of a rendering: `var`, `env_var`, `target` and the kind of build. The policy may pin them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sqlpolicy.policy.dbt import adapters, unknowns
from sqlpolicy.policy.dbt.layout import Layout
from sqlpolicy.policy.dbt.nodes import Target
from sqlpolicy.policy.dbt.sandbox import parse_scalar
from sqlpolicy.policy.dbt.scenarios import Assumed, Input, Scenario
from sqlpolicy.policy.dbt.traced import PIN_IT, Flag, Origin, Unknown, deeply_plain, trace, variable
from sqlpolicy.policy.dbt.unknowns import Source, UnknownText
from sqlpolicy.policy.dbt.yaml_values import as_mapping
from sqlpolicy.policy.options import DbtOptions
from sqlpolicy.sql.dialect import Dialect

_NO_DEFAULT: Any = object()
_BUILD = Input("the build")
_TARGET_NAME = Input("target.name")
_DEFAULT_TARGETS = ("prod", "dev")
_TARGET_KEYS = {
    "target_name": "name",
    "dataset": "schema",
    "dbname": "database",
    "project": "database",
    "catalog": "database",
}


def declared_variables(layout: Layout, package: str) -> dict[Any, Any]:
    """Return the `vars` that a package's nodes see: its own, and over them the project's. Both may be scoped to it."""
    variables: dict[Any, Any] = {}
    for owner in (layout.packages.get(package, layout), layout):
        declared = as_mapping(owner.settings.get("vars"))
        variables |= declared | as_mapping(declared.get(package))
    return variables


def _typed(value: Any) -> Any:
    """Give a value of the policy, where every scalar is a text, the type that it would have in `--vars`."""
    if isinstance(value, dict):
        return {str(key): _typed(element) for key, element in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return None if value in (None, "null", "~") else parse_scalar(str(value))


def missing_value(scenario: Scenario, label: str, kind: str, name: str) -> Unknown:
    text = UnknownText(Source.MISSING, f"{kind} {name} has no value", PIN_IT, str(name))
    return Unknown(Origin(scenario, label, is_settable=True), text)


class Var:
    """dbt's `var`. `render` renders a value that is itself a template."""

    def __init__(
        self, scenario: Scenario, options: DbtOptions, declared: Mapping[Any, Any], render: Callable[[str], Any]
    ) -> None:
        self._scenario = scenario
        self._pinned = options.variables
        self._declared = declared
        self._render = render

    def __call__(self, var_name: str, default: Any = _NO_DEFAULT) -> Any:
        if var_name in self._pinned:
            value = _typed(self._pinned[var_name])
            if value is None:  # It is never set on the command line, so the defaults hold.
                value = deeply_plain(self._declared.get(var_name, None if default is _NO_DEFAULT else default))
            return self._rendered(value)
        label = f"var({str(var_name)!r})"
        if var_name in self._declared:
            default = self._rendered(deeply_plain(self._declared[var_name]))
        elif default is _NO_DEFAULT:
            default = missing_value(self._scenario, label, "the variable", var_name)
        return variable(self._scenario, label, default)

    def _rendered(self, value: Any) -> Any:
        return self._render(value) if isinstance(value, str) else value

    def has_var(self, var_name: str) -> Any:
        if var_name in self._declared:
            return True
        if var_name in self._pinned:
            return _typed(self._pinned[var_name]) is not None
        changed = Input(f"var({str(var_name)!r})")
        is_given = changed in self._scenario.assumed
        return Flag(is_given, Origin(self._scenario, changed.label), ((changed, Assumed.GIVEN),))


def env_var(scenario: Scenario, options: DbtOptions, var: str, default: Any = None) -> Any:
    """Look in the policy, never in the environment: it holds secrets, and differs with who runs the check."""
    if var in options.variables:
        is_set = _typed(options.variables[var]) is not None or options.variables[var] == ""
        return str(options.variables[var]) if is_set else default or ""
    label = f"env_var({str(var)!r})"
    if default is None:
        default = missing_value(scenario, label, "the environment variable", var)
    return variable(scenario, label, default)


def is_build(scenario: Scenario, build: str) -> Flag:
    """Whether this is an `incremental` build or a `full refresh`. By default it is the first build."""
    return Flag(scenario.assumed.get(_BUILD) == build, Origin(scenario, _BUILD.label), ((_BUILD, build),))


class TargetValues(Mapping[str, Any]):
    """dbt's `target`. The policy's `vars` may pin any of its keys, as `target.user`."""

    def __init__(self, scenario: Scenario, options: DbtOptions, target: Target, dialect: Dialect) -> None:
        self._scenario = scenario
        self._options = options
        self._known = {
            "type": adapters.adapter_types(dialect)[0],
            "schema": target.schema,
            "database": target.database or unknowns.DATABASE,
            "threads": 1,
        }

    def __getitem__(self, key: str) -> Any:
        key = _TARGET_KEYS.get(key, key)
        label = f"target.{key}"
        if label in self._options.variables:
            return _typed(self._options.variables[label])
        if key == "name":
            return self._name()
        if key == "type":
            return self._known[key]
        if key in self._known:
            return trace(self._known[key], Origin(self._scenario, label))
        return variable(self._scenario, label, missing_value(self._scenario, label, "the profile's", label))

    def _name(self) -> Any:
        first, *others = self._options.targets or _DEFAULT_TARGETS
        for name in others:
            self._scenario.offer_once(_TARGET_NAME, name)
        if self._options.targets:
            return self._scenario.assumed.get(_TARGET_NAME, first)
        if self._scenario.assumed.get(_TARGET_NAME) is Assumed.DIFFERENT:
            first = "other"
        return variable(self._scenario, _TARGET_NAME.label, first)

    def __iter__(self) -> Iterator[str]:
        return iter(("name", *self._known))

    def __len__(self) -> int:
        return len(self._known) + 1
