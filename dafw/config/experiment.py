"""Reading an experiment with its overlays, and expanding it into variants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dafw.config.merging import Document, applies, assign, merge, with_defaults
from dafw.config.messages import validate
from dafw.config.schema import Comparison, Recipe
from dafw.config.search import point_name, points
from dafw.config.yaml import locate, parse_yaml, read_yaml
from dafw.errors import UserError, suggest
from dafw.host import registry

StrPath = str | Path
#: `KEY=VALUE` texts as typed after `--set`, or values by dotted key.
Assignments = Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Experiment:
    name: str
    comparison: Comparison
    variants: dict[str, Recipe]


def shipped_files() -> dict[str, Path]:
    package = find_spec("dafw_experiments")
    assert package and package.origin
    root = Path(package.origin).parent
    files = sorted(root.rglob("*.yaml"), key=lambda file: (file.parent, file.name))
    return {file.relative_to(root).with_suffix("").as_posix(): file for file in files}


def find_file(given: StrPath) -> Path:
    """The file at `given`, or else the shipped one that `[experiments/]NAME[.yaml]` stands for."""
    if (path := Path(given)).is_file():
        return path
    shipped = shipped_files()
    name = path.as_posix().removeprefix("experiments/").removesuffix(".yaml")
    if name not in shipped:
        hint = suggest(name, shipped)
        raise UserError(f"{given}: is neither a file nor a shipped experiment. {hint}")
    return shipped[name]


def load_experiment(
    file: StrPath,
    overlays: Sequence[StrPath] = (),
    assignments: Assignments = (),
    only: Sequence[str] = (),
) -> Experiment:
    files = [find_file(given) for given in (file, *overlays)]
    document = reduce(merge, map(read_yaml, files))
    name = "+".join(path.stem for path in files)
    return expand(name, document, parse_assignments(assignments), only, str(files[0]))


def expand(
    name: str, document: Document, assignments: Document, only: Sequence[str], origin: str
) -> Experiment:
    """Each variant is the file, then its own changes, then a search's point, then `assignments`."""
    late = {}
    for key, value in assignments.items():
        if key.partition(".")[0] in Comparison.model_fields:
            document = assign(document, key, value)
        else:
            late[key] = value
    _refuse_unknown(document, [*Comparison.model_fields, *Recipe.model_fields], origin)
    top = {key: value for key, value in document.items() if key in Comparison.model_fields}
    base = {key: value for key, value in document.items() if key not in top}
    comparison = validate(Comparison, top, origin)
    # Taken from the document and not from `comparison`, whose keys have lost their lines.
    defaults = top.get("defaults", {})
    _refuse_unknown(defaults, list(registry().methods), origin)
    space = list(top["search"]["space"]) if comparison.search else []
    changes = top.get("variants") or {"default": {}}
    if len({variant.casefold() for variant in changes}) < len(changes):
        raise UserError(f"{origin}: two variants' names differ only in case. Rename one.")
    for variant in only:
        if variant not in changes:
            raise UserError(f"{origin}: has no variant '{variant}'. {suggest(variant, changes)}")

    variants: dict[str, Recipe] = {}
    unused = dict.fromkeys([*space, *late])
    for variant in dict.fromkeys(only) or changes:
        for point in points(comparison.search):
            recipe = merge(base, changes[variant] or {})
            point = {key: point[key] for key in space if applies(recipe, key) and key not in late}
            for key, value in (point | late).items():
                if applies(recipe, key):
                    recipe = assign(recipe, key, value)
                    unused.pop(key, None)
            parsed = validate(Recipe, with_defaults(recipe, defaults), origin)
            title = point_name(str(variant), point)
            while variants.setdefault(title, parsed) != parsed:  # two points with one short name
                title += "+"
    for key in unused:
        raise UserError(
            f"{getattr(key, 'origin', origin)}: no variant has the plugin that {key} sets."
        )
    return Experiment(name, comparison, variants)


def parse_assignments(assignments: Assignments) -> Document:
    if isinstance(assignments, Mapping):
        return dict(assignments)
    parsed: Document = {}
    for text in assignments:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set {text}: expected KEY=VALUE, such as train.steps=100.")
        origin = f"--set {text}"
        parsed[locate(key.strip(), origin, Path.cwd())] = parse_yaml(value, origin, Path.cwd())
    return parsed


def _refuse_unknown(document: Document, known: list[str], origin: str) -> None:
    for key in document:
        if key not in known:
            place = getattr(key, "origin", origin)
            raise UserError(f"{place}: {key}: is not a known key. {suggest(key, known)}")
