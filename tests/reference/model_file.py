"""model.json, from the structs that it is read into."""

import json

import msgspec.inspect as types
from reference.markdown import code, field_docs, heading, prose, table, text

from costfit.model import file, migration, saved

EXAMPLE = """```python
import json
import math
from pathlib import Path

import costfit

table = {"x": [0, 0, 1, 1], "event": [1, 0, 1, 0], "cases": [10, 30, 30, 10]}
costfit.fit(table, "event", weight="cases", miss_cost=4, penalty=0).save("out")

saved = json.loads(Path("out/model.json").read_text("utf-8"))
scorer = saved["scorer"]
score = scorer["base"] + scorer["slopes"][0] * (1 - scorer["encoding"]["numbers"][0]["centre"])
assert saved["calibrator"]["kind"] == "none"
assert round(1 / (1 + math.exp(saved["shift"] - score)), 6) == 0.75  # the risk at x = 1
```"""
SCALARS = {
    types.BoolType: "boolean",
    types.FloatType: "number",
    types.IntType: "integer",
    types.NoneType: "null",
    types.StrType: "text",
    types.AnyType: "anything",
}


def page():
    root = types.type_info(saved.SavedModel)
    yield "# The model file"
    yield from prose(saved.__doc__)[1:]
    yield (
        "[model.schema.json](model.schema.json) is its JSON Schema, and "
        "[summary.schema.json](summary.schema.json) is that of summary.json."
    )
    yield from fields_of(root)
    yield "So a linear model can be applied anywhere, without costfit:"
    yield EXAMPLE
    yield "## Checks on loading"
    yield from prose(file.__doc__)[1:]
    yield "## Formats"
    promise, *for_contributors = prose(migration.__doc__)[1:]
    yield f"This page describes format {migration.FORMAT}. {promise}"
    yield "\n".join(f"- {text(step.__doc__)}" for step in migration.STEPS)
    yield from for_contributors
    seen = set()
    for field in root.fields:
        if structs := list(structs_in(field.type, seen)):
            yield f"## `{field.encode_name}`"
        for struct in structs:
            name = struct.cls.__name__
            yield heading(3, name, name)
            yield from fields_of(struct)


def structs_in(kind, seen):
    """Those not yet seen, each before its parts."""
    if isinstance(kind, types.StructType):
        if kind.cls in seen:
            return
        seen.add(kind.cls)
        yield kind
        parts = [field.type for field in kind.fields]
    else:
        parts = [getattr(kind, name) for name in ("type", "item_type", "value_type") if hasattr(kind, name)]
        parts += [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
    for part in parts:
        yield from structs_in(part, seen)


def fields_of(struct):
    yield from prose(struct.cls.__doc__)
    docs = field_docs(struct.cls)
    rows = [[code(struct.tag_field), code(json.dumps(struct.tag)), ""]] if struct.tag else []
    rows += [
        [code(each.encode_name), named(each.type), text(docs.get(each.name, ""))] for each in struct.fields
    ]
    yield table(["field", "holds", "meaning"], rows)


def named(kind):
    match kind:
        case types.StructType():
            return f"[{kind.cls.__name__}](#{kind.cls.__name__})"
        case types.Metadata():
            return named(kind.type)
        case types.UnionType():
            return " or ".join(dict.fromkeys(map(named, kind.types)))
        case types.LiteralType():
            return " or ".join(code(json.dumps(value)) for value in kind.values)
        case types.CollectionType():
            return f"\\[{named(kind.item_type)}, …\\]"
        case types.TupleType():
            return f"\\[{', '.join(map(named, kind.item_types))}\\]"
        case types.DictType():
            return f"for each name, {named(kind.value_type)}"
    return SCALARS[type(kind)]
