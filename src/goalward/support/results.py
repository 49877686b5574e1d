"""The notebook interface that every result has."""

from typing import Any

lazy import pandas as pd
lazy import polars as pl

from goalward.support.dependencies import require_module
lazy import goalward  # the only upward import: `Result.plot` calls `goalward.plot`


class Result:
    """A value that converts to a table, plots itself and displays itself in a notebook."""

    __slots__ = ()

    def to_table(self) -> pl.DataFrame:
        """Return the result as a polars table."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """Return `to_table()` as a pandas data frame."""
        require_module("pandas", "notebook", "to_pandas")
        return pd.DataFrame({column.name: column.to_numpy() for column in self.to_table()})

    def plot(self, *scene: Any) -> Any:
        """Return the matplotlib figure `goalward.plot(self, *scene)`.

        Args:
            scene: Optionally, a `Scene` to draw under the result.
        """
        return goalward.plot(self, *scene)

    def _repr_html_(self) -> str:
        return self.to_table()._repr_html_()
