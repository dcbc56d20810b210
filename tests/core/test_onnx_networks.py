"""Ordinary networks as exporters write them. The reference takes the layers that a backend refuses."""

import pytest

from cases import Case
from core.onnx_networks import NETWORKS, export
from core.onnx_oracle import check


@pytest.mark.parametrize("network", NETWORKS)
def test_against_onnxruntime(backend, network):
    exported, runs = export(Case(), network)
    kinds = check(exported, *runs, backends=[backend, "reference"])
    assert not {"ReadSizes", "WriteSizes"} & set(kinds), "arithmetic on sizes must need no layers"
