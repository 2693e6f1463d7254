"""A named method, with the input that it requires and the options that it takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar

from seqclust.errors import UsageError, require_choice
from seqclust.model.config.base import Config

Function = TypeVar("Function", bound=Callable[..., Any])
ConfigType = TypeVar("ConfigType", bound=Config)


class InputKind(Enum):
    """What a method works on."""

    DISSIMILARITIES = "dissimilarities"
    COORDINATES = "coordinates"  # the rows of a table, or the k-mer profiles of sequences
    SEQUENCES = "sequences"


@dataclass(frozen=True)
class Method(Generic[Function]):
    """One entry of a `MethodRegistry`.

    Attributes
    ----------
    name : str
        The value of ``--method``.
    function : callable
        Runs the method.
    description : str
        A noun phrase that names the method in the report and in ``--help``.
    input_kind : InputKind
        What the method works on.
    options : mapping
        The config fields that it takes, each with its default, or None if that depends on the data.
    required_options : tuple of str
        The options that must be set.
    supports_sparse : bool
        Whether it works on a sparse matrix without converting it to a dense one.
    is_additive : bool
        Whether it assumes additive distances, so that sequences are compared by log-score by default.
    default_plot : str
        For a clustering method, the default of ``--plot-kind``.
    """

    name: str
    function: Function
    description: str
    input_kind: InputKind = InputKind.DISSIMILARITIES
    options: Mapping[str, object] = field(default_factory=dict)
    required_options: tuple[str, ...] = ()
    supports_sparse: bool = False
    is_additive: bool = False
    default_plot: str = "silhouette"


class MethodRegistry(dict[str, Method[Function]]):
    """The methods of one task by name, in the order of their registration."""

    def __init__(self, task: str, common_options: tuple[str, ...]) -> None:
        super().__init__()
        self.task, self.common_options = task, ("method", *common_options)

    def register(self, name: str, description: str, **attributes: Any) -> Callable[[Function], Function]:
        """Return a decorator that registers a function. `attributes` are the remaining fields of `Method`."""

        def add_method(function: Function) -> Function:
            self[name] = Method(name, function, description, **attributes)
            return function

        return add_method

    def list_methods_with(self, option: str) -> list[str]:
        """Return the names of the methods that take `option`."""
        return [name for name, method in self.items() if option in method.options]

    def resolve_config(self, name: str, config: ConfigType) -> ConfigType:
        """Validate `config` for the method `name`, and return it with that method's defaults."""
        require_choice(f"{self.task} method", name, self)
        method = self[name]
        for option in config.get_options():
            if option not in (*self.common_options, *method.options):
                alternatives = ", ".join(self.list_methods_with(option))
                raise UsageError(f"{option.replace('_', '-')} does not apply to {name}, only to {alternatives}")
        for option in method.required_options:
            if getattr(config, option) is None:
                raise UsageError(f"the method {name} requires {option} (--{option.replace('_', '-')})")
        return config.fill_defaults(method.options)
