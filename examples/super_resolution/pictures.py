"""The photographs that the model is trained and judged on, and the measure of quality.

They ship in scikit-image, which is never imported, so `pip install --no-deps scikit-image` is enough.
"""

from importlib.metadata import distribution

import numpy as np
from PIL import Image

TRAINING = {
    "coffee.png": "Rachel Michetti, CC0",
    "rocket.jpg": "SpaceX, public domain",
    "hubble_deep_field.jpg": "NASA, public domain",
    "coins.png": "Brooklyn Museum, no known copyright restrictions",
    "ihc.png": "Center for Microscopy and Molecular Imaging, no known copyright restrictions",
    "brick.png": "CC0Textures, CC0",
    "grass.png": "linolafett, CC0",
    "gravel.png": "CC0Textures, CC0",
}
HELD_OUT = {
    "astronaut.png": "NASA, public domain",
    "chelsea.png": "Stefan van der Walt, CC0",
    "camera.png": "Lav Varshney, CC0",
}


def photograph(name: str) -> Image.Image:
    return Image.open(str(distribution("scikit-image").locate_file(f"skimage/data/{name}"))).convert("RGB")


def scaled(picture: Image.Image, factor: float) -> Image.Image:
    return picture.resize((round(picture.width * factor), round(picture.height * factor)), Image.Resampling.BICUBIC)


def small_and_true(picture: Image.Image) -> tuple[Image.Image, Image.Image]:
    """The picture at half size, and what a perfect x2 enlargement of that would give."""
    true = picture.crop((0, 0, picture.width // 2 * 2, picture.height // 2 * 2))
    return scaled(true, 0.5), true


def to_planes(picture: Image.Image) -> np.ndarray:
    """The model's input: each colour is one grey picture of a batch, from 0 to 1."""
    return np.stack(picture.split())[:, None].astype(np.float32) / 255


def from_planes(planes: np.ndarray) -> Image.Image:
    return Image.fromarray(np.dstack(list(np.rint(planes[:, 0].clip(0, 1) * 255).astype(np.uint8))))


def psnr(picture: Image.Image, true: Image.Image) -> float:
    """Peak signal-to-noise ratio in dB, over every pixel and colour."""
    return float(-10 * np.log10(np.mean((to_planes(picture) - to_planes(true)) ** 2)))
