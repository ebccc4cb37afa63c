"""Telling which images are frames of one video or sequence."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_NUMBERED = re.compile(r"(.*?)(?<!\d)(\d{1,15})([^\d/]*)", re.DOTALL)
# What Label Studio puts before an upload's name, and Roboflow after it.
_HASHES = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]*$)|\.rf\.[0-9a-f]{32}")
# CVAT's and FFmpeg's frames, MOT's folder, SOLO's steps, and a video's name in a still's.
_FRAME_WORDS = re.compile(r"(frame|img1/|/step|[._](mp4|mov|avi|mkv))[ _/-]?$", re.IGNORECASE)
# Other numbered stills are a clip if most correlate with the next one at least this well.
ALIKE = 0.95


def find_clips(
    paths: Sequence[str], frames: Sequence[tuple[str, int] | None], thumbnails: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[N] the clip of each image, or -1; and [N] its frame number there, or NaN.

    `frames` has the video and the number of those that were taken from one.
    """
    series: dict[tuple[str, str | None], list[tuple[int, int]]] = defaultdict(list)
    for row, (path, frame) in enumerate(zip(paths, frames)):
        folder, _, name = _HASHES.sub("", path).rpartition("/")
        if frame:
            series[frame[0], None].append((frame[1], row))
        elif parts := _NUMBERED.fullmatch(name.rpartition(".")[0]):
            series[f"{folder}/{parts[1]}", parts[3]].append((int(parts[2]), row))
    clips, times, count = np.full(len(paths), -1), np.full(len(paths), np.nan), 0
    for (start, end), members in series.items():
        numbers, rows = map(list, zip(*sorted(members)))
        if (
            end is None
            or (len(rows) > 1 and _FRAME_WORDS.search(start))
            or _flows(thumbnails[rows])
        ):
            clips[rows], times[rows] = count, numbers
            count += 1
    return clips, times


def _flows(thumbnails: np.ndarray) -> bool:
    if len(thumbnails) < 3 or not thumbnails.size:
        return False
    centred = thumbnails - thumbnails.mean(axis=1, keepdims=True, dtype=np.float32)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    return bool(np.median((centred[1:] * centred[:-1]).sum(axis=1)) >= ALIKE)
