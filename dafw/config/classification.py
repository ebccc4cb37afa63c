"""The keys of an experiment whose `task` is classification."""

from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from dafw.config.data import DataRef, Name
from dafw.config.recipe import Runtime
from dafw.errors import suggest
from dafw.plugin import ClassifierSpec, EncoderSpec, Installed, SubspaceSpec
from dafw.settings import Settings, mistake

ARROW = "->"


class ClassificationDomain(Settings):
    name: Name
    train: DataRef
    """A folder of class folders, or a feature file. As a target, its labels are not read."""
    test: DataRef | None = None
    """By default what `train_per_class` leaves of `train`, or else all of it."""


class ClassificationData(Settings):
    domains: Annotated[list[ClassificationDomain], Field(min_length=1)]
    train_per_class: PositiveInt | None = None
    """Draw this many training examples of each class with the run's seed."""
    pairs: Annotated[list[str], Field(min_length=1)] | None = None
    """What to train on and to test on, such as `photo->art`. By default all pairs."""

    @model_validator(mode="after")
    def _names_fit(self) -> Self:
        names = [domain.name for domain in self.domains]
        if len(set(names)) < len(names):
            raise mistake("domains", f"each needs its own name; found {', '.join(names)}.")
        for pair in self.pairs or ():
            if ARROW not in pair:
                raise mistake("pairs", f"expected SOURCE{ARROW}TARGET, not '{pair}'.")
        for source, target in self.named_pairs():
            if unknown := [name for name in (source, target) if name not in names]:
                raise mistake("pairs", f"'{unknown[0]}' is no domain. {suggest(unknown[0], names)}")
            if source == target and not self._held_out(source):
                fix = "Give it a `test`, or set `train_per_class`."
                raise mistake("pairs", f"{source} would be tested on what it trains on. {fix}")
        if not self.named_pairs():
            raise mistake("domains", "one alone needs a `test`, or `train_per_class`.")
        return self

    def named_pairs(self) -> list[tuple[str, str]]:
        if self.pairs:
            parts = (pair.partition(ARROW) for pair in self.pairs)
            return list(dict.fromkeys((a.strip(), b.strip()) for a, _, b in parts))
        names = [domain.name for domain in self.domains]
        return [(a, b) for a in names for b in names if a != b or self._held_out(a)]

    def _held_out(self, name: str) -> bool:
        return bool(self.train_per_class) or any(d.test for d in self.domains if d.name == name)


class Encoding(Settings):
    encoder: Installed[EncoderSpec] | None = None
    """Turns images into features. Feature files need none."""
    runtime: Runtime = Runtime()


class ClassificationRecipe(Encoding):
    """Everything that one variant does."""

    data: ClassificationData
    standardize: bool = False
    """Scale each example to a sum of 1, then each domain's features to mean 0 and variance 1."""
    subspace: Installed[SubspaceSpec] | None = None
    classifier: Installed[ClassifierSpec]
