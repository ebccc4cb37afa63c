"""What every training loop needs: seeding, safe updates, curves, checkpoints and resuming."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dafw.errors import UserError
from dafw.journal import Journal
from dafw.nn.checkpoint import Checkpoint

POINTS_PER_CURVE = 50
MAX_STEPS_PER_POINT = 100


class Loop:
    """Use it as

        for step in loop.steps(total, module, optimizer):
            loop.update(optimizer, {"name": loss})

    torch is seeded anew for each step, so a resumed loop does just what an unbroken one would.
    """

    def __init__(
        self,
        folder: Path,
        seed: int,
        journal: Journal | None = None,
        checkpoint_seconds: float = 60,
        rank: int = 0,
    ) -> None:
        self.seed = seed
        self.journal = journal or Journal()
        self.step = 0
        self._folder, self._checkpoint_seconds, self._rank = folder, checkpoint_seconds, rank
        self._recent: dict[str, list[Tensor]] = defaultdict(list)
        self._updates: list[tuple[int, list[str], Tensor]] = []  # step, terms, which are finite
        self._diverged: Tensor | bool = False

    def steps(self, total: int, module: nn.Module, *optimizers: Optimizer) -> Iterator[int]:
        """The steps still to do. Restores `module` and `optimizers`, and sets `step`, at once."""
        checkpoint = Checkpoint(self._folder, module, optimizers)
        self.step, curves = checkpoint.restore()
        self.journal.restore(curves or {})
        return self._run(total, checkpoint)

    def update(
        self, optimizer: Optimizer, losses: Mapping[str, Tensor], clip_norm: float | None = None
    ) -> None:
        """Descend on the sum of `losses`, unless that or any earlier update was not finite."""
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        backward(losses, parameters)
        self.descend(optimizer, losses, clip_norm)

    def descend(
        self, optimizer: Optimizer, losses: Mapping[str, Tensor], clip_norm: float | None = None
    ) -> None:
        """The rest of `update`, once the parameters hold the gradients of `losses`."""
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        terms = torch.stack([loss.detach().float() for loss in losses.values()])
        norm = nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
        if clip_norm:
            nn.utils.clip_grads_with_norm_(parameters, clip_norm, norm)

        finite = torch.cat([terms, norm[None]]).isfinite()
        self._updates.append((self.step, [*losses, "gradient"], finite))
        self._diverged = ~finite.all() | self._diverged
        if optimizer.defaults.get("fused"):
            # A fused optimiser reads this flag on the device, so the host need not wait for it.
            optimizer.found_inf = self._diverged.float()  # type: ignore[attr-defined]
        else:
            self._stop_if_diverged()
        optimizer.step()
        self.record({f"loss/{name}": loss for name, loss in losses.items()})

    def record(self, values: Mapping[str, Tensor | float]) -> None:
        """Add this step's values to the curves."""
        for name, value in values.items():
            self._recent[name].append(torch.as_tensor(value).detach().float())

    def _run(self, total: int, checkpoint: Checkpoint) -> Iterator[int]:
        interval = min(max(total // POINTS_PER_CURVE, 1), MAX_STEPS_PER_POINT)
        saved = time.monotonic()
        while self.step < total:
            self.journal.progress(self.step, total)
            entropy = np.random.SeedSequence([self.seed, self.step, self._rank])
            torch.manual_seed(int(entropy.generate_state(1)[0]))
            yield self.step
            self.step += 1
            due = self._rank == 0 and time.monotonic() - saved >= self._checkpoint_seconds
            if due or self.step % interval == 0 or self.step == total:
                self._stop_if_diverged()
                means = {name: torch.stack(seen).mean() for name, seen in self._recent.items()}
                self.journal.record(self.step, {name: float(mean) for name, mean in means.items()})
                self._recent.clear()
            if due:
                checkpoint.save(self.step, self.journal.curves)
                saved = time.monotonic()

    def _stop_if_diverged(self) -> None:
        updates, self._updates = self._updates, []
        for step, names, finite in updates if self._diverged else ():
            if not finite.all():
                term = self.journal.with_names(names[int(finite.int().argmin())])
                raise UserError(
                    f"Training diverged at step {step + 1}: the loss term '{term}' is not finite. "
                    "That update was not applied. Lower the learning rate (train.lr)."
                )


def backward(losses: Mapping[str, Tensor], parameters: Sequence[nn.Parameter]) -> None:
    """Leave the gradients of the sum of `losses` in `parameters`, in place of any earlier ones."""
    for parameter in parameters:
        parameter.grad = None
    if losses:
        torch.stack([loss.float() for loss in losses.values()]).sum().backward(inputs=parameters)
