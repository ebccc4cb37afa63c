"""One variant with one seed, as a list of stages."""

from dataclasses import dataclass, field
from typing import Any

from dafw.config.classification import Encoding
from dafw.config.schema import Recipe
from dafw.stages.job import AnyStage
from dafw.stages.stage import Key


@dataclass(frozen=True)
class Step:
    """A stage as one trial sees it. Other trials may reach the same stage under other names."""

    stage: AnyStage
    title: str
    domain: str | None = None
    role: str | None = None  # "source" or "target", if it gives a row of the results
    compared: tuple[str, ...] = ()  # the names of the domains whose gap it measures


@dataclass
class Trial:
    variant: str
    seed: int
    recipe: Recipe | Encoding
    domains: list[str]  # the source and the targets adapted to, as stages number them
    steps: list[Step] = field(default_factory=list)  # each after its parents
    model: Key | None = None  # the stage that holds the result
    estimate: Key | None = None  # and the one that holds its label-free score
    oracle: bool = False  # trained on target labels
    demonstration: bool = False  # on the embedded gallery

    @property
    def name(self) -> str:
        return f"{self.variant}/seed{self.seed}"

    def add(self, stage: AnyStage, title: str, domain: str | None = None, **details: Any) -> Key:
        self.steps.append(Step(stage, title, domain, **details))
        return stage.key
