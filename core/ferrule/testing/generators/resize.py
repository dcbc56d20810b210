"""Resizing."""

from typing import Any

from ferrule.graph import layers
from ferrule.graph.layers.image import Layout
from ferrule.testing.case import FLOATS, LAYOUTS, Case
from ferrule.testing.recipes import Outputs, generator

METHODS = [
    ("nearest", "asymmetric", "floor"),
    ("nearest", "half_pixel", "round_prefer_floor"),
    ("linear", "half_pixel", "floor"),
    ("linear", "asymmetric", "floor"),
    ("linear", "align_corners", "floor"),
]


@generator(layout=LAYOUTS, method=METHODS, change=["double", "one axis", "odd sizes"])
def resize(case: Case, layout: Layout, method: Any, change: str) -> Outputs:
    images = layers.OnImages(layout=layout)
    shape = images.in_layout(2, 7, 5, 3) if change == "odd sizes" else case.image(layout, case.pick(1, 3, 17, 37))
    batch, height, width, channels = images.nhwc(shape)
    size = {"double": (2 * height, 2 * width), "one axis": (height, 4 * width), "odd sizes": (3, 13)}[change]
    resize = layers.Resize(images.in_layout(batch, *size, channels), *method)
    return case.add(resize, case.data(shape, case.pick("float32", *FLOATS)))
