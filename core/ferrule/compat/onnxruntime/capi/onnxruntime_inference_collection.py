"""What onnxruntime defines in Python."""

from ferrule.compat.onnxruntime.io_binding import IOBinding
from ferrule.compat.onnxruntime.session import InferenceSession
from ferrule.compat.onnxruntime.values import OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
