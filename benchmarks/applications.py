"""Runs unedited applications on onnxruntime and under `ferrule exec`: applications.py [NAME ...].

The two processes take turns at the same jobs. The time inside InferenceSession is summed over the jobs, new shapes
included, and different answers end the run.
"""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from applications_jobs import APPLICATIONS, record, silero
from ferrule.cli.timing import wait_until_idle

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
LAUNCHERS = {"onnxruntime": [], "ferrule": [sys.executable, "-m", "ferrule", "exec", "--"]}
LOADING = "loading"


class Reply(NamedTuple):
    answer: Any
    seconds: Counter[str]  # For each model, and for loading them all.


def time_sessions(threads: int, seconds: Counter[str]) -> None:
    """A session that leaves the choice to its runtime gets `threads`, so that both use as many."""
    import onnxruntime

    load, run = onnxruntime.InferenceSession.__init__, onnxruntime.InferenceSession.run

    def timed_load(self: Any, model: Any, sess_options: Any = None, **keywords: Any) -> None:
        options = sess_options or onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.intra_op_num_threads or threads
        start = time.perf_counter()
        load(self, model, options, **keywords)
        seconds[LOADING] += time.perf_counter() - start
        self.label = Path(model).name

    def timed_run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        outputs = run(self, *arguments, **keywords)
        seconds[self.label] += time.perf_counter() - start
        return outputs

    onnxruntime.InferenceSession.__init__, onnxruntime.InferenceSession.run = timed_load, timed_run


def serve(runtime: str, name: str, threads: int, recordings: Path) -> None:
    """Answer each job whose number comes on standard input."""
    import onnxruntime

    if not onnxruntime.InferenceSession.__module__.startswith(runtime):
        raise SystemExit(f"{name} should run on {runtime}, but has {onnxruntime.InferenceSession}")
    replies, seconds = os.fdopen(os.dup(1), "wb"), Counter[str]()
    os.dup2(2, 1)  # Applications print.
    time_sessions(threads, seconds)
    start = APPLICATIONS[name].start
    work = start(recordings) if start is silero else start()
    for line in sys.stdin:
        answer = work(int(line))
        wait_until_idle()
        pickle.dump(Reply(answer, seconds), replies)
        replies.flush()
        seconds.clear()


@contextmanager
def worker(runtime: str, name: str, threads: int, recordings: Path) -> Iterator[Callable[[int], Reply]]:
    command = [*LAUNCHERS[runtime], sys.executable, __file__, name, "--threads", str(threads)]
    command += ["--serve", runtime, str(recordings)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def ask(job: int) -> Reply:
            process.stdin.write(b"%d\n" % job)
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield ask


def difference(name: str, job: int, ours: Any, theirs: Any) -> float:
    if ours[:-1] != theirs[:-1]:
        raise SystemExit(f"{name}, job {job}: Ferrule gives {ours[:-1]}, and onnxruntime {theirs[:-1]}")
    largest = float(np.abs(ours[-1] - theirs[-1]).max())
    if not largest <= APPLICATIONS[name].tolerance:
        raise SystemExit(f"{name}, job {job}: the answers differ by {largest}")
    return largest


def race(name: str, threads: int, jobs: int, recordings: Path) -> float:
    """Print the application's rows, and give its speed-up. Job 0 loads and warms up, and counts only for loading."""
    with worker("onnxruntime", name, threads, recordings) as peer:
        first = peer(0)
        with worker("ferrule", name, threads, recordings) as ferrule:
            loading = first.seconds[LOADING], ferrule(0).seconds[LOADING]
            totals, largest = {peer: Counter[str](), ferrule: Counter[str]()}, 0.0
            for job in range(1, jobs + 1):
                replies = {ask: ask(job) for ask in ((peer, ferrule) if job % 2 else (ferrule, peer))}
                largest = max(largest, difference(name, job, replies[ferrule].answer, replies[peer].answer))
                for ask, reply in replies.items():
                    totals[ask] += reply.seconds
    theirs, ours = totals[peer], totals[ferrule]
    print_row(name, theirs.total(), ours.total(), f"{largest:.0e}", "{:.2f} / {:.2f}".format(*loading))
    for model in theirs if len(theirs) > 1 else ():
        print_row(f"- {model}", theirs[model], ours[model])
    return theirs.total() / ours.total()


def print_row(name: str, theirs: float, ours: float, largest: str = "", loading: str = "") -> None:
    print(f"| {name} | {theirs * 1e3:.0f} | {ours * 1e3:.0f} | {theirs / ours:.2f} | {largest} | {loading} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(APPLICATIONS)}")
    parser.add_argument("--threads", type=int, default=1, help="for applications that do not choose")
    parser.add_argument("--jobs", type=int, default=12, help="pages, utterances, recordings or sets of texts")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names = arguments.names or list(APPLICATIONS)
    if unknown := set(names) - set(APPLICATIONS):
        parser.error(f"there is no application {unknown.pop()!r}")
    if arguments.serve:
        serve(arguments.serve[0], names[0], arguments.threads, Path(arguments.serve[1]))
        return
    print("| Application | onnxruntime, ms | Ferrule, ms | Speed-up | Largest difference | Loading each, s |")
    print("|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        if "silero-vad" in names:
            record(Path(folder))
        gains = [race(name, arguments.threads, arguments.jobs, Path(folder)) for name in names]
    print(f"\nGeometric mean of the speed-ups: {statistics.geometric_mean(gains):.2f}")


if __name__ == "__main__":
    main()
