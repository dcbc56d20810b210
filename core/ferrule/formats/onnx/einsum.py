"""Einsum, as transposes, sums and matrix products."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ferrule.errors import ModelError
from ferrule.formats.lowering import linear
from ferrule.formats.onnx.node import Node, operator
from ferrule.graph import Dim, Tensor, dims


class _Term(NamedTuple):
    """A tensor with a label for each axis. The axes of an ellipsis are labelled ".0", ".1" and so on, from the last."""

    x: Tensor
    labels: list[str]

    def sizes(self, labels: Sequence[str]) -> list[Dim]:
        return [self.x.shape[self.labels.index(label)] for label in labels]


@operator("Einsum")
def einsum(node: Node, *inputs: Tensor, equation: str) -> Tensor:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = [_Term(x, _labels(text, x.rank)) for x, text in zip(inputs, left.split(","), strict=True)]
    uses = Counter(label for term in terms for label in term.labels)
    if not arrow:
        right = "..." + "".join(sorted(label for label, count in uses.items() if count == 1 and len(label) == 1))
    wanted = _labels(right, len(right.replace("...", "")) + ("..." in right) * sum(len(label) > 1 for label in uses))
    result, *others = (_diagonals(node, term) for term in terms)
    for index, term in enumerate(others):
        result = _contract(node, result, term, {*wanted, *(label for t in others[index + 1 :] for label in t.labels)})
    return _arranged(node, result, wanted)


def _labels(text: str, rank: int) -> list[str]:
    before, ellipsis, after = text.partition("...")
    hidden = range(rank - len(before) - len(after)) if ellipsis else range(0)
    labels = [*before, *(f".{index}" for index in reversed(hidden)), *after]
    if len(labels) != rank:
        raise ModelError(f"{text!r} does not label {rank} axes")
    return labels


def _diagonals(node: Node, term: _Term) -> _Term:
    """With each label once."""
    x, labels = term
    for axis in reversed(range(x.rank)):
        if (first := labels.index(labels[axis])) != axis:
            same = node.compare(
                node.iota(x.shape[first], first, x.rank), "equal", node.iota(x.shape[axis], axis, x.rank)
            )
            x = node.without_axes(node.reduce("sum", node.select(same, x, 0), [axis]), [axis])
    return _Term(x, list(dict.fromkeys(labels)))


def _arranged(node: Node, term: _Term, labels: Sequence[str]) -> Tensor:
    """With those axes in that order, and summed over the others."""
    others = [axis for axis, label in enumerate(term.labels) if label not in labels]
    kept = [label for label in term.labels if label in labels]
    return node.transpose(node.without_axes(node.reduce("sum", term.x, others), others), map(kept.index, labels))


def _contract(node: Node, a: _Term, b: _Term, needed: set[str]) -> _Term:
    shared = [label for label in a.labels if label in b.labels]
    batch, summed = ([label for label in shared if (label in needed) == kept] for kept in (True, False))
    rows, columns = ([label for label in t.labels if label in needed and label not in shared] for t in (a, b))
    depth = list(map(dims.broadcast, a.sizes(summed), b.sizes(summed)))

    def matrices(term: _Term, own: list[str]) -> Tensor:
        x = _arranged(node, term, batch + own + summed)
        x = x if term.sizes(summed) == depth else node.broadcast(x, depth)
        return node.reshape(x, (*term.sizes(batch), dims.product(term.sizes(own)), dims.product(depth)))

    y = linear.mat_mul(node, matrices(a, rows), node.move_axis(matrices(b, columns), -1, -2))
    return _Term(node.reshape(y, (*y.shape[:-2], *a.sizes(rows), *b.sizes(columns))), batch + rows + columns)
