"""The TFLite importer."""

from ferrule.formats.tflite import (  # noqa: F401 (they register operators)
    control,
    detection,
    elementwise,
    images,
    indexing,
    movement,
    recurrent,
    reduction,
    shapes,
    spectra,
    weighted,
)
from ferrule.formats.tflite.file import parse
from ferrule.formats.tflite.importer import import_model

__all__ = ["import_model", "parse"]
