"""Comparison with onnxruntime."""

import os

from cases import assert_all_match
from ferrule import Session

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def onnxruntime_of(model):
    """A function from feeds to outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in model.graph.output]
    return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


def check(model, *runs, backends=("reference",), **limits):
    """Run one Session on each set of feeds, compare with onnxruntime, and give the kinds of its layers."""
    session, expected = Session(model.SerializeToString(), backends=backends), onnxruntime_of(model)
    for feeds in runs:
        assert_all_match(session.run(feeds), expected(feeds), **limits)
    return [placement.kind for placement in session.placement]
