"""The `goalward` command. Each subcommand imports its dependencies lazily, so that the others start quickly."""

import signal
import sys

import click

from goalward.cli.check import run_check
from goalward.cli.command_builder import build_command
from goalward.cli.demo import run_demo
from goalward.cli.evaluate import run_evaluate_forecasts, run_evaluate_goals, run_evaluate_subgoals
from goalward.cli.fit import run_fit
from goalward.cli.forecast import run_forecast
from goalward.cli.infer import run_infer
from goalward.cli.process import configure_process
from goalward.cli.report import run_report
from goalward.cli.simulate import run_simulate
from goalward.cli.stream import run_stream
from goalward.cli.subgoals import run_subgoals
from goalward.support.errors import GoalwardError

_SIGNAL_EXIT_STATUS_BASE = 128


def _build_app() -> click.Group:
    evaluate_commands = [
        build_command("goals", run_evaluate_goals),
        build_command("forecasts", run_evaluate_forecasts),
        build_command("subgoals", run_evaluate_subgoals),
    ]
    commands = [
        build_command("demo", run_demo),
        build_command("check", run_check),
        build_command("infer", run_infer),
        build_command("forecast", run_forecast),
        build_command("subgoals", run_subgoals),
        build_command("fit", run_fit),
        build_command("report", run_report),
        build_command("stream", run_stream),
        build_command("simulate", run_simulate),
        click.Group("evaluate", evaluate_commands, help="Score results against ground truth."),
    ]
    group = click.Group(
        "goalward",
        commands,
        help="Infer an agent's goal, future positions and past subgoals from its motion.",
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )
    return click.version_option(package_name="goalward")(group)


app = _build_app()


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    try:
        with configure_process():
            sys.exit(app.main(prog_name="goalward", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort as error:
        if isinstance(error.__cause__, EOFError):  # click mistakes it for the end of a prompt's input
            raise error.__cause__ from None
        sys.exit(_SIGNAL_EXIT_STATUS_BASE + signal.SIGINT)
    except BrokenPipeError:
        pass  # the reader, such as `head`, needs no more output
    except (GoalwardError, OSError) as error:
        sys.exit(f"goalward: {error}")
    except MemoryError:
        sys.exit("goalward: Out of memory. Use a smaller input, or Parquet, which is read one partition at a time.")
