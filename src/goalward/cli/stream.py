"""`goalward stream`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import click

import goalward as gw
from goalward.cli.command_builder import Argument, Option
from goalward.cli.flags import FlagRewriter
from goalward.cli.option_groups import CoordinateOptions, HorizonOptions, MapOptions, MethodOptions
from goalward.cli.options import LearnOption, MethodOption, RateOption, TimezoneOption
from goalward.support.errors import logger
from goalward.support.text import format_count
lazy from goalward.inference.stream import StreamSession
lazy from goalward.io.tracks.homography import load_homography

MAX_LINE_BYTES = 1 << 24


def run_stream(
    scene_path: Annotated[Path | None, Argument("[SCENE]", "Forecasts need no scene.")] = None,
    *,
    forecast: Annotated[bool, Option(help="Add a forecast to every response.")] = False,
    grid_cell: Annotated[
        float | None, Option("--grid", help="Add an occupancy grid with cells of this size to every response.")
    ] = None,
    horizon_options: HorizonOptions,
    neighbours: Annotated[bool, Option(help="Let a forecast take the agents near it into account.")] = True,
    learn: LearnOption = False,
    expiry: Annotated[float, Option(help="Drop an id after this many seconds without a sample.")] = 60.0,
    map_options: MapOptions,
    method: MethodOption = "auto",
    method_options: MethodOptions,
    coordinate_options: CoordinateOptions,
    rate: RateOption = None,
    timezone: TimezoneOption = None,
) -> None:
    """Read JSON Lines such as {"id": 7, "t": 0.1, "x": 1, "y": 2} on standard input, and write a line for each."""
    crowd = gw.Crowd(
        map_options.read_optional_scene(scene_path),
        learn=learn,
        neighbours=neighbours,
        expiry=expiry,
        method=method,
        units=coordinate_options.units,
        crs=coordinate_options.crs,
        homography=load_homography(coordinate_options.homography),
        scene_units=coordinate_options.scene_units,
        **method_options.to_keywords(),
    )
    # The lattice already exists, so in the response to a line `cell` can only mean that of the occupancy grid.
    rewriter = FlagRewriter(click.get_current_context().command, renamed_parameters={"cell": "grid"})
    session = StreamSession(
        crowd,
        forecast_settings=horizon_options.to_keywords(),
        always_forecast=forecast,
        grid_cell=grid_cell,
        rate=rate,
        timezone=timezone,
        format_error=rewriter.rewrite,
    )
    # Polars installs a SIGINT handler that resumes a blocked read, so Ctrl-C would wait for the next line.
    signal.signal(signal.SIGINT, signal.getsignal(signal.SIGINT))
    with suppress(KeyboardInterrupt):
        for response in session.process_lines(_read_input_lines()):
            sys.stdout.buffer.write(response + b"\n")
            sys.stdout.buffer.flush()

    counts = {**crowd.notes, "malformed line": session.malformed_line_count}
    phrases = [format_count(count, noun) for noun, count in counts.items() if count]
    if phrases:
        logger.warning(f"In the stream: {', '.join(phrases)}.")


def _read_input_lines() -> Iterator[bytes]:
    """Yield the lines of standard input. A line over `MAX_LINE_BYTES` is truncated, so it causes one error."""
    while line := sys.stdin.buffer.readline(MAX_LINE_BYTES):
        chunk = line
        while len(chunk) == MAX_LINE_BYTES and not chunk.endswith(b"\n"):
            chunk = sys.stdin.buffer.readline(MAX_LINE_BYTES)
        yield line
