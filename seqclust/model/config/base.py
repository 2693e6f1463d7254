"""The base class of option sets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from seqclust.errors import reject_options


@dataclass(frozen=True, eq=False)
class Config:
    """A set of options. Each field is a nested `Config`, or is named after a keyword and a command-line option."""

    @classmethod
    def parse(cls, arguments: Mapping[str, Any], **overrides: object) -> Self:
        """Build the config from a function's or a command's `arguments`, in which None selects the default."""
        arguments = {**arguments, **overrides}
        values = {}
        for field in fields(cls):
            if isinstance(field.default, Config):
                values[field.name] = field.default.parse(arguments)
            elif arguments.get(field.name) is not None:
                values[field.name] = arguments[field.name]
        return cls(**values)

    def get_options(self) -> dict[str, Any]:
        """Return the options that are set, those of nested configs included, by name."""
        options: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Config):
                options |= value.get_options()
            elif value is not None and not _is_default(value, field.default):
                options[field.name] = value
        return options

    def fill_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """Return a copy in which each option that is None has its value from `defaults`."""
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})

    def reject_options(self, reason: str, allowed: Collection[str] = ()) -> None:
        """Raise `UsageError` if an option outside `allowed` is set, so that none is silently ignored."""
        reject_options(reason, **{name: value for name, value in self.get_options().items() if name not in allowed})


def _is_default(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default
