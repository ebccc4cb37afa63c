"""What the user gave `adapt`, as settings: the data, and any model or teacher to start from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dafw.config.data import ClassMap
from dafw.config.experiment import StrPath
from dafw.config.merging import Document
from dafw.config.models import publisher
from dafw.data.boxes import Boxes
from dafw.data.classes import EVERY_OTHER, rename
from dafw.data.sets import Category, class_key
from dafw.engine.blueprint import Blueprint
from dafw.errors import UserError, abridge, suggest
from dafw.tasks.detection.classes import names_to_ask, teacher_lacks

SOURCE, BASELINE, ADAPTED = "source", "source_only", "adapted"

type Paths = StrPath | Sequence[StrPath]


@dataclass(frozen=True)
class Request:
    sources: Paths
    targets: Mapping[str, StrPath]
    tests: Mapping[str, StrPath]
    labels: Mapping[str, Paths]
    model: StrPath | None
    teacher: StrPath | None
    classes: Sequence[str]

    def data(self) -> Document:
        """Sources are named `source`, `source2` and so on."""
        given = enumerate(_as_list(self.sources), start=1)
        sources = {f"{SOURCE}{n if n > 1 else ''}": path for n, path in given}
        if clash := {SOURCE, *sources} & self.targets.keys():
            raise UserError(
                f"'{clash.pop()}' names a labelled domain. Give the target another name."
            )
        paths = sources | dict(self.targets)
        for option, names, known in (
            ("test", self.tests, paths),
            ("labels", self.labels, self.targets),
        ):
            for name in names:
                if name not in known:
                    raise UserError(
                        f"--{option} {name}: names no such domain. {suggest(name, known)}"
                    )

        def domain(name: str) -> Document:
            labels = [str(path) for path in _as_list(self.labels.get(name, ()))]
            test = str(self.tests[name]) if name in self.tests else None
            return {"name": name, "train": str(paths[name]), "test": test, "labels": labels}

        data: Document = {"targets": [*map(domain, self.targets)]} if self.targets else {}
        if sources:
            data["source"] = [*map(domain, sources)] if len(sources) > 1 else domain(SOURCE)
        if self.classes:
            data["class_names"] = list(self.classes)
            data["classes"] = {name: name for name in self.classes} | {EVERY_OTHER: None}
        return {"data": data}

    def start(self, has_source: bool, rules: ClassMap) -> Document:
        """The settings that make `model` the first detector, and let `teacher` label."""
        if not (has_source or self.model or self.teacher):
            raise UserError(
                "Give --source DATA (labelled images), --model MODEL (a trained detector), or "
                "--teacher MODEL --classes a,b."
            )
        if self.teacher and not (has_source or self.model or self.classes):
            raise UserError("Say what the teacher is to label: --classes person,car.")
        settings = self._from_model(self.model, rules) if self.model else {}
        if self.teacher:
            together = has_source or bool(self.model)
            settings["teacher"] = {"model": str(self.teacher), "with_source": together}
            if not together:
                # With nothing to train a baseline on, the teacher is the one to beat.
                settings["variants"] = {BASELINE: self._unchanged(self.teacher, rules)}
        return settings

    def _from_model(self, model: StrPath, rules: ClassMap) -> Document:
        unchanged = self._unchanged(model, rules)
        theirs = unchanged["data"]["class_names"]
        if self.classes and set(map(class_key, self.classes)) != set(map(class_key, theirs)):
            raise UserError(f"{model}: goes on with all its classes, {abridge(theirs, 40)}.")
        shared = {key: unchanged[key] for key in ("detector", "train")}
        shared["data"] = {key: value for key, value in unchanged["data"].items() if value}
        return shared | {"variants": {BASELINE: unchanged}}

    def _unchanged(self, model: StrPath, rules: ClassMap) -> Document:
        """The settings under which a variant's result is `model`, as it is."""
        asked = names_to_ask(self.classes, rules) if self.classes else None
        blueprint = Blueprint.read(model, asked)
        names = [category.name for category in blueprint.classes]
        if publisher(model):
            wanted = [Category(n, name) for n, name in enumerate(self.classes)]
            if wanted and (lack := teacher_lacks(model, wanted, rules)[1]):
                raise UserError(lack)
            renamed = _renamed(blueprint.classes, rules)
            blueprint, names = Blueprint.read(model, list(renamed.values())), list(renamed)
        detector = blueprint.detector.model_dump(mode="json")
        if not publisher(model):
            detector["weights"] = str(Path(model).absolute())
        sizes = {"image_size": blueprint.image_size, "tile_scale": blueprint.tile_scale}
        return {
            "detector": detector,
            "data": sizes | {"class_names": names},
            "train": {"steps": 0} | blueprint.detector.to_tune(),
            "same_steps_as": None,
            "transforms": [],
        }


def _renamed(classes: Sequence[Category], rules: ClassMap) -> dict[str, str]:
    """For each name that the `rules` give, the first of `classes` that takes it."""
    found: dict[str, str] = {}
    for category in classes:
        for renamed in rename([category], Boxes.join([]), rules)[0]:
            found.setdefault(renamed.name, category.name)
    return found


def _as_list(paths: Paths) -> list[Any]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
