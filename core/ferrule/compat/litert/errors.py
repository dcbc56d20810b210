"""LiteRT raises ValueError and RuntimeError. These are FerruleErrors as well."""

from ferrule.errors import FerruleError


class WrongValue(FerruleError, ValueError):
    """A file, an argument or a tensor is not what was expected."""


class Failure(FerruleError, RuntimeError):
    """The model cannot be prepared or run."""
