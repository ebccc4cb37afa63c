"""Stock torchvision's side of the comparisons: every domain goes through the whole network."""

import json
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import torch
from discriminators import DaFasterHeads, paper_discriminator, paper_domain_loss
from stopwatch import device, job, on_gpu, repetitions, report, tick
from torch import Tensor, nn
from torchvision.io import decode_image
from torchvision.models.detection import FasterRCNN, RetinaNet
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops import box_convert
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

SIZE = dict(zip(("min_size", "max_size"), job["size"]))
Batch = tuple[list[Tensor], list[dict[str, Tensor]]]


def backbone(**options: object) -> nn.Module:
    network = resnet_fpn_backbone(
        backbone_name="resnet50", weights=None, trainable_layers=3, **options
    )
    for name, buffer in network.named_buffers():
        if name.endswith("bn3.weight"):
            buffer.fill_(0.25)  # keeps random weights' activations finite, as in dafw
    return network


def batches(file: Path, size: int) -> Iterator[Batch]:
    coco = json.loads(file.read_text())
    images = cycle(coco["images"])
    while True:
        pixels, targets = [], []
        for image in islice(images, size):
            pixels.append(decode_image(file.with_suffix("") / image["file_name"]).to(device) / 255)
            own = [a for a in coco["annotations"] if a["image_id"] == image["id"]]
            boxes = box_convert(torch.tensor([a["bbox"] for a in own]).float(), "xywh", "xyxy")
            labels = torch.tensor([a["category_id"] % 16 for a in own])
            targets.append({"boxes": boxes.to(device), "labels": labels.to(device)})
        yield pixels, targets


def train(model: nn.Module, loss_of: Callable[[list[Batch]], Tensor]) -> None:
    model.to(device, memory_format=torch.channels_last if on_gpu else torch.preserve_format)
    trainable = [p for p in model.train().parameters() if p.requires_grad]
    optimizer = torch.optim.SGD(trainable, 2e-4, momentum=0.9, weight_decay=1e-3)
    loaders = [batches(Path(file), 2 if domain else 4) for domain, file in enumerate(job["files"])]
    if on_gpu:  # where loading would count, the peer is spared it
        loaders = [cycle([*islice(loader, 4)]) for loader in loaders]
    for _ in repetitions():
        tick()
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu):
            loss = loss_of([next(loader) for loader in loaders])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    tick()
    assert loss.isfinite()
    report()


def outputs_of(module: nn.Module) -> list[Tensor]:
    outputs: list[Tensor] = []
    module.register_forward_hook(lambda _, __, output: outputs.append(output))
    return outputs


def step() -> None:
    pyramid = backbone(returned_layers=[2, 3, 4], extra_blocks=LastLevelP6P7(2048, 256))
    model = RetinaNet(pyramid, 16, **SIZE)
    model.discriminator = paper_discriminator(len(job["files"]))
    c3_maps = outputs_of(model.backbone.body.layer2)

    def loss_of(domains: list[Batch]) -> Tensor:
        c3_maps.clear()
        loss = sum(model(*domains[0]).values())
        for images, _ in domains[1:]:
            model.head(list(model.backbone(model.transform(images)[0].tensors).values()))
        return loss + paper_domain_loss(model.discriminator, c3_maps)

    train(model, loss_of)


def da_faster_step() -> None:
    model = FasterRCNN(backbone(), 17, **SIZE)
    model.heads = DaFasterHeads(len(job["files"]))
    c4_maps, regions = outputs_of(model.backbone.body.layer3), outputs_of(model.roi_heads.box_head)

    def loss_of(domains: list[Batch]) -> Tensor:
        c4_maps.clear(), regions.clear()
        # In training mode the stock model needs targets. Only the source's losses are used.
        losses = [sum(model(*batch).values()) for batch in domains]
        return losses[0] + sum(map(model.heads, c4_maps, regions, range(len(domains))))

    train(model, loss_of)


globals()[job["work"]]()
