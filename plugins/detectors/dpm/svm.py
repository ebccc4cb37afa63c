"""One component's SVM, once its examples' placements are fixed.

minimise ½‖w‖² + ½·10‖deformation weights‖² + C Σ max(0, 1 − y·f(x)), with quadratic costs ≥ 0.001
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from torch import Tensor

DEFORMATION_PENALTY = 10
MIN_QUADRATIC_COST = 0.001
BIAS_FEATURE = 10
# The hinge is rounded off over this width, so that a quasi-Newton method converges.
ROUNDING = 0.02


class Solution(NamedTuple):
    cells: Tensor
    deformations: Tensor
    bias: float
    scores: Tensor  # of the examples


def solve(cells: Tensor, deformations: Tensor, signs: Tensor, c: float) -> Solution:
    """`cells` [N, D] and `deformations` [N, 4 · parts] are features, and `signs` [N] are ±1."""
    # w lies in the span of the examples, so it is sought there: N unknowns in place of D.
    centred = cells - (centre := cells.mean(0))
    gram = (centred @ centred.T).double()
    basis = torch.linalg.cholesky(gram + 1e-2 * torch.eye(len(gram), device=gram.device))
    scale = DEFORMATION_PENALTY**-0.5
    bias_column = basis.new_full((len(basis), 1), BIAS_FEATURE)
    design = torch.cat([basis, deformations * scale, bias_column], dim=1)
    signed = (design * signs[:, None]).cpu().numpy()

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shortfall = 1 - signed @ weights
        slope = (shortfall / ROUNDING).clip(0, 1)
        hinge = (slope * (shortfall - slope * ROUNDING / 2)).sum()
        penalised = np.append(weights[:-1], 0)
        return penalised @ penalised / (2 * c) + hinge, penalised / c - slope @ signed

    quadratic_then_linear = [MIN_QUADRATIC_COST / scale, -np.inf] * (deformations.shape[1] // 2)
    lowest = np.array([*[-np.inf] * len(basis), *quadratic_then_linear, -np.inf])
    found = minimize(
        objective,
        lowest.clip(min=0),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lowest, np.inf),
        options={"ftol": 1e-6, "maxiter": 200},
    )
    weights = design.new_tensor(found.x)
    mixture = torch.linalg.solve_triangular(basis.T, weights[: len(basis), None], upper=True)
    on_cells = mixture[:, 0].float() @ centred
    bias = float(weights[-1] * BIAS_FEATURE - on_cells @ centre)
    return Solution(
        on_cells, weights[len(basis) : -1].float() * scale, bias, (design @ weights).float()
    )
