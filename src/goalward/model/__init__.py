"""The parameters that `fit` learns, as data that is validated on construction."""

from goalward.model.model import Model, load_model

__all__ = ["Model", "load_model"]
