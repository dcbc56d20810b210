"""Ferrule, under the name of tflite_runtime."""

__version__ = "2.14.0"
