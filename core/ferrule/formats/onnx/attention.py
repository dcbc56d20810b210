"""The attention operators of onnxruntime's optimised encoders."""

import math
from collections.abc import Sequence
from typing import Any

from ferrule.errors import UnsupportedError
from ferrule.formats.lowering import linear, movement
from ferrule.formats.onnx.microsoft import dynamic_product
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Dim, Tensor, dims, layers


def _heads(node: Node, x: Tensor, count: int) -> Tensor:
    """From [batch, tokens, features] to [batch, heads, tokens, features of a head]."""
    batch, tokens, features = x.shape
    return node.transpose(node.reshape(x, (batch, tokens, count, features // count)), (0, 2, 1, 3))


def _hidden_keys(node: Node, mask: Tensor, batch: Dim, keys: Dim) -> Tensor:
    """1 for each key that is masked, shaped to broadcast against the scores. A mask of one axis holds lengths."""
    if mask.rank == 1:
        node.require(lambda a, b: a == b, (mask.shape[0], batch), "it has {} lengths for {} sequences")
        return node.compare(node.iota(keys, dtype=mask.dtype), "greater_equal", node.reshape(mask, (batch, 1, 1, 1)))
    if mask.rank > 3:
        raise UnsupportedError("a mask of four axes is not supported")
    return node.compare(node.reshape(mask, (mask.shape[0], *[1] * (4 - mask.rank), *mask.shape[1:])), "less_equal", 0)


def _attend(
    node: Node,
    parts: Sequence[Tensor],
    mask: Tensor | None,
    bias: Tensor | None,
    *,
    num_heads: int,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    unidirectional: int = 0,
) -> Tensor:
    query, key, value = (_heads(node, part, num_heads) for part in parts)
    (batch, _, tokens, _), keys = query.shape, key.shape[2]
    scale = scale or dims.fixed(query.shape[3:])[0] ** -0.5
    scores = node.times(linear.mat_mul(node, query, node.move_axis(key, 2, 3)), scale)
    if mask:
        scores = node.plus(
            scores, node.times(node.cast(_hidden_keys(node, mask, batch, keys), scores.dtype), mask_filter_value)
        )
    scores = node.plus(scores, bias) if bias else scores
    if unidirectional:
        node.require(lambda a, b: a == b, (tokens, keys), "causal attention has {} queries but {} keys")
        scores = node.select(node.compare(node.iota(keys), "greater", node.iota(tokens, 0, 2)), -math.inf, scores)
    y = node.transpose(linear.mat_mul(node, node.add(layers.Softmax(3), scores), value), (0, 2, 1, 3))
    return node.reshape(y, (batch, tokens, parts[2].shape[2]))


def _refuse_decoding(*features: object) -> None:
    if any(features):
        raise UnsupportedError("past keys and values, and rotary embeddings, are not supported")


@operator("com.microsoft.Attention")
def attention(
    node: Node,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    past_length: Tensor | None = None,
    *,
    qkv_hidden_sizes: Sequence[int] = (),
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    **attributes: Any,
) -> Tensor:
    _refuse_decoding(past, past_length, do_rotary)
    projected = linear.dense(node, x, node.transpose(weights, (1, 0)), bias)
    parts = movement.split(node, projected, 2, qkv_hidden_sizes or [projected.shape[2] // 3] * 3)
    return _attend(node, parts, mask, score_bias, **attributes)


@operator("com.microsoft.QAttention")
def quantised_attention(
    node: Node,
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    *,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    **attributes: Any,
) -> Tensor:
    _refuse_decoding(past, do_rotary)
    projected = dynamic_product(node, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _attend(node, movement.split_evenly(node, projected, 2, 3), mask, None, **attributes)


@operator("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    node: Node,
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    score_bias: Tensor | None = None,
    *past: Tensor | None,
    **attributes: Any,
) -> Tensor:
    _refuse_decoding(*past)
    parts = [part for part in (query, key, value) if part and part.rank == 3]
    if len(parts) < 3:
        raise UnsupportedError("the query, key and value must be separate, with three axes each")
    if bias:
        parts = list(map(node.plus, parts, movement.split(node, bias, 0, [part.shape[2] for part in parts])))
    return _attend(node, parts, mask, score_bias, **attributes)
