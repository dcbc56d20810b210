"""An ONNX model that takes whatever onnxruntime would take."""

import copy
import os
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ferrule.compat.onnxruntime import errors, metadata
from ferrule.compat.onnxruntime.options import RunOptions, SessionOptions
from ferrule.compat.onnxruntime.trace import write_trace
from ferrule.compat.settings import open_session
from ferrule.errors import BackendError, InputError, ModelError, UnsupportedError, suggestion
from ferrule.formats import onnx as importer
from ferrule.formats.onnx.protos import element_type
from ferrule.graph import Array
from ferrule.runtime.loading import extensions
from ferrule.runtime.session import Session

_FIRST_OVERRIDABLE_IR = 4  # Older files list every initializer as an input.
_SESSIONS_KEPT = 8

_Shapes = frozenset[tuple[str, tuple[int | None, ...]]]


class Model:
    """A Session needs to know the rank of every tensor, but onnxruntime leaves some open until a run.

    An initializer may be fed, an input declared without sizes may have any rank, and a Squeeze may remove whichever
    sizes are 1. So runs may call for further Sessions. Nearly every model needs just one.
    """

    def __init__(self, source: str | bytes | os.PathLike[str], options: SessionOptions) -> None:
        self._source = source if isinstance(source, bytes) else Path(source).absolute()
        self._options = copy.deepcopy(options)
        self._sessions: dict[_Shapes, Session] = {}  # The most recently used comes last.
        self._refusals: dict[_Shapes, str] = {}
        self._opening: dict[int, threading.Lock] = {}  # By process, since a fork may copy a lock that is held.
        self._latest: Session | None = None
        self._profiling = options.enable_profiling
        self._last_feed: dict[str, Array] | None = None
        proto = self._read()
        self._unused: onnx.ModelProto | None = proto  # The first Session takes it. Later ones read the file again.
        self._describe(proto)
        required = [value for value in proto.graph.input if value.name in self._required]
        if all(value.type.tensor_type.HasField("shape") for value in required):
            single = {x.name: [None if axis else 1 for axis in range(len(x.shape))] for x in self.inputs}
            self._latest = self._session_for(single)
            if not self._refusals:
                self._refine_outputs(self._latest)
        if options.optimized_model_filepath:  # Programs load it later. Ferrule optimises as it loads, so it is a copy.
            Path(options.optimized_model_filepath).write_bytes(proto.SerializeToString())

    def run(
        self,
        names: Collection[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        supplied: Mapping[str, Array] | None = None,
    ) -> list[Array]:
        if options is not None and options.terminate:
            raise errors.Fail("Exiting due to terminate flag being set to true.")
        results = None
        if self._latest and not self._profiling:
            try:
                results = self._latest.run(feed, supplied)
            except InputError:
                pass  # The feed needs converting or another Session, or else a diagnosis.
            except BackendError as error:
                raise errors.Fail(str(error)) from error
        if results is None:
            results = self._run_checked(feed, supplied)
        try:
            return [results[name] for name in names or self._output_names]
        except KeyError as error:
            raise errors.InvalidArgument(
                f"Invalid output name: {error}.{suggestion(error.args[0], results)} The outputs are {list(results)}."
            ) from None

    def require_inputs(self, feed: Mapping[str, Any]) -> None:
        if missing := [name for name in self._required if name not in feed]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(feed)}).")

    def end_profiling(self) -> str:
        if not self._profiling:
            return ""
        feed, self._last_feed, self._profiling = self._last_feed, None, False
        profile = None
        if feed is not None:
            profile = self._session_for({name: x.shape for name, x in feed.items()}).profile(feed, runs=1)
        return write_trace(profile, self._options.profile_file_prefix)

    def _run_checked(self, feed: Mapping[str, Any], supplied: Mapping[str, Array] | None) -> dict[str, Array]:
        self.require_inputs(feed)
        given = {name: value for name, value in feed.items() if value is not None or name in self._required}
        arrays = {name: self._checked(name, value) for name, value in given.items()}
        session = self._latest = self._session_for({name: array.shape for name, array in arrays.items()})
        if self._profiling:
            self._last_feed = {name: array.copy() for name, array in arrays.items()}
        try:
            return session.run(arrays, supplied)
        except (InputError, BackendError) as error:
            raise errors.Fail(str(error)) from error

    def _checked(self, name: str, value: Any) -> Array:
        if name not in self.input_types:
            known = list(self.input_types)
            raise errors.InvalidArgument(f"Invalid input name: {name!r}.{suggestion(name, known)} There are {known}.")
        dtype, shape = self.input_types[name], self._shapes[name]
        try:
            array = np.asarray(value, dtype if isinstance(value, list) else None)
        except (TypeError, ValueError, OverflowError) as error:
            raise errors.InvalidArgument(f"Input {name!r} must be an array of {dtype}: {error}") from None
        if not np.can_cast(array.dtype, dtype, "equiv"):
            raise errors.InvalidArgument(f"Unexpected input data type for {name!r}: {array.dtype}, not {dtype}")
        if shape and array.ndim != len(shape):
            raise errors.InvalidArgument(f"Invalid rank for input: {name} Got: {list(array.shape)} Expected: {shape}")
        if any(isinstance(wanted, int) and wanted != size for wanted, size in zip(shape, array.shape, strict=False)):
            raise errors.InvalidArgument(
                f"Got invalid dimensions for input: {name} Got: {list(array.shape)} Expected: {shape}"
            )
        return array

    def _read(self) -> onnx.ModelProto:
        """The file, with the changes that the options ask for."""
        try:
            data = self._source if isinstance(self._source, bytes) else self._source.read_bytes()
        except (OSError, ValueError) as error:
            raise errors.NoSuchFile(f"Cannot read {self._name}: {getattr(error, 'strerror', error)}") from None
        proto = importer.parse(data)
        if proto is None:
            raise errors.InvalidProtobuf(f"Cannot load {self._name}: it is not an ONNX model, or is damaged")
        for value in proto.graph.input:
            for dim in value.type.tensor_type.shape.dim:
                size = self._options._sizes_by_denotation.get(dim.denotation.lower())
                if (size := self._options._sizes_by_name.get(dim.dim_param, size)) is not None:
                    dim.dim_value = size
        for tensor in proto.graph.initializer:
            if tensor.name in self._options._initializers:
                array = np.asarray(self._options._initializers[tensor.name])
                tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
        return proto

    @property
    def _name(self) -> str:
        return "the model's bytes" if isinstance(self._source, bytes) else repr(str(self._source))

    def _describe(self, proto: onnx.ModelProto) -> None:
        stored = {tensor.name for tensor in proto.graph.initializer}
        fed = [x for x in proto.graph.input if x.name not in stored or proto.ir_version >= _FIRST_OVERRIDABLE_IR]
        with _loading():
            self.input_types = {value.name: element_type(value.type.tensor_type.elem_type) for value in fed}
        arguments = [metadata.declared_argument(value) for value in fed]
        self.inputs = [entry for entry in arguments if entry.name not in stored]
        self.overridable = [entry for entry in arguments if entry.name in stored]
        self.outputs = [metadata.declared_argument(value) for value in proto.graph.output]
        self.metadata = metadata.model_metadata(proto)
        self._shapes = {entry.name: entry.shape for entry in arguments}
        self._required = [entry.name for entry in self.inputs]
        self._output_names = [entry.name for entry in self.outputs]

    def _refine_outputs(self, session: Session) -> None:
        sizes = {size for entry in self.inputs for size in entry.shape} - {"?"}  # How unnamed sizes print.
        self.outputs = [metadata.inferred_argument(x, session.outputs[x.name], sizes) for x in self.outputs]

    def _session_for(self, shapes: Mapping[str, Sequence[int | None]]) -> Session:
        """The Session with the fewest fixed sizes: none, else those that are 1, else all."""
        attempts = [
            frozenset((name, tuple(size if fixed(size) else None for size in shape)) for name, shape in shapes.items())
            for fixed in (lambda size: False, lambda size: size == 1, lambda size: True)
        ]
        with self._opening.setdefault(os.getpid(), threading.Lock()), _loading():
            for attempt in attempts:
                if attempt not in self._refusals:
                    try:
                        return self._open(attempt)
                    except UnsupportedError as error:
                        self._refusals[attempt] = str(error)
            raise UnsupportedError(self._refusals[attempts[0]])

    def _open(self, shapes: _Shapes) -> Session:
        session = self._sessions.pop(shapes, None)
        if session is None:
            proto, self._unused = self._unused or self._read(), None
            path = None if isinstance(self._source, bytes) else self._source
            graph = importer.read(_taking(proto, dict(shapes)), self._name, path, extensions())
            session = open_session(graph, max(self._options.intra_op_num_threads, 0) or None)
        self._sessions[shapes] = session
        if len(self._sessions) > _SESSIONS_KEPT:
            del self._sessions[next(iter(self._sessions))]
        return session


def _taking(proto: onnx.ModelProto, shapes: Mapping[str, Sequence[int | None]]) -> onnx.ModelProto:
    """Change a model so that it takes inputs of these names and ranks, and fix the open sizes that are given."""
    stored = proto.graph.initializer
    for position in reversed(range(len(stored))):
        if stored[position].name in shapes:
            del stored[position]
    for value in proto.graph.input:
        if value.name in shapes:
            declared = value.type.tensor_type.shape
            declared.SetInParent()
            for axis, size in enumerate(shapes[value.name]):
                dim = declared.dim[axis] if axis < len(declared.dim) else declared.dim.add()
                if size is not None and not (dim.HasField("dim_value") and dim.dim_value >= 0):
                    dim.dim_value = size
    return proto


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        raise errors.NotImplemented(str(error)) from error
    except ModelError as error:
        raise errors.InvalidGraph(str(error)) from error
    except (BackendError, InputError) as error:
        raise errors.Fail(str(error)) from error
