"""Laying one set of settings over another."""

from pathlib import Path
from typing import Any

from dafw.config.yaml import Located, locate
from dafw.errors import UserError
from dafw.plugin.base import KINDS
from dafw.plugin.registry import registry

Document = dict[str, Any]
METHOD_KEYS = ("aligners", "translator", "pseudo_labeler")
#: A recipe holds a method under the name of its kind, or a list of them under the plural.
PLUGIN_KEYS = {f"{kind}{ending}" for kind in KINDS for ending in ("", "s")}


def merge(base: Any, change: Any) -> Any:
    """Mappings merge key by key; lists and single values are replaced."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    if _differs(base, change, "path") or (_differs(base, change, "name") and "train" in change):
        return change  # other data: nothing said of the old applies to it
    if _differs(base, change, "type") and (method := registry().methods.get(str(change["type"]))):
        base = {key: value for key, value in base.items() if key in method.spec.model_fields}
    # Take the later file's key, which knows its line, but keep the earlier file's order.
    keys = {key: key for key in [*base, *change]}
    return {
        key: merge(base.get(key), change[key]) if key in change else base[key]
        for key in keys.values()
    }


def with_defaults(recipe: Document, defaults: dict[str, Document]) -> Document:
    """`recipe` with the `defaults` for each plugin's type laid beneath its own settings."""

    def fill(settings: Any) -> Any:
        if isinstance(settings, list):
            return [fill(item) for item in settings]
        if isinstance(settings, dict):
            return merge(defaults.get(str(settings.get("type")), {}), settings)
        return settings

    return {key: fill(value) if key in PLUGIN_KEYS else value for key, value in recipe.items()}


def assign(document: Any, dotted: str, value: Any) -> Any:
    """A copy of `document` with `value` at a dotted key; numbers in it index lists."""
    origin = getattr(dotted, "origin", dotted)

    def put(node: Any, keys: list[Located]) -> Any:
        if not keys:
            return merge(node, value)
        key, *rest = keys
        if not isinstance(node, list):
            node = node if isinstance(node, dict) else {}
            return merge(node, {key: put(node.get(key), rest)})
        if not key.isdecimal() or int(key) >= len(node):
            raise UserError(f"{origin}: '{key}' is not a position in a list of {len(node)}.")
        return [put(item, rest) if i == int(key) else item for i, item in enumerate(node)]

    return put(document, [locate(key, origin, Path.cwd()) for key in dotted.split(".")])


def applies(recipe: Document, dotted: str) -> bool:
    """False for a setting of a plugin that this recipe does not use."""
    head, _, rest = dotted.partition(".")
    if head in PLUGIN_KEYS and (position := rest.partition(".")[0]).isdecimal():
        return isinstance(recipe.get(head), list) and int(position) < len(recipe[head])
    return head not in PLUGIN_KEYS or rest in ("", "type") or bool(recipe.get(head))


def _differs(base: Document, change: Document, key: str) -> bool:
    return key in base and key in change and base[key] != change[key]
