"""Turning pydantic's errors into messages that name the file, the line and the key."""

from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dafw.errors import UserError


def validate[Model: BaseModel](model: type[Model], document: dict[str, Any], origin: str) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as invalid:
        messages = dict.fromkeys(_describe(error, document, origin) for error in invalid.errors())
        raise UserError("\n".join(list(messages)[:5])) from None


def _describe(error: ErrorDetails, document: Any, origin: str) -> str:
    location = [*error["loc"], *([error["ctx"]["key"]] if error["type"] == "mistake" else [])]
    keys, node = [], document
    for part in location:
        if isinstance(node, dict) and part in node:
            origin = getattr(next(key for key in node if key == part), "origin", origin)
        elif not (isinstance(node, list) and isinstance(part, int) and part < len(node)):
            keys += [part] if error["type"] == "missing" and part is location[-1] else []
            continue
        keys.append(part)
        node = node[part]
    message = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] == "missing":
        message = "is required"
    elif error["type"] in ("model_type", "dict_type"):
        message = f"expected settings in the form {{key: value}}, not {error['input']!r:.60}"
    elif error["type"] not in ("mistake", "value_error"):
        message = f"{message}, not {error['input']!r:.60}"
    stop = "" if message.endswith("?") else "."
    return f"{origin}: {'.'.join(map(str, keys or location))}: {message}{stop}"
