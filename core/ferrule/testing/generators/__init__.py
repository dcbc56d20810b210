"""The kit's own generators. A new one is a function under `@generator(...)` in one of these modules."""

from ferrule.testing.generators import (  # noqa: F401 (they register)
    convolution,
    element_types,
    elementwise,
    indexing,
    movement,
    networks,
    non_finite,
    pooling,
    rarer,
    reduction,
    resize,
    transpose_convolution,
)
