"""Creation and saving of figures."""

import io
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from goalward.support.errors import GoalwardError
from goalward.support.files import write_atomically
from goalward.support.types import PathLike

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
_PNG_DPI = 150
_VECTOR_DPI = 200  # the resolution of the rasterised layers of an SVG or PDF file
_TRUETYPE_FONT_TYPE = 42  # many journals reject matplotlib's default, Type 3


class NotebookFigure(Figure):
    """A figure that displays itself in a notebook without being registered with pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def create_figure(width: float, height: float) -> NotebookFigure:
    """Return an empty figure of this size in inches, with a constrained layout."""
    return NotebookFigure(figsize=(width, height), layout="constrained")


def validate_figure_path(path: PathLike) -> None:
    """Raise `GoalwardError` unless `path` ends in one of `FIGURE_SUFFIXES`."""
    if Path(path).suffix.lower() not in FIGURE_SUFFIXES:
        raise GoalwardError(f"{path}: a figure's file name must end in one of {', '.join(FIGURE_SUFFIXES)}.")


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write `figure` atomically, in the format that the suffix of `path` names."""
    validate_figure_path(path)
    dpi = _PNG_DPI if Path(path).suffix.lower() == ".png" else _VECTOR_DPI
    with write_atomically(path) as temporary_path, rc_context({"pdf.fonttype": _TRUETYPE_FONT_TYPE}):
        figure.savefig(temporary_path, dpi=dpi)
