"""What a plugin builds: the base classes of the four kinds of method, and their shared tools."""

from dafw.nn.aligner import Aligner, masked_mean, reverse_gradient
from dafw.nn.batch import Batch, Detections, Targets
from dafw.nn.detector import Detector, Pass
from dafw.nn.loop import Loop
from dafw.nn.pseudo_labeler import Boxes, PseudoLabeler
from dafw.nn.translator import Translator
from dafw.nn.weights import load_weights, read_weights

__all__ = [
    "Aligner",
    "Batch",
    "Boxes",
    "Detections",
    "Detector",
    "Loop",
    "Pass",
    "PseudoLabeler",
    "Targets",
    "Translator",
    "load_weights",
    "masked_mean",
    "read_weights",
    "reverse_gradient",
]
