// The map's dynamic layer: the selected track with its subgoals and forecast, and the other agents at that time.

const MAX_AGENT_MARKERS = 1500;
const MAX_POLYLINE_POINTS = 3000;
const MIN_TRAIL_SAMPLES = 20;
const MAX_TRAIL_SAMPLES = 400;
const TRAIL_HORIZON_COUNT = 3;
const MAX_LABEL_LENGTH = 24;
const LABEL_HEIGHT = 15;
const MARKER_HIT_RADIUS = 12;

const POINT_FORECAST_STYLE = { colour: COLOURS.text, width: 3.5, dashes: [0.5, 6] };
const FORECAST_SAMPLE_STYLE = { colour: COLOURS.forecastSample, width: 1.2 };

function getAgentColour(row) {
  return beliefs ? getGoalColour(findMostProbableGoal(row)) : COLOURS.accent;
}

/** Returns `{ trackIndex, time, pixel }` for the other tracks that are in progress at the selected time. */
function findConcurrentAgents() {
  if (!payload.hasTimes) return [];
  const absoluteTime = tracks.startTimes[selection.trackIndex] + selection.time;
  const agents = [];
  for (let trackIndex = 0; trackIndex < tracks.ids.length && agents.length < MAX_AGENT_MARKERS; trackIndex++) {
    const time = absoluteTime - tracks.startTimes[trackIndex];
    if (trackIndex === selection.trackIndex || time < 0 || time > getDuration(trackIndex)) continue;
    agents.push({ trackIndex, time, pixel: projectPoint(interpolatePosition(trackIndex, time)) });
  }
  return agents;
}

/** Returns the concurrent agent whose marker is nearest to this pixel, or undefined if none is hit. */
function findAgentAtPixel(x, y) {
  const computeDistance = ({ pixel }) => Math.hypot(pixel[0] - x, pixel[1] - y);
  const hits = findConcurrentAgents().filter((agent) => computeDistance(agent) < MARKER_HIT_RADIUS);
  return hits.toSorted((a, b) => computeDistance(a) - computeDistance(b)).at(0);
}

function drawConcurrentAgents(context) {
  context.globalAlpha = 0.65;
  for (const { trackIndex, time, pixel } of findConcurrentAgents()) {
    drawCircle(context, pixel, 4, { fill: getAgentColour(findRow(trackIndex, time)) });
  }
  context.globalAlpha = 1;
}

/** Returns the pixels of the rows from `firstRow` to `lastRow` inclusive, subsampled to MAX_POLYLINE_POINTS. */
function projectRows(firstRow, lastRow) {
  const stride = Math.ceil((lastRow - firstRow) / MAX_POLYLINE_POINTS);
  const pixels = [];
  for (let row = firstRow; row < lastRow; row += stride) pixels.push(projectRow(row));
  pixels.push(projectRow(lastRow));
  return pixels;
}

/** Draws the whole selected track, and highlights its most recent samples. */
function drawSelectedTrack(context, currentRow, currentPixel) {
  const { trackIndex, time } = selection;
  const firstRow = getFirstRow(trackIndex);
  drawPolyline(context, projectRows(firstRow, getLastRow(trackIndex)), { colour: COLOURS.selectedTrack, width: 1.2 });

  const trailStartTime = forecasts ? time - TRAIL_HORIZON_COUNT * forecasts.horizon : 0;
  const trailLength = clamp(currentRow - findRow(trackIndex, trailStartTime), MIN_TRAIL_SAMPLES, MAX_TRAIL_SAMPLES);
  const trail = projectRows(Math.max(firstRow, currentRow - trailLength), currentRow);
  drawPolyline(context, [...trail, currentPixel], { colour: COLOURS.accent, width: 3 });
}

function drawSubgoals(context) {
  for (const { time, position, probability } of iterateSubgoals(selection.trackIndex)) {
    const outline = time <= selection.time ? COLOURS.subgoal : COLOURS.futureSubgoal;
    drawCircle(context, projectPoint(position), 9 * Math.sqrt(probability), { outline });
  }
}

/** Draws the steps of the latest forecast that are still in the future, with the point forecast on top. */
function drawForecast(context, currentPixel) {
  const forecastIndex = findForecast(selection.trackIndex, selection.time);
  if (forecastIndex === null) return;
  const age = selection.time - forecasts.times[forecastIndex];
  const firstStepIndex = Math.floor((age / forecasts.horizon) * forecasts.stepCount);
  for (let pathIndex = forecasts.pathCount - 1; pathIndex >= 0; pathIndex--) {
    const pixels = [currentPixel];
    for (let stepIndex = firstStepIndex; stepIndex < forecasts.stepCount; stepIndex++) {
      pixels.push(projectPoint(getForecastPosition(forecastIndex, pathIndex, stepIndex)));
    }
    drawPolyline(context, pixels, pathIndex === 0 ? POINT_FORECAST_STYLE : FORECAST_SAMPLE_STYLE);
  }
}

function truncateLabel(text) {
  return text.length > MAX_LABEL_LENGTH ? `${text.slice(0, MAX_LABEL_LENGTH - 1)}…` : text;
}

function areLabelsOverlapping(a, b) {
  return Math.abs(a.y - b.y) < LABEL_HEIGHT && Math.abs(a.x - b.x) < a.halfWidth + b.halfWidth;
}

/** Draws each goal's name, unless the goal is off screen or the name would overlap an earlier one. */
function drawGoalLabels(context, width) {
  context.textAlign = "center";
  context.strokeStyle = "white";
  context.lineWidth = 3;
  context.fillStyle = COLOURS.text;
  const drawnLabels = [];
  for (const { name, centre } of scene.goals) {
    const text = truncateLabel(name);
    const halfWidth = context.measureText(text).width / 2 + 3;
    const [centreX, y] = projectPoint(centre);
    const x = clamp(centreX, halfWidth, width - halfWidth);
    const label = { x, y, halfWidth };
    const isOffScreen = Math.abs(x - centreX) > halfWidth;
    if (isOffScreen || drawnLabels.some((drawnLabel) => areLabelsOverlapping(drawnLabel, label))) continue;
    drawnLabels.push(label);
    context.strokeText(text, x, y + 4);
    context.fillText(text, x, y + 4);
  }
}

function drawMap() {
  const { context, width } = resetCanvas(getElement("#map"));
  const currentRow = findRow(selection.trackIndex, selection.time);
  const currentPixel = projectPoint(interpolatePosition(selection.trackIndex, selection.time));
  drawConcurrentAgents(context);
  drawSelectedTrack(context, currentRow, currentPixel);
  drawSubgoals(context);
  drawForecast(context, currentPixel);
  drawGoalLabels(context, width);
  drawCircle(context, currentPixel, 8, { fill: getAgentColour(currentRow), outline: "white" });
  drawCircle(context, currentPixel, 9.5, { outline: COLOURS.text });
}
