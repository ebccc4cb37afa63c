"""The stages that read features: to classify them, and to grade the result."""

from collections.abc import Callable
from statistics import mean
from typing import TYPE_CHECKING, Any

import numpy as np

from dafw.cache import Cache
from dafw.data.examples import read_features
from dafw.errors import UserError
from dafw.files import read_json, write_json
from dafw.pipeline.artifacts import FEATURES, GUESSES
from dafw.pipeline.stage import Workshop

if TYPE_CHECKING:
    from dafw.tasks.classification.kinds import Classify, Grade, ImportFeatures, Rows


def import_features(stage: ImportFeatures, shop: Workshop) -> dict[str, Any]:
    np.save(shop.folder / FEATURES, read_features(stage.file)[0])
    return {}


def classify(stage: Classify, shop: Workshop) -> dict[str, Any]:
    classes, labels = np.unique(stage.labels, return_inverse=True)
    source = read_rows(stage.source, shop.cache)
    target = read_rows(stage.target, shop.cache) if stage.target else source[:0]
    tests = [read_rows(test, shop.cache) for test in stage.tests]
    require_same_length([source, target, *tests])
    test = np.concatenate(tests)
    if stage.standardize:
        source, like_target = _standardizer(source)(source), _standardizer(target)
        target, test = like_target(target), like_target(test)
    if stage.subspace:
        from_source, from_target = stage.subspace.build().fit(source, labels, target)
        source, target, test = from_source(source), from_target(target), from_target(test)
    target = target if stage.classifier.reads_target() else target[:0]
    guesses = classes[stage.classifier.build().classify(source, labels, target, test)]
    parts = np.split(guesses, np.cumsum([len(part) for part in tests[:-1]], dtype=int))
    write_json(shop.folder / GUESSES, [part.tolist() for part in parts])
    return {}


def grade(stage: Grade, shop: Workshop) -> dict[str, Any]:
    truth = np.array(stage.truth)
    right = truth == read_json(shop.cache.folder(stage.guesses) / GUESSES)[stage.test]
    classes = {str(c): round(float(right[truth == c].mean()), 6) for c in np.unique(truth)}
    scores = {
        "accuracy": round(float(right.mean()), 6),
        "mean_class_accuracy": round(mean(classes.values()), 6),
        "classes": {name: {"accuracy": value} for name, value in classes.items()},
    }
    return {"scores": scores}


def read_rows(part: Rows, cache: Cache) -> np.ndarray:
    return np.load(cache.folder(part.features) / FEATURES, mmap_mode="r")[part.rows]


def require_same_length(features: list[np.ndarray]) -> None:
    if len(lengths := sorted({part.shape[1] for part in features})) > 1:
        raise UserError(f"The domains' features differ in length: {lengths}.")


def shares(features: np.ndarray) -> np.ndarray:
    """Each row scaled so that its absolute values sum to 1."""
    return features / np.abs(features).sum(1, keepdims=True).clip(min=1e-12)


def _standardizer(domain: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    scaled = shares(domain)
    centre, spread = scaled.mean(0), scaled.std(0)
    return lambda features: (shares(features) - centre) / np.where(spread > 0, spread, 1)
