"""Each layer in plain numpy: the oracle for other backends, and the way constants are folded."""

from ferrule.reference import convolution, elementwise, fused, indexing, movement, pooling, random, reduction  # noqa: F401 (they register)
from ferrule.reference.dispatch import Operand, evaluate, implements, is_implemented

__all__ = ["Operand", "evaluate", "implements", "is_implemented"]
