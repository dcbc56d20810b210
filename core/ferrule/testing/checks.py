"""What a backend must do with a case."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ferrule.plugin import SHARED_HOST_MEMORY
from ferrule.testing.compare import during, require
from ferrule.testing.guards import Guarded, blank, run_guarded
from ferrule.testing.subject import Trial


def results(trial: Trial) -> None:
    """One Session gives the right answers at each shape in turn, and later runs leave them alone."""
    session = trial.session()
    for run, got in enumerate([session.run(trial.feeds(run)) for run in range(len(trial.runs))]):
        trial.compare(run, got)


def workloads(trial: Trial, move: bool = False) -> None:
    """Each workload writes all of its outputs and nothing else, and can be bound to several shapes at once."""
    with during("With each workload bound to all shapes first, and its tensors between guard bytes"):
        for run, got in enumerate(run_guarded(trial.graph, trial.subject.open(trial.threads), trial.runs[:2], move)):
            trial.compare(run, got)


def callers_arrays(trial: Trial) -> None:
    """Each run uses the arrays that it is given, aligned or not, and leaves those of earlier runs alone."""
    session, earlier = trial.session(), []
    for run in [*range(len(trial.runs))] * 2:
        inputs = {name: Guarded(SHARED_HOST_MEMORY, array) for name, array in trial.runs[run].items()}
        outputs = {name: Guarded(SHARED_HOST_MEMORY, blank(a.shape, a.dtype)) for name, a in trial.answers[run].items()}
        session.run(*({name: each.handle.export() for name, each in group.items()} for group in (inputs, outputs)))
        earlier.append((run, outputs))
        for name, guarded in inputs.items():
            with during(f"The caller's input {name!r}"):
                guarded.require_unchanged()
            guarded.handle.export()[...] = 0
    with during("With other arrays from the caller in each run"):
        for run, outputs in earlier:
            trial.compare(run, {name: guarded.contents() for name, guarded in outputs.items()})


def kept_tensors(trial: Trial) -> None:
    """Inputs may be in the backend's memory, and outputs that are kept there outlive later runs."""
    session = trial.session()
    memory = session.memory(trial.subject.name)
    feeds = [{name: memory.tensor(array) for name, array in arrays.items()} for arrays in trial.runs]
    kept = [session.run(handles, keep=list(session.outputs)) for handles in feeds]
    with during("With inputs and outputs as handles"):
        for run, handles in enumerate(kept):
            trial.compare(run, {name: np.asarray(handle) for name, handle in handles.items()})


def threads(trial: Trial) -> None:
    """Threads share one Session's workloads."""
    session, order = trial.session(), [*range(len(trial.runs))] * 4
    with ThreadPoolExecutor(4) as pool, during("With four threads running one Session"):
        for run, got in zip(order, pool.map(session.run, map(trial.feeds, order)), strict=True):
            trial.compare(run, got)


def replaces_handles(trial: Trial) -> None:
    """A bound step follows its handles when they move."""
    with during("It declares 'replaces_handles'"):
        require(trial.subject.backend.memory.moves_handles, "but its memory does not set moves_handles")
        workloads(trial, move=True)


def device_timing(trial: Trial) -> None:
    """Each step reports its time by the device's clock."""
    for event in trial.session().profile(trial.feeds(0), runs=1).events:
        if event.workload and event.workload.backend == trial.subject.name:
            timed = event.device_seconds is not None and event.device_seconds >= 0
            require(timed, f"It declares 'device_timing', but measure() of {event.workload} gives no time")


SAMPLED = [callers_arrays, kept_tensors, threads]
BY_CAPABILITY = {"replaces_handles": replaces_handles, "device_timing": device_timing}
