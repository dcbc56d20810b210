"""Interpreter, and what goes with it."""

import os
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from ferrule.compat.litert.errors import WrongValue
from ferrule.compat.litert.model import Model
from ferrule.compat.litert.subgraph import Subgraph
from ferrule.errors import FerruleError, suggestion
from ferrule.graph import Array

Details = dict[str, Any]


class OpResolverType(Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Delegate:
    """Loads nothing, since Ferrule chooses its own backends.

    An Edge TPU needs models compiled for it, so it is reported missing, and programs turn to their ordinary models.
    """

    def __init__(self, library: str, options: Mapping[str, Any] | None = None) -> None:
        if "edgetpu" in Path(library).name.lower():
            raise WrongValue(f"Failed to load delegate from {library}: Ferrule does not drive an Edge TPU")


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> Delegate:
    return Delegate(library, options)


class Interpreter:
    """A TFLite model on Ferrule's backends, for one thread at a time."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **experimental: Any,
    ) -> None:
        if unknown := [name for name in experimental if not name.startswith("experimental_")]:
            raise TypeError(f"Interpreter got an unexpected keyword argument {unknown[0]!r}")
        if num_threads is not None and not (isinstance(num_threads, int | Integral) and num_threads >= 1):
            raise WrongValue(f"num_threads must be a positive integer, not {num_threads!r}")
        if bool(model_path) == bool(model_content):
            raise WrongValue("Give either model_path or model_content")
        description = repr(os.fspath(model_path)) if model_path else "model_content"
        try:
            data = Path(model_path).read_bytes() if model_path else bytes(model_content or b"")
            model = Model(data, description, num_threads or 1)
        except OSError as error:
            raise WrongValue(f"Could not open {description}: {error.strerror}") from None
        except FerruleError as error:
            raise WrongValue(str(error)) from error
        self._signatures = model.file.signatures
        numbers = range(len(model.file.subgraphs))
        self._subgraphs = [Subgraph(model, number, experimental_preserve_all_tensors) for number in numbers]
        self._main = self._subgraphs[0]

    def allocate_tensors(self) -> None:
        """Prepare the model. It does nothing if no input has been resized since the last call."""
        self._main.allocate()

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int], strict: bool = False) -> None:
        self._main.resize(input_index, tuple(map(int, tensor_size)), strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copy a value in."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """Copy a value out."""
        return (self._subgraph(subgraph_index) if subgraph_index else self._main).copy(tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a writable view of the tensor."""
        return partial(self._main.lend, tensor_index)

    def reset_all_variables(self) -> None:
        self._main.reset_variables()

    def get_input_details(self) -> list[Details]:
        return [self._main.details(position) for position in self._main.entry.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(position) for position in self._main.entry.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(position) for position in range(len(subgraph.entry.tensors))]

    def num_subgraphs(self) -> int:
        return len(self._subgraphs)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        signatures = self._get_full_signature_list()
        return {key: {side: list(names) for side, names in sides.items()} for key, sides in signatures.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        if signature_key is None and len(self._signatures) != 1:
            raise WrongValue(f"Name one of the model's signatures: {list(self._signatures)}")
        return SignatureRunner(self, next(iter(self._signatures)) if signature_key is None else signature_key)

    def _subgraph(self, number: int) -> Subgraph:
        if not 0 <= number < len(self._subgraphs):
            raise WrongValue(f"Invalid subgraph index {number}: there are {len(self._subgraphs)} subgraphs")
        return self._subgraphs[number]

    # Programs call these private methods of LiteRT's too.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(sorted(entry.inputs.items())), "outputs": dict(sorted(entry.outputs.items()))}
            for key, entry in self._signatures.items()
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        return self._subgraph(subgraph_index).details(tensor_index)

    def _get_ops_details(self) -> list[Details]:
        def types(positions: Sequence[int]) -> list[type]:
            return [self._main.details(position)["dtype"] for position in positions if position >= 0]

        return [
            {
                "index": index,
                "op_name": entry.code,
                "inputs": np.array(entry.inputs, np.int32),
                "outputs": np.array(entry.outputs, np.int32),
                "operand_types": types(entry.inputs),
                "result_types": types(entry.outputs),
            }
            for index, entry in enumerate(self._main.entry.operators)
        ]


class InterpreterWithCustomOps(Interpreter):
    """The registerers are not called. Custom operators come from Ferrule and its plugins."""

    def __init__(self, custom_op_registerers: Sequence[Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)


class SignatureRunner:
    """One entry point of a model, called with an array for each of its inputs. It resizes them as needed."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        signatures = interpreter._get_full_signature_list()
        if signature_key not in signatures:
            hint = suggestion(signature_key, signatures)
            raise WrongValue(f"Invalid signature_key {signature_key!r}.{hint} The model has {list(signatures)}.")
        self._subgraph = interpreter._subgraph(interpreter._signatures[signature_key].subgraph)
        self._inputs, self._outputs = signatures[signature_key]["inputs"], signatures[signature_key]["outputs"]

    def __call__(self, /, **kwargs: Any) -> dict[str, Any]:
        subgraph = self._subgraph
        if kwargs.keys() != self._inputs.keys():
            raise WrongValue(f"The signature takes the inputs {list(self._inputs)}, not {list(kwargs)}")
        for name, position in self._inputs.items():
            subgraph.resize(position, np.shape(kwargs[name]))
        subgraph.allocate()
        for name, position in self._inputs.items():
            subgraph.set(position, kwargs[name])
        subgraph.invoke()
        return {name: subgraph.copy(position) for name, position in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(position) for name, position in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(position) for name, position in self._outputs.items()}
