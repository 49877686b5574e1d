"""Time Goalward and its peers in the same run."""

from jobs import SPEED_JOBS, parse_job_arguments


def main():
    data_directory, job_names = parse_job_arguments(__doc__, list(SPEED_JOBS))
    for job_name in job_names:
        SPEED_JOBS[job_name](data_directory)


if __name__ == "__main__":
    main()
