"""`dafw schema`."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from dafw.config.classification import ClassificationRecipe
from dafw.config.comparison import Comparison
from dafw.config.recipe import Recipe
from dafw.plugin.base import KINDS
from dafw.plugin.registry import registry


def schema() -> dict[str, Any]:
    """The JSON Schema of experiment files and overlays, with the installed plugins."""
    methods = registry().methods
    models: list[type[BaseModel]] = [
        Comparison,
        Recipe,
        ClassificationRecipe,
        *(method.spec for method in methods.values()),
    ]
    references, top = models_json_schema([(model, "validation") for model in models])
    reference = {model: ref for (model, _), ref in references.items()}
    definitions = top["$defs"]

    for kind, base in KINDS.items():
        options = [reference[spec] for spec in registry().of_kind(kind).values()]
        definitions[base.__name__] = {"anyOf": options or [{"not": {}}]}
    definitions["DataRef"] = {"anyOf": [{"type": "string"}, definitions["DataRef"]]}
    # An overlay or a variant may give any part of the settings.
    for definition in definitions.values():
        definition.pop("required", None)

    document = definitions.pop("Comparison")
    detection, classification = (
        definitions[r]["properties"] for r in ("Recipe", "ClassificationRecipe")
    )
    document["properties"] |= classification | detection
    document["properties"]["data"] = {"anyOf": [detection["data"], classification["data"]]}
    variants, defaults = (document["properties"][key] for key in ("variants", "defaults"))
    variants["additionalProperties"] = {
        "anyOf": [reference[Recipe], reference[ClassificationRecipe], {"type": "null"}]
    }
    defaults["properties"] = {name: reference[method.spec] for name, method in methods.items()}
    defaults["additionalProperties"] = False
    return document | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "dafw experiment",
        "description": "An experiment file or an overlay.",
        "$defs": definitions,
    }
