"""The stages that give examples their features."""

from collections.abc import Sequence
from dataclasses import dataclass

from dafw.config.classification import Encoding
from dafw.config.data import DataRef
from dafw.data.examples import of_classes
from dafw.data.formats import Purpose, seeded
from dafw.errors import UserError
from dafw.pipeline.inputs import Inputs
from dafw.pipeline.stage import Images, Pool
from dafw.pipeline.trial import Trial
from dafw.plugin import EncoderSpec
from dafw.tasks.classification.kinds import (
    Encode,
    FitEncoder,
    ImportFeatures,
    Rows,
)


@dataclass(frozen=True)
class Part:
    """Some of the examples in a file or a folder."""

    ref: DataRef
    purpose: Purpose
    rows: tuple[int, ...]


class FeaturePlanner:
    def __init__(self, variant: str, seed: int, recipe: Encoding, inputs: Inputs) -> None:
        self.recipe, self.inputs = recipe, inputs
        self.trial = Trial(variant, seed, recipe, domains=[])

    def whole(self, ref: DataRef, purpose: Purpose, seed: int) -> Part:
        ref = of_classes(seeded(ref, seed))
        return Part(ref, purpose, tuple(range(len(self.inputs.examples(ref, purpose).labels))))

    def features(self, parts: Sequence[Part], fit_on: Sequence[Part]) -> dict[Part, Rows]:
        """Add the stages that give `parts` their features."""
        files = {part for part in parts if not self.inputs.examples(part.ref, part.purpose).images}
        if not files and self.recipe.encoder:
            return self._encode(self.recipe.encoder, parts, fit_on)
        if files != set(parts) or self.recipe.encoder:
            raise UserError("Give either images and an `encoder`, or feature files and none.")
        stages = {part.ref.path: ImportFeatures(file=part.ref.path) for part in parts}
        keys = {path: self.trial.add(stage, f"read {path.name}") for path, stage in stages.items()}
        return {part: Rows(features=keys[part.ref.path], rows=list(part.rows)) for part in parts}

    def _encode(
        self, spec: EncoderSpec, parts: Sequence[Part], fit_on: Sequence[Part]
    ) -> dict[Part, Rows]:
        """All images are encoded as one pool, which other splits of them then share."""
        seed = self.trial.seed if spec.seed is None else spec.seed
        encoder = spec.model_copy(update={"seed": seed})
        pool, found = self._pool(fit_on)
        training = sorted({row for rows in found.values() for row in rows})
        fitting = FitEncoder(encoder=encoder, images=pool, rows=training, seed=seed)
        fitted = self.trial.add(fitting, "fit encoder")
        pool, found = self._pool(parts)
        key = self.trial.add(Encode(encoder=encoder, fitted=fitted, images=pool), "encode")
        return {part: Rows(features=key, rows=rows) for part, rows in found.items()}

    def _pool(self, parts: Sequence[Part]) -> tuple[Pool, dict[Part, list[int]]]:
        sets = {part: self.inputs.examples(part.ref, part.purpose).images for part in parts}
        members = [
            Images(ref=p.ref, purpose=p.purpose, digest=s.digest) for p, s in sets.items() if s
        ]
        pool, paths = Pool.of(members, [images for images in sets.values() if images])
        place = {path: row for row, path in enumerate(paths)}
        return pool, {p: [place[s.paths[row]] for row in p.rows] for p, s in sets.items() if s}
