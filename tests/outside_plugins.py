"""What a researcher might add, on the public API alone. The tests install it as a package."""

from dataclasses import replace
from typing import Literal

import numpy as np
from torchvision.models import convnext

from dafw import nn, plugin


class Steady(nn.PseudoLabeler):
    """Keeps a detection only if the clip's next frame has one there too."""

    def label(self, images, detect):
        found, kept = detect(images), []
        for row in range(len(images)):
            later = np.flatnonzero(
                (images.clips == images.clips[row]) & (images.times > images.times[row])
            )
            if len(later):
                own, following = found.in_image(row), found.in_image(later[0])
                kept.append(own[(own.overlaps(following) > 0.5).any(axis=1)])
        return replace(joined := nn.Boxes.join(kept), crowd=joined.score < 0.2)


class SteadySpec(plugin.PseudoLabelerSpec):
    """Detections that last."""

    type: Literal["steady"] = "steady"

    def build(self):
        return Steady()


class Negative(nn.Transform):
    def forward(self, batches):
        return [batch._replace(images=1 - batch.images) for batch in batches]


class NegativeSpec(plugin.TransformSpec):
    """Photographic negatives."""

    type: Literal["negative"] = "negative"

    def build(self):
        return Negative()


class Next(nn.Backbone):
    widths = 8, 8, 16, 16

    def __init__(self):
        super().__init__()
        after = [*self.widths[1:], None]
        blocks = [convnext.CNBlockConfig(a, b, 1) for a, b in zip(self.widths, after)]
        self.layers = convnext.ConvNeXt(blocks).features

    def maps(self, images):
        x = self.standardised(images)
        return [x := layer(x) for layer in self.layers][1::2]

    def load_pretrained(self, weights):
        nn.load_weights(self, nn.read_weights(weights), weights)


class NextSpec(plugin.BackboneSpec):
    """A small ConvNeXt."""

    type: Literal["small_convnext"] = "small_convnext"

    def taps(self):
        return {f"c{n}": plugin.Tap(width, 2**n) for n, width in enumerate(Next.widths, 2)}

    def build(self):
        return Next()


@plugin.hookimpl
def dafw_pseudo_labelers():
    return [SteadySpec]


@plugin.hookimpl
def dafw_transforms():
    return [NegativeSpec]


@plugin.hookimpl
def dafw_backbones():
    return [NextSpec]
