"""A quick test that a document meets the JSON Schema.

Importing and running jsonschema takes longer than the rest of a small run, so it only judges and explains what fails
here. A keyword that is not known here fails. A property test holds the two against each other.
"""

from typing import Any

_TYPES: dict[str, type] = {"object": dict, "array": list, "string": str, "null": type(None)}
_SIZES: dict[str, Any] = {"minLength": str, "minItems": list, "minProperties": dict}
_INERT = frozenset(("$schema", "$defs", "title", "description", "default", "then"))


def conforms(value: Any, schema: Any, definitions: dict[str, Any]) -> bool:
    if isinstance(schema, bool):
        return schema
    return all(key in _INERT or _meets(value, key, schema, definitions) for key in schema)


def _meets(value: Any, key: str, schema: dict[str, Any], definitions: dict[str, Any]) -> bool:
    wanted = schema[key]
    if key == "$ref":
        return conforms(value, definitions[wanted.removeprefix("#/$defs/")], definitions)
    if key == "type":
        return any(isinstance(value, _TYPES.get(each, ())) for each in ([wanted] if type(wanted) is str else wanted))
    if key == "enum":
        return isinstance(value, str) and value in wanted
    if key == "if":
        return not conforms(value, wanted, definitions) or conforms(value, schema["then"], definitions)
    if key in _SIZES:
        return not isinstance(value, _SIZES[key]) or len(value) >= wanted
    if key == "items":
        return not isinstance(value, list) or all(conforms(each, wanted, definitions) for each in value)
    fields = value if isinstance(value, dict) else {}
    if key == "required":
        return fields is not value or all(each in fields for each in wanted)
    if key == "properties":
        return all(conforms(each, wanted.get(name, True), definitions) for name, each in fields.items())
    if key == "additionalProperties":
        known = schema.get("properties", ())
        return all(name in known or conforms(each, wanted, definitions) for name, each in fields.items())
    return key == "propertyNames" and all(conforms(name, wanted, definitions) for name in fields)
