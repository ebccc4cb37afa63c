"""A network of the transformers library as a dafw detector."""

import json
from collections.abc import Iterable
from inspect import signature
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert
from transformers import AutoModelForObjectDetection, AutoModelForZeroShotObjectDetection
from transformers.utils import logging

from dafw.nn import Batch, Detections, Detector, Pass, Suppression, Targets, load_weights, suppress
from dafw.plugin import UserError

from ..boxes import clip
from .hub import configuration, fixed_size, folder_of
from .specs import HuggingFaceSpec

logging.disable_progress_bar()


class HuggingFace(Detector):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: HuggingFaceSpec, num_classes: int) -> None:
        super().__init__()
        self.spec, self.processor = spec, json.loads(spec.processor)
        self.maker: Any = (
            AutoModelForZeroShotObjectDetection if spec.prompts else AutoModelForObjectDetection
        )
        config = configuration(json.loads(spec.network), "detector.network")
        self.network = self.maker.from_config(config, trust_remote_code=False).float()
        self.outputs = spec.outputs or tuple((label,) for label in range(num_classes))
        self.suppression = Suppression(spec.score_threshold, spec.nms_iou, spec.max_detections)
        normalises = self.processor.get("do_normalize", True)
        for key, usual, plain in (
            ("mean", (0.485, 0.456, 0.406), 0.0),
            ("std", (0.229, 0.224, 0.225), 1.0),
        ):
            values = self.processor.get(f"image_{key}", usual) if normalises else plain
            self.register_buffer(key, torch.tensor(values).view(-1, 1, 1), persistent=False)

    def open(self, batch: Batch) -> HuggingFacePass:
        return HuggingFacePass(self, batch)

    def load_pretrained(self, weights: str | Path) -> None:
        if isinstance(weights, Path):
            super().load_pretrained(weights)
            return
        # Its loader brings older checkpoints' keys up to date. Missing ones are an error below.
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        loaded, report = self.maker.from_pretrained(
            folder_of(weights.removeprefix("hf:")),
            config=self.network.config,
            use_safetensors=True,
            use_kernels=False,
            trust_remote_code=False,
            output_loading_info=True,
        )
        logging.set_verbosity(verbosity)
        state = {k: v for k, v in loaded.state_dict().items() if k not in report["missing_keys"]}
        load_weights(self.network, state, weights)

    def backbone_parameters(self) -> Iterable[nn.Parameter]:
        return (p for name, p in self.network.named_parameters() if "backbone" in name)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):  # a batch holds few images, of one domain
                module.eval()
        return self

    def save_native(self, folder: Path) -> None:
        config = self.network.config
        if not self.spec.prompts:
            config.id2label |= {own[0]: name for own, name in zip(self.outputs, self.classes)}
            config.label2id = {name: number for number, name in config.id2label.items()}
        self.network.to(memory_format=torch.contiguous_format).save_pretrained(folder)
        if self.processor:
            (folder / "preprocessor_config.json").write_text(self.spec.processor)


class HuggingFacePass(Pass):
    def __init__(self, detector: HuggingFace, batch: Batch) -> None:
        super().__init__(batch)
        self.detector = detector

    def compute(self, tap: str) -> dict[str, Tensor]:
        raise KeyError(tap)

    def losses(self) -> dict[str, Tensor]:
        detector, targets = self.detector, self.batch.targets
        assert targets is not None
        if detector.spec.prompts:
            raise UserError("An open-vocabulary detector can teach, but not learn. Use --teacher.")
        if not (rows := targets.labelled.nonzero()[:, 0].tolist()):
            return {"set": 0 * next(p for p in detector.parameters() if p.requires_grad).sum()}
        inputs, frames = self._inputs(_without_crowds(self.batch.images, targets)[rows], rows)
        own = targets.labels.new_tensor([outputs[0] for outputs in detector.outputs])
        labels = []
        for row, frame in zip(rows, frames):
            boxes, classes, crowd = targets.of_image(row)
            relative = box_convert(boxes[~crowd] / frame.flip(0).repeat(2), "xyxy", "cxcywh")
            labels.append({"class_labels": own[classes[~crowd]], "boxes": relative})
        result = detector.network(**inputs, labels=labels)
        if self.batch.regress:
            return {"set": result.loss}
        terms = [v for k, v in result.loss_dict.items() if k.startswith(("loss_ce", "loss_vfl"))]
        return {"class": torch.stack(terms).sum()}

    def candidates(self) -> tuple[Tensor, Tensor]:
        detector, sizes = self.detector, self.batch.sizes
        inputs, frames = self._inputs(self.batch.images, slice(None))
        result = detector.network(**inputs)
        logits = result.logits.float()
        # Those with an output for "no object" choose among the classes; the others score each.
        choosing = (
            not detector.spec.prompts and logits.shape[2] > detector.network.config.num_labels
        )
        chances = logits.softmax(2) if choosing else logits.sigmoid()
        scores = torch.stack([chances[..., list(own)].amax(2) for own in detector.outputs], dim=2)
        boxes = (
            box_convert(result.pred_boxes.float(), "cxcywh", "xyxy")
            * frames.flip(1).repeat(1, 2)[:, None]
        )
        return torch.stack([clip(own, size) for own, size in zip(boxes, sizes)]), scores

    def detections(self) -> list[Detections]:
        return [suppress(*image, self.detector.suppression) for image in zip(*self.candidates())]

    def _inputs(self, images: Tensor, rows: list[int] | slice) -> tuple[dict[str, Tensor], Tensor]:
        """The network's arguments, and the sizes [B, 2] that its boxes are shares of."""
        detector, inputs = self.detector, {}
        frames, whole = self.batch.sizes[rows], images.new_tensor(images.shape[2:])
        if size := fixed_size(detector.processor):
            if detector.network.config.model_type == "owlv2":  # which pads to a square
                frames = frames.amax(1, keepdim=True).expand(-1, 2)
            share = (frames / whole).flip(1)
            moves = torch.cat([share.diag_embed(), share[..., None] - 1], dim=2)
            grid = F.affine_grid(moves, [len(images), 3, *size], align_corners=False)
            images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
        elif "pixel_mask" in signature(detector.network.forward).parameters:
            mask = self.batch.mask(images)[rows, 0]
            if not torch.compiler.is_exporting():
                height, width = frames.amax(0).tolist()
                images, mask = images[..., :height, :width], mask[..., :height, :width]
            inputs["pixel_mask"] = mask.long()
        else:
            frames = whole.expand(len(images), 2)
        if prompts := detector.spec.prompts:
            tokens = torch.tensor(prompts, device=images.device).repeat(len(images), 1)
            inputs |= {"input_ids": tokens, "attention_mask": (tokens > 0).long()}
        return inputs | {"pixel_values": (images - detector.mean) / detector.std}, frames


def _without_crowds(images: Tensor, targets: Targets) -> Tensor:
    """The library's losses know no ignored regions, so these are painted over."""
    x1, y1, x2, y2 = targets.boxes[..., None].unbind(2)  # [B, M, 1]
    y, x = (torch.arange(side, device=images.device) + 0.5 for side in images.shape[2:])
    rows, columns = ((y > y1) & (y < y2)).float(), ((x > x1) & (x < x2)).float()

    def covered(which: Tensor) -> Tensor:
        return (rows * which[..., None]).transpose(1, 2) @ columns > 0  # [B, H, W]

    hidden = covered(targets.crowd) & ~covered(~targets.crowd)
    return torch.where(hidden[:, None], images.mean((2, 3), keepdim=True), images)
