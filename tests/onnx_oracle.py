"""Comparison with onnxruntime."""

import os

from cases import assert_all_match
from ferrule import Session

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return {output.name: result for output, result in zip(model.graph.output, results, strict=True)}


def check(model, *runs, backends=("reference",), **limits):
    """Run one Session on each set of feeds, compare with onnxruntime, and give the kinds of its layers."""
    session = Session(model.SerializeToString(), backends=backends)
    for feeds in runs:
        assert_all_match(session.run(feeds), run_onnxruntime(model, feeds), **limits)
    return [placement.kind for placement in session.placement]
