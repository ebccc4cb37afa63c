"""Finding the pictures that two sets share, under any name."""

import io

import numpy as np
from PIL import Image, JpegImagePlugin

from dafw.data.images import open_image, read_image
from dafw.data.sets import ImageSet

# Thumbnails only propose pairs, since the frames of a fixed camera have nearly the same one.
CANDIDATES = 3
THUMBNAIL_DISTANCE = 24  # Euclidean: 3 grey levels in each of 64 cells
ROUNDING = 2  # grey levels, by which JPEG libraries differ


def shared_images(a: ImageSet, b: ImageSet) -> np.ndarray:
    """The rows of `a` that `b` holds too: as the same bytes or pixels, or saved again as JPEG."""
    shared = np.isin(a.contents, b.contents) & (a.contents != b"")
    theirs = set(b.paths.tolist())
    shared |= np.array([path in theirs for path in a.paths.tolist()], bool)
    if a.thumbnails.size and b.thumbnails.size:
        from scipy.spatial import KDTree  # slow to import

        rows = np.flatnonzero(~shared)
        _, nearest = KDTree(b.thumbnails).query(
            a.thumbnails[rows], CANDIDATES, distance_upper_bound=THUMBNAIL_DISTANCE
        )
        for row, others in zip(rows, nearest):
            others = others[others < len(b)]
            others = others[(b.sizes[others] == a.sizes[row]).all(axis=1)]
            shared[row] = any(_same_picture(a.paths[row], b.paths[other]) for other in others)
    return np.flatnonzero(shared)


def _same_picture(first: str, second: str) -> bool:
    ours, theirs = read_image(first), read_image(second)
    return (
        ours.tobytes() == theirs.tobytes()
        or _saved_as(ours, second, theirs)
        or _saved_as(theirs, first, ours)
    )


def _saved_as(original: Image.Image, path: str, pixels: Image.Image) -> bool:
    """Whether compressing `original` as the JPEG at `path` was compressed gives its `pixels`."""
    with open_image(path) as file:
        if not isinstance(file, JpegImagePlugin.JpegImageFile) or file.mode == "CMYK":
            return False
        tables, sampling = file.quantization, JpegImagePlugin.get_sampling(file)
        stream = io.BytesIO()
        original.convert(file.mode).save(stream, "JPEG", qtables=tables, subsampling=sampling)
    again = np.asarray(Image.open(stream).convert("RGB"), np.int16)
    return bool(np.abs(again - np.asarray(pixels)).max() <= ROUNDING)
