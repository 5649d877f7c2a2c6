"""Flattens a JSON schema to its fields, whether a CRD has it or it is made from a type."""

import json

import msgspec

_LIMITS = (
    *("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)


def schema_of(type_):
    schema = msgspec.json.schema(type_)
    return _inlined(schema, schema.pop("$defs", {}))


def fields(schema, path=""):
    """Each field's path and schema, and whether it is required."""
    for name, field in schema.get("properties", {}).items():
        inner = f"{path}.{name}".removeprefix(".")
        yield inner, field, name in schema.get("required", ())
        yield from fields(field, inner)
    if "items" in schema:
        yield from fields(schema["items"], f"{path}[]")
    for option in schema.get("anyOf", ()):
        yield from fields(option, path)


def inputs(schema, prefix=""):
    """Lines for what users write. Each allowed word has its own, so that more can be added."""
    for path, field, required in fields(schema):
        facts = [type_name(field), *(["required"] if required else [])]
        facts += [f"{limit} {field[limit]}" for limit in _LIMITS if limit in field]
        if "default" in field and "properties" not in field:
            facts.append(f"default {json.dumps(field['default'])}")
        yield f"{prefix}{path}: {', '.join(facts)}"
        yield from (f"{prefix}{path} = {x}" for x in field.get("items", field).get("enum", ()))


def type_name(field):
    if "anyOf" in field:
        return " or ".join(map(type_name, field["anyOf"]))
    if "items" in field:
        return f"list of {type_name(field['items'])}"
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"map of {type_name(values)}"
    return field.get("type", "string")


def _inlined(schema, definitions):
    if isinstance(schema, list):
        return [_inlined(each, definitions) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if reference := schema.get("$ref"):
        return _inlined(definitions[reference.rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
