"""Going through images and videos one frame at a time, so that a long video needs no space."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import batched
from pathlib import Path, PurePosixPath

from PIL import Image

from dafw.data import video
from dafw.data.boxes import Boxes
from dafw.data.images import read_image
from dafw.data.sets import ImageSet
from dafw.engine.canvas import as_tensor
from dafw.engine.predictor import Predictor
from dafw.reporting import drawing
from dafw.reporting.output import OutputFolder
from dafw.reporting.terminal import progress_bar

log = logging.getLogger("dafw")
MAX_HELD_FRAMES = 8


@dataclass(frozen=True)
class Found:
    """The detections in one image or frame."""

    id: int | str
    name: str
    size: tuple[int, int]  # height and width
    boxes: Boxes
    frame: int | None = None  # its number in a video
    time: float | None = None  # seconds from the video's first frame


@dataclass(frozen=True)
class Search:
    predictor: Predictor
    #: Where to put copies with the boxes drawn, and the lowest score that they show.
    drawn: OutputFolder | None
    shown_score: float

    def in_images(self, images: ImageSet) -> Iterator[Found]:
        with progress_bar("detect") as progress:
            for row, boxes in enumerate(self.predictor.stream(images)):
                progress(row, len(images))
                name, (height, width) = str(images.names[row]), images.sizes[row].tolist()
                if self.drawn:
                    self._save(self._draw(read_image(images.paths[row]), boxes), name)
                yield Found(images.ids[row], name, (height, width), boxes)

    def in_video(
        self, path: Path, name: str, copy: str, stride: int, first_id: int
    ) -> Iterator[Found]:
        """`copy` names the drawn video."""
        source = video.Video(path)
        rate, count = source.timing()
        with progress_bar(name) as progress, ExitStack() as stack:
            write = None
            if self.drawn and not source.is_album:
                temporary = stack.enter_context(self.drawn.writing(copy))
                write = stack.enter_context(video.writer(temporary, rate / stride))
            frames = stack.enter_context(closing(source.frames(stride)))
            for group in batched(
                frames, min(self.predictor.batch_size(), MAX_HELD_FRAMES), strict=False
            ):
                found = self.predictor.in_pixels(as_tensor(image) for *_, image in group)
                for row, (number, time, image) in enumerate(group):
                    progress(number, count)
                    boxes, frame_name = found.in_image(row), video.frame_name(name, number)
                    if write:
                        write(self._draw(image, boxes), time or 0)
                    elif self.drawn:
                        self._save(self._draw(image, boxes), frame_name)
                    size = image.height, image.width
                    yield Found(first_id + number // stride, frame_name, size, boxes, number, time)
        if source.warning:
            log.warning(f"{path}: {source.warning}")

    def _draw(self, image: Image.Image, boxes: Boxes) -> Image.Image:
        return drawing.draw(image, boxes[boxes.score >= self.shown_score], self.predictor.classes)

    def _save(self, image: Image.Image, name: str) -> None:
        assert self.drawn
        with self.drawn.writing(drawn_name(name)) as temporary:
            image.save(temporary, quality=90)


def inside(name: str) -> PurePosixPath:
    """`name` as a path that stays inside a folder, whatever the annotations call the image."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    return PurePosixPath(*(part for part in parts if part.strip("/.") and not part.endswith(":")))


def drawn_name(name: str) -> str:
    return str(inside(name)) + ("" if name.lower().endswith((".jpg", ".jpeg")) else ".jpg")


def drawn_video_names(names: Collection[str]) -> dict[str, str]:
    """a.mkv becomes a.mp4, unless another video would too."""
    short = {name: str(inside(name).with_suffix(".mp4")) for name in names}
    uses = Counter(own.casefold() for own in short.values())
    return {
        name: own if uses[own.casefold()] == 1 else f"{inside(name)}.mp4"
        for name, own in short.items()
    }
