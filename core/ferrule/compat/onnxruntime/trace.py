"""Profiles in the layout of onnxruntime's, which programs read back."""

import json
import time
from pathlib import Path

from ferrule.compat.onnxruntime.environment import PROVIDER
from ferrule.runtime.profile import Profile


def write_trace(profile: Profile | None, prefix: str) -> str:
    """Give the path of a new Chrome trace, which is empty if nothing ran."""
    events = profile.events if profile else []
    entries = [
        {
            "cat": "Node",
            "name": f"{event.name}_kernel_time",
            "ph": "X",
            "pid": 0,
            "tid": 0,
            "ts": round((event.start - events[0].start) * 1e6),
            "dur": round(event.seconds * 1e6),
            "args": {"op_name": event.workload.kind, "provider": PROVIDER, "backend": event.workload.backend},
        }
        for event in events
        if event.workload
    ]
    path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{time.time_ns() % 10**9}.json"
    Path(path).write_text(json.dumps(entries), "utf-8")
    return path
