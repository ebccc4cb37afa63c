"""`dafw adapt`."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import dafw.verbs.adapt.sizing as sizing
from dafw.cache import Cache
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
from dafw.config.recipe import Recipe
from dafw.config.yaml import dump_yaml, read_yaml
from dafw.engine.device import choose_device
from dafw.errors import UserError, suggest
from dafw.pipeline.artifacts import MODEL
from dafw.pipeline.inputs import Inputs
from dafw.reporting.terminal import duration, say
from dafw.tasks.planning import plan
from dafw.verbs.adapt.forecast import expected_seconds
from dafw.verbs.run import Outcome, outline, prepare, run_plan

SOURCE, ADAPTED, EXPERIMENT = "source", "adapted", "experiment.yaml"
ADAPTING_KEYS = (*METHOD_KEYS, "teacher")


def adapt(
    *,
    source: StrPath | None = None,
    targets: Mapping[str, StrPath] | None = None,
    out: StrPath,
    tests: Mapping[str, StrPath] | None = None,
    overlays: Sequence[StrPath] = (),
    set: Assignments = (),
    dry_run: bool = False,
) -> Outcome:
    """Train the default recipe beside a source-only baseline, and leave `out/model.safetensors`.

    `tests` holds labelled sets to score on, under a target's name or under "source".
    An overlay may give the data in place of `source` and `targets`.
    """
    given = [read_yaml(shipped_files()["adapt"]), _data(source, targets or {}, tests or {})]
    overrides, assignments = [read_yaml(find_file(f)) for f in overlays], parse_assignments(set)

    def settle(picks: Document) -> Experiment:
        document = reduce(merge, [*given, picks, *overrides])
        # A method goes beneath the variants, so that the baseline stays without it.
        methods = [key for key in assignments if key.partition(".")[0] in ADAPTING_KEYS]
        for key in methods:
            document = assign(document, key, assignments[key])
        others = {key: value for key, value in assignments.items() if key not in methods}
        return expand("adapt", document, others, (), "dafw adapt")

    inputs, recipe = Inputs(), _adapted(settle({}))
    if not recipe.data.source or not recipe.data.targets:
        raise UserError("Give --source DATA, and --target NAME=DATA for each camera.")
    device = choose_device(recipe.runtime.device)
    (first, *_), cameras = inputs.domains(recipe.data)
    labelled = inputs.labelled_set(inputs.labelled(first.train, "train", recipe.data.classes))
    footage = [inputs.image_set(inputs.images(camera.train, "train")) for camera in cameras]

    budget = sizing.BUDGETS[device.type]
    picks: Document = {"data": {"image_size": sizing.choose_image_size(labelled, footage, budget)}}
    # The user may have overridden the image size, and the rest follows from it.
    sized = settle(picks)
    size = _adapted(sized).data.image_size
    small, large = sizing.object_sides(labelled, size)
    picks["defaults"] = {
        spec.type: spec.for_objects(small, large)
        for variant in sized.variants.values()
        if isinstance(variant, Recipe)
        for spec in filter(None, (variant.detector, variant.pseudo_labeler))
    }
    steps = sizing.choose_steps(labelled, size, budget)
    augment = sizing.choose_augment(small)
    picks["train"] = {"steps": steps, "source_batch": budget.batch, "augment": augment}
    planned, folder = prepare(plan(settle(picks), inputs), out)
    folder.check([MODEL, EXPERIMENT])

    recipe = _adapted(planned.experiment)
    scales = "".join(
        f", {key} {getattr(recipe.detector, key)}"
        for key in picks["defaults"][recipe.detector.type]
    )
    say(f"Image size: {recipe.data.image_size[0]} high, {recipe.data.image_size[1]} wide")
    say(f"Objects: {small:.0f} to {large:.0f} pixels{scales}")
    say(f"Steps: {recipe.train.steps} of {recipe.train.source_batch} source images")
    say(f"Steps of self-training: {sum(steps for _, steps in recipe.rounds())}")
    say(f"Expected time: about {duration(expected_seconds(planned, device))} on {device}")
    if dry_run:
        return outline(planned, folder)
    folder.write_text(EXPERIMENT, dump_yaml(_as_document(planned.experiment)))
    outcome = run_plan(planned, folder)
    result = next(trial for trial in planned.trials if trial.variant == ADAPTED)
    assert result.model is not None
    folder.copy(MODEL, Cache().folder(result.model) / MODEL)
    return outcome


def _adapted(experiment: Experiment) -> Recipe:
    if not isinstance(recipe := experiment.variants.get(ADAPTED), Recipe):
        raise UserError(f"dafw adapt needs the variant '{ADAPTED}'. Use dafw run for others.")
    return recipe


def _data(
    source: StrPath | None, targets: Mapping[str, StrPath], tests: Mapping[str, StrPath]
) -> Document:
    if source is None:
        if targets or tests:
            raise UserError("Give --source DATA, the labelled images.")
        return {}
    if SOURCE in targets:
        raise UserError(f"'{SOURCE}' names the labelled domain. Give the target another name.")
    paths = {SOURCE: source, **targets}
    for name in tests:
        if name not in paths:
            raise UserError(f"--test {name}: names no domain. {suggest(name, paths)}")
    domains = [
        {"name": name, "train": str(path), "test": str(tests[name]) if name in tests else None}
        for name, path in paths.items()
    ]
    return {"data": {"source": domains[0], "targets": domains[1:]}}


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
    comparison = experiment.comparison
    return {"title": comparison.title, **common, "seeds": comparison.seeds, "variants": variants}
