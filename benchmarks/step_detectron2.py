"""Times the same step in Detectron2, as the paper's authors run it. Prints JSON.

Each domain has its own forward pass through the whole network. The targets add only a domain
loss, so their backward pass starts at C3. Run by `paper_step.py` in Detectron2's environment.
"""

import json
import resource
import sys
import time
from pathlib import Path

import torch
from detectron2 import model_zoo
from detectron2.data import DatasetMapper, build_detection_train_loader
from detectron2.data.datasets import load_coco_json
from detectron2.data.transforms import RandomFlip
from detectron2.modeling import build_model
from detectron2.solver import build_optimizer
from detectron2.utils.events import EventStorage
from torch import nn
from torch.nn import functional as F

steps, files = int(sys.argv[1]), [Path(name) for name in sys.argv[2:]]
config = model_zoo.get_config("COCO-Detection/retinanet_R_50_FPN_1x.yaml")
config.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
config.MODEL.RETINANET.NUM_CLASSES = 16
config.MODEL.PIXEL_STD = [57.4, 57.1, 58.4]
config.SOLVER.BASE_LR, config.SOLVER.WEIGHT_DECAY = 2e-4, 1e-3

model = build_model(config).train()
for name, buffer in model.named_buffers():
    if name.endswith("conv3.norm.weight"):
        buffer.fill_(0.25)  # keeps random weights' activations finite, as in dafw
model.discriminator = nn.Sequential(
    nn.Conv2d(512, 512, 1, bias=False),
    nn.ReLU(),
    nn.Conv2d(512, 256, 1, bias=False),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Conv2d(256, len(files), 1, bias=False),
).to(model.device)
optimizer = build_optimizer(config, model)
c3_maps = []
model.backbone.bottom_up.res3.register_forward_hook(lambda _, __, output: c3_maps.append(output))

mapper = DatasetMapper(True, augmentations=[RandomFlip()], image_format="BGR")
loaders = [
    build_detection_train_loader(
        load_coco_json(str(file), str(file.with_suffix("")), file.parent.name),
        mapper=mapper,
        total_batch_size=2 if domain else 4,
        num_workers=4 if torch.cuda.is_available() else 0,
    )
    for domain, file in enumerate(files)
]

ticks = []
with EventStorage():
    for _, batches in zip(range(steps + 1), zip(*loaders)):
        ticks.append(time.perf_counter())
        loss = sum(model(batches[0]).values())
        for batch in batches[1:]:
            pyramid = model.backbone(model.preprocess_image(batch).tensor)
            model.head([pyramid[level] for level in model.head_in_features])
        for domain, features in enumerate(c3_maps):
            reversed_features = features.view_as(features)
            reversed_features.register_hook(lambda gradient: -0.5 * gradient)
            logits = model.discriminator(reversed_features).flatten(1)
            truth = torch.full((len(logits),), domain, device=model.device)
            loss = loss + 0.2 * F.cross_entropy(logits, truth)
        c3_maps.clear()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        assert loss.isfinite()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps({"ticks": ticks, "peak_kb": peak}))
