"""Everything from a belief to a `Forecast`. It imports no goal filter."""

from goalward.forecasting.defaults import DEFAULT_HORIZON, DEFAULT_STEP
lazy from goalward.forecasting.forecast import Forecast
lazy from goalward.forecasting.occupancy import Occupancy

__all__ = ["DEFAULT_HORIZON", "DEFAULT_STEP", "Forecast", "Occupancy"]
