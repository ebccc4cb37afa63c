"""Readers of data sets."""

from dafw.plugin import FormatSpec, hookimpl

from .cityscapes import Cityscapes
from .coco import Coco
from .photo_art import PhotoArt
from .solo import Solo
from .voc import Voc
from .yolo import Yolo


@hookimpl
def dafw_formats() -> list[type[FormatSpec]]:
    return [Cityscapes, Coco, PhotoArt, Solo, Voc, Yolo]
