"""Every exported function, class and method has typed, documented parameters."""

import inspect
import re
from annotationlib import Format
from typing import Any, Unpack, get_args, get_origin

import pytest

import goalward as gw


def list_public_methods(exported):
    """Return the public methods that Goalward defines for `exported`, by name, including inherited ones."""
    methods = {}
    for name, member in inspect.getmembers_static(exported):
        function = getattr(member, "__func__", member)
        if inspect.isfunction(function) and function.__module__.startswith("goalward.") and not name.startswith("_"):
            methods[name] = function
    return methods


def list_signature_faults(function):
    """Return a description of each parameter that is undocumented, has no type, or accepts any keyword."""
    docstring = inspect.getdoc(function)
    if not docstring:
        return ["no docstring"]
    arguments_section = re.search(r"^Args:\n((?: .*\n?)*)", docstring, re.MULTILINE)
    documented_names = []
    if arguments_section:
        documented_names = re.findall(r"^ {4}\**(\w+):", arguments_section[1], re.MULTILINE)

    faults = []
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    for name, parameter in parameters.items():
        if name in ("self", "cls"):
            continue
        required_names = [name]
        if parameter.annotation is parameter.empty:
            faults.append(f"{name} has no type")
        elif get_origin(parameter.annotation) is Unpack:
            if name not in documented_names:  # each key may have an entry instead
                required_names = list(get_args(parameter.annotation)[0].__annotations__)
        elif parameter.kind == parameter.VAR_KEYWORD:
            faults.append(f"**{name} is not an unpacked TypedDict")
        faults += [f"{required} is not under Args" for required in required_names if required not in documented_names]
    return faults


@pytest.mark.parametrize("name", sorted(set(gw.__all__) - {"GoalwardError"}))  # it has the built-in constructor
def test_public_parameters_are_typed_and_documented(name):
    exported = getattr(gw, name)
    callables = {name: exported} | list_public_methods(exported)
    faults = [f"{label}: {fault}" for label, function in callables.items() for fault in list_signature_faults(function)]
    assert faults == []


def test_class_methods_and_inherited_methods_are_listed():
    assert "at" in list_public_methods(gw.Goal)
    assert {"draw", "to_pandas"} <= list_public_methods(gw.Subgoals).keys()


@pytest.mark.parametrize(
    "expected", ["rate is not under Args", "count has no type", "**options is not an unpacked TypedDict"]
)
def test_each_signature_fault_is_detected(expected):
    def sample_track(rate: float, count, **options: Any):
        """Sample a track at `rate`.

        Args:
            count: The number of samples.
            **options: Anything.

        Returns:
            rate: This entry is outside the section.
        """

    assert expected in list_signature_faults(sample_track)
