import pytest

from cases import FLOATS, LAYOUTS, Case
from ferrule import layers

METHODS = [
    ("nearest", "asymmetric", "floor"),
    ("nearest", "half_pixel", "round_prefer_floor"),
    ("linear", "half_pixel", "floor"),
    ("linear", "asymmetric", "floor"),
    ("linear", "align_corners", "floor"),
]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", METHODS, ids="-".join)
@pytest.mark.parametrize("change", ["double", "one axis", "odd sizes"])
def test_resize(backend, layout, method, change):
    case, images = Case(layout, method, change), layers.OnImages(layout=layout)
    shape = images.in_layout(2, 7, 5, 3) if change == "odd sizes" else case.image(layout, case.pick(1, 3, 17, 37))
    batch, height, width, channels = images.nhwc(shape)
    size = {"double": (2 * height, 2 * width), "one axis": (height, 4 * width), "odd sizes": (3, 13)}[change]
    resize = layers.Resize(images.in_layout(batch, *size, channels), *method)
    case.check(backend, case.add(resize, case.data(shape, case.pick("float32", *FLOATS))))
