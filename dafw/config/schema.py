"""Every key of an experiment file."""

import re
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    model_validator,
)

from dafw.config.base import Settings, UserPath, mistake
from dafw.errors import suggest
from dafw.host import registry
from dafw.plugin import (
    AlignerSpec,
    DetectorSpec,
    OnlineLabelerSpec,
    PseudoLabelerSpec,
    SelfTrainingSpec,
    Spec,
    TranslatorSpec,
)


def installed(kind: str, settings: Any) -> Spec:
    return registry().parse(kind, settings)


def _usable_as_folder(name: str) -> str:
    if not re.fullmatch(r"\w([\w .+=,()-]{0,98}[\w+)])?", name):
        raise ValueError(f"'{name}' names a folder, so use up to 100 letters, digits and _-+=.,()")
    return name


AnyDetector = Annotated[
    SerializeAsAny[DetectorSpec], BeforeValidator(partial(installed, "detector"))
]
AnyAligner = Annotated[SerializeAsAny[AlignerSpec], BeforeValidator(partial(installed, "aligner"))]
AnyTranslator = Annotated[
    SerializeAsAny[TranslatorSpec], BeforeValidator(partial(installed, "translator"))
]
AnyPseudoLabeler = Annotated[
    SerializeAsAny[SelfTrainingSpec], BeforeValidator(partial(installed, "pseudo_labeler"))
]
Name = Annotated[str, AfterValidator(_usable_as_folder)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=32, le=4096)]
ClassMap = dict[str, str | None]


class DataRef(Settings):
    """Where a set of images is. A plain path stands for `{path: ...}`."""

    path: UserPath
    """An annotation file, a data set's folder, a folder of images, or a video."""
    images: UserPath | None = None
    """The folder of the images, if it is not found from the annotations."""
    split: str | None = None
    """Which part of a data set's folder. By default `train` to train on and `test` to score."""
    pattern: str | None = None
    """Keep only the images whose file name matches, such as `*_beta_0.02.png`."""
    stride: PositiveInt | None = None
    """Take every n-th frame of a video. By default two frames a second."""
    seed: NonNegativeInt | None = None
    """Draws the splits of a data set that has no fixed ones. By default the run's seed."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | DataRef) else {"path": value}


class Domain(Settings):
    name: Name
    train: DataRef
    """The training images. A target's labels are never read from here, except by an oracle."""
    test: DataRef | None = None
    """Labelled images to score on."""
    oracle_labels: DataRef | None = None
    """Labels of the training images for `oracle` variants, if `train` has none."""


class Data(Settings):
    image_size: tuple[Side, Side] = (128, 192)
    """Height and width. Images are scaled to fit, keeping their shape, and padded."""
    source: Domain | None = None
    """The labelled domain. Without one, the embedded gallery is used."""
    targets: list[Domain] = []
    """The unlabelled domains."""
    gallery: Literal["room", "close_ups"] = "room"
    """`close_ups` is for timing: a few images of `image_size`, whose objects fill 10 to 40%."""
    classes: ClassMap = {}
    """New names for classes, in all domains. Equal names merge, and null drops a class."""

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if self.targets and not self.source:
            raise mistake("targets", "need a labelled `data.source` to adapt from.")
        names = [domain.name.casefold() for domain in (self.source, *self.targets) if domain]
        if len(set(names)) < len(names):
            raise mistake("targets", f"each domain needs its own name; found {', '.join(names)}.")
        return self


class Augment(Settings):
    """Applied to every domain alike, so that it does not give the domain away."""

    flip: bool = True
    """Mirror half of the images left to right."""
    zoom: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    """The range of a random scale factor. An enlarged image is cropped at a random place."""
    stretch: Annotated[float, Field(ge=1, le=4)] = 1
    """The largest random change of the aspect ratio, either way."""
    colour: Annotated[float, Field(ge=0, le=1)] = 0
    """Strength of random changes of brightness, contrast, saturation and hue."""


class Train(Settings):
    steps: PositiveInt = 200
    source_batch: PositiveInt = 4
    """Source images in a step."""
    target_batch: PositiveInt = 2
    """Images of each target in a step."""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """SGD has momentum 0.9."""
    lr: PositiveFloat = 1e-3
    backbone_lr_factor: PositiveFloat = 0.15
    """Scales `lr` for the pretrained backbone."""
    weight_decay: NonNegativeFloat = 1e-4
    warmup: Fraction = 0.1
    """The share of the steps over which the rate rises to `lr`."""
    decay: Literal["cosine", "step", "none"] = "cosine"
    """`step` multiplies the rate by 0.1 from step `decay_step`."""
    decay_step: PositiveInt = 30_000
    clip_norm: PositiveFloat | None = 10
    """Upper bound on the norm of the gradient."""
    mixed_precision: bool = True
    """Use bfloat16 on a GPU that has it. A CPU always computes in float32."""
    compile: Literal["default", "reduce-overhead", "max-autotune"] | None = None
    """A mode of `torch.compile`, for the detector on a GPU. The last two use CUDA graphs."""
    augment: Augment = Augment()


class Runtime(Settings):
    """How the work is done. Changing these keeps what is cached."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    workers: NonNegativeInt | None = None
    """Processes that load images. By default none on a CPU and up to eight for a GPU."""
    checkpoint_seconds: NonNegativeFloat = 60
    """The most training that an interruption can cost."""
    feature_cache_gb: NonNegativeFloat = 20
    """The most disk for one frozen backbone's features. The rest are computed when needed."""


class Teacher(Settings):
    """Another model, whose detections on the targets are the first round's. Give one key."""

    variant: str | None = None
    """A variant of this experiment, trained with the same seed."""
    recipe: Recipe | None = None
    """The same, written out."""
    model: UserPath | None = None
    """A dafw model file."""
    predictions: dict[str, UserPath] | None = None
    """Any detector's COCO detections on each target's training images, by the target's name."""

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give exactly one of variant, model and predictions")
        if self.recipe and self.recipe.oracle:
            raise ValueError("an oracle cannot teach: it would hand on the targets' labels")
        return self


class Recipe(Settings):
    """Everything that one variant does."""

    data: Data = Data()
    detector: AnyDetector
    aligners: list[AnyAligner] = []
    translator: AnyTranslator | None = None
    pseudo_labeler: AnyPseudoLabeler | None = None
    teacher: Teacher | None = None
    """Learn from another model's detections, as chosen by `pseudo_labeler`, from the first step."""
    train: Train = Train()
    checkpoint: Literal["last", "label_free"] = "last"
    """Keep the last round's model, or the one with the best label-free score."""
    adapt_to: Annotated[list[NonNegativeInt | str], Field(min_length=1)] | None = None
    """The targets to adapt to, by name or by position from 0. By default all. All are scored."""
    oracle: list[NonNegativeInt | str] = []
    """Train on the labels of these targets in place of the source's, for an upper bound."""
    same_steps_as: str | None = None
    """Train for as many steps as this variant does with all its rounds, for a fair baseline."""
    runtime: Runtime = Runtime()

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        taps = self.detector.taps()
        for aligner in self.aligners:
            for name in aligner.reads():
                need = f"{aligner.type} reads '{name}'"
                if name not in taps:
                    lack = f"{need}, which {self.detector.type} does not have."
                    raise mistake("aligners", f"{lack} {suggest(name, taps)}")
                if not taps[name].trainable:
                    fix = "Freeze less of the detector, or read a later tap."
                    raise mistake("aligners", f"{need}, beneath which all is frozen. {fix}")
        labeler = self.pseudo_labeler
        if self.teacher and not isinstance(labeler, PseudoLabelerSpec):
            raise mistake("teacher", "needs a pseudo_labeler that selects among detections.")
        if self.teacher and labeler and not labeler.rounds():
            raise mistake("teacher", f"needs a round to teach in, and {labeler.type} has none.")
        if self.detector.fits_itself and isinstance(labeler, OnlineLabelerSpec):
            raise mistake("pseudo_labeler", f"needs gradient steps; {self.detector.type} has none.")
        distilling = isinstance(labeler, OnlineLabelerSpec) and labeler.needs_distillation()
        if distilling and not self.detector.distils:
            raise mistake("pseudo_labeler", f"distils, which {self.detector.type} cannot.")
        if self.oracle and self.adapts:
            raise mistake("oracle", "trains on target labels, so it takes no adaptation method.")
        return self

    def rounds(self) -> list[tuple[SelfTrainingSpec, int]]:
        """Each round of self-training, and its steps. A teacher's round is the first training."""
        labelers = self.pseudo_labeler.rounds() if self.pseudo_labeler else ()
        rounds = [(labeler, labeler.steps or max(self.train.steps // 3, 1)) for labeler in labelers]
        return [(labelers[0], self.train.steps), *rounds[1:]] if self.teacher else rounds

    @property
    def total_steps(self) -> int:
        return (0 if self.teacher else self.train.steps) + sum(steps for _, steps in self.rounds())

    @property
    def adapts(self) -> bool:
        return bool(self.aligners or self.translator or self.pseudo_labeler)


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
    published: Published | None = None
    search: Search | None = None

    @property
    def wants_label_free(self) -> bool:
        return self.label_free or bool(self.search and self.search.objective == "label_free")
