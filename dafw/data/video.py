"""Upright frames from video files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from dafw.cache import Cache
from dafw.code import module_digest
from dafw.data.images import MAX_PIXELS
from dafw.errors import UserError
from dafw.files import digest, file_stamp

if TYPE_CHECKING:
    from av.video.stream import VideoStream

SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
FRAMES_PER_SECOND = 2
ENOUGH_FRAMES = 200


def is_video(path: Path | str) -> bool:
    return str(path).lower().endswith(SUFFIXES)


def frame_name(video: str, index: int) -> str:
    return f"{video}/{index:07d}.jpg"


def timing(path: Path) -> tuple[Fraction, int]:
    """Frames a second, and about how many frames there are."""
    with _open(path) as stream:
        rate = stream.average_rate or stream.guessed_rate or Fraction(25)
        seconds = (getattr(stream.container, "duration", None) or 0) / 1e6
        return Fraction(rate.numerator, rate.denominator), stream.frames or round(seconds * rate)


def frames(path: Path, stride: int) -> Iterator[tuple[int, Image.Image]]:
    """Every `stride`-th frame, with its number, as a player would show it."""
    with _open(path) as stream:
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        stream.codec_context.thread_type = "SLICE"  # frame threads would swallow decoding errors
        widening = float(stream.sample_aspect_ratio or 1)
        for index, frame in enumerate(stream.container.decode(stream)):  # type: ignore[attr-defined]
            if index % stride == 0:
                image = frame.to_image(width=round(frame.width * widening), height=frame.height)
                yield index, image.rotate(frame.rotation, expand=True)


def extract_frames(path: Path, stride: int | None) -> Path:
    """A cached folder of the frames, because training reads them in random order."""
    if stride is None:
        rate, count = timing(path)
        stride = max(min(round(rate / FRAMES_PER_SECOND), count // ENOUGH_FRAMES), 1)

    def write(folder: Path) -> None:
        for index, image in frames(path, stride):
            image.save(folder / f"{index:07d}.jpg", quality=95)

    identity = str(path.resolve()), file_stamp(path.stat()), stride, module_digest(__name__)
    return Cache().produce(f"frames-{digest(identity)}", write)


@contextmanager
def writer(path: Path, rate: Fraction) -> Iterator[Callable[[Image.Image], None]]:
    """A function that appends a frame to an H.264 video."""
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", rate.limit_denominator(1001), {"preset": "veryfast"}
        )

        def write(image: Image.Image) -> None:
            if not stream.codec_context.is_open:  # H.264 needs even sides
                stream.codec_context.width, stream.codec_context.height = (
                    side + side % 2 for side in image.size
                )
            container.mux(stream.encode(av.VideoFrame.from_image(image)))

        yield write
        container.mux(stream.encode())


@contextmanager
def _open(path: Path) -> Iterator[VideoStream]:
    import av  # slow to import

    try:
        # A playlist in disguise must not make FFmpeg fetch anything.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise UserError(f"{path}: holds no video.")
            yield container.streams.video[0]
    except av.FFmpegError as error:
        raise UserError(f"{path}: cannot be read as a video: {error.strerror}.") from None
