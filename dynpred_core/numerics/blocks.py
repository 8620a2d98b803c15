"""Named blocks of a flat parameter vector."""

import math
from collections.abc import Mapping

import numpy as np

from dynpred_core.arrays import Floats, Ints


class Blocks:
    """`Blocks(effects=(2, 3), frailty=())` lays a 2 by 3 matrix and then a scalar in a vector.

    Leading axes (replicates, or patients for scores) pass through `split` and `join`.
    """

    def __init__(self, **shapes: int | tuple[int, ...]) -> None:
        self.shapes = {
            name: shape if isinstance(shape, tuple) else (shape,) for name, shape in shapes.items()
        }
        self.slices: dict[str, slice] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.slices[name] = slice(self.size, self.size + math.prod(shape))
            self.size = self.slices[name].stop

    def places(self, name: str) -> Ints:
        """Where a block's entries lie in the vector, in the block's own shape."""
        return np.arange(self.size)[self.slices[name]].reshape(self.shapes[name])

    def split(self, vector: Floats) -> dict[str, Floats]:
        return {
            name: vector[..., place].reshape(vector.shape[:-1] + self.shapes[name])
            for name, place in self.slices.items()
        }

    def join(self, parts: Mapping[str, Floats | float], leading: tuple[int, ...] = ()) -> Floats:
        """The vector that holds `parts`; a block that is not given is zero."""
        vector = np.zeros((*leading, self.size))
        blocks = self.split(vector)
        for name, part in parts.items():
            blocks[name][...] = part
        return vector
