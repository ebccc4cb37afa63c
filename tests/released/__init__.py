"""Files that dafw 0.2.0 wrote, and what it detected with its models.

A large model is stored as its header alone, and `fill` makes up its weights.
"""

import json
import math
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

FOLDER = Path(__file__).parent


def fill(header, file):
    """Writes the model that `header` describes, with tensors that depend on their names only."""
    described = json.loads(header.read_text())
    tensors = {name: _tensor(name, *kind) for name, kind in described["tensors"].items()}
    save_file(tensors, file, described["metadata"])
    return file


def _tensor(name, dtype, shape):
    # RandomState, as its stream is the same in every release of numpy.
    noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return (noise * math.sqrt(3 / math.prod(shape[1:]))).astype(dtype)
    return np.asarray(noise / 10 + (not name.endswith(("bias", "mean"))), dtype)
