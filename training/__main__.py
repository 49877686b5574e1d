"""`python -m training DATA`: rebuild the motion prior's weights."""

import logging
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np

from goalward.forecasting.motion_prior.weights import WEIGHTS_PATH, save_weights
from training.examples import concatenate_examples, get_examples
from training.recordings import RECORDING_NAMES, read_recordings
from training.simulations import simulate_recordings
lazy from training.optimization import TrainingParameters, train_network

_WORKER_COUNT = 2


@click.command(help="Train the motion prior on the recordings in DATA. See docs/motion-prior.md.")
@click.argument("data_directory", metavar="DATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", "-o", type=Path, default=WEIGHTS_PATH, help="[default: the package's weights]")
@click.option("--exclude", multiple=True, type=click.Choice(RECORDING_NAMES), help="Leave this recording out.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--steps", type=click.IntRange(500), help="Override the number of gradient steps.")
@click.option("--cache", type=Path, help="A directory in which runs of the same code share their examples.")
def main(
    data_directory: Path, output: Path, exclude: tuple[str, ...], seed: int, steps: int | None, cache: Path | None
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("training").setLevel(logging.INFO)
    recordings = read_recordings(data_directory, set(exclude))
    recordings += simulate_recordings(data_directory, np.random.default_rng(seed))
    with ProcessPoolExecutor(_WORKER_COUNT, get_context("spawn")) as pool:
        parts = list(pool.map(partial(get_examples, seed=seed, cache_directory=cache), recordings))
    weights = np.concatenate(
        [
            np.full(len(part.targets), recording.weight / len(part.targets))
            for recording, part in zip(recordings, parts, strict=True)
        ]
    )
    examples = concatenate_examples(parts)
    del parts
    settings = TrainingParameters() if steps is None else TrainingParameters(step_count=steps)
    save_weights(train_network(examples, weights, settings, np.random.default_rng(seed)), output)


if __name__ == "__main__":
    main()
