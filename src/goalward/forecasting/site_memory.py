"""What earlier tracks at this site did next, in bounded memory.

An entry is a key (a position, a fast velocity and a slow velocity) with the displacements that followed it. The
motion prior reads the entries whose keys are nearest to an agent's. New entries replace the oldest.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.forecasting.calibration import CALIBRATION_PARAMETERS, PROBE_DTYPE, SpreadCalibration, resolve_probe
from goalward.forecasting.motion_prior.frame import write_vector
from goalward.forecasting.motion_prior.history import FAST_LINE, SLOW_LINE, compute_line_slope, update_history
from goalward.forecasting.motion_prior.layout import ABSENT, MEMORY_LAYOUT, MEMORY_MATCH_COUNT, MEMORY_TIMES, ElementSet
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.model.forecast_memory import ENTRY_SIZE, MAX_ENTRIES, ForecastMemory
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.selection import insert_candidate
from goalward.numerics.simd import SIMD_WIDTH, load_vector, reduce_max, store_vector
from goalward.numerics.vectors import fill_vector
from goalward.support.types import Array, Record

# An entry's planar vectors, by their first component. Positions are relative to `SiteMemory.origin`.
_POSITION = 0
_FAST_VELOCITY = 2
_SLOW_VELOCITY = 4
_DISPLACEMENTS = 6
_PENDING_CAPACITY = 8  # per track; enough for one horizon of keys
_FIRST_SCALAR = 2 * MEMORY_LAYOUT.vector_count


class MemoryParameters(NamedTuple):
    """The constants of the site memory, in prior units."""

    min_track_age: float = 0.75
    """A younger track has no reliable velocity, and gives no key."""
    min_key_interval: float = 0.75
    min_key_distance: float = 0.3
    max_key_interval: float = 4.8
    """A track's keys are at least `min_key_interval` apart, and an agent that has not moved gives one this often."""
    max_sample_interval: float = 2.5
    """A displacement is not interpolated across a longer gap."""
    fast_velocity_weight: float = 2.0
    """The factor on the fast velocity in the distance between keys."""


MEMORY_PARAMETERS = MemoryParameters()

RECORDER_DTYPE = np.dtype(
    [
        # A ring buffer of the entries whose future is not yet known, with absolute positions.
        ("entries", np.float64, (_PENDING_CAPACITY, ENTRY_SIZE)),
        ("entry_times", np.float64, (_PENDING_CAPACITY,)),
        ("started_count", np.int64),
        ("finished_count", np.int64),
        *((name, PROBE_DTYPE[name]) for name in PROBE_DTYPE.names or ()),
    ]
)
"""What one track has yet to contribute."""


class SiteMemory:
    """The entries and the calibration of the spread. If `is_learning`, the pipeline adds to both as it runs."""

    def __init__(self, units: PriorUnits, stored: ForecastMemory | None, is_learning: bool) -> None:
        self.is_learning = is_learning
        self.probe_interval = CALIBRATION_PARAMETERS.probe_interval * units.seconds
        self.next_probe_time = -math.inf
        self._units = units
        self._entries = np.zeros((ENTRY_SIZE, MAX_ENTRIES), np.float32)  # searched along its rows
        self._origin = np.zeros(2)
        self._added_count = np.zeros(1, np.int64)
        self.calibration = SpreadCalibration(None if stored is None else stored.spread_histogram)
        if stored is not None and math.isclose(stored.time_unit, units.seconds):
            self._origin[:] = stored.origin
            self._added_count[0] = len(stored.entries)
            self._entries[:, : len(stored.entries)] = (stored.entries * self._get_storage_factors()).T

    def __len__(self) -> int:
        return min(self._added_count.item(), MAX_ENTRIES)

    def _get_storage_factors(self) -> Array:
        """Return the factors that convert an entry from metres and seconds to metres and prior units of time."""
        factors = np.ones(ENTRY_SIZE)
        factors[_FAST_VELOCITY:_DISPLACEMENTS] = self._units.seconds
        return factors

    def to_parameters(self) -> ForecastMemory:
        """Return the contents as a part of a model, with the oldest entry first."""
        entries = np.roll(self._entries[:, : len(self)], -self._added_count.item(), axis=1).T
        decimals = 2 - math.floor(math.log10(self._units.metres))
        entries = (entries.astype(float).round(decimals) / self._get_storage_factors()) + 0.0
        origin_x, origin_y = self._origin.tolist()
        return ForecastMemory((origin_x, origin_y), self._units.seconds, entries, self.calibration.histogram.round(4))

    def init(self, track_count: int) -> Array:
        """Return the recorders of `track_count` tracks that have had no sample."""
        return np.zeros(track_count, RECORDER_DTYPE)

    def bind_step(self, histories: Array, recorders: Array, batch: FilteredBatch) -> Callable[[], None]:
        """Return a call that does the work of `HistoryFilter`, and also records the samples of `batch`."""
        memory = self._entries, self._origin, self._added_count, self.calibration.histogram
        arrays = batch.track_indices, batch.times, batch.measurements, batch.kinematics
        return _record_samples.bind(self._units, *memory, histories, recorders, *arrays)

    def encode_matches(self, frames: Array) -> ElementSet | None:
        """Return the entries nearest to each of the planar `frames`, or None if the memory is empty."""
        if not len(self):
            return None
        result = ElementSet(
            np.zeros((len(frames), MEMORY_MATCH_COUNT, MEMORY_LAYOUT.size), np.float32),
            np.empty((len(frames), MEMORY_MATCH_COUNT), np.float32),
        )
        scratch = (
            np.empty(MEMORY_MATCH_COUNT),
            np.empty(MEMORY_MATCH_COUNT, np.int64),
            np.empty(SIMD_WIDTH, np.float32),
        )
        _encode_matches(self._units, self._entries, self._origin, len(self), frames, *scratch, *result)
        return result


@TypedKernel
@kernel
def _record_samples(
    units: PriorUnits,
    entries: Array,
    origin: Array,
    added_count: Array,
    histogram: Array,
    histories: Array,
    recorders: Array,
    track_indices: Array,
    times: Array,
    measurements: Array,
    kinematics: Array,
) -> None:
    for row in range(len(times)):
        history = histories[track_indices[row]]
        recorder = recorders[track_indices[row]]
        step_x = measurements[row, 0] - history.position[0]
        step_y = measurements[row, 1] - history.position[1]
        if not update_history(units, history, times[row], measurements[row], kinematics[row]):
            continue
        if history.sample_count == 1 or history.interval > MEMORY_PARAMETERS.max_sample_interval * units.seconds:
            recorder.started_count = 0
            recorder.finished_count = 0
            recorder.has_probe = False
            continue
        if recorder.has_probe and _is_due(units, history, recorder.probe_time):
            x, y = _interpolate_position(history, step_x, step_y, recorder.probe_time)
            resolve_probe(recorder, x, y, histogram)
        _complete_entries(units, history, step_x, step_y, recorder, entries, origin, added_count)
        _start_entry(units, history, recorder)


@inline_kernel
def _is_due(units: PriorUnits, history: Record, t: float) -> bool:
    """Return whether the history has reached time `t`, up to the rounding of clocks."""
    return history.time >= t - 1e-3 * units.seconds


@inline_kernel
def _interpolate_position(history: Record, step_x: float, step_y: float, t: float) -> tuple[float, float]:
    """Return the position at time `t`, between the last two samples, which are (step_x, step_y) apart."""
    fraction = (history.time - t) / history.interval
    return history.position[0] - fraction * step_x, history.position[1] - fraction * step_y


@inline_kernel
def _complete_entries(
    units: PriorUnits,
    history: Record,
    step_x: float,
    step_y: float,
    recorder: Record,
    entries: Array,
    origin: Array,
    added_count: Array,
) -> None:
    for count in range(recorder.finished_count, recorder.started_count):
        entry = recorder.entries[count % _PENDING_CAPACITY]
        for index in range(len(MEMORY_TIMES)):
            column = _DISPLACEMENTS + 2 * index
            t = recorder.entry_times[count % _PENDING_CAPACITY] + MEMORY_TIMES[index] * units.seconds
            if math.isnan(entry[column]) and _is_due(units, history, t):
                x, y = _interpolate_position(history, step_x, step_y, t)
                entry[column] = x - entry[_POSITION]
                entry[column + 1] = y - entry[_POSITION + 1]
        if not math.isnan(entry[-1]):
            _store_entry(entry, entries, origin, added_count)
            recorder.finished_count += 1


@inline_kernel
def _store_entry(entry: Array, entries: Array, origin: Array, added_count: Array) -> None:
    slot = added_count[0] % MAX_ENTRIES
    for column in range(ENTRY_SIZE):
        entries[column, slot] = entry[column]
    for axis in range(2):
        if added_count[0] == 0:
            origin[axis] = entry[_POSITION + axis]  # float32 cannot hold absolute UTM coordinates
        entries[_POSITION + axis, slot] = entry[_POSITION + axis] - origin[axis]
    added_count[0] += 1


@inline_kernel
def _start_entry(units: PriorUnits, history: Record, recorder: Record) -> None:
    parameters = MEMORY_PARAMETERS
    if history.time - history.start_time < parameters.min_track_age * units.seconds:
        return
    if recorder.started_count > 0:
        last_slot = (recorder.started_count - 1) % _PENDING_CAPACITY
        elapsed = (history.time - recorder.entry_times[last_slot]) / units.seconds
        dx = history.position[0] - recorder.entries[last_slot, _POSITION]
        dy = history.position[1] - recorder.entries[last_slot, _POSITION + 1]
        has_moved = math.hypot(dx, dy) >= parameters.min_key_distance * units.metres
        if elapsed < (parameters.min_key_interval if has_moved else parameters.max_key_interval):
            return
    slot = recorder.started_count % _PENDING_CAPACITY
    entry = recorder.entries[slot]
    fill_vector(entry, math.nan)
    for axis in range(2):
        entry[_POSITION + axis] = history.position[axis]
        entry[_FAST_VELOCITY + axis] = compute_line_slope(units, history, FAST_LINE, axis)
        entry[_SLOW_VELOCITY + axis] = compute_line_slope(units, history, SLOW_LINE, axis)
    recorder.entry_times[slot] = history.time
    recorder.started_count += 1


@TypedKernel
@kernel
def _encode_matches(
    units: PriorUnits,
    entries: Array,
    origin: Array,
    entry_count: int,
    frames: Array,
    squared_distances: Array,
    nearest_slots: Array,
    block_distances: Array,
    elements: Array,
    attention_biases: Array,
) -> None:
    for row in range(len(frames)):
        _find_nearest_entries(
            entries, origin, entry_count, frames[row], squared_distances, nearest_slots, block_distances
        )
        for rank in range(MEMORY_MATCH_COUNT):
            attention_biases[row, rank] = ABSENT
            if squared_distances[rank] < math.inf:
                distance = math.sqrt(squared_distances[rank]) / units.metres
                attention_biases[row, rank] = -2 * math.log1p(distance**2)
                _encode_entry(
                    units, entries[:, nearest_slots[rank]], origin, frames[row], distance, elements[row, rank]
                )


@inline_kernel
def _find_nearest_entries(
    entries: Array,
    origin: Array,
    entry_count: int,
    frame: Record,
    squared_distances: Array,
    nearest_slots: Array,
    block_distances: Array,
) -> None:
    """Search every entry. The velocities of a block are read only if one of its positions is near enough."""
    fill_vector(squared_distances, math.inf)
    x = np.float32(frame.origin[0] - origin[0])
    y = np.float32(frame.origin[1] - origin[1])
    for block in range(0, entry_count, SIMD_WIDTH):
        dx = load_vector(entries, (_POSITION, block)) - x
        dy = load_vector(entries, (_POSITION + 1, block)) - y
        total = dx * dx + dy * dy
        if -reduce_max(0 - total) >= squared_distances[-1]:
            continue
        for axis in range(2):
            fast = load_vector(entries, (_FAST_VELOCITY + axis, block)) - frame.velocities[FAST_LINE, axis]
            slow = load_vector(entries, (_SLOW_VELOCITY + axis, block)) - frame.velocities[SLOW_LINE, axis]
            total += fast * fast * MEMORY_PARAMETERS.fast_velocity_weight**2 + slow * slow
        if -reduce_max(0 - total) >= squared_distances[-1]:
            continue
        store_vector(block_distances, (0,), total)
        for lane in range(min(SIMD_WIDTH, entry_count - block)):
            insert_candidate(squared_distances, nearest_slots, block_distances[lane], block + lane)


@inline_kernel
def _encode_entry(
    units: PriorUnits, entry: Array, origin: Array, frame: Record, distance: float, features: Array
) -> None:
    """The key relative to the agent's, and each mean velocity that followed it relative to the key's fast velocity."""
    dx = entry[_POSITION] + origin[0] - frame.origin[0]
    dy = entry[_POSITION + 1] + origin[1] - frame.origin[1]
    write_vector(frame, dx, dy, 1 / units.metres, features, 0)
    for vector_index, column, line in ((1, _FAST_VELOCITY, FAST_LINE), (2, _SLOW_VELOCITY, SLOW_LINE)):
        dvx = entry[column] - frame.velocities[line, 0]
        dvy = entry[column + 1] - frame.velocities[line, 1]
        write_vector(frame, dvx, dvy, 2 / frame.scale, features, vector_index)
    for index in range(len(MEMORY_TIMES)):
        dvx = entry[_DISPLACEMENTS + 2 * index] / MEMORY_TIMES[index] - entry[_FAST_VELOCITY]
        dvy = entry[_DISPLACEMENTS + 2 * index + 1] / MEMORY_TIMES[index] - entry[_FAST_VELOCITY + 1]
        write_vector(frame, dvx, dvy, 2 / frame.scale, features, 3 + index)
    features[_FIRST_SCALAR] = math.log(min(distance, 30.0) + 0.1)
    features[_FIRST_SCALAR + 1] = frame.speed
    features[_FIRST_SCALAR + 2] = math.log(frame.scale / units.metres)
