"""One variant with one seed, as a list of stages."""

from dataclasses import dataclass, field
from typing import Any

from dafw.cache import SUMMARY, Cache
from dafw.config.classification import Encoding
from dafw.config.recipe import Recipe
from dafw.files import read_json
from dafw.pipeline.stage import Key, Stage
from dafw.reporting.record import Row, TrialRecord


@dataclass(frozen=True)
class Step:
    """A stage as one trial sees it. Other trials may reach the same stage under other names."""

    stage: Stage
    title: str
    domain: str | None = None
    role: str | None = None  # "source" or "target", if it gives a row of the results
    compared: tuple[str, ...] = ()  # the names of the domains whose gap it measures

    def summary(self) -> dict[str, Any]:
        return read_json(Cache().folder(self.stage.key) / SUMMARY)

    def warning(self) -> str | None:
        text = self.stage.warning(self.summary())
        return text and f"{', '.join(filter(None, (self.title, self.domain)))}: {text}"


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
    #: How many labelled frames it was given of each camera that has any.
    labelled_cameras: dict[str, int] = field(default_factory=dict)
    #: The cameras whose test images were also their unlabelled footage.
    seen_tests: list[str] = field(default_factory=list)
    baseline: str | None = None  # the variant to judge it against
    #: Of each data set and weight file that it read, by a name such as "roadside/train".
    data_digests: dict[str, str] = field(default_factory=dict)
    demonstration: bool = False  # on the embedded gallery
    family: str = ""  # the variant's name in the file, without a search's point
    point: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.variant}/seed{self.seed}"

    def add(self, stage: Stage, title: str, domain: str | None = None, **details: Any) -> Key:
        self.steps.append(Step(stage, title, domain, **details))
        return stage.key

    def rows(self) -> list[Row]:
        """Its scores, once its stages have run."""
        who = {"variant": self.variant, "seed": self.seed}
        marks = {"oracle": self.oracle, "labelled_cameras": self.labelled_cameras}
        return [
            who
            | {"domain": step.domain, "role": step.role}
            | marks
            | {"test_seen": step.domain in self.seen_tests}
            | step.summary()["scores"]
            for step in self.steps
            if step.role
        ]

    def label_free(self) -> float | None:
        if self.estimate is None:
            return None
        return read_json(Cache().folder(self.estimate) / SUMMARY)["label_free"]

    def record(self, **outcome: Any) -> TrialRecord:
        """What was known of it before it ran, with its `outcome`."""
        known = {k: v for k, v in vars(self).items() if k in TrialRecord.model_fields}
        return TrialRecord(**known | outcome)
