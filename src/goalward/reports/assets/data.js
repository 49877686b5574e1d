// The decoded payload, and queries on it. Positions are metres from the payload's origin, stored as x, y pairs.
// Times are seconds from the start of their track. An `offsets` array gives each track's first record.

const payload = JSON.parse(document.getElementById("payload").textContent);

const BELIEF_SCALE = 255; // the stored value of probability 1

function decodeArray(base64, ArrayType) {
  return new ArrayType(Uint8Array.fromBase64(base64).buffer);
}

const scene = payload.scene;
const goalNames = scene.goals.map((goal) => goal.name);
const beliefLabels = [...goalNames, "other"];
const beliefs = payload.beliefs && decodeArray(payload.beliefs, Uint8Array);

const tracks = {
  ids: payload.tracks.ids,
  startLabels: payload.tracks.startLabels,
  startTimes: decodeArray(payload.tracks.startTimes, Float64Array),
  offsets: decodeArray(payload.tracks.offsets, Uint32Array),
  times: decodeArray(payload.tracks.times, Float32Array),
  positions: decodeArray(payload.tracks.positions, Float32Array),
};

const subgoals = {
  offsets: decodeArray(payload.subgoals.offsets, Uint32Array),
  times: decodeArray(payload.subgoals.times, Float32Array),
  positions: decodeArray(payload.subgoals.positions, Float32Array),
  probabilities: decodeArray(payload.subgoals.probabilities, Float32Array),
};

const visits = {
  trackIndices: decodeArray(payload.visits.trackIndices, Uint32Array),
  goalIndices: decodeArray(payload.visits.goalIndices, Uint32Array),
  startTimes: decodeArray(payload.visits.startTimes, Float32Array),
  endTimes: decodeArray(payload.visits.endTimes, Float32Array),
  probabilities: decodeArray(payload.visits.probabilities, Float32Array),
};

const forecasts = payload.forecasts && {
  ...payload.forecasts,
  offsets: decodeArray(payload.forecasts.offsets, Uint32Array),
  times: decodeArray(payload.forecasts.times, Float32Array),
  positions: decodeArray(payload.forecasts.positions, Float32Array),
  displacements: decodeArray(payload.forecasts.displacements, Int16Array),
};

/** The track and the time that the page shows. */
const selection = { trackIndex: 0, time: 0 };

function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

function getPoint(coordinates, index) {
  return [coordinates[2 * index], coordinates[2 * index + 1]];
}

function getFirstRow(trackIndex) {
  return tracks.offsets[trackIndex];
}

function getLastRow(trackIndex) {
  return tracks.offsets[trackIndex + 1] - 1;
}

function getDuration(trackIndex) {
  return tracks.times[getLastRow(trackIndex)];
}

/** Binary search for the track's last record at or before `time`. Returns its first record if there is none. */
function findRecord({ offsets, times }, trackIndex, time) {
  let low = offsets[trackIndex];
  let high = offsets[trackIndex + 1] - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (times[middle] <= time) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

function findRow(trackIndex, time) {
  return findRecord(tracks, trackIndex, time);
}

function interpolatePosition(trackIndex, time) {
  const row = findRow(trackIndex, time);
  const nextRow = Math.min(row + 1, getLastRow(trackIndex));
  const interval = tracks.times[nextRow] - tracks.times[row];
  const fraction = interval > 0 ? clamp((time - tracks.times[row]) / interval, 0, 1) : 0;
  const [x, y] = getPoint(tracks.positions, row);
  const [nextX, nextY] = getPoint(tracks.positions, nextRow);
  return [x + fraction * (nextX - x), y + fraction * (nextY - y)];
}

/** Returns [left, bottom, right, top] in metres. */
function computeTrackBounds(trackIndex) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (let row = getFirstRow(trackIndex); row <= getLastRow(trackIndex); row++) {
    for (const axis of [0, 1]) {
      const coordinate = tracks.positions[2 * row + axis];
      bounds[axis] = Math.min(bounds[axis], coordinate);
      bounds[2 + axis] = Math.max(bounds[2 + axis], coordinate);
    }
  }
  return bounds;
}

/** Returns a value from 0 to BELIEF_SCALE for each of `beliefLabels`. */
function getBelief(row) {
  return beliefs.subarray(row * beliefLabels.length, (row + 1) * beliefLabels.length);
}

function findMostProbableGoal(row) {
  const belief = getBelief(row);
  return belief.indexOf(Math.max(...belief));
}

function* iterateSubgoals(trackIndex) {
  for (let index = subgoals.offsets[trackIndex]; index < subgoals.offsets[trackIndex + 1]; index++) {
    yield {
      time: subgoals.times[index],
      position: getPoint(subgoals.positions, index),
      probability: subgoals.probabilities[index],
    };
  }
}

function hasForecasts(trackIndex) {
  return forecasts !== null && forecasts.offsets[trackIndex + 1] > forecasts.offsets[trackIndex];
}

/** Returns the index of the track's latest forecast at `time`, or null if it has none within the horizon. */
function findForecast(trackIndex, time) {
  if (!hasForecasts(trackIndex)) return null;
  const forecastIndex = findRecord(forecasts, trackIndex, time);
  const age = time - forecasts.times[forecastIndex];
  return age < forecasts.horizon ? forecastIndex : null;
}

/** Returns the position at a step of a forecast. Path 0 is the point forecast, and the others are samples. */
function getForecastPosition(forecastIndex, pathIndex, stepIndex) {
  const { pathCount, stepCount, resolution } = forecasts;
  const pointIndex = (forecastIndex * pathCount + pathIndex) * stepCount + stepIndex;
  const [x, y] = getPoint(forecasts.positions, forecastIndex);
  const [dx, dy] = getPoint(forecasts.displacements, pointIndex);
  return [x + resolution * dx, y + resolution * dy];
}
