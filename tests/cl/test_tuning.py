"""The tuner."""

import itertools

import pytest

from cases import Case, assert_all_match
from ferrule import Session, layers
from ferrule_cl.device import Kernel
from ferrule_cl.driver import Launch
from ferrule_cl.workloads import convolution, tiling
from patterns import attention

SAME = {"layout": "NHWC", "pads": ((1, 1), (1, 1))}
LAYERS = {
    "convolution": lambda case: case.convolve(case.data((1, 5, 7, 8)), 36, (3, 3), activation=None, **SAME),
    "depthwise": lambda case: case.convolve(case.data((1, 5, 7, 8)), 8, (3, 3), groups=8, activation=None, **SAME),
    "pooling": lambda case: case.add(layers.Pooling2d("average", (3, 3), **SAME), case.data((1, 5, 7, 8))),
    "attention": lambda case: attention(case, (1, 2, 19, 9, 8, 8), None),
}


@pytest.fixture
def timed(pretend, monkeypatch, tmp_path):
    """The plans that are timed. Each seems faster than the one before, and there are few, since each costs a build."""
    monkeypatch.setattr(pretend("desktop"), "cache_folder", tmp_path)
    monkeypatch.setattr(tiling, "_TUNED_PER_TILE", 1)
    monkeypatch.setattr(convolution, "_TUNED_DEPTHWISE_ROWS", [4])
    monkeypatch.setattr(Kernel, "group_sizes", lambda kernel: [kernel.group_size // 2])
    plans, ticks, seconds_on = [], itertools.count(1), Launch.seconds_on

    def ever_faster(launch, queue):
        plans.append(launch.plan)
        assert seconds_on(launch, queue) >= 0
        return 1 / next(ticks)

    monkeypatch.setattr(Launch, "seconds_on", ever_faster)
    return plans


def runner(layer, monkeypatch):
    """A function that checks the layer in a new session, and gives the kernel and the grid that it ran with."""
    case, plans, initialise = Case(layer), [], Launch.__init__
    graph, feeds = case.graph(LAYERS[layer](case)), case.feeds()
    monkeypatch.setattr(Launch, "__init__", lambda self, plan, at: plans.append(plan) or initialise(self, plan, at))

    def run(mode):
        got = Session(graph, ["cl"], options={"cl": {"tuning": mode}}).run(feeds)
        assert_all_match(got, Session(graph, ["reference"]).run(feeds))
        return next((plan.kernel, plan.groups, plan.group_size) for plan in plans[::-1] if plan.kernel.name == layer)

    return run


@pytest.mark.parametrize("layer", LAYERS)
def test_the_fastest_way_is_compiled_in_and_saved(timed, monkeypatch, layer):
    run = runner(layer, monkeypatch)
    untuned = run("off")
    assert run("saved") == untuned
    assert not timed
    tuned = run("search")
    assert tuned == (timed[-1].kernel, timed[-1].groups, timed[-1].group_size)
    assert "WORDS_0" in tuned[0].macros
    assert len(set(timed)) > 2
    timed.clear()
    assert [run("saved"), run("search"), run("off")] == [tuned, tuned, untuned]
    assert not timed


def test_a_damaged_result_is_found_again(timed, monkeypatch, tmp_path):
    run = runner("pooling", monkeypatch)
    tuned = run("search")
    [entry] = tmp_path.glob("*.tuned")
    entry.write_bytes(entry.read_bytes()[:-3])
    assert [run("saved"), run("search"), run("saved")] == [run("off"), tuned, tuned]
