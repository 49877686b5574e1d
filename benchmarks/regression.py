"""Check Goalward's accuracy on real recordings against the floors in floors.toml.

The exit status is 1 if a figure is outside its bounds or was not measured.
"""

import argparse
import sys
import traceback
from pathlib import Path

from floors import Status, compare_figures, load_floors
from jobs import ACCURACY_CASES, suppress_library_warnings

_ROW_FORMAT = "{:<58} {:>9} {:>9}  {:<17} {}"


def measure_case(cases, case_name, data_directory):
    """Return the figures of a case, or an empty dictionary if it is undefined or raises an exception."""
    if case_name not in cases:
        print(f"Case {case_name!r} has floors, but no job defines it.", file=sys.stderr)
        return {}
    try:
        return cases[case_name].measure(data_directory)
    except Exception:  # The remaining cases still run, and this one fails as not measured.
        traceback.print_exc()
        return {}


def format_comparison(figure_name, comparison):
    measured = "-" if comparison.measured is None else f"{comparison.measured:.4f}"
    floor = comparison.floor
    return _ROW_FORMAT.format(figure_name, measured, f"{floor.recorded:g}", floor.format_bounds(), comparison.status)


def check_floors(cases, floors, data_directory):
    """Measure every case in `floors`, print a row per figure, and return the exit status."""
    print(_ROW_FORMAT.format("figure", "measured", "recorded", "floor", "status"), flush=True)
    failed_figure_names = []
    figure_count = 0
    for case_name, case_floors in floors.items():
        figures = measure_case(cases, case_name, data_directory)
        for comparison in compare_figures(figures, case_floors):
            figure_name = f"{case_name}: {comparison.metric}"
            print(format_comparison(figure_name, comparison), flush=True)
            figure_count += 1
            if comparison.status != Status.PASSED:
                failed_figure_names.append(figure_name)

    print(f"{figure_count - len(failed_figure_names)} of {figure_count} figures passed.")
    for figure_name in failed_figure_names:
        print(f"FAILED {figure_name}")
    if failed_figure_names or figure_count == 0:
        return 1
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", metavar="DATA", type=Path, help="the directory of recordings")
    parser.add_argument("--quick", action="store_true", help="run only the cases for CI, which need no peer and no JAX")
    arguments = parser.parse_args()
    if not arguments.data_directory.is_dir():
        parser.error(f"DATA must be a directory, got {arguments.data_directory}")
    suppress_library_warnings()
    floors = load_floors(quick_only=arguments.quick)
    return check_floors(ACCURACY_CASES, floors, arguments.data_directory.resolve())


if __name__ == "__main__":
    sys.exit(main())
