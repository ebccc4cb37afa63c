"""Finds the installed plugins. One that is broken or clashes is named and left out."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from inspect import isabstract
from typing import Annotated, Any, TypeVar

import pluggy
from pydantic import GetCoreSchemaHandler, GetPydanticSchema, SerializeAsAny
from pydantic_core import CoreSchema, core_schema

from dafw.errors import suggest
from dafw.plugin.base import KINDS, Spec
from dafw.settings import mistake

_Kind = TypeVar("_Kind", bound=Spec)  # a `type` statement would rename the kinds in the schema


def _by_type(base: type[Spec], handler: GetCoreSchemaHandler) -> CoreSchema:
    return core_schema.no_info_before_validator_function(
        lambda settings: registry().parse(base.plugin_kind, settings), handler(base)
    )


#: The type of a setting that holds any installed method of a kind: `Installed[AlignerSpec]`.
Installed = Annotated[_Kind, GetPydanticSchema(_by_type), SerializeAsAny()]


@dataclass(frozen=True)
class Method:
    kind: str
    name: str
    spec: type[Spec]
    plugin: str


@dataclass
class Registry:
    methods: dict[str, Method] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def of_kind(self, kind: str) -> dict[str, type[Spec]]:
        return {name: method.spec for name, method in self.methods.items() if method.kind == kind}

    def parse(self, kind: str, settings: Any) -> Spec:
        """The spec that `settings["type"]` names, filled with the other settings."""
        if isinstance(settings, KINDS[kind]):
            return settings
        known = self.of_kind(kind)
        if not isinstance(settings, dict) or not isinstance(settings.get("type"), str):
            raise ValueError(f"expected {{type: NAME, ...}}, where NAME is {' or '.join(known)}")
        if (name := settings["type"]) not in known:
            message = f"'{name}' is not an installed {kind}. {suggest(name, known)}"
            raise mistake("type", " ".join([message, *self.problems]))
        return known[name].model_validate(settings)

    def add(self, plugin: object, title: str) -> None:
        # A manager for each plugin, so that its faults are its own.
        manager = pluggy.PluginManager("dafw")
        manager.add_hookspecs(type("Hooks", (), {f"dafw_{kind}s": _hook() for kind in KINDS}))
        manager.register(plugin)
        manager.check_pending()
        methods = [
            _describe(kind, spec, title)
            for kind in KINDS
            for specs in getattr(manager.hook, f"dafw_{kind}s")()
            for spec in specs
        ]
        if not methods:
            raise ValueError("it offers no method; mark its hooks with @hookimpl")
        for method in methods:
            if (first := self.methods.setdefault(method.name, method)) is not method:
                self.problems.append(
                    f"The plugin {title} offers '{method.name}', which {first.plugin} already "
                    "does; the later one is left out. Give it another type."
                )


@cache
def registry() -> Registry:
    found = Registry()
    # dafw's own distribution goes first, so that installing a package never replaces a method.
    points = [
        (point.dist.name if point.dist else "", point) for point in entry_points(group="dafw")
    ]
    for package, point in sorted(points, key=lambda p: (p[0] != "dafw", p[0], p[1].name)):
        title = f"{package}:{point.name}"
        try:
            found.add(point.load(), title)
        except (Exception, SystemExit) as error:
            found.problems.append(f"The plugin {title} failed to load: {error!r}.")
    return found


def _hook() -> Any:
    """A plugin implements the hooks that it likes, and returns its spec classes from them."""
    return pluggy.HookspecMarker("dafw")(lambda: None)


def _describe(kind: str, spec: Any, plugin: str) -> Method:
    if not (isinstance(spec, type) and issubclass(spec, KINDS[kind])) or isabstract(spec):
        raise TypeError(f"{spec!r} is not a complete subclass of {KINDS[kind].__name__}")
    name = spec.model_fields["type"].default
    if not isinstance(name, str):
        raise TypeError(f'{spec.__name__} needs a tag: type: Literal["name"] = "name"')
    return Method(kind, name, spec, plugin)
