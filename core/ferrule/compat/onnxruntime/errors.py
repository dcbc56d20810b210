"""The errors of onnxruntime. Each is a FerruleError as well."""

from ferrule.errors import FerruleError


class Fail(FerruleError):
    """A run failed, or a backend did."""


class InvalidArgument(FerruleError):
    """An input or output has the wrong name, type or shape."""


class NoSuchFile(FerruleError):
    """The model's file cannot be read."""


class InvalidProtobuf(FerruleError):
    """The file is not an ONNX model."""


class InvalidGraph(FerruleError):
    """The model is inconsistent."""


class NotImplemented(FerruleError):
    """The model needs something that Ferrule, or the chosen backends, cannot do."""


# Programs name these in `except` clauses. Ferrule never raises them.
class RuntimeException(FerruleError): ...


class EPFail(FerruleError): ...


class EngineError(FerruleError): ...


class NoModel(FerruleError): ...


class ModelLoaded(FerruleError): ...


class NotFound(FerruleError): ...
