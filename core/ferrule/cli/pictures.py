"""Pictures to tensors, and back."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ferrule import InputError, TensorInfo
from ferrule.graph import Array, Shape

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read(path: str, info: TensorInfo, mean: Sequence[float] | None, std: Sequence[float] | None) -> Array:
    """In the input's layout and size. Floats go from 0 to 1 and integers span their type, unless normalised."""
    axis = _channel_axis(info.shape)
    sides = list(info.shape[-3:])
    count = sides.pop(axis) if axis else 1
    channels, (height, width) = count if isinstance(count, int) else 3, [s if isinstance(s, int) else 0 for s in sides]
    if any(len(values) not in (1, channels) for values in (mean, std) if values) or not all(std or []):
        raise InputError(f"--mean and --std take one number, or one for each of {channels} channels. --std takes no 0.")
    pixels = _pixels(path, _MODES[channels], width, height)
    values = _scaled(np.atleast_3d(pixels), info, mean, std)
    values = np.moveaxis(values, -1, axis) if axis else values[..., 0]
    return values[None] if info.rank == 4 else values


def write(path: Path, array: Array) -> None:
    """Floats from 0 to 1 and 8-bit integers span black to white. Wider integers are taken as grey levels."""
    from PIL import Image

    axis = _channel_axis(array.shape)
    if array.ndim == 4 and len(array) != 1:
        raise InputError(f"{str(path)!r} cannot hold a batch of {len(array)} pictures")
    values = np.moveaxis(array.reshape(array.shape[-3:]), axis, -1) if axis else array[..., None]
    levels = np.nan_to_num(values.astype(np.float32)) * (255 if array.dtype.kind in "fb" else 1)
    pixels = (levels + 128 * (array.dtype == np.int8)).round().clip(0, 255).astype(np.uint8)
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(path)


def is_picture(path: Path) -> bool:
    from PIL import Image

    return Image.registered_extensions().get(path.suffix.lower()) in Image.SAVE


def _channel_axis(shape: Shape) -> int | None:
    """Counted from the end. A plain matrix has none."""
    if len(shape) == 2:
        return None
    if len(shape) in (3, 4):
        for channels, axis in itertools.product((3, 1, 4), (-3, -1)):
            if shape[axis] == channels:
                return axis
        if not isinstance(shape[-3], int):
            return -3
    raise InputError(f"A tensor of shape {list(shape)} is not a picture with 1, 3 or 4 channels")


def _pixels(path: str, mode: str, width: int, height: int) -> Array:
    """A side of 0 stays as it is."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I;16"):  # Converting would clip it.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            return np.asarray(picture.convert(mode).resize((width or picture.width, height or picture.height)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path!r} is not a .npy file, a .npz file or a readable picture: {error}") from None


def _scaled(pixels: Array, info: TensorInfo, mean: Sequence[float] | None, std: Sequence[float] | None) -> Array:
    is_integer = info.dtype.kind in "iu"
    if is_integer and not (mean or std) and (info.dtype.itemsize == 1 or not info.quantisation):
        return (pixels.astype(np.int16) - 128 * (info.dtype == np.int8)).astype(info.dtype)
    real: Array = (pixels / 255 - np.array(mean or 0)) / np.array(std or 1)
    if not is_integer:
        return real
    if not info.quantisation:
        raise InputError(f"An input of {info} takes pixels as they are, with no --mean or --std")
    limits = np.iinfo(info.dtype)
    stored: Array = np.rint(real / info.quantisation.scale) + info.quantisation.zero_point
    return stored.clip(limits.min, limits.max).astype(info.dtype)
