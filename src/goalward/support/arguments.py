"""Validation of a public function's arguments against its annotations."""

import inspect
import os
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import WRAPPER_ASSIGNMENTS, cache, wraps
from numbers import Real
from types import NoneType
from typing import Any, TypeAliasType, Union, Unpack, get_args, get_origin, is_protocol

from goalward.support.errors import GoalwardError

_TYPE_DESCRIPTIONS: dict[Any, str] = {
    NoneType: "None",
    bool: "True or False",
    int: "an integer",
    float: "a number",
    str: "a string",
    os.PathLike: "a path",
    Callable: "a function",
    Iterable: "a list",
    Sequence: "a list",
    Mapping: "a dictionary",
}

# By the name of a class, the call that creates it from a file.
_READERS = {
    "Model": "load_model",
    "OccupancyMap": "read_scene",
    "Recording": "Recording",
    "Robot": "read_robot",
    "Scene": "read_scene",
    "Tracks": "read_tracks",
}


def validate_argument_types[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` raise `GoalwardError` for an argument of the wrong type, such as a path in place of a `Scene`.

    Only the outermost type is checked, and a value that behaves like it passes: a NumPy scalar is a number, and an
    array is a sequence. A call takes some microseconds longer, so this is not for functions that run once per sample.
    """
    get_parameters = cache(lambda: _inspect_parameters(function))  # evaluating annotations resolves lazy imports

    @wraps(function, assigned=(*WRAPPER_ASSIGNMENTS, "__kwdefaults__"))
    def validate_and_call(*arguments: Any, **keywords: Any) -> Any:
        positional_names, expected_types = get_parameters()
        for name, value in (*zip(positional_names, arguments, strict=False), *keywords.items()):
            if name in expected_types:
                _validate_type(name, value, expected_types[name])
        return function(*arguments, **keywords)

    return validate_and_call  # type: ignore[return-value]


def _inspect_parameters(function: Callable[..., Any]) -> tuple[list[str], dict[str, list[Any]]]:
    """Return the names of the positional parameters, and the permitted types of each annotated parameter."""
    positional_names = []
    expected_types = {}
    for name, parameter in inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.items():
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            positional_names.append(name)
        if get_origin(parameter.annotation) is Unpack:
            (option_record,) = get_args(parameter.annotation)
            for option, annotation in get_annotations(option_record, format=Format.FORWARDREF).items():
                expected_types[option] = _list_union_members(annotation)
        elif parameter.annotation is not parameter.empty:
            expected_types[name] = _list_union_members(parameter.annotation)
    return positional_names, expected_types


def _list_union_members(annotation: Any) -> list[Any]:
    """Return the alternatives of `annotation`, without their type arguments."""
    if isinstance(annotation, TypeAliasType):
        return _list_union_members(annotation.__value__)
    if get_origin(annotation) is Union:
        return [member for argument in get_args(annotation) for member in _list_union_members(argument)]
    return [get_origin(annotation) or annotation]


def _validate_type(parameter: str, value: Any, expected_types: Sequence[Any]) -> None:
    if any(_behaves_like(value, expected_type) for expected_type in expected_types):
        return
    descriptions = dict.fromkeys(map(_describe_type, expected_types))
    remedy = "Check the order of the arguments."
    if isinstance(value, str | os.PathLike):
        readers = [_READERS[member.__name__] for member in expected_types if member.__name__ in _READERS]
        remedy = f"For a file, pass {readers[0]}(path)." if readers else ""
    message = f"`{parameter}` must be {' or '.join(descriptions)}, got {type(value).__name__}. {remedy}"
    raise GoalwardError(message.rstrip())


def _behaves_like(value: Any, expected_type: Any) -> bool:
    if expected_type is Any or not isinstance(expected_type, type) or is_protocol(expected_type):
        return True
    if expected_type in (bool, int, float):
        return isinstance(value, Real) or getattr(value, "shape", None) == ()
    if expected_type in (Iterable, Sequence, list, tuple):
        is_table = hasattr(value, "columns")
        return isinstance(value, Iterable) and not isinstance(value, str) and not is_table
    if expected_type is Mapping:
        return hasattr(value, "items")
    return isinstance(value, expected_type)


def _describe_type(expected_type: type) -> str:
    name = expected_type.__name__
    article = "an" if name[0] in "AEIOU" else "a"
    return _TYPE_DESCRIPTIONS.get(expected_type, f"{article} {name}")
