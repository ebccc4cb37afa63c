"""Captions in any script: in a font that has their letters, or else spelt in Latin ones."""

import io
from contextlib import suppress
from functools import cache
from unicodedata import normalize

from anyascii import anyascii
from PIL import ImageFont

type Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

#: FiraGO comes with dafw, and has Cyrillic, Greek, Devanagari, Thai, Arabic, Hebrew and Georgian.
_BUNDLED = "figo"
#: For Chinese, Japanese, Korean and more, where Linux, macOS or Windows has them.
_SYSTEM_FILES = (
    "NotoSansCJK-Regular.ttc", "wqy-zenhei.ttc", "Arial Unicode.ttf", "msyh.ttc", "malgun.ttf",
    "Nirmala.ttc",
)  # fmt: skip
_NO_LETTER = "\uffff"


def lettering(text: str, size: int) -> tuple[str, Font]:
    """One line that says `text`, and the font to draw it in."""
    line = normalize("NFC", " ".join(text.split()))
    if not line.isascii():
        for name in (_BUNDLED, *_SYSTEM_FILES):
            if all(_has(name, letter) for letter in line.replace(" ", "")):
                return line, _font(name, size)
    return anyascii(line), _font(None, size)


@cache
def _font(name: str | None, size: int, layout: ImageFont.Layout | None = None) -> Font:
    if name is None:
        return ImageFont.load_default(size)
    from pymupdf_fonts import myfont

    file = io.BytesIO(myfont(name)) if name == _BUNDLED else name
    return ImageFont.truetype(file, size, layout_engine=layout)


@cache
def _has(name: str, letter: str) -> bool:
    with suppress(OSError):  # there is no such font
        # Without shaping, which would set a lone accent on a dotted circle.
        font = _font(name, 24, ImageFont.Layout.BASIC)
        return bytes(font.getmask(letter)) != bytes(font.getmask(_NO_LETTER))
    return False
