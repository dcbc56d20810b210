"""The Fourier transform, and the ways back from complex numbers."""

from ferrule.formats.lowering import linear, movement
from ferrule.formats.tflite.operation import Complex, Operation, operator
from ferrule.graph import Tensor


@operator("RFFT2D")
def rfft2d(op: Operation, x: Tensor, lengths: Tensor) -> Complex:
    height, width = op.sizes(lengths)
    x = movement.pad(op, x, {x.rank - 2: (0, height - x.shape[-2]), x.rank - 1: (0, width - x.shape[-1])})
    parts = linear.fourier(op, x, None, width // 2 + 1)
    if height == 1:
        return Complex(*parts)
    real, imaginary = (op.move_axis(part, -1, -2) for part in parts)
    return Complex(*(op.move_axis(part, -1, -2) for part in linear.fourier(op, real, imaginary, height)))


@operator("REAL", takes="any")
def real_part(op: Operation, z: Complex) -> Tensor:
    return z.real


@operator("IMAG", takes="any")
def imaginary_part(op: Operation, z: Complex) -> Tensor:
    return z.imaginary


@operator("COMPLEX_ABS", takes="any")
def complex_abs(op: Operation, z: Complex) -> Tensor:
    return op.apply("sqrt", op.plus(op.times(z.real, z.real), op.times(z.imaginary, z.imaginary)))
