"""Rewriting of the Python parameters in the library's messages as command-line flags.

| in a message | on the command line |
|---|---|
| `rate` | --rate |
| `agent='hand'` | --agent hand |
| `ignore_times=True` | --ignore-times |
| `places=False` | --no-places |
| `columns={'id': 'a+b', 't': 'clock'}` | --columns id=a+b,t=clock |
| `law=PathLaw(steps=30)`, `law.steps` | --steps 30, --steps |

A remedy that needs another command's flag is removed. Other text in backticks is left unchanged.
"""

import ast
import logging
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import click

from goalward.cli.advice import BACKTICKED, remove_unavailable_remedies
from goalward.support.errors import GoalwardError, logger

# The Python parameters whose flag has a different name.
_RENAMED_PARAMETERS = {"layers": "layer", "methods": "method", "track_timeout": "max_gap"}


class FlagRewriter:
    """Rewrites backticked parameters as flags. The click context, if there is one, supplies the other commands.

    Args:
        command: The command whose flags are used.
        renamed_parameters: Further parameters whose flag has a different name, in the form of `_RENAMED_PARAMETERS`.
    """

    def __init__(
        self,
        command: click.Command,
        *,
        renamed_parameters: Mapping[str, str] | None = None,
    ) -> None:
        renamed_parameters = {**_RENAMED_PARAMETERS, **(renamed_parameters or {})}
        context = click.get_current_context(silent=True)
        all_commands = [command] if context is None else list_commands(context.find_root().command)
        self._available_flags = _FlagTable([command], renamed_parameters)
        self._all_flags = _FlagTable(all_commands, renamed_parameters)

    @classmethod
    def from_running_command(cls) -> FlagRewriter:
        """Return the rewriter for the command that this thread is running."""
        return cls(click.get_current_context().command)

    def rewrite(self, message: str) -> str:
        """Return `message` with each backticked parameter replaced by its flag and value."""
        message = remove_unavailable_remedies(message, self.is_unavailable)
        return BACKTICKED.sub(lambda match: self._available_flags.format_code(match[1]) or match[0], message)

    def is_unavailable(self, code: str) -> bool:
        """Return whether only another command has a flag for the Python `code`."""
        return not self._available_flags.format_code(code) and bool(self._all_flags.format_code(code))


def list_commands(command: click.Command) -> list[click.Command]:
    """Return the commands in a group and in its subgroups, or else `command` itself."""
    if not isinstance(command, click.Group):
        return [command]
    return [leaf for subcommand in command.commands.values() for leaf in list_commands(subcommand)]


class _FlagTable:
    """The options of some commands, by the name of the Python parameter."""

    def __init__(self, commands: Iterable[click.Command], renamed_parameters: Mapping[str, str]) -> None:
        self._renamed_parameters = renamed_parameters
        self._options: dict[str, click.Option] = {}
        for command in commands:
            for option in command.params:
                if isinstance(option, click.Option):
                    self._options.setdefault(_get_parameter_name(option.opts[0]), option)

    def format_code(self, code: str) -> str | None:
        """Return the flags that are equivalent to the Python `code`, or None."""
        try:
            statements = ast.parse(code).body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            return None
        match statements:
            case [ast.Expr(ast.Call() as call)] | [ast.Assign([_], ast.Call() as call)]:
                return self._format_keywords(call)
            case [ast.Expr(target)]:
                return self._format_flag(_get_target_name(target), None)
            case [ast.Assign([target], value)]:
                return self._format_flag(_get_target_name(target), value)
            case _:
                return None

    def _format_keywords(self, call: ast.Call) -> str | None:
        """Return the flags for the keywords of a call such as `Agent(cell=0.1)`, or None if one has no flag."""
        flags = []
        for keyword in call.keywords:
            flag = self._format_flag(keyword.arg or "", keyword.value)
            if flag is None:
                return None
            flags.append(flag)
        return " ".join(flags)

    def _format_flag(self, parameter: str, value: ast.expr | None) -> str | None:
        """Return the flag for `parameter` followed by `value`, or None if the command line cannot express it."""
        option = self._options.get(self._renamed_parameters.get(parameter, parameter))
        if option is None:
            return None
        flag = option.opts[0]
        match value:
            case None:
                return flag
            case ast.Constant(constant) if constant is Ellipsis:
                return flag
            case ast.Constant(True) if option.is_flag:
                return flag
            case ast.Constant(False) if option.secondary_opts:
                return option.secondary_opts[0]
            case ast.Constant(True | False | None):
                return None
            case _:
                return f"{flag} {shlex.quote(_format_value(value))}"


def _get_parameter_name(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _get_target_name(target: ast.expr) -> str:
    """Return the last component of a possibly dotted name, or "" for any other expression."""
    match target:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case _:
            return ""


def _format_value(value: ast.expr | None) -> str:
    """Return a Python value in the syntax of the command line."""
    match value:
        case None:
            return ""
        case ast.Constant(str(text)):
            return text
        case ast.Dict(keys, values):
            pairs = [f"{_format_value(key)}={_format_value(item)}" for key, item in zip(keys, values, strict=True)]
            return ",".join(pairs)
        case ast.Tuple(items) | ast.List(items):
            return ",".join(map(_format_value, items))
        case _:
            return ast.unparse(value)


class _FlagFormatter(logging.Formatter):
    def __init__(self, rewriter: FlagRewriter) -> None:
        super().__init__()
        self._rewriter = rewriter

    def format(self, record: logging.LogRecord) -> str:
        return self._rewriter.rewrite(super().format(record))


@contextmanager
def report_with_flags(rewriter: FlagRewriter) -> Iterator[None]:
    """Log to standard error within the block, and rewrite the parameters in log messages and in a `GoalwardError`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_FlagFormatter(rewriter))
    logger.addHandler(handler)
    try:
        yield
    except GoalwardError as error:
        error.args = (rewriter.rewrite(str(error)),)
        raise
    finally:
        logger.removeHandler(handler)
