"""What a plugin builds: the base classes of each kind of method, and their shared tools."""

from dafw.nn.aligner import Aligner, masked_mean, reverse_gradient
from dafw.nn.batch import Batch, Detections, Encoded, Example, Targets
from dafw.nn.classification import Classifier, Encoder, Projection, Subspace
from dafw.nn.detector import Detector, Pass, once
from dafw.nn.loop import Loop
from dafw.nn.pseudo_labeler import Boxes, OnlineLabeler, PseudoLabeler
from dafw.nn.translator import Translator
from dafw.nn.weights import download_weights, load_weights, read_weights

__all__ = [
    "Aligner",
    "Batch",
    "Boxes",
    "Classifier",
    "Detections",
    "Detector",
    "Encoded",
    "Encoder",
    "Example",
    "Loop",
    "OnlineLabeler",
    "Pass",
    "Projection",
    "PseudoLabeler",
    "Subspace",
    "Targets",
    "Translator",
    "download_weights",
    "load_weights",
    "masked_mean",
    "once",
    "read_weights",
    "reverse_gradient",
]
