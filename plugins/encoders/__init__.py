"""Encoders of whole images."""

from dafw.plugin import EncoderSpec, hookimpl

from .specs import BagOfWordsSpec, FisherVectorSpec, PretrainedNetworkSpec


@hookimpl
def dafw_encoders() -> list[type[EncoderSpec]]:
    return [BagOfWordsSpec, FisherVectorSpec, PretrainedNetworkSpec]
