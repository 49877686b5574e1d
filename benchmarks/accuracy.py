"""Print Goalward's accuracy figures on a directory of recordings."""

from jobs import ACCURACY_CASES, ACCURACY_JOB_NAMES, parse_job_arguments


def main():
    data_directory, job_names = parse_job_arguments(__doc__, ACCURACY_JOB_NAMES)
    for case in ACCURACY_CASES.values():
        if case.job_name in job_names:
            figures = case.measure(data_directory)
            cells = [f"{metric} {value:.4g}" for metric, value in figures.items()]
            print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
