"""What each stage of the classification task reads."""

from collections.abc import Iterator
from typing import Literal

from dafw.config.base import Settings, UserPath
from dafw.config.classification import AnyClassifier, AnyEncoder, AnySubspace
from dafw.stages.stage import Key, Pool, Stage


class FitEncoder(Stage):
    module = "classification.encoding"

    kind: Literal["fit_encoder"] = "fit_encoder"
    encoder: AnyEncoder
    images: Pool
    rows: list[int]  # the training images among them
    seed: int


class Encode(Stage):
    module = "classification.encoding"

    kind: Literal["encode"] = "encode"
    encoder: AnyEncoder
    fitted: Key
    images: Pool

    def parents(self) -> Iterator[Key]:
        yield self.fitted


class ImportFeatures(Stage):
    module = "classification.classifying"

    kind: Literal["import_features"] = "import_features"
    file: UserPath


class Rows(Settings):
    """Some of the features that a stage has made."""

    features: Key
    rows: list[int]


class Classify(Stage):
    module = "classification.classifying"

    kind: Literal["classify"] = "classify"
    standardize: bool
    subspace: AnySubspace | None
    classifier: AnyClassifier
    source: Rows
    labels: list[str]  # the source's
    target: Rows | None  # to adapt to
    tests: list[Rows]  # of that target or, with none, of any domains

    def parents(self) -> Iterator[Key]:
        return iter({part.features: 0 for part in (self.source, self.target, *self.tests) if part})


class Grade(Stage):
    module = "classification.classifying"

    kind: Literal["grade"] = "grade"
    guesses: Key
    test: int  # which of that stage's tests
    truth: list[str]

    def parents(self) -> Iterator[Key]:
        yield self.guesses


ClassificationStage = FitEncoder | Encode | ImportFeatures | Classify | Grade
