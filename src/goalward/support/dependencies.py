"""Optional dependencies."""

from importlib.util import find_spec

from goalward.support.errors import GoalwardError


def require_module(module: str, extra: str, purpose: str) -> None:
    """Raise `GoalwardError` with the install command if `module`, which `extra` provides, is not installed."""
    if find_spec(module) is None:
        raise GoalwardError(
            f'{purpose} needs {module}. Run: pip install {module}, or in a clone: pip install ".[{extra}]"'
        )
