"""External data is read from the model's folder and from Hugging Face's cache, and from nowhere else."""

import numpy as np
import onnx
import pytest

from ferrule import ModelError, Session, load
from onnx_models import model, node

X = {"x": np.ones(2, np.float32)}
WEIGHTS = np.float32([9, 3, 4]).tobytes()


def save(path, location="weights", offset=4, length=8):
    exported = model([node("Mul", ["x", "w"], ["y"])], X, constants={"w": X["x"]})
    [tensor] = exported.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": offset, "length": length}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(exported.SerializeToString())
    return path


def test_a_cache_of_links(tmp_path):
    save(tmp_path / "blobs/1")
    (tmp_path / "blobs/2").write_bytes(WEIGHTS)
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot/weights").symlink_to("../blobs/2")
    assert Session(tmp_path / "snapshot/model.onnx", backends=["reference"]).run(X)["y"].tolist() == [3, 4]


@pytest.mark.parametrize("location", ["../other", "{root}/other", "link", "folder/other"])
def test_files_elsewhere_are_refused(tmp_path, location):
    (tmp_path / "other").write_bytes(WEIGHTS)
    path = save(tmp_path / "model/model.onnx", location.format(root=tmp_path))
    (tmp_path / "model/link").symlink_to("../other")
    (tmp_path / "model/folder").symlink_to("..")
    with pytest.raises(ModelError, match="outside the model's folder"):
        load(path)


@pytest.mark.parametrize(("offset", "length"), [(8, 8), (-4, 8), (0, -1), (0, 2**60)])
def test_a_range_outside_the_file_is_refused(tmp_path, offset, length):
    (tmp_path / "weights").write_bytes(WEIGHTS)
    with pytest.raises(ModelError, match="does not hold"):
        load(save(tmp_path / "model.onnx", "weights", offset, length))
