"""A stage holds exactly what its work reads, and its key follows from that.

A `Key` field names the cached result of an earlier stage.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel

from dafw.cache import Cache
from dafw.code import class_digest
from dafw.config.data import ClassMap, DataRef
from dafw.config.recipe import Runtime
from dafw.data.formats import Purpose
from dafw.data.loading import load_images, load_labelled
from dafw.data.sets import ImageSet, LabelledSet
from dafw.data.survey import survey
from dafw.errors import UserError
from dafw.files import digest, file_digest
from dafw.journal import Journal
from dafw.plugin import Spec
from dafw.settings import Settings


class _Key(str):
    """Tells a key from other text, so that a stage's parents can be read off its fields."""


Key = Annotated[str, AfterValidator(_Key)]


@dataclass(frozen=True)
class Workshop:
    """What a stage works with."""

    folder: Path  # for its results
    cache: Cache  # with its parents' results
    runtime: Runtime
    journal: Journal
    rank: int = 0
    world_size: int = 1


class Input(Settings):
    """Data on disk. Only its digest goes into a key, so moving it keeps what is cached."""

    ref: DataRef
    purpose: Purpose
    digest: str

    def _confirm(self, found: str) -> None:
        if found != self.digest:
            raise UserError(f"{self.ref.path}: changed while dafw was running. Run it again.")


class Images(Input):
    #: Set when these are exactly the images of a labelled set, to be scored or translated.
    of_labelled: bool = False
    limit: int | None = None  # the size of a sample of them

    def load(self) -> ImageSet:
        images = load_images(self.ref, self.purpose, self.of_labelled)
        self._confirm(images.digest)
        return images.sample(self.limit)


class Labelled(Input):
    classes: ClassMap

    def load(self) -> LabelledSet:
        data = load_labelled(self.ref, self.purpose, self.classes)
        self._confirm(data.digest)
        return data


class Pool(Settings):
    """The images of several sets, each once. Other splits of the same images make an equal pool."""

    members: list[Images]
    digest: str

    @classmethod
    def of(cls, members: list[Images], sets: Sequence[ImageSet]) -> tuple[Self, list[str]]:
        paths = _union(sets)
        return cls(members=members, digest=survey(paths).digest), paths

    def load(self) -> list[str]:
        return _union([member.load() for member in self.members])


class Stage(Settings):
    kind: ClassVar[str]
    #: Whether it takes long enough for its end to be announced.
    lengthy: ClassVar[bool] = False
    has_curves: ClassVar[bool] = False

    @abstractmethod
    def run(self, shop: Workshop) -> dict[str, Any]:
        """Do the work, and return its summary. Import torch only in here: planning needs none."""

    @cached_property
    def key(self) -> Key:
        return f"{self.kind}-{digest(_identity(self))}"

    def parents(self) -> list[Key]:
        return list(dict.fromkeys(_keys(self)))

    @property
    def distributes(self) -> bool:
        """Whether several processes can share its work, each running it with its own rank."""
        return False

    def warning(self, summary: dict[str, Any]) -> str | None:
        """What the user should know of its result."""
        return None


def _keys(value: Any) -> Iterator[Key]:
    if isinstance(value, _Key):
        yield str(value)
    elif isinstance(value, BaseModel | dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from _keys(part)


def _union(sets: Sequence[ImageSet]) -> list[str]:
    return sorted({path for images in sets for path in images.paths.tolist()})


def _identity(value: Any) -> Any:
    if isinstance(value, Images):
        return [value.digest, value.limit]
    if isinstance(value, Input | Pool):
        return value.digest
    if isinstance(value, Path):
        files = sorted(value.rglob("*")) if value.is_dir() else [value]
        return [file_digest(file) for file in files if file.is_file()]
    if isinstance(value, BaseModel):
        fields = {name: _identity(getattr(value, name)) for name in type(value).model_fields}
        families = [family for family in (Spec, Stage) if isinstance(value, family)]
        return [fields, [class_digest(type(value), family) for family in families]]
    if isinstance(value, dict):
        return {str(key): _identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else repr(value)
