"""Matching classes by name: renaming, merging, dropping, and carrying them across domains."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dafw.data.boxes import Boxes
from dafw.data.sets import Category, LabelledSet, class_key
from dafw.errors import UserError, abridge, suggest

EVERY_OTHER = "*"


def rename(
    classes: Sequence[Category], boxes: Boxes, names: Mapping[str, str | None]
) -> tuple[list[Category], Boxes]:
    """Apply `names`, merge the classes whose names then match, and sort them by name."""
    rules = {class_key(old): new for old, new in names.items()}
    # A name that a rule produces is wanted, so "*" leaves it alone.
    rules = {class_key(new): new for new in names.values() if new} | rules
    new_names = [rules.get(c.key, rules.get(EVERY_OTHER, c.name)) for c in classes]
    merged: dict[str, Category] = {}
    used = set(np.unique(boxes.label).tolist())
    # The id that a merged class keeps is one that boxes use.
    for label in sorted(range(len(classes)), key=lambda label: label not in used):
        category, name = classes[label], new_names[label]
        if name is not None:
            merged.setdefault(class_key(name), Category(category.id, name))
    kept = [merged[key] for key in sorted(merged)]
    return kept, relabel(boxes, new_names, kept)


def unmatched_rules(rules: Mapping[str, str | None], names_seen: Iterable[str]) -> list[str]:
    """A message for each of the `rules` that applies to none of the class names."""
    known = {class_key(name) for name in names_seen}
    return [
        f"The class rule for '{old}' matches no class. {suggest(old, known)}"
        for old in rules
        if old != EVERY_OTHER and class_key(old) not in known
    ]


def relabel(boxes: Boxes, names: Sequence[str | None], classes: Sequence[Category]) -> Boxes:
    """`boxes`, whose labels index `names`, with labels that index `classes`; or dropped."""
    index = {category.key: number for number, category in enumerate(classes)}
    table = np.array([-1 if n is None else index.get(class_key(n), -1) for n in names], np.int64)
    relabelled = replace(boxes, label=table[boxes.label])
    return relabelled[relabelled.label >= 0]


def used_classes(data: LabelledSet) -> list[Category]:
    return [data.classes[label] for label in np.unique(data.boxes.label[~data.boxes.crowd])]


def with_classes(data: LabelledSet, classes: Sequence[Category], origin: object) -> LabelledSet:
    """`data` in terms of a detector's `classes`, which must include all that it has objects of."""
    known = {category.key for category in classes}
    theirs = used_classes(data)
    if unknown := [category.name for category in theirs if category.key not in known]:
        raise UserError(
            f"{origin}: has the classes {abridge((c.name for c in theirs), 40)}, but the training "
            f"labels have {abridge((c.name for c in classes), 40)}. Rename, merge or drop "
            f"{abridge(unknown)} with data.classes, as in "
            f"--set 'data.classes={{{unknown[0]}: {classes[0].name}}}'; null drops a class."
        )
    boxes = relabel(data.boxes, [category.name for category in data.classes], classes)
    return replace(data, classes=classes, boxes=boxes)
