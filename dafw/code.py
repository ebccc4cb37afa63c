"""Fingerprints of the code that a class can run, found by following its imports."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec, resolve_name
from pathlib import Path

from dafw.files import digest, file_digest

LIBRARIES = {Path(sysconfig.get_path(folder)) for folder in ("purelib", "platlib")}


@cache
def class_digest(cls: type, family: type) -> str:
    """Covers the modules of `cls` and its bases, and all that these import, at any depth.

    What the other subclasses of `family` in those modules import is left out: a file of specs
    names many methods, and each spec runs one.
    """
    own = {base.__module__ for base in cls.__mro__ if issubclass(base, family)}
    others = {
        (module, name)
        for module in own
        for name, value in vars(sys.modules[module]).items()
        if isinstance(value, type) and issubclass(value, family) and not issubclass(cls, value)
    }
    return _closure_digest(own, others)


@cache
def module_digest(module: str) -> str:
    return _closure_digest([module], set())


def _closure_digest(modules: Iterable[str], skipped: set[tuple[str, str]]) -> str:
    seen: dict[str, str | None] = {}
    pending = list(modules)
    while pending:
        if (module := pending.pop()) not in seen:
            seen[module], imports = _read(module)
            pending += [name for owner, name in imports if (module, owner) not in skipped]
    return digest(sorted(filter(None, seen.values())))


@cache
def _read(module: str) -> tuple[str | None, list[tuple[str, str]]]:
    """A module's digest, and each name that it imports, with the definition that does so."""
    if not (file := _file(module)):
        return None, []
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    statements = ast.parse(file.read_bytes()).body
    return file_digest(file), [
        (getattr(statement, "name", ""), name)
        for statement in statements
        for name in _imports(statement, package)
    ]


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            base = resolve_name("." * level + (module or ""), package)
            for name in (f"{base}.{alias.name}" for alias in names):
                yield name if _file(name) else base
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.expr):
                    yield from _imports(child, package)


@cache
def _file(module: str) -> Path | None:
    """Finds a module's source without importing it. None for Python's own and a library's."""
    top, *parts = module.split(".")
    if top in sys.stdlib_module_names or top == "__main__" or not (spec := find_spec(top)):
        return None
    places = [Path(folder) for folder in spec.submodule_search_locations or ()]
    if not places and spec.origin:
        places = [Path(spec.origin).with_suffix("")]
    for place in places:
        if place.parent in LIBRARIES and top not in _installed_with_plugins():
            continue
        stem = place.joinpath(*parts)
        for file in (stem / "__init__.py", stem.with_suffix(".py")):
            if file.is_file():
                return file
    return None


@cache
def _installed_with_plugins() -> set[str]:
    """The top-level modules of the distributions that hold plugins, dafw's own included."""
    distributions = {p.dist.name: p.dist for p in entry_points(group="dafw") if p.dist}
    return {
        file.parts[0].removesuffix(".py")
        for distribution in distributions.values()
        for file in distribution.files or ()
    }
