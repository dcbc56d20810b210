"""Movement layers as strided copies, against the reference."""

import numpy as np
import pytest

from cases import LAYOUTS, Case
from ferrule import layers, reference
from ferrule.plugin.regions import broadcast_strides, coalesce, regions


def places(offset, shape, strides):
    return offset + np.tensordot(strides, np.indices(shape), 1).astype(np.int64).ravel()


def transpose(case, shape):
    return layers.Transpose(case.random.sample(range(4), 4)), [shape]


def broadcast(case, shape):
    return layers.Broadcast(shape), [[case.pick(1, size) for size in shape[case.between(0, 4) :]]]


def slice_(case, shape):
    ranges = [range(size)[case.between(0, size - 1) :: case.pick(1, 2, -1, -2)] for size in shape]
    return layers.Slice(*zip(*((r.start, len(r), r.step) for r in ranges), strict=True)), [shape]


def concat(case, shape):
    axis = case.between(0, 3)
    return layers.Concat(axis), [[*shape[:axis], case.between(0, 3), *shape[axis + 1 :]] for _ in range(3)]


def pad(case, shape):
    mode = case.pick("constant", "reflect", "edge", "wrap")
    return layers.Pad([case.pick((0, 0), case.pair(0, 6)) for _ in shape], mode), [shape, *[[]] * (mode == "constant")]


def depth_to_space(case, shape):
    layer = layers.DepthToSpace(case.between(1, 3), case.pick("DCR", "CRD"), layout=case.pick(*LAYOUTS))
    return layer, [layer.in_layout(*shape[:3], shape[3] * layer.block_size**2)]


def interleave(case, shape):
    strides = case.pair(1, 3)
    offset = [case.between(0, stride - 1) for stride in strides]
    size = [case.between(1, n * stride - crop) for n, stride, crop in zip(shape[1:3], strides, offset, strict=True)]
    phases = strides[0] * strides[1]
    return layers.Interleave(strides, offset, size), case.pick([shape] * phases, [[*shape[:3], shape[3] * phases]])


@pytest.mark.parametrize("make", [transpose, broadcast, slice_, concat, pad, depth_to_space, interleave])
@pytest.mark.parametrize("seed", range(20))
def test_regions_write_each_element_once_and_rightly(make, seed):
    case = Case(make.__name__, seed)
    layer, shapes = make(case, [case.between(1, 4) for _ in range(4)])
    tensors, arrays = [case.data(shape) for shape in shapes], list(case.feeds().values())
    output = case.add(layer, *tensors).info
    got, writes = np.zeros(output.size, np.float32), np.zeros(output.size)
    for region in regions(layer, [array.shape for array in arrays], output.shape):
        source = places(region.source_offset, region.shape, region.source_strides)
        target = places(region.target_offset, region.shape, region.target_strides)
        assert min(source.min(), target.min()) >= 0
        got[target] = arrays[region.source].ravel()[source]
        np.add.at(writes, target, 1)
    assert (writes == 1).all()
    np.testing.assert_array_equal(got, reference.evaluate(layer, output, arrays, [t.info for t in tensors]).ravel())


def test_axes_merge_only_where_every_tensor_allows():
    assert coalesce((2, 1, 3, 4), (12, 99, 4, 1), (12, 0, 4, 1)) == ((24,), [(1,), (1,)])
    assert broadcast_strides((2, 3, 4, 5), (2, 3, 4, 5), (3, 1, 1)) == ((2, 3, 20), [(60, 20, 1), (0, 1, 0)])
    assert broadcast_strides((), (), ())[0] == (1,)
