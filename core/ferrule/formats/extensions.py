"""Operators and formats that come from outside Ferrule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ferrule.errors import FerruleError, ModelError
from ferrule.graph import Graph, GraphBuilder, Tensor

Operator: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]


@dataclass(frozen=True)
class Extensions:
    """What the importers turn to when they lack something. Neither member is touched before that.

    `operators` maps ONNX's "domain.OpType", or TFLite's custom code, to
    `function(builder, name, *inputs, **attributes)`. An omitted input is None. ONNX's default domain has no prefix.
    `formats` are tried in order on data that is neither ONNX nor TFLite. Each gives a graph, or None to decline.
    """

    operators: Mapping[str, Operator] = field(default_factory=dict)
    formats: Sequence[Callable[[bytes], Graph | None]] = ()

    def lower(
        self, key: str, builder: GraphBuilder, name: str, inputs: Sequence[Tensor | None], attributes: Mapping[str, Any]
    ) -> Sequence[Tensor]:
        """The outputs of the operator `key`."""
        try:
            result = self.operators[key](builder, name, *inputs, **attributes)
        except FerruleError:
            raise
        except Exception as error:  # Other people's code may raise anything.
            raise ModelError(f"the extension for {key!r} failed: {error!r}") from error
        outputs = result if isinstance(result, Sequence) else [result]
        if not all(isinstance(output, Tensor) for output in outputs):
            raise ModelError(f"the extension for {key!r} must return tensors, not {result!r}")
        return outputs


NO_EXTENSIONS = Extensions()
