"""Finding the image that a label means, however its name was changed on the way."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from dafw.data import images
from dafw.data.formats.splitting import role
from dafw.errors import abridge
from dafw.files import readable

#: A folder without the words that only say what it holds: `images/day` is where `labels/day` is.
type Place = tuple[str, ...]
_HOLDER = re.compile(
    r"(?<![a-z])((jpe?g|png)?(images?|imgs?)|labels?|annotations?|anns?|xmls?|txts?|rgb"
    r"|object_detection)(?![a-z])"
)
_UPLOAD_HASH = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's, up to twice


class Pictures:
    """Images by name. `searched` are the folders that they were sought in."""

    def __init__(self, paths: Sequence[str], searched: Sequence[Path] = ()) -> None:
        self.paths, self.searched = list(paths), list(searched)
        self.places = {place(path.rpartition("/")[0]) for path in self.paths}
        self._ending: dict[Place, set[Place]] = defaultdict(set)
        for found in self.places:
            self._ending[found[-1:]].add(found)
        self._index = cache(self._build_index)

    def find(self, name: str, near: Path) -> str:
        """The image that a file in the folder `near` calls `name`; or a path that is missing."""
        name = name.strip().replace("\\", "/")
        folder, _, base = name.rpartition("/")
        stated, expected = place(folder), place(f"{near}/{folder}")
        # Where the stated folder exists, an image of that name in another is another image.
        places = self._ending.get(stated[-1:], self.places) if stated else self.places
        found = self.best(base, [expected], _unranked)[1]
        found = found or self.best(base, places, lambda other: closeness(expected, other))[1]
        if len(found) > 1:
            raise ValueError(f"'{name}' may be any of {abridge(found)}. Name their folder")
        return found[0] if found else os.path.normpath(near / name)

    def like(self, where: Place) -> Collection[Place]:
        """The places with the same last folder if there are any, else all."""
        return self._ending.get(where[-1:], self.places)

    def best(
        self, name: str, places: Collection[Place], rank: Callable[[Place], int | None]
    ) -> tuple[int, list[str]]:
        """How freely `name` had to be read, and its images in the places that rank highest."""
        for freedom, (spelling, form) in enumerate(_readings(name)):
            found = self._index(spelling).get(form, {})
            few, many = sorted((found, places), key=len)
            ranks = {p: r for p in few if p in many and (r := rank(p)) is not None}
            if ranks:
                top = max(ranks.values())
                return freedom, sorted(f for p in ranks if ranks[p] == top for f in found[p])
        return 0, []

    def _build_index(self, spelling: Callable[[str], str]) -> dict[str, dict[Place, list[str]]]:
        index: dict[str, dict[Place, list[str]]] = {}
        for path in self.paths:
            folder, _, name = path.rpartition("/")
            for form in (name, name.rpartition(".")[0]):
                index.setdefault(spelling(form), {}).setdefault(place(folder), []).append(path)
        return index


@lru_cache(4096)
def place(folder: str) -> Place:
    names = (_HOLDER.sub("", folded(name)).strip("_-. ") for name in folder.split("/"))
    return tuple(role(name) or name for name in names if name)


def closeness(ours: Place, theirs: Place) -> int | None:
    """How many last folders two places share, or None if they are of different splits."""
    roles = [set(filter(role, {*a} - {*b})) for a, b in ((ours, theirs), (theirs, ours))]
    if all(roles):
        return None
    return len(os.path.commonprefix([ours[::-1], theirs[::-1]]))  # noqa: RUF071


def folded(name: str) -> str:
    """A name without what escaping, a code page, Unicode's forms or letter case did to it."""
    name = unquote(name, errors="surrogateescape")
    name = re.sub(r"#U([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), name)  # unzip's
    if name.isascii():
        return name.lower()
    name = normalize("NFC", readable(name))
    for code_page in ("cp1252", "cp437"):
        with suppress(UnicodeError):
            name = name.encode(code_page).decode()
    return normalize("NFC", name.casefold())


def _uploaded(name: str) -> str:
    return re.sub(r"[^-\w.]", "", folded(name).replace(" ", "_"))


def _readings(name: str) -> Iterator[tuple[Callable[[str], str], str]]:
    """Ways to read a name, the most literal first."""
    stem = name.rpartition(".")[0] if name.lower().endswith(images.SUFFIXES) else name
    for _ in range(3):
        for spelling in (str, folded, _uploaded):
            for form in (name, stem):
                if text := spelling(form):
                    yield spelling, text
        if not _UPLOAD_HASH.match(name):
            return
        name, stem = _UPLOAD_HASH.sub("", name), _UPLOAD_HASH.sub("", stem)


def _unranked(_: Place) -> int:
    return 0
