"""Upright frames from videos, and from image files that hold several pictures."""

import errno
import json
import math
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from dafw.cache import Cache
from dafw.code import module_digest
from dafw.data import images
from dafw.data.decoding import Decoder, open_stream
from dafw.errors import UserError
from dafw.files import digest, file_stamp, write_json

if TYPE_CHECKING:
    from av import VideoFrame

SUFFIXES = (
    ".mp4", ".mov", ".m4v", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx",
    ".mpg", ".mpeg", ".vob", ".m1v", ".m2v", ".ts", ".mts", ".m2ts", ".m2t", ".wmv", ".asf",
    ".flv", ".ogv", ".mxf", ".dv", ".dav", ".nut", ".rm", ".rmvb", ".ivf", ".y4m", ".h264",
    ".264", ".avc", ".h265", ".265", ".hevc", ".obu", ".mjpg", ".mjpeg", ".mj2",
)  # fmt: skip
FRAMES_PER_SECOND = 2
ENOUGH_FRAMES = 200
_TICK = Fraction(1, 90_000)  # of the videos written
_INDEX = "frames.json"


class Frame(NamedTuple):
    number: int
    time: float | None  # seconds from the first frame; None for the pages of a file
    path: str


@dataclass(frozen=True)
class Clip:
    frames: list[Frame]
    warning: str | None  # says how many frames are lost, if any are


def is_video(path: Path | str) -> bool:
    """Whether the file holds a series of frames. An image file of several pictures does."""
    name = str(path).lower()
    if name.endswith(images.ALBUM_SUFFIXES):
        with suppress(UserError):  # a damaged image is reported along with the other images
            return len(images.picture_numbers(path)) > 1
    return name.endswith(SUFFIXES)


def frame_name(video: str, index: int) -> str:
    return f"{video}/{index:07d}.jpg"


class Video:
    """Reads frames as a player would show them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: Once the frames have been read: says how many were lost, if any were.
        self.warning: str | None = None
        self.is_album = path.name.lower().endswith(images.ALBUM_SUFFIXES)

    def timing(self) -> tuple[Fraction, int]:
        """Frames a second, and about how many frames there are."""
        if self.is_album:
            return Fraction(FRAMES_PER_SECOND), len(images.picture_numbers(self.path))
        with open_stream(self.path) as stream:
            decoder = Decoder(stream)
            return decoder.rate, decoder.count()

    def frames(self, stride: int = 1) -> Generator[tuple[int, float | None, Image.Image]]:
        """Every `stride`-th frame, with its number and its time."""
        if self.is_album:
            time = 0.0
            for number, (image, duration) in enumerate(images.pictures(self.path)):
                if number % stride == 0:
                    yield number, round(time, 6) if duration else None, image
                time += duration or 0
            return
        with open_stream(self.path) as stream:
            decoder, widening = Decoder(stream), float(stream.sample_aspect_ratio or 1)
            for number, (time, frame) in enumerate(decoder):
                if number == 0:
                    matrix = bytes(frame.side_data.get("DISPLAYMATRIX", b""))
                if number % stride == 0:
                    yield number, round(time, 6), _as_shown(frame, widening, matrix)
            lost = decoder.lost
        if not decoder.good:
            raise UserError(f"{self.path}: cannot be read as a video: it holds no intact frame.")
        if lost:
            self.warning = (
                f"{lost} of {lost + decoder.good} frames are lost, as the file is cut or damaged. "
                "The others are used."
            )


def read_clip(path: Path, stride: int | None) -> Clip:
    folder = _extract(path, stride)
    index = json.loads((folder / _INDEX).read_bytes())
    frames = [Frame(n, time, str(folder / f"{n:07d}.jpg")) for n, time in index["times"]]
    return Clip(frames, index["warning"])


@contextmanager
def writer(path: Path, rate: Fraction) -> Iterator[Callable[[Image.Image, float], None]]:
    """A function that adds a frame to an H.264 video, at a time in seconds."""
    import av

    with av.open(str(path), "w") as container:
        options: dict[str, Any] = {"preset": "veryfast", "bf": "0"}
        stream = container.add_stream("libx264", rate.limit_denominator(1001), options)
        stream.time_base = stream.codec_context.time_base = _TICK
        last = -1

        def write(image: Image.Image, time: float) -> None:
            nonlocal last
            if not stream.codec_context.is_open:  # H.264 needs even sides
                stream.codec_context.width, stream.codec_context.height = (
                    side + side % 2 for side in image.size
                )
            frame = av.VideoFrame.from_image(image)
            frame.pts = last = max(round(time / _TICK), last + 1)
            frame.time_base = _TICK
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())


def _extract(path: Path, stride: int | None) -> Path:
    """A cached folder of the frames, because training reads them in random order."""
    video = Video(path)

    def write(folder: Path) -> None:
        times = []
        for number, time, image in video.frames(stride or _default_stride(video)):
            image.save(folder / f"{number:07d}.jpg", quality=95)
            times.append((number, time))
        write_json(folder / _INDEX, {"times": times, "warning": video.warning})

    identity = str(path.resolve()), file_stamp(path.stat()), stride, module_digest(__name__)
    try:
        return Cache().produce(f"frames-{digest(identity)}", write)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
            raise
        raise UserError(
            f"{path}: its frames go into the cache, and {Cache().root} cannot be written. "
            "Set DAFW_CACHE to a folder that can."
        ) from None


def _default_stride(video: Video) -> int:
    rate, count = video.timing()
    return max(min(round(rate / FRAMES_PER_SECOND), count // ENOUGH_FRAMES), 1)


def _as_shown(frame: VideoFrame, widening: float, matrix: bytes) -> Image.Image:
    image = images.frame_rgb(frame)
    if (width := round(frame.width * widening)) != frame.width:
        if not 0 < width * frame.height <= images.MAX_PIXELS:
            width = frame.width  # no real lens squeezes so
        image = image.resize((width, frame.height), Image.Resampling.BILINEAR)
    if not matrix:
        return image
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
    if a * d < b * c:
        image, a, b = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)
