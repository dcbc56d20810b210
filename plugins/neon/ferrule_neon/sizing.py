"""Arithmetic for cutting work into blocks."""

FLOAT_BYTES = 4
LONG_BYTES = 8


def divide_up(size: int, unit: int) -> int:
    return -(-size // unit)


def round_up(size: int, unit: int) -> int:
    return divide_up(size, unit) * unit


def even_block(size: int, most: int, unit: int = 1) -> int:
    """A block size of about `most` or less, and a multiple of `unit`, that leaves no short last block."""
    return round_up(divide_up(size, divide_up(size, max(most, unit))), unit)


def shared_block(size: int, most: int, threads: int, unit: int = 1) -> int:
    """Like `even_block`, with as many blocks for each of `threads`."""
    blocks = round_up(divide_up(size, max(most, unit)), threads)
    return round_up(divide_up(size, blocks), unit)
