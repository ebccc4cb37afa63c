"""Images and videos without labels: one file, or a folder of them."""

from functools import partial
from pathlib import Path

from dafw.data import video
from dafw.data.formats.source import Source
from dafw.data.formats.splitting import Part, by_split
from dafw.data.listing import Listing, Reader


def splits(source: Source) -> dict[str, Reader]:
    def read(part: Part, labels: bool) -> Listing:
        listing = Listing(part.folder, has_labels=False)
        for file in part.files:
            listing.add_image(file)
        return with_frames(listing, source.ref.stride)

    parts = by_split(source.media(), source.root)
    return {name: partial(read, part) for name, part in parts.items()}


def with_frames(files: Listing, stride: int | None) -> Listing:
    """`files`, which has no boxes, with the frames of each video in its place."""
    videos = set(filter(video.is_video, files.paths))
    if not videos:
        return files
    listing = Listing(files.origin, problems=files.problems, has_labels=False, used=files.used)
    for path, name in zip(files.paths, files.names):
        if path not in videos:
            listing.add_image(path, name)
            continue
        for number, frame in frames(listing, path, stride).items():
            listing.add_image(frame, video.frame_name(name, number), frame=(path, number))
    return listing


def frames(listing: Listing, file: str, stride: int | None = 1) -> dict[int, str]:
    """The images of a video by their numbers, from 0. Lost frames become the listing's warning."""
    clip = video.read_clip(Path(file), stride)
    listing.use(file)
    if clip.warning:
        listing.complain(file, clip.warning, fatal=False)
    return {frame.number: frame.path for frame in clip.frames}
