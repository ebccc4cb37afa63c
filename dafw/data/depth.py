"""Bringing pixels of more than 8 bits down to 8, by a rule that depends on their values alone."""

import numpy as np

#: Values that spread over more than this share of their type's range need no stretching.
WELL_SPREAD = 0.25
#: How far a small object may widen the range of the rest of the picture, in multiples of it.
REACH = 4
SAMPLED_PIXELS = 2**16


def to_bytes(values: np.ndarray) -> np.ndarray:
    """[H, W] or [H, W, C] numbers of any type, as bytes.

    A sensor's counts or kelvin fill a sliver of their type's range, and that sliver is stretched.
    """
    whites = (1, 255, 65535) if values.dtype.kind == "f" else (65535,)
    values = values.astype(np.float32)
    finite = np.isfinite(values)
    if not finite.any():
        return np.zeros(values.shape, np.uint8)
    least, most = values[finite].min(), values[finite].max()
    values = np.nan_to_num(values, copy=False, nan=least, neginf=least, posinf=most)
    low, high = _window(values, least, most)
    white = next((white for white in whites if least >= -0.01 and most <= 1.01 * white), None)
    if white and (high - low > WELL_SPREAD * white or high == low or _were_bytes(values, white)):
        low, high = 0, white
    return ((values - low) * (255 / (high - low or 1))).round().clip(0, 255).astype(np.uint8)


def _window(values: np.ndarray, least: float, most: float) -> tuple[float, float]:
    """The range of the values, without stuck pixels, and with a limit on glare and blank areas."""
    sample = values.ravel()[:: values.size // SAMPLED_PIXELS | 1]
    ordinary = sample[(sample > least) & (sample < most)]
    if len(ordinary) < len(sample) / 10 or min(values.shape[:2]) < 2:
        return least, most
    low, high = np.percentile(ordinary, (1, 99))
    reach = REACH * (high - low) or np.inf
    # An object covers 2×2 pixels at least, and a stuck pixel or line does not.
    patches = values[1:, 1:], values[1:, :-1], values[:-1, 1:], values[:-1, :-1]
    low = max(np.maximum.reduce(patches).min(), low - reach)
    high = min(np.minimum.reduce(patches).max(), high + reach)
    slack = (high - low) / 8
    near = values[(values >= low - slack) & (values <= high + slack)]
    low, high = min(low, near.min(initial=low)), max(high, near.max(initial=high))
    return (low, high) if high > low else (least, most)


def _were_bytes(values: np.ndarray, white: int) -> bool:
    """Whether it is an 8-bit picture scaled to this `white`, which may be dark on purpose."""
    levels = values * (255 / white)
    return bool(np.abs(levels - levels.round()).max() < 1e-3)
