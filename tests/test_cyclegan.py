import pytest
import torch

from dafw.nn import Loop
from dafw_plugins.translators.cyclegan import History
from dafw_plugins.translators.specs import CycleGanSpec

TINY = {"width": 4, "blocks": 1, "crop": 24, "history": 3}


def test_the_published_networks_have_their_published_sizes():
    gan = CycleGanSpec(width=64, blocks=9, discriminator_layers=3, skip=False).build()
    sizes = [
        sum(p.numel() for p in net[0].parameters()) for net in (gan.generators, gan.discriminators)
    ]
    assert sizes == [11_378_179, 2_764_737]
    assert gan.discriminators[0](torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)


def test_losses_follow_the_formulas():
    gan = CycleGanSpec(**TINY, skip=False, cycle_weight=10, identity_weight=5).build()
    x, y = torch.randn(2, 2, 3, 24, 24)
    (g, f), (d_y, d_x) = gan.generators, gan.discriminators
    generators = sum(
        ((d(forth(a)) - 1) ** 2).mean()
        + 10 * (back(forth(a)) - a).abs().mean()
        + 5 * (forth(b) - b).abs().mean()
        for forth, back, d, a, b in ((g, f, d_y, x, y), (f, g, d_x, y, x))
    )
    discriminators = sum(
        (((d(real) - 1) ** 2).mean() + (d(fake) ** 2).mean()) / 2
        for d, real, fake in ((d_y, y, g(x)), (d_x, x, f(y)))
    )
    losses, fakes = gan.generator_losses([x, y])
    torch.testing.assert_close(sum(losses.values()), generators, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        sum(gan.discriminator_losses([x, y], fakes).values()), discriminators, atol=1e-4, rtol=1e-4
    )


def test_a_full_history_shows_an_old_image_half_the_time():
    torch.manual_seed(0)
    history = History(50, 1)
    shown = [history.swap(torch.full((1, 3, 1, 1), float(n))).mean().item() for n in range(450)]
    assert shown[:50] == list(range(50))
    assert all(value <= n for n, value in enumerate(shown))
    assert sum(value < n for n, value in enumerate(shown)) == pytest.approx(200, abs=30)


@pytest.mark.parametrize("size", [(3, 5), (30, 45), (47, 21)])
def test_translation_keeps_any_size_and_moves_nothing(size):
    images = torch.rand(1, 3, *size)
    # Before it is fitted the generator is the identity, so any shift would show.
    torch.testing.assert_close(CycleGanSpec(**TINY).build().translate(images), images)


def test_an_interrupted_fit_ends_with_the_same_weights(tmp_path):
    source = list(torch.rand(3, 3, 30, 30))

    def fit(folder, stop_at=None):
        def progress(done, total):
            if done == stop_at:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        gan, loop = CycleGanSpec(**TINY, steps=10).build(), Loop(folder, 0, checkpoint_seconds=0)
        loop.journal.progress = progress
        gan.fit(source, [[image / 2 for image in source]], loop)
        return gan.state_dict()

    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", stop_at=5)
    torch.testing.assert_close(fit(tmp_path / "broken"), fit(tmp_path / "whole"), rtol=0, atol=0)
