"""Reading an experiment with its overlays, and expanding it into variants."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dafw.config.classification import ClassificationRecipe
from dafw.config.comparison import Comparison
from dafw.config.merging import Document, applies, assign, merge, with_defaults
from dafw.config.messages import validate
from dafw.config.recipe import Recipe, Teacher
from dafw.config.search import point_name, points
from dafw.config.yaml import locate, parse_yaml, read_yaml
from dafw.errors import UserError, suggest
from dafw.plugin.registry import registry

log = logging.getLogger("dafw")
StrPath = str | Path
#: `KEY=VALUE` texts as typed after `--set`, or values by dotted key.
Assignments = Sequence[str] | Mapping[str, Any]
AnyRecipe = Recipe | ClassificationRecipe
RECIPES: dict[str, type[AnyRecipe]] = {"detection": Recipe, "classification": ClassificationRecipe}


@dataclass(frozen=True)
class Experiment:
    name: str
    comparison: Comparison
    #: The title and the recipe of a variant at a point of the search.
    recipe_at: Callable[[str, Document], tuple[str, AnyRecipe]]
    variants: dict[str, AnyRecipe] = field(default_factory=dict)
    #: For each of `variants`, its name in the file and its point.
    origins: dict[str, tuple[str, Document]] = field(default_factory=dict)
    skipped: Sequence[str] = ()  # the file's variants that were not asked for
    files: Sequence[Path] = ()

    def add(self, variant: str, point: Document) -> str:
        """Add a variant at a point, unless it is there, and return its title."""
        title, recipe = self.recipe_at(variant, point)
        while self.variants.setdefault(title, recipe) != recipe:  # two points, one short name
            title += "+"
        self.origins.setdefault(title, (str(variant), point))
        return title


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
    experiment = expand(name, document, parse_assignments(assignments), only, str(files[0]))
    return replace(experiment, files=files)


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
    top = {key: value for key, value in document.items() if key in Comparison.model_fields}
    comparison = validate(Comparison, top, origin)
    recipes = _Recipes(document, origin, RECIPES[comparison.task])
    # Taken from the document and not from `comparison`, whose keys have lost their lines.
    space = [key for key in top["search"]["space"] if key not in late] if comparison.search else []

    def recipe_at(variant: str, point: Document) -> tuple[str, AnyRecipe]:
        recipe, applied = recipes.build(variant, {key: point[key] for key in space} | late)
        return point_name(str(variant), {k: point[k] for k in space if k in applied}), recipe

    skipped = [str(variant) for variant in recipes.changes if only and variant not in only]
    experiment = Experiment(name, comparison, recipe_at, skipped=skipped)
    for variant in dict.fromkeys(only) or recipes.changes:
        for point in points(comparison.search):
            experiment.add(variant, point)
    for key in (*space, *late):
        if key not in recipes.ever_applied:
            place = getattr(key, "origin", origin)
            raise UserError(f"{place}: no variant has the plugin that {key} sets.")
    return experiment


class _Recipes:
    """Makes the recipe of a variant of one document."""

    def __init__(self, document: Document, origin: str, kind: type[AnyRecipe]) -> None:
        _refuse_unknown(document, [*Comparison.model_fields, *kind.model_fields], origin)
        self.kind = kind
        self.base = {key: value for key, value in document.items() if key in kind.model_fields}
        self.changes = document.get("variants") or {"default": {}}
        self.defaults, self.origin = document.get("defaults", {}), origin
        self.ever_applied: set[str] = set()
        _refuse_unknown(self.defaults, list(registry().methods), origin)
        if len({variant.casefold() for variant in self.changes}) < len(self.changes):
            raise UserError(f"{origin}: two variants' names differ only in case. Rename one.")

    def build(
        self, variant: str, assignments: Document, students: tuple[str, ...] = ()
    ) -> tuple[AnyRecipe, list[str]]:
        """Also returns the keys of `assignments` that this variant has a use for."""
        recipe, applied = self._parse(variant, assignments)
        if not isinstance(recipe, Recipe):
            return recipe, applied
        if recipe.same_steps_as:
            other, _ = self._parse(recipe.same_steps_as, assignments)
            assert isinstance(other, Recipe)
            train = recipe.train.model_copy(update={"steps": other.total_steps})
            recipe = recipe.model_copy(update={"train": train, "same_steps_as": None})
        if recipe.teacher and recipe.teacher.variant:
            if variant in students:
                raise UserError(f"{self.origin}: the variant '{variant}' is its own teacher.")
            other, _ = self.build(recipe.teacher.variant, assignments, (*students, variant))
            teacher = validate(Teacher, {"recipe": other}, f"{self.origin}: {variant}: teacher")
            recipe = recipe.model_copy(update={"teacher": teacher})
        return recipe, applied

    def _parse(self, variant: str, assignments: Document) -> tuple[AnyRecipe, list[str]]:
        if variant not in self.changes:
            hint = suggest(variant, self.changes)
            raise UserError(f"{self.origin}: has no variant '{variant}'. {hint}")
        settings, applied = merge(self.base, self.changes[variant] or {}), []
        for key, value in assignments.items():
            if applies(settings, key):
                settings = assign(settings, key, value)
                applied.append(key)
        self.ever_applied.update(applied)
        return validate(self.kind, with_defaults(settings, self.defaults), self.origin), applied


def parse_assignments(assignments: Assignments) -> Document:
    if isinstance(assignments, Mapping):
        return dict(assignments)
    parsed: Document = {}
    for text in assignments:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set {text}: expected KEY=VALUE, such as train.steps=100.")
        origin = f"--set {text}"
        key, new = locate(key.strip(), origin, Path.cwd()), parse_yaml(value, origin, Path.cwd())
        if key in parsed:
            old = parsed.pop(key)  # so that it is applied after all that came between
            if old != new and not (isinstance(old, dict) and isinstance(new, dict)):
                log.warning(f"{origin}: overrides an earlier --set of {key}.")
            new = merge(old, new)
        parsed[key] = new
    return parsed


def _refuse_unknown(document: Document, known: list[str], origin: str) -> None:
    for key in document:
        if key not in known:
            place = getattr(key, "origin", origin)
            raise UserError(f"{place}: {key}: is not a known key. {suggest(key, known)}")
