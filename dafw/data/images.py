"""Decoding images to upright 8-bit RGB."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from dafw.data.depth import to_bytes
from dafw.errors import UserError

if TYPE_CHECKING:
    from av import VideoFrame

MAX_PIXELS = 80_000_000
#: Of files that may hold several pictures. A phone's .jpg may too, but only aids to the first.
ALBUM_SUFFIXES = (
    ".png", ".apng", ".gif", ".webp", ".tif", ".tiff", ".mpo", ".avif", ".heic", ".heif", ".hif",
)  # fmt: skip
SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib", ".ppm", ".pgm", ".pbm", ".pnm", ".pfm",
    ".jp2", ".j2k", ".jpx", ".tga", ".qoi", ".pcx", ".sgi", ".ras", ".dds", *ALBUM_SUFFIXES,
)  # fmt: skip
# Not all that Pillow opens: for EPS it would run another program on the file.
_FORMATS = (
    "JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF", "AVIF", "HEIF", "JPEG2000", "QOI", "DIB",
    "PCX", "SGI", "SUN", "DDS", "TGA",
)  # fmt: skip
#: What Pillow's decoders raise on a damaged file.
DAMAGE = (
    OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, IndexError, struct.error,
)  # fmt: skip
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG_END = b"\xff\xd9"
_TIFF_SUBFILE_TYPE, _TIFF_THUMBNAIL_OR_MASK = 254, 0b101


def open_image(path: Path | str) -> Image.Image:
    """The image with only its header read."""
    _register_heif()
    try:
        image = Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise _too_large() from None
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise _too_large()
    return image


def read_image(path: Path | str) -> Image.Image:
    with _named(path), open_image(path) as image:
        return upright_rgb(image)


def upright_rgb(image: Image.Image) -> Image.Image:
    pixels = _deep_colour(image) or decoded(image)
    turn = TURNS.get(orientation(image))
    if pixels.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        pixels = Image.fromarray(to_bytes(np.asarray(pixels)))
    elif pixels.mode == "P":
        pixels = pixels.convert("RGBA")
    pixels = pixels.convert("RGB")
    # Without the file's tags, so that nobody turns it a second time.
    pixels.info = {}
    return pixels if turn is None else pixels.transpose(turn)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, from 1 to 8, whatever state the other tags are in."""
    with suppress(*DAMAGE, OverflowError):
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        number = int(value[0] if isinstance(value, tuple | bytes) else value)
        return number if number in TURNS else 1
    return 1


def decoded(image: Image.Image) -> Image.Image:
    """`image` with its pixels loaded. A JPEG may lack its end marker, but nothing else."""
    try:
        image.load()
    except OSError:
        if image.format != "JPEG" or not (file := getattr(image, "filename", None)):
            raise
        # Given an end marker, the decoder makes up lost pixels from whatever comes before it.
        data = Path(file).read_bytes().removesuffix(_JPEG_END[:1])
        one, other = (
            Image.open(io.BytesIO(data + filler * 64 + _JPEG_END), formats=["JPEG"])
            for filler in (b"\x00", b"\xa5")
        )
        if one.tobytes() != other.tobytes():
            raise
        return one
    return image


def frame_rgb(frame: VideoFrame) -> Image.Image:
    """What FFmpeg decoded, as 8-bit RGB."""
    layout = frame.format
    bits = max(component.bits for component in layout.components)
    # YUV of 10 or 12 bits is a finished picture. Other deep formats may hold a sensor's values.
    if bits <= 8 or (bits <= 12 and layout.name.startswith(("yuv", "p0", "p2", "p4"))):
        return frame.to_image()
    if not layout.name.startswith(("gray", "ya")):
        return Image.fromarray(to_bytes(frame.to_ndarray(format="rgb48le")))
    grey = frame.to_ndarray(format="grayf32le" if bits == 32 else "gray16le")
    return Image.fromarray(to_bytes(grey)).convert("RGB")


def picture_numbers(path: Path | str) -> list[int]:
    """Which of the file's frames are pictures of their own, and not thumbnails or masks."""
    with _named(path), open_image(path) as image:
        numbers = range(getattr(image, "n_frames", 1))
        if image.format == "MPO":
            kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[0xB002]]  # type: ignore[attr-defined]
            return [number for number in numbers if "Thumbnail" not in kinds[number]]
        if image.format == "TIFF":
            return [number for number in numbers if not number or _is_page(image, number)]
        return list(numbers)


def pictures(path: Path | str) -> Iterator[tuple[Image.Image, float | None]]:
    """Each picture of the file, and for how many seconds an animation shows it."""
    with _named(path), open_image(path) as image:
        for number in picture_numbers(path):
            image.seek(number)
            if image.width * image.height > MAX_PIXELS:
                raise _too_large()
            yield upright_rgb(image), image.info.get("duration", 0) / 1000 or None


def _deep_colour(image: Image.Image) -> Image.Image | None:
    """A colour image of 16 bits, of which Pillow would keep only the high 8."""
    tiles, file = getattr(image, "tile", None), getattr(image, "filename", None)
    if not (tiles and file and image.mode in ("RGB", "RGBA")):
        return None
    if not any(deep in str(tiles[0].args) for deep in (";16B", ";16L", ";16N", "'RGB', 65535")):
        return None
    import av  # slow to import

    codec = {"PNG": "png", "TIFF": "tiff", "PPM": "ppm"}.get(image.format or "")
    if codec is None:
        return None
    with suppress(av.FFmpegError):  # such as a TIFF in tiles; Pillow's reading is the next best
        decoder = av.CodecContext.create(codec, "r")
        decoder.options = {"page": str(image.tell() + 1)} if image.tell() else {}
        for frame in decoder.decode(av.Packet(Path(file).read_bytes())):
            return frame_rgb(frame)  # type: ignore[arg-type]
    return None


def _is_page(image: Image.Image, number: int) -> bool:
    image.seek(number)
    return not image.tag_v2.get(_TIFF_SUBFILE_TYPE, 0) & _TIFF_THUMBNAIL_OR_MASK  # type: ignore[attr-defined]


@contextmanager
def _named(path: Path | str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise UserError(f"{path}: cannot be read as an image: {error}") from None


def _too_large() -> ValueError:
    return ValueError(f"is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.")


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
