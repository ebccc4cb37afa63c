"""Images and videos without labels: one file, or a folder of them."""

from functools import partial
from pathlib import Path

from dafw.config.data import DataRef
from dafw.data import images, video
from dafw.data.listing import Listing, Reader

SPLIT_NAMES = ("train", "training", "val", "valid", "validation", "test", "testing")


def splits(ref: DataRef) -> dict[str, Reader]:
    if ref.path.is_file() and not ref.path.name.lower().endswith(images.SUFFIXES + video.SUFFIXES):
        return {}
    parts = split_folders(ref.path) or split_folders(ref.path / "images") or {"all": ref.path}
    return {name: partial(_read, path, ref.stride) for name, path in parts.items()}


def split_folders(root: Path) -> dict[str, Path]:
    """Subfolders such as `train` and `test`, if they hold everything; not a class named train."""
    inside = [path for path in sorted(root.glob("[!._]*/")) if path.name.lower() != "annotations"]
    parts = {path.name: path for path in inside if path.name.lower() in SPLIT_NAMES}
    loose = any(path.name.lower().endswith(images.SUFFIXES) for path in root.glob("[!.]*"))
    return parts if not loose and (len(parts) == len(inside) or len(parts) > 1) else {}


def media_files(path: Path) -> list[str]:
    if path.is_file():
        return [str(path)]
    return images.find_files(path, images.SUFFIXES + video.SUFFIXES)


def _read(path: Path, stride: int | None, labels: bool) -> Listing:
    listing = Listing(path.parent if path.is_file() else path, has_labels=False)
    for file in media_files(path):
        if not video.is_video(file):
            listing.add_image(file)
            continue
        name = Path(file).relative_to(listing.origin).as_posix()
        for frame in images.find_files(video.extract_frames(Path(file), stride)):
            listing.add_image(frame, video.frame_name(name, int(Path(frame).stem)))
    return listing
