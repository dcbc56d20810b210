"""Turning box predictions into detections."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ferrule.formats.lowering import indexing, movement
from ferrule.formats.tflite.file import custom_options
from ferrule.formats.tflite.operation import CUSTOM_OPERATORS, Operation, operator
from ferrule.graph import Dim, Tensor, dims, layers


def _corners(op: Operation, encodings: Tensor, anchors: Tensor, scales: Sequence[float]) -> Tensor:
    """Encodings and anchors are (y, x, height, width). The result is (top, left, bottom, right)."""
    encodings = op.over(movement.take(op, encodings, {2: (0, 4, 1)}), op.constant(scales, np.float32))
    (shifts, growth), (centres, sizes) = (movement.split_evenly(op, t, -1, 2) for t in (encodings, anchors))
    centres, halves = op.plus(op.times(shifts, sizes), centres), op.times(op.times(op.apply("exp", growth), 0.5), sizes)
    return op.concat([op.minus(centres, halves), op.plus(centres, halves)], 2)


def _suppress(op: Operation, boxes: Tensor, scores: Tensor, limit: Dim, options: Mapping[str, Any]) -> Tensor:
    """[classes, limit] indices for scores of shape [classes, boxes]."""
    passed = op.select(op.compare(scores, "greater_equal", options["nms_score_threshold"]), scores, -math.inf)
    overlap = op.constant(options["nms_iou_threshold"], np.float32)
    return op.without_axes(op.add(layers.NonMaxSuppression(limit), boxes, op.with_axis(passed, 0), overlap), [0])


def _by_best_class(op: Operation, boxes: Tensor, scores: Tensor, options: Mapping[str, Any]) -> list[Tensor]:
    """Boxes compete with their best scores. Gives the winners, then the classes and scores of each."""
    best = op.transpose(op.reduce("max", scores, [1]), (1, 0))
    winners = op.without_axes(_suppress(op, boxes, best, options["max_detections"], options), [0])
    count = dims.minimum(options["max_classes_per_detection"], scores.shape[1])
    values, classes = indexing.top_k(op, indexing.gather(op, scores, winners), count)
    return [winners, classes, values]


def _by_each_class(op: Operation, boxes: Tensor, scores: Tensor, options: Mapping[str, Any]) -> list[Tensor]:
    """Boxes compete within each class, and the best of all classes win."""
    limit, by_class = options.get("detections_per_class", 100), op.transpose(scores, (1, 0))
    picked = _suppress(op, boxes, by_class, limit, options)
    values = op.select(op.compare(picked, "less", 0), -math.inf, indexing.gather_elements(op, by_class, picked, axis=1))
    spare = {0: (0, options["max_detections"])}
    picked, values = (
        movement.pad(op, op.reshape(t, [t.info.size]), spare, op.constant(fill, t.dtype))
        for t, fill in ((picked, -1), (values, -math.inf))
    )
    values, places = indexing.top_k(op, values, options["max_detections"])
    return [indexing.gather(op, picked, places), op.with_axis(op.over(places, limit), 1), op.with_axis(values, 1)]


@operator("TFLite_Detection_PostProcess", table=CUSTOM_OPERATORS)
def detection_post_process(
    op: Operation, encodings: Tensor, predictions: Tensor, anchors: Tensor, *, options: bytes
) -> list[Tensor]:
    """Boxes, classes, scores and their number, for one image. Places beyond that number hold zeros."""
    settings = custom_options(options)
    boxes = _corners(op, encodings, anchors, [settings[f"{name}_scale"] for name in "yxhw"])
    classes, most = settings["num_classes"], settings["max_detections"] * settings["max_classes_per_detection"]
    scores = movement.take(op, op.without_axes(predictions, [0]), {1: (predictions.shape[2] - classes, classes, 1)})
    regular = settings.get("use_regular_nms")
    winners, labels, values = (_by_each_class if regular else _by_best_class)(op, boxes, scores, settings)
    found = op.reshape(op.compare(winners, "greater_equal", 0), (winners.shape[0], 1, 1))

    def listed(rows: Tensor) -> Tensor:
        """From [winners, classes of each, values] to [1, places, values]."""
        rows = op.broadcast(op.select(found, op.cast(rows, np.float32), 0), (*labels.shape, 1))
        rows = rows if regular else movement.pad(op, rows, {1: (0, most // winners.shape[0] - labels.shape[1])})
        flat = op.reshape(rows, (1, rows.shape[0] * rows.shape[1], rows.shape[2]))
        return movement.pad(op, flat, {1: (0, most - flat.shape[1])})

    corners = op.with_axis(indexing.gather(op, op.without_axes(boxes, [0]), winners), 1)
    columns = [op.without_axes(listed(op.with_axis(column, 2)), [2]) for column in (labels, values)]
    return [listed(corners), *columns, op.reshape(op.reduce("sum", op.cast(found, np.float32), [0]), [1])]


@operator("NON_MAX_SUPPRESSION_V4")
def non_max_suppression(
    op: Operation, boxes: Tensor, scores: Tensor, limit: Tensor, overlap: Tensor, threshold: Tensor
) -> list[Tensor]:
    passed = op.reshape(op.select(op.compare(scores, "greater", threshold), scores, -math.inf), (1, 1, *scores.shape))
    [count] = op.sizes(limit)
    picked = op.reshape(op.add(layers.NonMaxSuppression(count), op.with_axis(boxes, 0), passed, overlap), [count])
    found = op.cast(op.compare(picked, "greater_equal", 0), np.int32)
    return [op.larger(picked, 0), op.reshape(op.reduce("sum", found, [0]), [])]
