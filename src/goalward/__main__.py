"""The entry point of `python -m goalward`."""

from goalward.cli import main

main()
