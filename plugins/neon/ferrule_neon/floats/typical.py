"""Guesses at the sizes that a model leaves open, for the choices that are made before it runs."""

from collections import defaultdict

from ferrule.errors import InputError
from ferrule.graph import Shape, Sizes, dims

_TYPICAL_SIZE = 512


class _Guesses(Sizes):
    def of(self, dim: dims.Dim) -> int:
        """A guess need not suit the model."""
        try:
            return dim if isinstance(dim, int) else min(max(super().of(dim), 1), _TYPICAL_SIZE**2)
        except InputError:
            return _TYPICAL_SIZE


def typical_sizes(*images: Shape) -> Sizes:
    """Batches are 1."""
    sizes = _Guesses()
    sizes.values = defaultdict(lambda: _TYPICAL_SIZE, dict.fromkeys(dims.symbols_in(shape[0] for shape in images), 1))
    return sizes
