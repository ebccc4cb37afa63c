"""The stages that fit a translator and repaint the source with it."""

from typing import TYPE_CHECKING, Any

import torch
from PIL import Image

from dafw.data.images import read_image
from dafw.engine.canvas import Pictures
from dafw.engine.device import choose_device, keep_freed_memory
from dafw.errors import UserError
from dafw.files import replacing
from dafw.nn import Loop, load_weights, read_weights
from dafw.nn.weights import write_weights
from dafw.pipeline.artifacts import MODEL, PICTURE, translation_path
from dafw.pipeline.stage import Workshop
from dafw.reporting.drawing import contact_sheet, sample_indices

if TYPE_CHECKING:
    from dafw.tasks.detection.kinds import FitTranslator, Translate


def fit_translator(stage: FitTranslator, shop: Workshop) -> dict[str, Any]:
    keep_freed_memory()
    device = choose_device(shop.runtime.device)
    torch.manual_seed(stage.seed)
    translator = stage.translator.build().to(device)
    source, *targets = (
        Pictures(part.load().paths, device) for part in (stage.source, *stage.targets)
    )
    loop = Loop(shop.folder, stage.seed, shop.journal, shop.runtime.checkpoint_seconds)
    translator.fit(source, targets, loop)
    write_weights(shop.folder / MODEL, translator.state_dict())
    return {}


@torch.no_grad()
def translate(stage: Translate, shop: Workshop) -> dict[str, Any]:
    device = choose_device(shop.runtime.device)
    translator = stage.translator.build().to(device).eval()
    load_weights(translator, read_weights(shop.cache.folder(stage.fitted) / MODEL), stage.fitted)
    images = stage.source.load()
    source = Pictures(images.paths, device)
    for index in range(len(source)):
        shop.journal.progress(index, len(source))
        if not (path := translation_path(shop.folder, index)).exists():
            torch.manual_seed(index)
            original = source[index][None]
            repainted = translator.translate(original)
            if repainted.shape != original.shape:
                raise UserError(f"The translator {stage.translator.type} changed an image's size.")
            pixels = (repainted[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0)
            with replacing(path) as temporary:
                Image.fromarray(pixels.cpu().numpy()).save(temporary, quality=97, subsampling=0)

    shown = sample_indices(len(source))
    rows: list[Any] = [
        images.paths[shown],
        [translation_path(shop.folder, index) for index in shown],
    ]
    for target in (part.load() for part in stage.targets):
        rows.append(target.paths[sample_indices(len(target))])
    contact_sheet([[read_image(path) for path in row] for row in rows]).save(shop.folder / PICTURE)
    return {}
