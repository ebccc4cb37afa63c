"""What each stage of the classification task reads."""

from typing import Any

from dafw.pipeline.stage import Key, Pool, Stage, Workshop
from dafw.plugin import ClassifierSpec, EncoderSpec, Installed, SubspaceSpec
from dafw.settings import Settings, UserPath


class FitEncoder(Stage):
    kind = "fit_encoder"

    encoder: Installed[EncoderSpec]
    images: Pool
    rows: list[int]  # the training images among them
    seed: int

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.classification.encoding import fit_encoder

        return fit_encoder(self, shop)


class Encode(Stage):
    kind = "encode"
    lengthy = True

    encoder: Installed[EncoderSpec]
    fitted: Key
    images: Pool

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.classification.encoding import encode

        return encode(self, shop)


class ImportFeatures(Stage):
    kind = "import_features"

    file: UserPath

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.classification.classifying import import_features

        return import_features(self, shop)


class Rows(Settings):
    """Some of the features that a stage has made."""

    features: Key
    rows: list[int]


class Classify(Stage):
    kind = "classify"

    standardize: bool
    subspace: Installed[SubspaceSpec] | None
    classifier: Installed[ClassifierSpec]
    source: Rows
    labels: list[str]  # the source's
    target: Rows | None  # to adapt to
    tests: list[Rows]  # of that target or, with none, of any domains

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.classification.classifying import classify

        return classify(self, shop)


class Grade(Stage):
    kind = "grade"

    guesses: Key
    test: int  # which of that stage's tests
    truth: list[str]

    def run(self, shop: Workshop) -> dict[str, Any]:
        from dafw.tasks.classification.classifying import grade

        return grade(self, shop)
