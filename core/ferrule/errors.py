"""The errors that Ferrule raises."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class FerruleError(Exception):
    """Base of every error that Ferrule raises."""


class ModelError(FerruleError):
    """A model file or graph is unreadable or inconsistent."""


class UnsupportedError(FerruleError):
    """A valid model needs something that Ferrule, or the chosen backends, cannot do."""


class InputError(FerruleError):
    """An argument or an input array is not what was expected."""


class BackendError(FerruleError):
    """A backend is missing, or failed while preparing or running a layer."""


def out_of_memory(complaint: str, error: MemoryError) -> BackendError:
    return BackendError(f"{complaint}: {error}" if str(error) else complaint)


@contextmanager
def memory_errors(complaint: str) -> Iterator[None]:
    """Turn a MemoryError into one of ours."""
    try:
        yield
    except MemoryError as error:
        raise out_of_memory(complaint, error) from None


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or "" if none is near."""
    nearest = difflib.get_close_matches(str(word), list(choices), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
