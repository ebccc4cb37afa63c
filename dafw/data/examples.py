"""Examples to classify: images in class folders, or the rows of a feature file."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from dafw.config.data import DataRef
from dafw.data.formats import Purpose
from dafw.data.formats.splitting import role
from dafw.data.formats.tree import find_files
from dafw.data.images import SUFFIXES
from dafw.data.loading import load_images
from dafw.data.sets import ImageSet, class_key
from dafw.errors import UserError, abridge
from dafw.files import MEGABYTE

FEATURE_SUFFIXES = (".npz", ".mat")
MAX_FEATURE_BYTES = 8192 * MEGABYTE


@dataclass(frozen=True)
class Examples:
    labels: list[str | None]  # None for an image outside any class folder
    images: ImageSet | None  # None for a feature file


def load_examples(ref: DataRef, purpose: Purpose) -> Examples:
    if is_feature_file(ref.path):
        features, labels = read_features(ref.path)
        return Examples([*labels] or [None] * len(features), None)
    images = load_images(ref, purpose, warn=True)
    folders = (name.partition("/") for name in images.names.tolist())
    return Examples([class_key(folder) if slash else None for folder, slash, _ in folders], images)


def of_classes(ref: DataRef) -> DataRef:
    """`ref`, told apart from footage: `valid` beside `invalid` is a class, and no split."""
    folders = list(ref.path.glob("[!._]*/"))
    named = [folder for folder in folders if role(folder.name)]
    if ref.split or len(named) in (0, len(folders)):
        return ref
    if not all(any(folder.glob("[!.]*/")) for folder in named):  # a split holds class folders
        return ref.model_copy(update={"split": "all"})
    if strays := [
        f.name for f in folders if len(named) > 1 and f not in named and find_files(f, SUFFIXES)
    ]:
        raise UserError(
            f"{ref.path}: has {abridge(strays)} beside its splits. Give the folder of one split."
        )
    return ref


def is_feature_file(path: Path) -> bool:
    return path.suffix.lower() in FEATURE_SUFFIXES


def read_features(path: Path) -> tuple[np.ndarray, list[str]]:
    """The array `features` or `fts` [N, D], and `labels` [N] if the file has them."""
    try:
        arrays = _read_arrays(path)
        features = np.asarray(arrays.get("features", arrays.get("fts")), np.float32)
    except (OSError, ValueError, TypeError, EOFError, NotImplementedError, BadZipFile) as error:
        raise UserError(f"{path}: cannot be read as a feature file: {error}") from None
    if features.ndim != 2 or not features.size or not np.isfinite(features).all():
        raise UserError(f"{path}: needs `features` (or `fts`): a row of finite numbers each.")
    labels = arrays.get("labels", np.zeros(0)).ravel().tolist()
    if labels and len(labels) != len(features):
        raise UserError(f"{path}: has {len(features)} rows of features but {len(labels)} labels.")
    return features, [f"{x:g}" if isinstance(x, float) else class_key(str(x)) for x in labels]


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import matlab  # slow to import

    if path.suffix.lower() == ".npz":
        with ZipFile(path) as archive:
            _limit(path, sum(entry.file_size for entry in archive.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)
    try:
        _limit(
            path, sum(8 * np.prod(shape, dtype=float) for _, shape, _ in matlab.whosmat(str(path)))
        )
        return matlab.loadmat(
            str(path), variable_names=["features", "fts", "labels"], squeeze_me=False
        )
    except (matlab.MatReadError, IndexError) as error:
        raise ValueError(error) from None


def _limit(path: Path, size: float) -> None:
    if size > MAX_FEATURE_BYTES:
        raise UserError(
            f"{path}: is over the limit of {MAX_FEATURE_BYTES // MEGABYTE} MB unpacked."
        )
