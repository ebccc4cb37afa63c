"""`dafw adapt`."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from dafw.cache import Cache, holding
from dafw.config.data import ClassMap, Data
from dafw.config.experiment import (
    Assignments,
    Experiment,
    StrPath,
    expand,
    find_file,
    parse_assignments,
    shipped_files,
)
from dafw.config.merging import METHOD_KEYS, Document, assign, merge
from dafw.config.messages import validate
from dafw.config.yaml import dump_yaml, read_yaml
from dafw.engine.device import choose_device
from dafw.errors import UserError
from dafw.pipeline.artifacts import MODEL
from dafw.pipeline.inputs import Inputs
from dafw.reporting.terminal import duration, say
from dafw.tasks.planning import plan
from dafw.verbs.adapt.forecast import expected_seconds
from dafw.verbs.adapt.picking import Picker, adapted
from dafw.verbs.adapt.request import ADAPTED, BASELINE, Paths, Request
from dafw.verbs.run import Outcome, outline, prepare, run_plan

EXPERIMENT = "experiment.yaml"
ADAPTING_KEYS = (*METHOD_KEYS, "teacher")
TRAINING_KEYS = ("detector", "transforms", "train", "data")


@holding()
def adapt(
    *,
    source: Paths | None = None,
    targets: Mapping[str, StrPath] | None = None,
    out: StrPath,
    tests: Mapping[str, StrPath] | None = None,
    labels: Mapping[str, Paths] | None = None,
    model: StrPath | None = None,
    teacher: StrPath | None = None,
    classes: str | Sequence[str] = (),
    overlays: Sequence[StrPath] = (),
    set: Assignments = (),
    dry_run: bool = False,
) -> Outcome:
    """Train the default recipe beside a baseline, and leave `out/model.safetensors`.

    It starts from one or more labelled `source`s, a trained `model`, or a `teacher` that labels
    `classes`. `labels` holds a few labelled frames of a target to train on, and `tests` labelled
    sets to score on, under a target's name or under "source". An overlay may give the data.
    """
    names = classes.split(",") if isinstance(classes, str) else classes
    names = [name.strip() for name in names if name.strip()]
    request = Request(source or (), targets or {}, tests or {}, labels or {}, model, teacher, names)
    settings = _Settings(request, overlays, set)
    inputs, device = Inputs(), choose_device(adapted(settings.settle({})).runtime.device)
    picker = Picker(settings.settle, request, inputs, device.type)
    planned, folder = prepare(plan(picker.pick(), inputs), out, [MODEL, EXPERIMENT])
    _announce(planned.experiment, picker)
    say(f"Expected time: about {duration(expected_seconds(planned, device))} on {device}")
    if dry_run:
        return outline(planned, folder)

    def result() -> Path:
        key = next(trial.model for trial in planned.trials if trial.variant == ADAPTED)
        assert key is not None
        return Cache().folder(key) / MODEL

    settled = dump_yaml(_as_document(planned.experiment))
    return run_plan(planned, folder, {MODEL: result, EXPERIMENT: lambda: settled})


class _Settings:
    """The shipped recipe, then the picks, then what the arguments say, overlays and `--set`."""

    def __init__(self, request: Request, overlays: Sequence[StrPath], set: Assignments) -> None:
        self.recipe = read_yaml(shipped_files()["adapt"])
        self.overlays = [read_yaml(find_file(file)) for file in overlays]
        self.assignments = parse_assignments(set)
        data = reduce(merge, [request.data(), *self.overlays])
        for key, value in self.assignments.items():
            data = assign(data, key, value) if key.partition(".")[0] == "data" else data
        if not data["data"].get("targets"):
            raise UserError("Give --target NAME=DATA for each camera.")
        rules: ClassMap = validate(
            Data, {"classes": data["data"].get("classes", {})}, "dafw adapt"
        ).classes
        self.given = merge(request.data(), request.start(bool(data["data"].get("source")), rules))

    def settle(self, picks: Document) -> Experiment:
        document = reduce(merge, [self.recipe, picks, self.given, *self.overlays])
        # A method goes beneath the variants, so that the baseline stays without it.
        methods = [key for key in self.assignments if key.partition(".")[0] in ADAPTING_KEYS]
        for key in methods:
            document = assign(document, key, self.assignments[key])
        others = {key: value for key, value in self.assignments.items() if key not in methods}
        if self.given.get("variants", {}).get(BASELINE):
            # The baseline is a given model, which no setting may change.
            for key in [key for key in others if key.partition(".")[0] in TRAINING_KEYS]:
                document = assign(document, key, others.pop(key))
        return expand("adapt", document, others, (), "dafw adapt")


def _announce(experiment: Experiment, picker: Picker) -> None:
    recipe = adapted(experiment)
    (height, width), scale = recipe.data.image_size, recipe.data.tile_scale
    tiled = f"; larger frames in tiles, at {scale} times their size" if scale else ""
    say(f"Image size: {height} high, {width} wide{tiled}")
    if picker.sources:
        say("Objects: {:.0f} to {:.0f} pixels".format(*picker.object_sides((height, width))))
    if recipe.train.steps and not recipe.taught_from_start:
        say(f"Steps: {recipe.train.steps} of {recipe.train.source_batch} source images")
    say(f"Steps of self-training: {sum(steps for _, steps in recipe.rounds())}")


def _as_document(experiment: Experiment) -> dict[str, Any]:
    """Every setting written out: once if the variants agree on it, and else in each."""
    recipes = {name: r.model_dump(mode="json") for name, r in experiment.variants.items()}
    common = {
        key: value
        for key, value in recipes[ADAPTED].items()
        if all(recipe[key] == value for recipe in recipes.values())
    }
    variants = {
        name: {key: value for key, value in recipe.items() if key not in common}
        for name, recipe in recipes.items()
    }
    common.setdefault("data", recipes[ADAPTED]["data"])  # where `dafw review` looks
    top = experiment.comparison.model_dump(
        mode="json", include={"title", "seeds", "ap_method", "gap"}
    )
    return top | common | {"variants": variants}
