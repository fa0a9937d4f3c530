"""Creates and alters types and domains."""

from sqlpolicy.analysis.postgres.ddl import columns, creation, lookup, stored_expressions
from sqlpolicy.analysis.resolver.scope import Variables
from sqlpolicy.analysis.state import State, invalid
from sqlpolicy.catalog.objects import BOOTSTRAP, Column, DataType, EnumType, Relation, Routine
from sqlpolicy.catalog.types import Type
from sqlpolicy.sql.postgres import nodes
from sqlpolicy.sql.postgres.native import Node
from sqlpolicy.sql.tree import Name

RANGE_CONSTRUCTOR = "range_constructor2"


def create_scalar(state: State, name: Name, category: str, base: Type | None = None) -> DataType:
    """Create a type that is not composite.

    `category` is R for a range, D for a domain, and U otherwise.
    """
    schema = creation.schema_for(state, name)
    creation.check_type_name_is_free(state, schema, name[-1])
    return state.put(
        DataType(**creation.new_object_fields(state, "type", schema, name[-1]), category=category, base=base)
    )


def create_composite(state: State, node: Node) -> None:
    schema = creation.schema_for_relation(state, node["typevar"])
    name = node["typevar"]["relname"]
    creation.check_type_name_is_free(state, schema, name, nodes.position(node["typevar"]))
    by_name: dict[str, Column] = {}
    for definition in nodes.children(node, "coldeflist"):
        columns.append(by_name, columns.from_definition(state, definition))
    fields = creation.new_object_fields(state, "type", schema, name)
    state.put(Relation(**fields, kind="type", columns=tuple(by_name.values()), last_number=len(by_name)))


def create_enum(state: State, node: Node) -> None:
    name = nodes.strings(node["typeName"])
    schema = creation.schema_for(state, name)
    creation.check_type_name_is_free(state, schema, name[-1])
    fields = creation.new_object_fields(state, "type", schema, name[-1])
    state.put(EnumType(**fields, category="E", labels=frozenset(nodes.strings(node.get("vals")))))


def alter_enum(state: State, node: Node) -> None:
    """ADD VALUE and RENAME VALUE."""
    try:
        enum = state.need_ownership(lookup.named_type(state, nodes.strings(node["typeName"])))
    except lookup.MissingError as error:
        if state.tolerates(error):
            return
        raise
    if not isinstance(enum, EnumType) or not state.loading:
        return
    label = node.get("newVal", "")
    if "oldVal" in node and node["oldVal"] not in enum.labels and state.is_handled("invalid_parameter_value"):
        raise invalid(f"{state.catalog.describe(enum)} lacks the label", condition="invalid_parameter_value")
    if label in enum.labels and "skipIfNewValExists" not in node and state.is_handled("duplicate_object"):
        raise invalid(f"{state.catalog.describe(enum)} already has the label", condition="duplicate_object")
    state.change(enum, labels=(enum.labels - {node.get("oldVal")}) | {label})


def create_range(state: State, node: Node) -> None:
    """Create a range type, the multirange type that comes with it, and the constructor functions of both."""
    name = nodes.strings(node["typeName"])
    options = nodes.options(node, "params")
    if "canonical" in options or "subtype_diff" in options:
        state.need_superuser()
    subtype = None
    if isinstance(options.get("subtype"), dict):
        subtype = lookup.data_type(state, nodes.untag(options["subtype"])[1])
        lookup.need_type_usage(state, subtype)
    range_type = create_scalar(state, name, "R")
    _create_constructor(state, range_type, subtype, subtype)
    _create_constructor(state, range_type, subtype, subtype, Type("text"))
    multirange = create_scalar(state, _multirange_name(name, options), "R")
    _create_constructor(state, multirange)
    _create_constructor(state, multirange, range_type.type)
    _create_constructor(state, multirange, range_type.type.array_of(), variadic=True)


def _multirange_name(range_name: Name, options: Node) -> Name:
    given = options.get("multirange_type_name")
    if isinstance(given, dict):
        return nodes.dotted_name(given)
    *schema, name = range_name
    if given:
        return (*schema, given)
    if "range" in name:
        return (*schema, name.replace("range", "multirange", 1))
    return (*schema, f"{name}_multirange")


def _create_constructor(state: State, data_type: DataType, *signature: Type | None, variadic: bool = False) -> None:
    """Create a function that is named after a range or multirange type. It belongs to the bootstrap superuser."""
    constructor = Routine(
        **creation.new_object_fields(state, "function", data_type.parent, data_type.name, BOOTSTRAP),
        parameters=tuple(("", type_) for type_ in signature),
        signature=signature,
        variadic=variadic,
        returns=data_type.type,
        builtin=RANGE_CONSTRUCTOR,
    )
    state.put(constructor)


def create_domain(state: State, node: Node) -> None:
    base = lookup.data_type(state, node["typeName"])
    lookup.need_type_usage(state, base)
    domain = create_scalar(state, nodes.strings(node["domainname"]), "D", base)
    if base and not base.array and (parent := state.catalog.get(DataType, base.oid)):
        state.change(domain, default=parent.default)
    for constraint in nodes.children(node, "constraints"):
        if constraint["contype"] == "CONSTR_DEFAULT":
            state.change(domain, default=stored_expressions.expression(state, [constraint["raw_expr"]]))
        else:
            _add_check(state, state.current(domain), constraint)


def _add_check(state: State, domain: DataType, constraint: Node) -> None:
    if constraint["contype"] == "CONSTR_CHECK":
        names = (f"{domain.name}_check{number or ''}" for number in range(len(domain.checks) + 1))
        name = constraint.get("conname") or next(candidate for candidate in names if candidate not in domain.checks)
        if name in domain.checks and state.is_handled("duplicate_object"):
            message = f"{state.catalog.describe(domain)} already has a constraint {name}"
            raise invalid(message, condition="duplicate_object")
        check = stored_expressions.expression(state, [constraint["raw_expr"]], Variables({"value": domain.base}))
        state.evaluate(check)
        state.change(domain, checks={**domain.checks, name: check})


def alter_domain(state: State, node: Node) -> None:
    domain = state.need_ownership(lookup.named_type(state, nodes.strings(node["typeName"])))
    if not isinstance(domain, DataType):
        raise invalid(f"{state.catalog.describe(domain)} is not a domain")
    if node["subtype"] == "T":  # SET DEFAULT or DROP DEFAULT
        state.change(domain, default=stored_expressions.expression(state, [node["def"]]) if "def" in node else None)
    elif node["subtype"] == "C":  # ADD CONSTRAINT
        _add_check(state, domain, node["def"]["Constraint"])
    elif node["subtype"] == "X":  # DROP CONSTRAINT
        if node["name"] not in domain.checks and "missing_ok" not in node and state.is_handled("undefined_object"):
            message = f"{state.catalog.describe(domain)} has no constraint {node['name']}"
            raise invalid(message, condition="undefined_object")
        state.change(domain, checks={name: check for name, check in domain.checks.items() if name != node["name"]})
