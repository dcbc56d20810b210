"""The limits on a model. They lie well above real ones, and turn a damaged file into a quick error."""

from ferrule.errors import UnsupportedError

MOST_RANK = 32
MOST_TENSOR_BYTES = 1 << 40
MOST_WINDOW = 1 << 20  # Pixels along one axis: of a window's span, its dilation, or a pad.
MOST_SIZES = 1 << 16  # Elements of a tensor whose values serve as sizes.
MOST_NESTING = 24  # Of branches, loops, functions and subgraphs.
MOST_OPERATORS = 1_000_000  # With every call written out.
MOST_RETRIES = 2_000  # How often loop bodies are lowered again, because they change a size.
MOST_TAPS = 4_096  # Of a window, or phases of a stride, where each becomes a layer.
MOST_TURNS = 1_000_000  # Of a loop and those within it, unless each turn takes a row of a tensor.


def require_within(amount: int, most: int, what: str) -> None:
    """`what` has a {} for the amount."""
    if amount > most:
        raise UnsupportedError(f"{what.format(f'{amount:,}')}, and Ferrule's limit is {most:,}")
