"""Graphs that are split between the CL plugin, the Neon plugin and the reference."""
