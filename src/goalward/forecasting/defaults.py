"""The default size of a forecast. This module imports nothing, so the command line can read it quickly."""

DEFAULT_HORIZON = 4.8  # seconds
DEFAULT_STEP = 0.4  # seconds
DEFAULT_LIVE_PATH_COUNT = 100
DEFAULT_OFFLINE_PATH_COUNT = 400
