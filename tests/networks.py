"""The kit's random networks."""

from ferrule.testing.case import SAME
from ferrule.testing.networks import random_network

__all__ = ["SAME", "random_network"]
