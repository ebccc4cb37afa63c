"""The contracts of encoders, subspace aligners and classifiers."""

import numpy as np
import torch

from dafw.plugin import (
    ClassifierSpec,
    EncoderSpec,
    SubspaceSpec,
)


@torch.no_grad()
def check_encoder(spec: EncoderSpec) -> None:
    images = [torch.rand(3, 70, 90), torch.rand(3, 150, 9), torch.ones(3, 40, 40)]
    encoder, twin = spec.build().eval(), spec.build().eval()
    encoder.fit(images)
    twin.load_state_dict(encoder.state_dict())
    features = encoder.encode(images)
    assert features.ndim == 2 and len(features) == len(images), "there must be a row for each image"
    assert features.isfinite().all(), "features must be finite, also of a blank image"
    alone = twin.encode(images[:1])[0]
    assert torch.allclose(alone, features[0], atol=1e-5), (
        "a row must follow from its image and the state_dict"
    )


def check_subspace(spec: SubspaceSpec) -> None:
    source, labels = _clusters(0)
    target = _clusters(1)[0][:40] + 1
    from_source, from_target = spec.build().fit(source, labels, target)
    mapped = from_source(source), from_target(target)
    assert [len(part) for part in mapped] == [len(source), len(target)], "rows must stay rows"
    assert mapped[0].shape[1] == mapped[1].shape[1], "both must map into one space"
    assert all(np.isfinite(part).all() for part in mapped), "features must be finite"
    assert np.allclose(from_target(target[:1]), mapped[1][:1]), "a row must not depend on others"


def check_classifier(spec: ClassifierSpec) -> None:
    (source, labels), (test, truth) = _clusters(0), _clusters(1)
    target = _clusters(2)[0][: None if spec.reads_target() else 0]
    guesses = spec.build().classify(source, labels, target, test)
    assert (guesses == truth).all(), "classes that lie far apart must be told apart"


def _clusters(seed: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.arange(60) % 3
    return np.random.default_rng(seed).random((60, 120)) + 20 * np.eye(120)[labels], labels
