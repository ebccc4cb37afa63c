"""`dafw plugins`."""

import json
from inspect import cleandoc
from typing import Any

from pydantic_core import to_jsonable_python

from dafw.errors import UserError, suggest
from dafw.plugin.registry import Method, registry


def plugins(name: str | None = None) -> dict[str, Any]:
    """`{"methods": [...], "problems": [...]}`: all installed methods, or the one named."""
    found = registry()
    if name is not None and name not in found.methods:
        raise UserError(f"No method '{name}' is installed. {suggest(name, found.methods)}")
    methods = [_describe(m) for m in found.methods.values() if name in (None, m.name)]
    return {"methods": methods, "problems": found.problems}


def _describe(method: Method) -> dict[str, Any]:
    settings = {
        key: {
            "default": "required"
            if field.is_required()
            else json.dumps(to_jsonable_python(field.get_default(call_default_factory=True))),
            "description": " ".join((field.description or "").split()),
        }
        for key, field in method.spec.model_fields.items()
        if key != "type"
    }
    return {
        "kind": method.kind,
        "type": method.name,
        "plugin": method.plugin,
        "description": " ".join(cleandoc(method.spec.__doc__ or "").partition("\n\n")[0].split()),
        "settings": settings,
    }
