"""Every public function, class and method has a complete NumPy-style docstring and explicit keywords."""

import dataclasses
import inspect
from functools import cached_property

import pytest
from numpydoc.docscrape import NumpyDocString

import seqclust as sc
from seqclust.cli.main import cli
from seqclust.model.config.methods import ClusterConfig
from seqclust.pipeline.methods.clustering import CLUSTER_METHODS
from seqclust.pipeline.methods.trees import TREE_METHODS

PUBLIC = {name: getattr(sc, name) for name in sc.__all__}
FUNCTIONS = {name: member for name, member in PUBLIC.items() if inspect.isfunction(member)}
CLASSES = {name: member for name, member in PUBLIC.items() if inspect.isclass(member)}
MEMBERS = {
    f"{class_name}.{name}": getattr(public_class, name)
    for class_name, public_class in CLASSES.items()
    for name, member in vars(public_class).items()
    if not name.startswith("_")
    and (inspect.isfunction(member) or isinstance(member, classmethod | staticmethod | property | cached_property))
}
METHODS = {name: member for name, member in MEMBERS.items() if inspect.isroutine(member) and callable(member)}
FREE_FORM_KEYWORDS = {"write_xlsx": ["results"], "Clustering.record_decisions": ["decisions"]}  # names, not options


def parse_docstring(member):
    assert member.__doc__, "the docstring is missing"
    return NumpyDocString(inspect.cleandoc(member.__doc__))


def list_described_names(entries):
    assert [entry.name for entry in entries if not entry.desc] == []
    return [name.strip(" *") for entry in entries for name in entry.name.split(",")]


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_parameters_and_return_value_are_documented(name):
    function = (FUNCTIONS | METHODS)[name]
    docstring, signature = parse_docstring(function), inspect.signature(function)
    assert docstring["Summary"]
    assert sorted(list_described_names(docstring["Parameters"])) == sorted(set(signature.parameters) - {"self"})
    assert bool(docstring["Returns"] + docstring["Yields"]) == (signature.return_annotation is not None)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_document_exceptions_and_examples(name):
    docstring = parse_docstring(FUNCTIONS[name])
    assert docstring["Raises"]
    assert any(line.startswith(">>> ") for line in docstring["Examples"])


@pytest.mark.parametrize("name", FUNCTIONS | METHODS)
def test_keywords_are_explicit(name):
    parameters = inspect.signature((FUNCTIONS | METHODS)[name]).parameters.values()
    variadic_names = [parameter.name for parameter in parameters if parameter.kind is parameter.VAR_KEYWORD]
    assert variadic_names == FREE_FORM_KEYWORDS.get(name, [])


@pytest.mark.parametrize("name", CLASSES)
def test_classes_document_their_fields(name):
    public_class = CLASSES[name]
    docstring = parse_docstring(public_class)
    expected = set()
    if dataclasses.is_dataclass(public_class):
        expected = set(inspect.get_annotations(public_class))
    elif "__init__" in vars(public_class):
        expected = set(inspect.signature(public_class).parameters)
    described = list_described_names(docstring["Parameters"] + docstring["Attributes"])
    assert docstring["Summary"]
    assert sorted(field for field in expected - set(described) if not field.startswith("_")) == []


def test_properties_are_documented():
    assert [name for name, member in MEMBERS.items() if not member.__doc__] == []


@pytest.mark.parametrize(
    ("command", "function"), [("cluster", sc.cluster), ("run", sc.run), ("evaluate", sc.stability)]
)
def test_clustering_options_of_a_command_are_keywords_of_its_function(command, function):
    option_names = {parameter.name for parameter in cli.get_command(None, command).params}
    expected = option_names & {field.name for field in dataclasses.fields(ClusterConfig)}
    assert expected > {"threshold"}
    assert expected <= set(inspect.signature(function).parameters)


def test_cluster_docstring_lists_every_method():
    (entry,) = (entry for entry in parse_docstring(sc.cluster)["Parameters"] if entry.name == "method")
    assert [name for name in CLUSTER_METHODS if name not in {*TREE_METHODS} and name not in " ".join(entry.desc)] == []
