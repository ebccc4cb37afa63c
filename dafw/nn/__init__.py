"""What a plugin builds: the base classes of each kind of method, and their shared tools."""

from dafw.data.boxes import Boxes
from dafw.data.sets import ImageSet, class_key
from dafw.metrics.agreement import calibrated, merge_views
from dafw.nn.aligner import Aligner, masked_mean, reverse_gradient
from dafw.nn.average import MovingAverage
from dafw.nn.backbone import TOKEN_STRIDE, Backbone
from dafw.nn.batch import Batch, Detections, Encoded, Example, Targets
from dafw.nn.classification import Classifier, Encoder, Projection, Subspace
from dafw.nn.detector import Detector, Pass, once
from dafw.nn.loop import Loop
from dafw.nn.pixels import read_pixels
from dafw.nn.pseudo_labeler import Detect, OnlineLabeler, PseudoLabeler
from dafw.nn.suppression import Suppression, greedy, intersections, suppress, suppress_by_class
from dafw.nn.transform import Transform
from dafw.nn.translator import Translator
from dafw.nn.weights import download_weights, load_weights, read_weights

__all__ = [
    "TOKEN_STRIDE",
    "Aligner",
    "Backbone",
    "Batch",
    "Boxes",
    "Classifier",
    "Detect",
    "Detections",
    "Detector",
    "Encoded",
    "Encoder",
    "Example",
    "ImageSet",
    "Loop",
    "MovingAverage",
    "OnlineLabeler",
    "Pass",
    "Projection",
    "PseudoLabeler",
    "Subspace",
    "Suppression",
    "Targets",
    "Transform",
    "Translator",
    "calibrated",
    "class_key",
    "download_weights",
    "greedy",
    "intersections",
    "load_weights",
    "masked_mean",
    "merge_views",
    "once",
    "read_pixels",
    "read_weights",
    "reverse_gradient",
    "suppress",
    "suppress_by_class",
]
