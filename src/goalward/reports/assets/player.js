// Track selection and playback.

const MAX_TRACK_OPTIONS = 300;
const MAX_FRAME_MILLISECONDS = 250;

const playback = { isPlaying: false, previousFrameTime: 0 };

function selectTime(time) {
  const duration = getDuration(selection.trackIndex);
  selection.time = clamp(time, 0, duration);
  getElement("#time").value = selection.time;
  getElement("#clock").textContent = `${formatDuration(selection.time)} / ${formatDuration(duration)}`;
  drawMap();
  drawTimeline();
  renderBeliefBars();
}

/** Returns the indices of the tracks that match the search text or, without one, of those around the selection. */
function findMatchingTracks() {
  const query = getElement("#search").value.toLowerCase();
  const startIndex = query ? 0 : Math.max(0, selection.trackIndex - MAX_TRACK_OPTIONS / 2);
  return tracks.ids
    .keys()
    .drop(startIndex)
    .filter((trackIndex) => tracks.ids[trackIndex].toLowerCase().includes(query))
    .take(MAX_TRACK_OPTIONS)
    .toArray();
}

function renderTrackOptions() {
  const trackIndices = findMatchingTracks();
  if (!trackIndices.includes(selection.trackIndex)) trackIndices.unshift(selection.trackIndex);
  const options = trackIndices.map((trackIndex) => new Option(tracks.ids[trackIndex], trackIndex));
  const select = getElement("#track");
  select.replaceChildren(...options);
  select.value = selection.trackIndex;
}

function renderTrackSummary() {
  const { trackIndex } = selection;
  const probableSubgoals = [...iterateSubgoals(trackIndex)].filter(({ probability }) => probability > 0.5);
  const sentences = [`${formatCount(probableSubgoals.length, "subgoal")}.`];
  if (payload.hasTimes) sentences.push(`It began at ${tracks.startLabels[trackIndex]}.`);
  getElement("#track-summary").textContent = sentences.join(" ");

  const forecastLabel = getElement("#forecast-label");
  if (hasForecasts(trackIndex)) {
    forecastLabel.textContent = `its next ${formatDuration(forecasts.horizon)}, with some draws`;
  } else {
    forecastLabel.textContent = "only the first tracks have forecasts";
  }
}

/** `trackIndex` wraps around at both ends. */
function selectTrack(trackIndex, time = 0) {
  selection.trackIndex = (trackIndex + tracks.ids.length) % tracks.ids.length;
  getElement("#time").max = getDuration(selection.trackIndex);
  renderTrackSummary();
  if (shouldFocusTrack(selection.trackIndex)) {
    fitViewport(computeTrackBounds(selection.trackIndex));
    drawBackdrop();
  }
  renderTrackOptions();
  renderBeliefChart();
  if (getElement("#filter-visits").checked) renderVisits();
  selectTime(time);
}

function isAtTrackEnd() {
  return selection.time >= getDuration(selection.trackIndex);
}

function startPlayback() {
  playback.isPlaying = true;
  getElement("#play").textContent = "Pause";
  if (isAtTrackEnd()) selectTime(0);
  playback.previousFrameTime = performance.now();
  requestAnimationFrame(advancePlayback);
}

function pausePlayback() {
  playback.isPlaying = false;
  getElement("#play").textContent = "Play";
}

function togglePlayback() {
  if (playback.isPlaying) {
    pausePlayback();
  } else {
    startPlayback();
  }
}

function advancePlayback() {
  if (!playback.isPlaying) return;
  const frameTime = performance.now();
  const elapsedSeconds = Math.min(frameTime - playback.previousFrameTime, MAX_FRAME_MILLISECONDS) / 1000;
  playback.previousFrameTime = frameTime;
  selectTime(selection.time + elapsedSeconds * Number(getElement("#speed").value));
  if (isAtTrackEnd()) {
    pausePlayback();
  } else {
    requestAnimationFrame(advancePlayback);
  }
}
