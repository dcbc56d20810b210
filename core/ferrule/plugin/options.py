"""Options that a backend declares, and that users set for one Session."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ferrule.errors import InputError, suggestion


@dataclass(frozen=True)
class Option:
    """A value of `type`: bool, int, float, str or Path. If there are `choices`, it is one of them."""

    name: str
    type: type
    default: Any
    help: str
    choices: tuple[Any, ...] = ()

    def checked(self, value: Any) -> Any:
        accepted: dict[type, Any] = {Path: str | os.PathLike, float: int | float}
        if not isinstance(value, accepted.get(self.type, self.type)) or isinstance(value, bool) != (self.type is bool):
            raise InputError(f"must be {self.type.__name__}, not {value!r}")
        if self.choices and value not in self.choices:
            raise InputError(f"must be one of {list(self.choices)}, not {value!r}")
        return self.type(value)


@dataclass(frozen=True)
class SessionOptions:
    """What a Session asks of a backend. `values` has every option that the backend declares."""

    threads: int
    precision: Literal["exact", "fast"]
    values: Mapping[str, Any] = field(default_factory=dict)


def option_values(backend: str, declared: Sequence[Option], given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults, overridden by what the user gave."""
    options = {option.name: option for option in declared}
    values = {name: option.default for name, option in options.items()}
    for name, value in given.items():
        if name not in options:
            known = f"Its options are {', '.join(options)}." if options else "It has no options."
            raise InputError(f"Backend {backend!r} has no option {name!r}.{suggestion(name, options)} {known}")
        try:
            values[name] = options[name].checked(value)
        except InputError as error:
            raise InputError(f"Option {name!r} of backend {backend!r} {error}") from None
    return values
