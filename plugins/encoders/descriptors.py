"""Dense local descriptors. Each gives one or more grids [rows, columns, D] that span the image."""

import math
from collections.abc import Callable

import torch
from kornia.color import rgb_to_grayscale
from kornia.filters import canny
from torch import Tensor
from torch.nn import functional as F

from ..ops.hog import CHANNELS, hog
from .specs import LocalSpec

MIN_CONTRAST = 0.005
#: The radius of each ring of geometric blur, and its number of points.
RINGS = ((0, 1), (4, 8), (8, 8), (16, 10), (32, 12), (50, 12))
#: Edge energies: texture is dropped, and all clear edges count alike, as in a drawing.
FAINT_EDGE, CLEAR_EDGE = 0.01, 0.05
#: Self-similarity works on the image at half size, where this is the usual 40 pixels.
SIMILARITY_RADIUS = 20
PATCH, RADII, ANGLES = 5, 3, 12


def dense_sift(image: Tensor, spec: LocalSpec) -> list[Tensor]:
    """As VLFeat's PHOW: 4×4 bins of 8 orientations, at each size in `cells`."""
    grids, offsets = [], torch.arange(4, device=image.device) - 1.5
    orientations = torch.arange(8, device=image.device)[:, None, None]
    for size in spec.cells:
        dy, dx = torch.gradient(_blur(rgb_to_grayscale(image)[0], size / 6))
        apart = (torch.atan2(dy, dx) * 4 / math.pi - orientations + 4) % 8 - 4
        votes = (1 - apart.abs()).clamp_(min=0) * torch.hypot(dy, dx)  # [8, H, W]
        shares = []
        for side in image.shape[1:]:
            bins = _centres(side, spec.step, image)[:, None] + offsets * size
            distances = (torch.arange(side, device=image.device) - bins[..., None]).abs()
            linear = (1 - distances / size).clamp_(min=0)
            shares.append((linear * (-(offsets[:, None] ** 2) / 4.5).exp()).flatten(0, 1))
        binned = (shares[0] @ votes @ shares[1].T).unflatten(2, (-1, 4)).unflatten(1, (-1, 4))
        raw = binned.permute(1, 3, 2, 4, 0).flatten(2)
        # Blank paper would turn into amplified JPEG noise.
        visible = raw.sum(2, keepdim=True) / (3 * size + 1) ** 2 >= MIN_CONTRAST
        grids.append(F.normalize(F.normalize(raw, dim=2).clamp_(max=0.2), dim=2) * visible)
    return grids


def geometric_blur(image: Tensor, spec: LocalSpec) -> list[Tensor]:
    """Berg and Malik 2001: oriented edges, blurred more the further out they are read."""
    edges = _oriented_edges(rgb_to_grayscale(image)[0])
    y, x = (_centres(side, spec.step, image) for side in image.shape[1:])
    grid, readings = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2), []
    for radius, count in RINGS:
        angles = torch.arange(count, device=image.device) * 2 * math.pi / count
        ring = radius * torch.stack([angles.cos(), angles.sin()], dim=1)
        points = grid.flatten(0, 1)[:, None] + ring
        places = (2 * points + 1) / image.new_tensor(image.shape[:0:-1]) - 1
        blurred = _blur(edges, radius / 2 + 1, stride=2)
        readings.append(F.grid_sample(blurred[None], places[None], align_corners=False)[0])
    raw = torch.cat(readings, dim=2).permute(1, 2, 0).reshape(len(y), len(x), -1)
    return [F.normalize(raw, dim=2, eps=MIN_CONTRAST)]


def self_similarity(image: Tensor, spec: LocalSpec) -> list[Tensor]:
    """Shechtman and Irani 2007: the best likeness to the central patch in each log-polar bin."""
    radius, step = SIMILARITY_RADIUS, -(-spec.step // 2) + 1
    small = F.pad(F.avg_pool2d(image, 2) * 255 - 128, [radius + PATCH // 2] * 4, mode="replicate")
    patches = small.unfold(1, PATCH, 1).unfold(2, PATCH, 1).permute(1, 2, 0, 3, 4).flatten(2)
    energy, span, rows = patches.square().sum(2), 2 * radius + 1, []
    for top in range(0, len(patches) - 2 * radius, step):
        centres = top + radius, slice(radius, -radius, step)
        around = slice(top, top + span)
        band = energy[around].flatten() - 2 * patches[centres] @ patches[around].flatten(0, 1).T
        own = band.view(len(band), span, -1).unfold(2, span, step).diagonal(dim1=0, dim2=2)
        rows.append((own + energy[centres]).permute(2, 0, 1))
    differences = torch.stack(rows)  # [rows, columns, span, span]
    nearby = differences[..., radius - 1 : radius + 2, radius - 1 : radius + 2].amax((2, 3))
    flat = differences.flatten(2)
    least = flat.new_full((*flat.shape[:2], RADII * ANGLES + 1), torch.inf)
    least.scatter_reduce_(2, _log_polar_bins(radius, image.device).expand_as(flat), flat, "amin")
    likeness = (-least[..., :-1] / nearby.clamp(min=spec.noise)[..., None]).exp()
    low, high = likeness.aminmax(dim=2, keepdim=True)
    return [(likeness - low) / (high - low).clamp(min=0.02)]


def hog_blocks(image: Tensor, spec: LocalSpec) -> list[Tensor]:
    """2×2 cells of HOG, at each size in `cells`."""
    return [
        hog(image * 255, size).unfold(0, 2, 1).unfold(1, 2, 1).flatten(2) for size in spec.cells
    ]


def edge_hog(image: Tensor, spec: LocalSpec) -> list[Tensor]:
    """The same on lightly blurred Canny edges."""
    _, edges = canny(image[None], hysteresis=False)
    return hog_blocks(_blur(edges[0], 1), spec)


#: Each descriptor's function and length.
DESCRIPTORS: dict[str, tuple[Callable[[Tensor, LocalSpec], list[Tensor]], int]] = {
    "sift": (dense_sift, 128),
    "gb": (geometric_blur, 4 * sum(count for _, count in RINGS)),
    "ssd": (self_similarity, RADII * ANGLES),
    "hog": (hog_blocks, 4 * CHANNELS),
    "edgehog": (edge_hog, 4 * CHANNELS),
}


def _centres(side: int, step: int, like: Tensor) -> Tensor:
    return torch.arange((side - 1) % step / 2, side, step, device=like.device)


def _blur(planes: Tensor, sigma: float, stride: int = 1) -> Tensor:
    """A Gaussian blur of [..., H, W] as matrix products, which cost the same for any `sigma`."""
    kernels = []
    for side in planes.shape[-2:]:
        pixels = torch.arange(side, device=planes.device)
        distances = (_centres(side, stride, planes)[:, None] - pixels).abs()
        # Cut off, since numbers too small for a float's exponent slow a CPU a hundredfold.
        weights = (-(distances / sigma).square().clamp(max=25) / 2).exp()
        weights *= distances < 4 * sigma + 1
        kernels.append(weights / weights.sum(1, keepdim=True))
    return kernels[0] @ planes @ kernels[1].T


def _oriented_edges(grey: Tensor) -> Tensor:
    """[4, H, W]: the energy of odd and even derivatives, where it peaks across the edge."""
    smooth, channels = _blur(grey, 1.2), []
    for dy, dx in ((0, 1), (1, 1), (1, 0), (1, -1)):
        ahead, behind = _shifted(smooth, dy, dx), _shifted(smooth, -dy, -dx)
        length = math.hypot(dy, dx)
        odd, even = (ahead - behind) / 2 / length, (ahead + behind - 2 * smooth) / length**2
        energy = torch.hypot(odd, even)
        beside = _shifted(energy, dy, dx).maximum(_shifted(energy, -dy, -dx))
        channels.append(energy * (energy >= beside))
    edges = torch.stack(channels)
    strongest = edges * (edges >= 0.85 * edges.amax(0))
    return ((strongest - FAINT_EDGE).clamp(min=0) / CLEAR_EDGE).tanh()


def _shifted(plane: Tensor, dy: int, dx: int) -> Tensor:
    padded = F.pad(plane[None], (1, 1, 1, 1), mode="replicate")[0]
    return padded[1 + dy : 1 + dy + plane.shape[0], 1 + dx : 1 + dx + plane.shape[1]]


def _log_polar_bins(radius: int, device: torch.device) -> Tensor:
    """[span²] the bin of each offset; a last bin takes the centre and the corners."""
    offsets = torch.arange(-radius, radius + 1.0, device=device)
    distance, angle = torch.hypot(offsets[:, None], offsets), torch.atan2(offsets[:, None], offsets)
    ring = torch.bucketize(distance, radius * 2.0 ** torch.arange(1 - RADII, 0, device=device))
    bins = ring * ANGLES + (angle * ANGLES / 2 / math.pi).round().long() % ANGLES
    return bins.masked_fill((distance == 0) | (distance > radius), RADII * ANGLES).flatten()
