"""Ferrule's OpenCL backend. Python chooses kernels and their arguments; `kernels/` holds the OpenCL C."""
