"""A subgraph's step that can run all the turns of a loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ferrule_neon._native import ffi, lib
from ferrule_neon.steps import Calls


class RepeatableCalls(Calls):
    def repeat(self, turns: int, strides: Mapping[Any, int]) -> bool:
        self.execute()
        program, threads = self._program, self._machine.threads
        words = np.frombuffer(ffi.buffer(program.array), np.int64)
        steps, first = np.zeros_like(words), ffi.cast("void **", program.array)  # What each turn adds to each word.
        for handle, places in program.external:
            for tensors, index in places:
                steps[tensors + index - first] = strides.get(handle, 0)
        scratch = self._machine.scratch.at_least(program.scratch_bytes * threads)
        for _ in range(turns - 1):
            words += steps
            done = 0
            while done < program.count:
                done = lib.ferrule_run(program.array, done, program.count, threads, scratch, program.scratch_bytes)
            if done > program.count:
                raise self._failure(done - program.count - 1)
        return True
