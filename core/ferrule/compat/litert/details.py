"""The parts of LiteRT's details dictionaries that come straight from the file."""

from typing import Any

import numpy as np
import tflite

from ferrule.formats.tflite.sparse import _indices


def stored_details(tensor: tflite.Tensor) -> dict[str, Any]:
    entry = tensor.Quantization()
    quantised = bool(entry and entry.ScaleLength() and entry.ZeroPointLength())
    scales = np.array(entry.ScaleAsNumpy() if quantised else [], np.float32)
    zero_points = np.array(entry.ZeroPointAsNumpy() if quantised else [], np.int32)
    return {
        "quantization": (scales.item(), zero_points.item(0)) if scales.size == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": scales,
            "zero_points": np.resize(zero_points, scales.shape),
            "quantized_dimension": entry.QuantizedDimension() if quantised else 0,
            "block_size": 0,
        },
        "sparsity_parameters": _sparsity(tensor.Sparsity()) if tensor.Sparsity() else {},
    }


def _sparsity(entry: tflite.SparsityParameters) -> dict[str, Any]:
    blocks = {"block_map": entry.BlockMapAsNumpy().copy()} if entry.BlockMapLength() else {}
    levels = [_level(entry.DimMetadata(level)) for level in range(entry.DimMetadataLength())]
    return {"traversal_order": entry.TraversalOrderAsNumpy().copy(), **blocks, "dim_metadata": levels}


def _level(level: tflite.DimensionMetadata) -> dict[str, Any]:
    if level.Format() == tflite.DimensionType.DENSE:
        return {"format": level.Format(), "dense_size": level.DenseSize()}
    return {
        "format": level.Format(),
        "array_segments": _indices(level.ArraySegmentsType(), level.ArraySegments()).astype(np.int32),
        "array_indices": _indices(level.ArrayIndicesType(), level.ArrayIndices()).astype(np.int32),
    }
