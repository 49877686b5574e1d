"""`goalward infer`."""

import goalward as gw
from goalward.cli.option_groups import MapOptions, MethodOptions, TrackOptions
from goalward.cli.options import (
    MAX_PLOTTED_SAMPLES,
    MethodOption,
    OutputOption,
    PlotOption,
    SceneArgument,
    SchedulerOption,
    TracksArgument,
)
lazy from goalward.inputs import apply_model_scene
lazy from goalward.plots.canvas import save_figure
lazy from goalward.support.diagnostics import collect_diagnostics
lazy from goalward.tables.output import is_text_output, write_tables

# The methods whose figure shows their planned paths.
_PATH_PLANNING_METHODS = ("smc-imp", "gpmp", "stein")


def run_infer(
    scene_path: SceneArgument,
    track_paths: TracksArgument,
    *,
    output_path: OutputOption = None,
    plot_path: PlotOption = None,
    map_options: MapOptions,
    method: MethodOption = "auto",
    method_options: MethodOptions,
    scheduler: SchedulerOption = None,
    track_options: TrackOptions,
) -> None:
    """Infer the probability of each goal at every sample, using no later sample."""
    scene = apply_model_scene(map_options.read_scene(scene_path), method_options.model)
    assert scene is not None
    recording = track_options.open_recording(track_paths, output_path, scene)
    keywords = {**method_options.to_keywords(), "method": method, "scene_units": track_options.scene_units}
    tables = gw.goals_in_parts(
        scene, recording, scheduler=scheduler, raw_timestamps=is_text_output(output_path), **keywords
    )
    write_tables(tables, output_path)
    if plot_path is None:
        return

    with collect_diagnostics():  # these messages were logged for the whole recording
        tracks = recording.sample(MAX_PLOTTED_SAMPLES).select_timed_tracks()
        if method in _PATH_PLANNING_METHODS:
            figure = gw.plot_futures(scene, tracks, **keywords)
        else:
            beliefs = gw.infer_goals(scene, tracks, **keywords)
            figure = gw.plot_beliefs(scene, tracks, beliefs, scene_units=track_options.scene_units)
    save_figure(figure, plot_path)
