"""Random graphs that share and cut memory, with each layer on a random backend and each tensor passed a random way."""

import numpy as np
import pytest

import ferrule
from cases import Case, assert_all_match
from ferrule import Session, layers
from mixed.placing import scattered
from mixed.private_backends import PRIVATE

BACKENDS = ["cl", "neon", *PRIVATE, "reference"]
LARGE_ROWS = 1024  # With 64 columns of float32, even half of these rows are worth adopting instead of copying.


@pytest.fixture(autouse=True, scope="module")
def private_backends():
    for plugin in PRIVATE.values():
        ferrule.register(plugin)
    yield
    for name in PRIVATE:
        ferrule.unregister(name)


def activate(case, x, others):
    return case.add(layers.Activation(case.pick("tanh", "neg")), x)


def combine(case, x, others):
    twin = case.pick(*(other for other in others if other.shape == x.shape))
    return case.add(case.pick(layers.Addition(), layers.Maximum()), x, twin)


def project(case, x, others):
    return case.weighted(layers.FullyConnected, x, (case.pick(6, 64), x.shape[1]), activation=None)


def concat(case, x, others):
    axis = case.pick(0, 0, 0, 1)
    fitting = [other for other in others if other.shape[1 - axis] == x.shape[1 - axis]]
    return case.add(layers.Concat(axis), x, case.pick(activate(case, x, others), case.pick(*fitting)))


def cut(case, x, others):
    rows, columns = x.shape
    half = rows - rows // 2, columns
    starts, shape = case.pick(((0, 0), half), ((rows // 2, 0), half), ((0, columns // 2), (rows, (columns + 1) // 2)))
    return case.add(layers.Slice(starts, shape, (1, 1)), x)


def reshape(case, x, others):
    parts = 3 if x.shape[1] % 3 == 0 else 2 - x.shape[1] % 2
    return case.add(layers.Reshape((x.shape[0] * parts, x.shape[1] // parts)), x)


def random_graph(case, large):
    least, columns = (LARGE_ROWS, 64) if large else (1, case.pick(6, 64))
    rows = case.pick(case.between(least, least + 8), case.open_size(*case.pair(least, least + 8)))
    tensors = [case.data((rows, columns)) for _ in range(2)]
    for _ in range(14):
        grow = case.pick(activate, combine, project, concat, concat, cut, cut, reshape)
        tensors.append(grow(case, case.pick(tensors[-1], case.pick(*tensors)), tensors))
    read = {tensor for layer in case.layers for tensor in layer.inputs}
    return case.graph(*(tensor for tensor in tensors[2:] if tensor not in read), case.pick(*tensors))


def somewhere(case, session, array):
    """A copy, as an array or in the memory of any backend."""
    backend = case.pick(None, case.pick(*BACKENDS))
    return session.memory(backend).tensor(array) if backend else array.copy()


def as_arrays(tensors):
    return {name: np.asarray(tensor) for name, tensor in tensors.items()}


@pytest.mark.parametrize("seed", range(60))
def test_it_matches_the_reference(seed):
    case = Case(seed)
    graph = random_graph(case, large=seed % 3 == 0)
    session, reference = scattered(case, graph, BACKENDS), Session(graph, backends=["reference"])
    results = []
    for feeds in case.runs() + case.runs():
        wanted = reference.run(feeds)
        inputs = {name: somewhere(case, session, array) for name, array in feeds.items()}
        ways = {name: case.pick("new", "supplied", "kept") for name in wanted}
        blanks = {name: np.full_like(wanted[name], np.nan) for name in wanted if ways[name] == "supplied"}
        supplied = {name: somewhere(case, session, blank) for name, blank in blanks.items()}
        got = session.run(inputs, supplied, keep=[name for name in wanted if ways[name] == "kept"])
        assert all(got[name] is tensor for name, tensor in supplied.items())
        assert_all_match(as_arrays(inputs), feeds, tolerance=0)
        results.append((got, wanted))
    for got, wanted in results:
        assert_all_match(as_arrays(got), wanted)


def test_the_graphs_reach_sub_tensors_and_each_way_between_memories():
    """Otherwise the test above could pass on copies alone."""
    transfers, in_place = set(), set()
    for seed in range(0, 30, 3):
        case = Case(seed)
        session = scattered(case, random_graph(case, large=True), BACKENDS)
        inputs = {name: session.memory("adopting").tensor(array) for name, array in case.feeds().items()}
        transfers |= {event.kernel for event in session.profile(inputs, runs=1).events if not event.workload}
        worked = {workload.name for workload in session.workloads}
        in_place |= {p.kind for p in session.placement if p.backend == "adopting" and p.name not in worked}
    assert transfers >= {"copy", "import"}
    assert in_place == {"Concat", "Slice", "Reshape"}
