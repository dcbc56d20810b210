"""The Fourier transform, with a launch for each factor of its length."""

from collections.abc import Iterator, Sequence

from ferrule.graph import layers
from ferrule_cl.arguments import divisor, floats, ints
from ferrule_cl.plans import Address, Operand, Plan, Scratch
from ferrule_cl.workloads.base import FixedKernelWorkload

_USUAL_RADIX = 16


def _factors(length: int) -> Iterator[int]:
    """Each is the largest up to the usual radix or, if there is none, the smallest beyond it."""
    while length > 1:
        usual = max(factor for factor in range(1, _USUAL_RADIX + 1) if length % factor == 0)
        radix = usual if usual > 1 else next(factor for factor in range(2, length + 1) if length % factor == 0)
        yield radix
        length //= radix


class Fourier(FixedKernelWorkload[layers.Fourier]):
    kernel_name = "fourier"

    def launches(self, layer: layers.Fourier, inputs: Sequence[Operand], output: Operand) -> Iterator[Plan]:
        length, items, done = output.shape[-2], output.size // 2, 1
        radices = list(_factors(length)) or [1]
        source: Address = inputs[0]
        for number, radix in enumerate(radices):
            target = output if (len(radices) - number) % 2 else Scratch(8 * items)
            sizes = ints(items, length // radix) + b"".join(map(divisor, (length, done, radix)))
            sense = floats(1, 1 / radix) if layer.inverse else floats(-1, 1)
            yield self._kernel.over_items(items, [source, target, sizes + sense])
            source, done = target, done * radix
