"""A pytest plugin that gives every tensor and the scratch memory an allocation of its own and of just its size.

AddressSanitizer then sees a byte too many on either side.
"""

import numpy as np

from neon import guard_pages
from neon.guard_pages import guard_every_call, pytest_addoption

__all__ = ["guard_every_call", "pytest_addoption"]

guard_pages.guarded = lambda nbytes, side: np.full(nbytes, 0xFF, np.uint8)
