"""Loads and runs damaged models in a worker process, and reports crashes, hangs and foreign exceptions.

From the folder `tests`: python -m robustness.fuzzer 100000
"""

import argparse
import ctypes
import faulthandler
import multiprocessing
import random
import signal
import traceback
import warnings
from collections import Counter

import numpy as np

from conftest import BACKENDS
from ferrule import FerruleError, Session, load
from ferrule.graph import limits
from robustness import seeds
from robustness.caps import cap_memory
from robustness.mutations import mutated, with_other_element

HARMLESS = "refused", "loaded", "ran"
_BACKENDS = [name for name in BACKENDS if name != "cl"]  # OpenCL cannot be used after a fork.
_CPU_SECONDS = 5
_WALL_SECONDS = 120
_MOST_FED = 1 << 16
_FORK = multiprocessing.get_context("fork")


def mutant(corpus, number):
    """The seed, the damaged file and the inputs of one trial. `corpus` has a list of seeds for each format."""
    rng = random.Random(number)
    seed = rng.choice(corpus[number % len(corpus)])
    arrays = [with_other_element(array, rng) if rng.random() < 0.2 else array for array in seed.arrays]
    return seed, mutated(seed.data, rng), arrays


def feeds_for(inputs, arrays):
    """The seed's arrays, repeated or cut to fit the damaged model. None if it wants large ones."""
    feeds = {}
    for (name, info), array in zip(inputs.items(), [*arrays, *[np.ones(())] * len(inputs)], strict=False):
        given = [*array.shape, *[2] * info.rank]
        shape = [size if isinstance(size, int) else given[axis] for axis, size in enumerate(info.shape)]
        if np.prod([max(size, 1) for size in shape], dtype=float) > _MOST_FED:
            return None
        with warnings.catch_warnings(action="ignore"):
            feeds[name] = np.resize(array if array.dtype == info.dtype else array.astype(float), shape).astype(
                info.dtype
            )
    return feeds


def trial(data, arrays):
    """Each backend's outputs, or its FerruleError."""
    results = {}
    for backend in _BACKENDS:
        try:
            with Session(data, [backend], threads=1) as session:
                feeds = feeds_for(session.inputs, arrays)
                results[backend] = None if feeds is None else session.run(feeds)
        except FerruleError as error:
            results[backend] = error
    return results


def _work(corpus, numbers, current, pipe, judge):
    cap_memory(192 << 20)
    limits.MOST_TURNS = 1000
    warnings.simplefilter("error")
    faulthandler.enable(2)
    faulthandler.register(signal.SIGPROF, 2, chain=True)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for current.value in numbers:
        _, data, arrays = mutant(corpus, current.value)
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        signal.alarm(_WALL_SECONDS)
        try:
            pipe.send((current.value, judge(data, arrays)))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send((current.value, f"{error!r:.200} at {place.filename}:{place.lineno}"))


def outcome(data, arrays):
    try:
        load(data)
    except FerruleError:
        return "refused"
    return "ran" if any(isinstance(result, dict) for result in trial(data, arrays).values()) else "loaded"


def fuzz(corpus, numbers, judge=outcome):
    """Yields each trial's number and outcome: "refused", "loaded", "ran", or else a fault."""
    current = _FORK.RawValue(ctypes.c_long)
    while numbers:
        ours, theirs = _FORK.Pipe(duplex=False)
        worker = _FORK.Process(target=_work, args=(corpus, numbers, current, theirs, judge), daemon=True)
        worker.start()
        theirs.close()
        try:
            while True:
                yield ours.recv()
        except EOFError:
            worker.join()
        if worker.exitcode:
            hung = -worker.exitcode in (signal.SIGPROF, signal.SIGALRM)
            yield current.value, "hang" if hung else f"crash with status {worker.exitcode}"
        numbers = numbers[numbers.index(current.value) + 1 :]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial, which is its seed")
    options, tally = parser.parse_args(), Counter()
    corpus = [[*seeds.onnx_seeds()] * 6 + [*seeds.onnx_node_seeds()], [*seeds.tflite_seeds()]]
    for number, result in fuzz(corpus, range(options.first, options.first + options.count)):
        harmless = result in HARMLESS
        tally[result if harmless else "faults"] += 1
        if not harmless:
            print(f"{number} ({mutant(corpus, number)[0].name}): {result}", flush=True)
    print(dict(tally))
    raise SystemExit(tally["faults"] > 0)


if __name__ == "__main__":
    main()
