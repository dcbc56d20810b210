"""Ferrule's Interpreter."""

from ferrule.compat.litert import *  # noqa: F403
