"""The keys that say what one variant of a detection experiment does."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from dafw.config.data import Data
from dafw.config.models import ModelRef
from dafw.errors import suggest
from dafw.plugin import (
    AlignerSpec,
    DetectorSpec,
    Installed,
    OnlineLabelerSpec,
    PseudoLabelerSpec,
    SelfTrainingSpec,
    TransformSpec,
    TranslatorSpec,
)
from dafw.settings import Settings, UserPath, mistake

Fraction = Annotated[float, Field(ge=0, le=1)]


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
    steps: NonNegativeInt = 200
    """With 0 the detector stays as its `weights` are, until any round of self-training."""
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
    """Fuse the detector's kernels on a GPU with `torch.compile`. The first two are the same."""
    augment: Augment = Augment()
    pool: PositiveInt | None = None
    """Make only this many steps' batches, and go over them again and again. A frozen backbone
    then runs once for each picture, whatever the transforms do. All seeds share the pool."""
    test_every: PositiveInt | None = None
    """Plot the test sets' AP50 at this interval of steps. It never picks a checkpoint."""


class Runtime(Settings):
    """How the work is done. Changing these keeps what is cached."""

    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    workers: NonNegativeInt | None = None
    """Threads that load images. By default none on a CPU and up to eight for a GPU."""
    cuda_graphs: bool = True
    """On a GPU, record a step once and replay it, if all its methods allow that."""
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
    model: ModelRef | None = None
    """A dafw model file, or a published detector such as `hf:NAME`."""
    predictions: dict[str, UserPath] | None = None
    """Any detector's COCO detections on each target's training images, by the target's name."""
    with_source: bool = False
    """Train on the source first, and merge that model's detections with the teacher's."""

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if (
            sum(v is not None for v in (self.variant, self.recipe, self.model, self.predictions))
            != 1
        ):
            raise ValueError("give exactly one of variant, model and predictions")
        if self.with_source and (self.variant or self.recipe):
            raise ValueError("with_source goes with a model or predictions")
        if self.recipe and self.recipe.oracle:
            raise ValueError("an oracle cannot teach: it would hand on the targets' labels")
        return self


class Recipe(Settings):
    """Everything that one variant does."""

    data: Data = Data()
    detector: Installed[DetectorSpec]
    aligners: list[Installed[AlignerSpec]] = []
    transforms: list[Installed[TransformSpec]] = []
    """Applied in order to each step's batches, after `train.augment`."""
    translator: Installed[TranslatorSpec] | None = None
    pseudo_labeler: Installed[SelfTrainingSpec] | None = None
    teacher: Teacher | None = None
    """Learn from another model's detections, as chosen by `pseudo_labeler`, from the first step."""
    train: Train = Train()
    checkpoint: Literal["last", "label_free"] = "last"
    """Keep the last round's model, or the one with the best label-free score."""
    adapt_to: Annotated[list[NonNegativeInt | str], Field(min_length=1)] | None = None
    """The targets to adapt to, by name or by position from 0. By default all. All are scored."""
    oracle: list[NonNegativeInt | str] = []
    """Train on the labels of these targets in place of the source's, for an upper bound."""
    use_labels: bool = True
    """Train on the targets' `labels` too, in the last training. A baseline sets this to false."""
    working_threshold: bool = False
    """Choose a score threshold from the targets' unlabelled images, and store it in the model."""
    previewed: PositiveInt | None = None
    """Of a target without a test set, detect in at most this many images. By default in all."""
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
        self._notes_are_read()
        if self.detector.fits_itself and (self.transforms or self.aligners):
            key = "transforms" if self.transforms else "aligners"
            raise mistake(key, f"need gradient steps; {self.detector.type} has none.")
        if self.oracle and self.adapts:
            raise mistake("oracle", "trains on target labels, so it takes no adaptation method.")
        return self

    def _notes_are_read(self) -> None:
        methods = [("aligners", spec) for spec in self.aligners]
        others = [("transforms", spec) for spec in self.transforms]
        for key, method in (*methods, *others, ("pseudo_labeler", self.pseudo_labeler)):
            for note, setting in method.leaves_notes().items() if method else ():
                if note not in self.detector.reads_notes:
                    idle = f"would do nothing with {self.detector.type}. Change or remove it."
                    raise mistake(key, f"`{setting}` {idle}")

    @property
    def taught_from_start(self) -> bool:
        """Whether a teacher's round takes the place of the first training."""
        return bool(self.teacher and not self.teacher.with_source)

    def rounds(self) -> list[tuple[SelfTrainingSpec, int]]:
        """Each round of self-training, and its steps."""
        labelers = self.pseudo_labeler.rounds() if self.pseudo_labeler else ()
        rounds = [(labeler, labeler.steps or max(self.train.steps // 3, 1)) for labeler in labelers]
        if self.taught_from_start and self.train.steps:
            rounds[0] = labelers[0], self.train.steps
        return rounds

    @property
    def total_steps(self) -> int:
        first = 0 if self.taught_from_start else self.train.steps
        return first + sum(steps for _, steps in self.rounds())

    @property
    def adapts(self) -> bool:
        return bool(self.reads_targets or self.translator or self.pseudo_labeler)

    @property
    def reads_targets(self) -> bool:
        """Whether the targets' images take part in every training, and not only in rounds."""
        return bool(self.aligners) or any(spec.reads_targets() for spec in self.transforms)
