"""Partitioning, memory planning, binding and running."""
