"""Each step's batches as the detector gets them: loaded, labelled, transformed and encoded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from dafw.config.recipe import Train
from dafw.engine.ahead import load_ahead
from dafw.engine.batches import Batches
from dafw.engine.features import FeatureStore
from dafw.nn import Batch, Transform
from dafw.plugin import TransformSpec


class Feed(nn.Module):
    def __init__(
        self,
        batches: Batches,
        settings: Train,
        device: torch.device,
        transforms: Sequence[TransformSpec] = (),
        store: FeatureStore | None = None,
        workers: int | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.device, self.store, self.workers = settings, device, store, workers
        jitter = [_ColourJitter(settings.augment.colour)] if settings.augment.colour else []
        self.transforms = nn.ModuleList([*jitter, *(spec.build() for spec in transforms)])
        self.changes_pixels = [True] * len(jitter) + [spec.changes_pixels for spec in transforms]
        self.batches = replace(batches, seed=0) if settings.pool else batches
        self._seed = batches.seed

    def steps(
        self, first: int, label: Callable[[Batch], Batch] | None = None
    ) -> Iterator[Sequence[Batch]]:
        """The batches from step `first` on. `label` is an online labeler's."""
        numbers = self._numbers()[first:]
        # With online labels, a pool's batches differ each time that they come round.
        holds = bool(self.settings.pool) and not label
        plain_features = bool(self.store and (label or not any(self.changes_pixels[:1])))
        batches = replace(self.batches, with_origin=plain_features)
        wanted = list(dict.fromkeys(numbers)) if holds else numbers
        loaded = load_ahead(batches.__getitem__, wanted, self.device, self.workers)
        held: dict[int, Sequence[Batch]] = {}
        for number in numbers:
            if not holds:
                yield self._prepare(next(loaded), number, label)
                continue
            if number not in held:
                held[number] = [_compact(b) for b in self._prepare(next(loaded), number, label)]
            yield [batch.to(self.device) for batch in held[number]]

    def _numbers(self) -> list[int]:
        """Which of the batches each step takes."""
        steps, pool = self.settings.steps, self.settings.pool
        if not pool or pool >= steps:
            return list(range(steps))
        rng = np.random.default_rng(self._seed)
        return [int(n) for _ in range(0, steps, pool) for n in rng.permutation(pool)][:steps]

    def _prepare(
        self, loaded: Sequence[Batch], number: int, label: Callable[[Batch], Batch] | None
    ) -> Sequence[Batch]:
        batches: Sequence[Batch] = [
            (self.store.supply(batch) if self.store and batch.origin else batch).to(self.device)
            for batch in loaded
        ]
        if label:
            batches = [label(batch) if batch.role == "target" else batch for batch in batches]
        for place, changes_pixels in enumerate(self.changes_pixels):
            transform = self.transforms[place]
            with self._seeded(number, place):
                batches = transform(batches if changes_pixels else self._encoded(batches))
            if changes_pixels:
                batches = [batch._replace(encoded=None, origin=None) for batch in batches]
        return self._encoded(batches)

    @contextmanager
    def _seeded(self, number: int, place: int) -> Iterator[None]:
        """A pool's source pictures are the same in every training, whatever else is in the step."""
        devices = [self.device] if self.device.type == "cuda" else []
        with torch.random.fork_rng(devices, enabled=bool(self.settings.pool)):
            if self.settings.pool:
                entropy = np.random.SeedSequence([number, place, self.batches.rank])
                torch.manual_seed(int(entropy.generate_state(1)[0]))
            yield

    def _encoded(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        if not (store := self.store):
            return batches
        if self.settings.pool:
            return [
                b if b.encoded else b._replace(encoded=store.encode(_compact(b).images.cpu()))
                for b in batches
            ]
        # Changed pixels never come twice, so their features are not stored.
        return [b if b.encoded else b._replace(encoded=store.compute(b.images)) for b in batches]


def _compact(batch: Batch) -> Batch:
    return batch._replace(images=(batch.images * 255).round_().clamp_(0, 255).byte(), origin=None)


class _ColourJitter(Transform):
    def __init__(self, strength: float) -> None:
        from kornia.augmentation import ColorJitter  # slow to import

        super().__init__()
        self.jitter = ColorJitter(strength, strength, strength, strength / 4, p=0.8)

    def forward(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return [batch._replace(images=self.jitter(batch.images)) for batch in batches]
