"""Click commands built from annotated functions, where a dataclass parameter stands for a group of options.

Typer is similar, but it imports pydantic, which would take a quarter of a short run.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import click

from goalward.cli.flags import FlagRewriter, report_with_flags
from goalward.cli.outputs import validate_output_paths
lazy from goalward.plots.canvas import validate_figure_path


class Option:
    """The annotation that makes a parameter a command-line option.

    Args:
        flags: The option's flags, with the primary one first. Defaults to the parameter's name.
        help: The help text.
        is_output: Whether the value is a file that the command writes. Every other path counts as an input.
        is_figure: Whether the value must have the suffix of an image format.
        validate_name: Raises `GoalwardError` if the value names a format that the command cannot write.
    """

    def __init__(
        self,
        *flags: str,
        help: str,
        is_output: bool = False,
        is_figure: bool = False,
        validate_name: Callable[[Path], None] | None = None,
    ) -> None:
        self.flags = flags
        self.help = help
        self.is_output = is_output
        self.is_figure = is_figure
        self.validate_name = validate_name


@dataclass(frozen=True)
class Argument:
    """The annotation that makes a parameter a positional argument."""

    metavar: str
    help: str


def build_command(name: str, function: Callable[..., None]) -> click.Command:
    """Return a command that validates its output paths and then calls `function`, whose docstring is its help."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(groups[parameter.name]).parameters.values()
        else:
            parameters.append(parameter)

    def run_command(**values: Any) -> None:
        for key, value in values.items():
            if isinstance(value, tuple):
                values[key] = list(value)
        with report_with_flags(FlagRewriter.from_running_command()):
            _validate_paths(parameters, values)
            for group_name, group in groups.items():
                fields = {field: values.pop(field) for field in inspect.signature(group).parameters}
                values[group_name] = group(**fields)
            function(**values)

    summary = inspect.getdoc(function) or ""
    markers = [_get_marker(parameter) for parameter in parameters]
    argument_help = [f"{marker.metavar}: {marker.help}" for marker in markers if isinstance(marker, Argument)]
    return click.Command(
        name,
        callback=run_command,
        params=[_build_parameter(parameter) for parameter in parameters],
        help="\n\n".join([summary, *argument_help]),
        short_help=summary,
    )


def _get_marker(parameter: inspect.Parameter) -> Option | Argument:
    return parameter.annotation.__metadata__[0]


def _validate_paths(parameters: Iterable[inspect.Parameter], values: dict[str, Any]) -> None:
    input_paths: list[Path] = []
    output_paths: list[Path] = []
    name_validations = []
    for parameter in parameters:
        marker = _get_marker(parameter)
        value = values[parameter.name]
        items = value if isinstance(value, list) else [value]
        paths = [item for item in items if isinstance(item, Path)]
        if isinstance(marker, Option) and marker.is_figure and value is not None:
            validate_figure_path(value)
        if isinstance(marker, Option) and marker.validate_name is not None and value is not None:
            name_validations.append(partial(marker.validate_name, value))
        if isinstance(marker, Option) and marker.is_output:
            output_paths += paths
        else:
            input_paths += paths
    validate_output_paths(output_paths, input_paths)
    for validate_name in name_validations:
        validate_name()


def _build_parameter(parameter: inspect.Parameter) -> click.Parameter:
    value_type = parameter.annotation.__origin__
    if isinstance(value_type, UnionType):
        value_type = next(member for member in get_args(value_type) if member is not NoneType)
    is_list = get_origin(value_type) is list
    if is_list:
        value_type = get_args(value_type)[0]
    if value_type is Path:
        value_type = click.Path(path_type=Path, readable=False)

    marker = _get_marker(parameter)
    if isinstance(marker, Argument):
        return click.Argument(
            [parameter.name],
            required=parameter.default is parameter.empty,
            type=value_type,
            nargs=-1 if is_list else 1,
            metavar=marker.metavar,
        )

    settings: dict[str, Any] = {}
    if value_type is bool:
        settings["is_flag"] = True
    if parameter.default is not None and parameter.default is not False:
        settings["default"] = parameter.default
        settings["show_default"] = True
    flags = marker.flags or (_get_default_flag(parameter),)
    return click.Option([*flags, parameter.name], type=value_type, multiple=is_list, help=marker.help, **settings)


def _get_default_flag(parameter: inspect.Parameter) -> str:
    name = parameter.name.replace("_", "-")
    if parameter.default is True:
        return f"--{name}/--no-{name}"
    return f"--{name}"
