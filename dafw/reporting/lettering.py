"""Captions in any script: in a font of this machine if one has the letters, else spelt in Latin."""

from contextlib import suppress
from functools import cache
from unicodedata import normalize

from anyascii import anyascii
from PIL import ImageFont

type Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow looks for these among the system's fonts.
_FILES = (
    *("DejaVuSans.ttf", "NotoSansCJK-Regular.ttc", "wqy-zenhei.ttc", "FreeSerif.ttf"),  # Linux
    *("NotoSansDevanagari-Regular.ttf", "Lohit-Devanagari.ttf"),
    *("NotoSansThai-Regular.ttf", "Loma.ttf"),
    "Arial Unicode.ttf",  # macOS
    *("arial.ttf", "msyh.ttc", "malgun.ttf", "Nirmala.ttc", "Nirmala.ttf", "LeelawUI.ttf"),
)
_NO_LETTER = "\uffff"


def lettering(text: str, size: int) -> tuple[str, Font]:
    """One line that says `text`, and the font to draw it in."""
    line = normalize("NFC", " ".join(text.split()))
    if not line.isascii():
        for path in _installed():
            if all(_has(path, letter) for letter in line.replace(" ", "")):
                return line, _font(path, size)
    return anyascii(line), _font(None, size)


@cache
def _installed() -> list[str]:
    paths = []
    for name in _FILES:
        with suppress(OSError):
            paths.append(str(ImageFont.truetype(name).path))
    return paths


@cache
def _font(path: str | None, size: int) -> Font:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


@cache
def _has(path: str, letter: str) -> bool:
    # Without shaping, which would set a lone accent on a dotted circle.
    font = ImageFont.truetype(path, 24, layout_engine=ImageFont.Layout.BASIC)
    return bytes(font.getmask(letter)) != bytes(font.getmask(_NO_LETTER))
