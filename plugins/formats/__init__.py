"""Readers of data sets."""

from dafw.plugin import FormatSpec, hookimpl

from .bop import Bop
from .cityscapes import Cityscapes
from .coco import Coco
from .cvat import Cvat
from .kitti import Kitti
from .label_studio import LabelStudio
from .labelme import LabelMe
from .mot import Mot
from .perception import Perception
from .photo_art import PhotoArt
from .replicator import Replicator
from .solo import Solo
from .voc import Voc
from .yolo import NamelessYolo, Yolo


@hookimpl
def dafw_formats() -> list[type[FormatSpec]]:
    return [
        *(Coco, Voc, Yolo, NamelessYolo, Cvat, LabelStudio, LabelMe, Mot, Kitti),
        *(Solo, Perception, Replicator, Bop, Cityscapes, PhotoArt),
    ]
