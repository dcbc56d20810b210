"""Times the ways to launch a layer at one shape, compiles the sizes into the best, and saves what it found."""

import json
import struct
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
import pyopencl as cl

from ferrule_cl import programs
from ferrule_cl.device import Device
from ferrule_cl.driver import Launch
from ferrule_cl.memory import DeviceHandle, DeviceMemory
from ferrule_cl.plans import Operand, Plan

Choice: TypeAlias = tuple[int, ...]

_REPEATS = 5
_searching = threading.Lock()  # Two searches would spoil each other's times.


class Tuner:
    """Without `search`, it only uses what is saved."""

    def __init__(self, device: Device, search: bool) -> None:
        self._device, self._search = device, search
        self._found: dict[str, tuple[Choice, bool]] = {}  # Serves even if the folder cannot be written.

    def best(self, usual: Choice, others: Iterable[Choice], plan: Callable[[Choice], Plan]) -> Plan:
        untuned, choices = plan(usual), list(dict.fromkeys([usual, *others]))
        name = self._name_of(untuned, choices)
        found = self._found.get(name) or self._saved(name)
        if not found and self._search:
            with _searching:
                found = self._found[name] = self._fastest(choices, plan)
            programs.store(self._device.cache_folder / name, json.dumps(found).encode())
        if not found:
            return untuned
        choice, compiled_in = found
        return self._compiled_in(plan(choice)) if compiled_in else plan(choice)

    def _name_of(self, plan: Plan, choices: Sequence[Choice]) -> str:
        source = programs.source_of(plan.kernel.name, plan.kernel.macros)
        work = [argument for argument in plan.arguments if isinstance(argument, bytes | Operand)]
        return programs.cache_key(source, repr((work, choices)), self._device.queue.device) + ".tuned"

    def _saved(self, name: str) -> tuple[Choice, bool] | None:
        if content := programs.load(self._device.cache_folder / name):
            choice, compiled_in = json.loads(content)
            return tuple(choice), compiled_in
        return None

    def _fastest(self, choices: Sequence[Choice], plan: Callable[[Choice], Plan]) -> tuple[Choice, bool]:
        plans = {choice: plan(choice) for choice in choices}
        tensors = self._zeros(plans[choices[0]])
        seconds, choice = min((self._seconds(plans[choice], tensors), choice) for choice in choices)
        return choice, self._seconds(self._compiled_in(plans[choice]), tensors) < seconds

    def _zeros(self, plan: Plan) -> list[DeviceHandle]:
        """Stand-ins for the layer's tensors, whose own memory may hold anything at this point."""
        memory, operands = DeviceMemory(self._device, 1), {a for a in plan.arguments if isinstance(a, Operand)}
        tensors = [memory.empty(operand.shape, operand.dtype) for operand in sorted(operands)]
        for tensor in tensors:
            cl.enqueue_fill_buffer(memory.queue, tensor.block, np.zeros(1, np.uint8), 0, tensor.block.size).wait()
        return tensors

    def _seconds(self, plan: Plan, tensors: Sequence[DeviceHandle]) -> float:
        if plan.group_size > plan.kernel.group_size:
            return float("inf")
        launch = Launch(plan, tensors)
        return min(launch.seconds_on(self._device.timing_queue) for _ in range(_REPEATS))

    def _compiled_in(self, plan: Plan) -> Plan:
        """See COMPILED_IN in common.cl."""
        structures = [argument for argument in plan.arguments if isinstance(argument, bytes)]
        words = {
            f"WORDS_{number}": ", ".join(f"{word}u" for (word,) in struct.iter_unpack("I", structure))
            for number, structure in enumerate(structures)
        }
        return self._device.variant(plan.kernel, **words).over_groups(plan.groups, plan.group_size, plan.arguments)
