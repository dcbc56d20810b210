"""What onnxruntime defines in its extension module."""

from ferrule.compat.onnxruntime.environment import *  # noqa: F403
from ferrule.compat.onnxruntime.errors import *  # noqa: F403
from ferrule.compat.onnxruntime.metadata import *  # noqa: F403
from ferrule.compat.onnxruntime.options import *  # noqa: F403
