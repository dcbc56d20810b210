"""Small ONNX models, made in memory."""

import numpy as np
from onnx import helper, numpy_helper

node = helper.make_node


def model(nodes, inputs, outputs=("y",), constants=None, opset=19, shapes=None):
    """`inputs` are example arrays. `shapes` declares other shapes for some of them, with names for open sizes."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), (shapes or {}).get(name, a.shape))
        for name, a in inputs.items()
    ]
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    graph = helper.make_graph(nodes, "model", declared, list(map(helper.make_empty_tensor_value_info, outputs)), stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
