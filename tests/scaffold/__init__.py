"""Backends that are generated and installed as a stranger would."""
