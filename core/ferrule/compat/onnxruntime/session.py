"""InferenceSession."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ferrule.compat.onnxruntime.environment import PROVIDER
from ferrule.compat.onnxruntime.io_binding import IOBinding
from ferrule.compat.onnxruntime.metadata import ModelMetadata, NodeArg
from ferrule.compat.onnxruntime.options import RunOptions, SessionOptions
from ferrule.compat.onnxruntime.values import OrtValue
from ferrule.errors import FerruleError
from ferrule.graph import Array
from ferrule.runtime.futures import submit


class InferenceSession:
    """An ONNX model on Ferrule's backends, whichever providers are named. Many threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        from ferrule.compat.onnxruntime.model import Model  # It imports onnx, which is slow.

        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"A model is a path or a file's bytes, not {type(path_or_bytes).__name__}")
        self.set_providers(providers, provider_options)
        # The attributes have onnxruntime's names, since programs read them.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._sess_options = sess_options or SessionOptions()
        self._sess = Model(path_or_bytes, self._sess_options)
        self._inputs_meta, self._outputs_meta = self._sess.inputs, self._sess.outputs

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Array]:
        """The named outputs, or all of them."""
        return self._sess.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(array) for array in self._sess.run(output_names, feed, run_options)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Run on another thread, which then calls `callback(outputs, user_data, error_message)`."""
        feed = dict(input_feed)
        self._sess.require_inputs(feed)

        def outcome() -> tuple[list[Array], Any, str]:
            try:
                return self._sess.run(output_names, feed, run_options), user_data, ""
            except (FerruleError, RuntimeError, TypeError) as error:
                return [], user_data, str(error)

        submit(outcome).add_done_callback(lambda done: callback(*done.result()))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if iobinding._session is not self:
            raise ValueError("This IOBinding belongs to another session")
        iobinding._run(run_options)

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._sess.overridable

    def get_modelmeta(self) -> ModelMetadata:
        return self._sess.metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[Mapping[Any, Any]] | None = None
    ) -> None:
        if not all(isinstance(provider, str | tuple) for provider in providers or ()):
            raise ValueError(f"Each provider is a name or a (name, options) tuple, but they are {providers!r}")
        if providers is not None and provider_options is not None and len(providers) != len(provider_options):
            raise ValueError(f"There are {len(providers)} providers, but {len(provider_options)} provider_options")
        self._providers = [PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {PROVIDER: {}}

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Profile the last run's inputs, and give the path of a Chrome trace, or "" if profiling is off."""
        return self._sess.end_profiling()
