"""Which classes a detector gets, and how an outside model's classes match them."""

from collections.abc import Sequence
from pathlib import Path

from dafw.config.data import ClassMap
from dafw.data.boxes import Boxes
from dafw.data.classes import EVERY_OTHER, rename, used_classes
from dafw.data.sets import Category, LabelledSet, class_key
from dafw.engine.blueprint import Blueprint
from dafw.errors import UserError, abridge


def classes_of(sets: Sequence[LabelledSet], names: Sequence[str]) -> list[Category]:
    """The `names`, or else all that `sets` have objects of; with the later set's ids."""
    by_key = {category.key: category for data in sets for category in used_classes(data)}
    if not names:
        return [by_key[key] for key in sorted(by_key)]
    if len(set(map(class_key, names))) < len(names):
        raise UserError(f"data.class_names: lists a class twice: {abridge(names, 40)}.")
    known = all(class_key(name) in by_key for name in names)
    return [
        Category(by_key[class_key(name)].id if known else number, name)
        for number, name in enumerate(names, start=1)
    ]


def names_to_ask(wanted: Sequence[str], rules: ClassMap) -> list[str]:
    """The names under which another model may know the `wanted` classes."""
    keys = set(map(class_key, wanted))
    others = [old for old, new in rules.items() if new and class_key(new) in keys]
    return list(dict.fromkeys([*wanted, *(name for name in others if name != EVERY_OTHER)]))


def teacher_lacks(
    model: str | Path, classes: Sequence[Category], rules: ClassMap
) -> tuple[Blueprint, str | None]:
    """The teacher's blueprint, and a message if it cannot find all of `classes`."""
    blueprint = Blueprint.read(model, names_to_ask([c.name for c in classes], rules))
    theirs = {c.key for c in rename(blueprint.classes, Boxes.join([]), rules)[0]}
    if not (lacking := [category.name for category in classes if category.key not in theirs]):
        return blueprint, None
    offered = abridge((category.name for category in Blueprint.read(model).classes), 100)
    return blueprint, (
        f"{model}: has no class {abridge(lacking)}. If it has another name for that, rename it, as "
        f"in --set 'data.classes={{THEIRS: {lacking[0]}}}'. Its classes are {offered}."
    )
