"""Ferrule, under the name of onnxruntime."""

import pkgutil
import sys

from ferrule.compat.onnxruntime import *  # noqa: F403
from ferrule.compat.onnxruntime import __version__ as __version__
from ferrule.compat.onnxruntime import capi

# Where onnxruntime is installed, its tools, such as onnxruntime.quantization, can still be imported.
__path__ = pkgutil.extend_path(__path__, __name__)  # noqa: F405

for _module in (capi, capi._pybind_state, capi.onnxruntime_inference_collection, capi.onnxruntime_pybind11_state):
    sys.modules[_module.__name__.removeprefix("ferrule.compat.")] = _module
