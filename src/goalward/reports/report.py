"""The public `report` function and its result."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from goalward.inference.config import InferenceOptions, validate_option_names
from goalward.inference.offline import DIAGNOSTICS_TEMPLATE
from goalward.inputs import coerce_tracks
from goalward.learning.visits import build_visit_table
from goalward.plots.canvas import FIGURE_SUFFIXES, NotebookFigure, save_figure
from goalward.reports.content import ReportContent, compute_content
from goalward.reports.figure import create_report_figure
from goalward.reports.page import render_page
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import collect_diagnostics
from goalward.support.errors import GoalwardError
from goalward.support.files import write_atomically
from goalward.support.results import Result
from goalward.support.types import PathLike
from goalward.tracks import Tracks

_REPORT_SUFFIXES = (".html", ".htm", *FIGURE_SUFFIXES)
_IFRAME_ATTRIBUTES = 'sandbox="allow-scripts" width="100%" height="760" style="border:0"'


@validate_argument_types
def report(
    tracks: Tracks | Any,
    scene: Scene | None = None,
    *,
    title: str = "Goalward",
    labels: Any = None,
    neighbours: bool = False,
    learn: bool = False,
    **options: Unpack[InferenceOptions],
) -> Report:
    """Compute the beliefs, forecasts, subgoals, visits and flows of a recording, for one page or figure.

    Args:
        tracks: A `Tracks`, or a table with the columns id, t (seconds), x, y. Without times, there are no beliefs
            or forecasts.
        scene: The goals and obstacles, or None. If neither it nor `model` has goals, they are discovered from the
            tracks.
        title: The page's heading.
        labels: The true legs, as a table `id, t_start, t_end, goal` in seconds. They add the goal scores and a
            reliability diagram.
        neighbours: Whether tracks that overlap in time were in one place together, and so affect one another.
        learn: Whether each forecast also uses what earlier tracks did next.
        **options: As for `infer_goals`; see `InferenceOptions`. Without `agent` and `model`, a walker is scaled to
            tracks that are much faster or slower.

    Returns:
        A `Report`, which displays itself in a notebook and writes a file with `save`.
    """
    validate_option_names(options)
    with collect_diagnostics() as diagnostics:
        content = compute_content(coerce_tracks(tracks, scene), scene, labels, options, neighbours, learn)
    diagnostics.discard(DIAGNOSTICS_TEMPLATE)  # subgoal inference counts the same outliers and jumps
    diagnostics.flush()
    return Report(content, title, diagnostics.lines)


def validate_report_path(path: PathLike) -> None:
    """Raise `GoalwardError` unless `path` has the suffix of a page or a figure."""
    if Path(path).suffix.lower() not in _REPORT_SUFFIXES:
        raise GoalwardError(f"{path}: a report's file name must end in one of {', '.join(_REPORT_SUFFIXES)}.")


@dataclass(frozen=True, repr=False)
class Report(Result):
    """The result of `report`.

    Args:
        content: The computed results, in metres and seconds.
        title: The page's heading.
        notes: The diagnostic messages that the page lists.
    """

    content: ReportContent
    title: str
    notes: list[str]

    def __repr__(self) -> str:
        return f"Report({self.content.tracks!r}, visits={len(self.content.visits.goal)})"

    @property
    def html(self) -> str:
        """The page, as an HTML document that needs no other file and no network."""
        return render_page(self.content, self.title, self.notes)

    def to_table(self) -> pl.DataFrame:
        """Return the visits, as `id, t_start, t_end, goal, probability`."""
        return build_visit_table(self.content.visits, self.content.tracks, self.content.scene.names)

    def plot(self, track: Any = None) -> NotebookFigure:
        """Draw the report as a static figure.

        Args:
            track: The id of the track to highlight. Defaults to the first track.

        Returns:
            A matplotlib figure.
        """
        return create_report_figure(self.content, self._find_track_index(track))

    def save(self, path: PathLike, track: Any = None) -> None:
        """Write the page or the figure.

        Args:
            path: A file name that ends in .html or .htm for the page, or in .png, .svg or .pdf for the figure.
            track: The id of the track that the figure highlights. Defaults to the first track. The page ignores it.
        """
        validate_report_path(path)
        if Path(path).suffix.lower() in FIGURE_SUFFIXES:
            save_figure(self.plot(track), path)
            return
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.html, "utf-8", newline="\n")

    def _find_track_index(self, track_id: Any) -> int:
        if track_id is None:
            return 0
        tracks = self.content.tracks
        stored_id = tracks.select([track_id]).ids[0]  # `select` matches ids of any type, and rejects unknown ones
        return tracks.ids.to_list().index(stored_id)

    def _repr_html_(self) -> str:
        return f'<iframe {_IFRAME_ATTRIBUTES} srcdoc="{html.escape(self.html)}"></iframe>'
