"""Every public name explains itself in `help`. The examples themselves run as doctests."""

import inspect
import re

import pytest

import equijax as ej

PACKAGES = {"ej": ej, "functional": ej.functional, "linen": ej.linen, "nnx": ej.nnx, "testing": ej.testing}
NAMES = [(package, name) for package, module in PACKAGES.items() for name in module.__all__]


@pytest.mark.parametrize(("package", "name"), NAMES)
def test_a_public_name_has_an_example_and_describes_its_arguments(package, name):
    public = getattr(PACKAGES[package], name)
    docstring = inspect.cleandoc(public.__doc__ or "")
    assert ">>> " in docstring, "it has no example"
    if _arguments(public):
        assert re.search(r"^(Args|Attributes):$", docstring, re.MULTILINE), "it has no Args or Attributes"


@pytest.mark.parametrize("package", ["functional", "linen", "nnx"])
def test_a_layer_describes_every_argument(package):
    for name in PACKAGES[package].__all__:
        layer = getattr(PACKAGES[package], name)
        assert set(re.findall(r"^    (\w+): ", inspect.getdoc(layer), re.MULTILINE)) == _arguments(layer), name


def _arguments(public):
    """Without those that every Linen module takes. Modules, exceptions and protocols have none of their own."""
    if inspect.ismodule(public) or getattr(public, "_is_protocol", False):
        return set()
    if inspect.isclass(public) and issubclass(public, Exception):
        return set()
    arguments = set(inspect.signature(public).parameters)
    return arguments - {"parent", "name"} if "parent" in arguments else arguments
