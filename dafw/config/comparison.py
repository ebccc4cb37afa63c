"""The keys that say what an experiment compares."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from dafw.config.data import Name
from dafw.settings import Settings, mistake


class Published(Settings):
    """Figures from a paper, for the report to show beside the measured ones."""

    citation: str
    ap50: dict[str, dict[str, float]] = {}
    """Percentages, by variant and then by the paper's domain."""
    accuracy: dict[str, dict[str, float]] = {}
    """Likewise, for classification."""


class Dimension(Settings):
    """The values that a search tries for one key. Give one of the three."""

    grid: Annotated[list[Any], Field(min_length=1)] | None = None
    """Every one of these."""
    choice: Annotated[list[Any], Field(min_length=1)] | None = None
    """One of these at random."""
    log_uniform: tuple[PositiveFloat, PositiveFloat] | None = None
    """A random number between two bounds, uniform in its logarithm."""

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(kind is not None for kind in (self.grid, self.choice, self.log_uniform)) != 1:
            raise ValueError("give exactly one of grid, choice and log_uniform")
        return self


class Search(Settings):
    space: dict[str, Dimension]
    """Dotted keys, such as `train.lr`, and the values to try in every variant."""
    samples: PositiveInt = 1
    """Random draws for each point of the grid."""
    objective: Literal["label_free", "source", "oracle"] = "source"
    """The best has the highest label-free score, or AP50 on the source's or the targets' tests."""
    algorithm: Literal["random", "optuna"] = "random"
    """`optuna` proposes each of the later `samples` from the results so far. It needs a sweep."""
    scheduler: Literal["asha"] | None = None
    """`asha` stops the trials that lag in the tests of `train.test_every`. It needs a sweep."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.algorithm == "optuna" and any(d.grid for d in self.space.values()):
            raise mistake("algorithm", "optuna runs no grid. Give those values as a choice.")
        if self.scheduler and self.objective == "label_free":
            raise mistake("scheduler", "reads tests during training: choose source or oracle.")
        return self

    @property
    def adaptive(self) -> bool:
        return self.algorithm == "optuna" or self.scheduler is not None


class Comparison(Settings):
    """The keys that stand beside a recipe at the top of an experiment file."""

    title: str | None = None
    task: Literal["detection", "classification"] = "detection"
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], Field(min_length=1)] = [0]
    variants: dict[Name, dict[str, Any] | None] = {}
    """What to compare: each variant's changes to the recipe."""
    defaults: dict[str, dict[str, Any]] = {}
    """Settings by plugin type, which apply wherever that plugin is used."""
    label_free: bool = False
    """Give every model a label-free score on the targets' training images."""
    gap: bool = True
    """Show how far apart the domains lie in each detector's features."""
    ap_method: Literal["coco", "voc07"] = "coco"
    """`voc07` gives AP50 as VOC 2007's 11-point AP, which the Clipart and Watercolor tables use."""
    published: Published | None = None
    search: Search | None = None

    @property
    def wants_label_free(self) -> bool:
        return self.label_free or bool(self.search and self.search.objective == "label_free")
