"""Detectron2's side of the comparisons. `compare.py` runs it in Detectron2's environment."""

import json
import tempfile
from pathlib import Path

from detectron2 import model_zoo
from detectron2.data import DatasetMapper, build_detection_train_loader
from detectron2.data.datasets import load_coco_json
from detectron2.data.detection_utils import read_image
from detectron2.data.transforms import RandomFlip
from detectron2.engine import DefaultPredictor
from detectron2.evaluation.coco_evaluation import instances_to_coco_json
from detectron2.modeling import build_model
from detectron2.solver import build_optimizer
from detectron2.utils.events import EventStorage
from discriminators import paper_discriminator, paper_domain_loss
from stopwatch import device, job, repetitions, report, tick
from torch import nn

config = model_zoo.get_config("COCO-Detection/retinanet_R_50_FPN_1x.yaml")
config.MODEL.DEVICE, config.MODEL.WEIGHTS = device.type, ""
config.MODEL.RETINANET.NUM_CLASSES = 16
config.MODEL.PIXEL_STD = [57.4, 57.1, 58.4]
config.SOLVER.BASE_LR, config.SOLVER.WEIGHT_DECAY = 2e-4, 1e-3


def tamed(model: nn.Module) -> nn.Module:
    """Keeps random weights' activations finite, as in dafw."""
    for name, buffer in model.named_buffers():
        if name.endswith("conv3.norm.weight"):
            buffer.fill_(0.25)
    return model


def step() -> None:
    """As the paper's authors run it: each domain has a forward pass through the whole network.

    The targets add only a domain loss, so their backward pass starts at C3.
    """
    model, files = tamed(build_model(config)).train(), [Path(name) for name in job["files"]]
    model.discriminator = paper_discriminator(len(files)).to(device)
    optimizer, c3_maps = build_optimizer(config, model), []
    model.backbone.bottom_up.res3.register_forward_hook(lambda _, __, c3: c3_maps.append(c3))
    loaders = [
        build_detection_train_loader(
            load_coco_json(str(file), str(file.with_suffix("")), file.parent.name),
            mapper=DatasetMapper(True, augmentations=[RandomFlip()], image_format="BGR"),
            total_batch_size=2 if domain else 4,
            num_workers=4 if device.type == "cuda" else 0,
        )
        for domain, file in enumerate(files)
    ]
    tick()
    with EventStorage():
        for _, batches in zip(repetitions(), zip(*loaders)):
            loss = sum(model(batches[0]).values())
            for batch in batches[1:]:
                pyramid = model.backbone(model.preprocess_image(batch).tensor)
                model.head([pyramid[level] for level in model.head_in_features])
            loss = loss + paper_domain_loss(model.discriminator, c3_maps)
            c3_maps.clear()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            assert loss.isfinite()
            tick()
    report()


def predict() -> None:
    config.INPUT.MIN_SIZE_TEST, config.INPUT.MAX_SIZE_TEST = job["size"]
    config.MODEL.RETINANET.SCORE_THRESH_TEST = job["threshold"]
    for _ in repetitions():
        tick()
        predictor, found = DefaultPredictor(config), []
        tamed(predictor.model)
        for number, file in enumerate(sorted(Path(job["images"]).iterdir())):
            instances = predictor(read_image(str(file), "BGR"))["instances"]
            found += instances_to_coco_json(instances.to("cpu"), number)
        with tempfile.TemporaryFile("w") as out:
            json.dump(found, out)
    tick()
    report(detections=len(found))


globals()[job["work"]]()
