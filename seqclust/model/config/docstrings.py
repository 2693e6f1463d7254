"""Insert the description of each shared option, which is written once in its config class, into docstrings."""

import inspect
import re
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from seqclust.model.config.analysis import ExecutionConfig
from seqclust.model.config.distances import AlignmentConfig, DistanceConfig, FeatureConfig, ScoringConfig
from seqclust.model.config.inputs import InputConfig, TableConfig
from seqclust.model.config.methods import ClassifierConfig, ClusterConfig, OrdinationConfig, TreeConfig

Function = TypeVar("Function", bound=Callable[..., Any])

_CONFIG_CLASSES = (
    ClassifierConfig,  # a later class overrides the entries of the same name
    *(InputConfig, TableConfig, ScoringConfig, AlignmentConfig, FeatureConfig, DistanceConfig),
    *(TreeConfig, ClusterConfig, OrdinationConfig, ExecutionConfig),
)
_ENTRY = re.compile(r"^(\w+) : .*(?:\n +.+)+", re.MULTILINE)


def _parse_entries(docstring: str | None) -> dict[str, str]:
    return {entry[1]: entry[0] for entry in _ENTRY.finditer(inspect.cleandoc(docstring or ""))}


@cache
def _collect_shared_entries() -> dict[str, str]:
    return {name: entry for config in _CONFIG_CLASSES for name, entry in _parse_entries(config.__doc__).items()}


def document_options(function: Function, preferred: type | None = None) -> Function:
    """Replace the line ``{options}`` of a docstring with the entries of the parameters that it does not describe.

    The entries of the config class `preferred` override those of the same name in other classes.
    """
    if function.__doc__:  # python -OO removes docstrings
        documented_names, entries = _parse_entries(function.__doc__), _collect_shared_entries()
        entries = entries | _parse_entries(preferred.__doc__ if preferred else None)
        names = [name for name in inspect.signature(function).parameters if name not in {"self", *documented_names}]
        text = "\n".join(entries[name] for name in names)
        function.__doc__ = re.sub(r"( *)\{options\}", lambda line: textwrap.indent(text, line[1]), function.__doc__)
    return function


def document_classifier_options(function: Function) -> Function:
    """Apply `document_options` with the descriptions of `ClassifierConfig`."""
    return document_options(function, ClassifierConfig)
