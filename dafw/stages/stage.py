"""A stage holds exactly what its work reads, and its key follows from that.

A `Key` field names the cached result of an earlier stage.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from dafw.config.base import Settings
from dafw.config.schema import ClassMap, DataRef
from dafw.data.formats import Purpose
from dafw.data.loading import load_images, load_labelled
from dafw.data.sets import ImageSet, LabelledSet
from dafw.data.survey import survey
from dafw.errors import UserError
from dafw.files import code_digest, digest, file_digest
from dafw.plugin import Spec

Key = str
# The parts of dafw that cannot change a stage's result.
_PRESENTATION = ("cli", "cluster", "reporting", "verbs", "testing")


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
    #: Holds the function, named like `kind`, that does the work. A cached run never imports it.
    module: ClassVar[str]

    kind: str

    @cached_property
    def key(self) -> Key:
        return f"{self.kind}-{digest(_identity(self), code_digest('dafw', _PRESENTATION))}"

    def parents(self) -> Iterator[Key]:
        return iter(())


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
        return [fields, _plugin_code(type(value)) if isinstance(value, Spec) else None]
    if isinstance(value, dict):
        return {str(key): _identity(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    return sorted(map(repr, value)) if isinstance(value, set | frozenset) else repr(value)


def _plugin_code(spec: type[Spec]) -> list[str]:
    """Digests of the whole packages that define a spec and its bases."""
    packages = {
        base.__module__.partition(".")[0] for base in spec.__mro__ if issubclass(base, Spec)
    }
    return [code_digest(package) for package in sorted(packages - {"dafw"})]
