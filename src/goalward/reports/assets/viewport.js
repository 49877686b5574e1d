// The transform from metres to the map's CSS pixels.

const VIEWPORT_FILL_FRACTION = 0.92;
const MIN_VISIBLE_TRACK_PIXELS = 40;
const MAX_FOCUSED_TRACK_FRACTION = 1 / 12; // of the extent of the whole recording

/** `scale` is pixels per metre, and `x`, `y` is the pixel of the origin. */
const viewport = { scale: 1, x: 0, y: 0 };

function projectPoint([x, y]) {
  return [viewport.x + viewport.scale * x, viewport.y - viewport.scale * y];
}

function projectRow(row) {
  return projectPoint(getPoint(tracks.positions, row));
}

function getExtent([left, bottom, right, top]) {
  return Math.max(right - left, top - bottom);
}

function fitViewport([left, bottom, right, top]) {
  const { clientWidth: width, clientHeight: height } = getElement("#map");
  const horizontalScale = width / (right - left || 1);
  const verticalScale = height / (top - bottom || 1);
  viewport.scale = VIEWPORT_FILL_FRACTION * Math.min(horizontalScale, verticalScale);
  viewport.x = (width - viewport.scale * (left + right)) / 2;
  viewport.y = (height + viewport.scale * (bottom + top)) / 2;
}

/** Multiplies the scale by `factor`, and keeps the pixel `x`, `y` fixed. */
function zoomViewport(factor, x, y) {
  viewport.scale *= factor;
  viewport.x = x + (viewport.x - x) * factor;
  viewport.y = y + (viewport.y - y) * factor;
}

function panViewport(dx, dy) {
  viewport.x += dx;
  viewport.y += dy;
}

/** Whether a track is off screen or too small to see, in a recording with no floor whose tracks lie far apart. */
function shouldFocusTrack(trackIndex) {
  if (scene.floor.length > 0 || scene.map) return false;
  const extent = getExtent(computeTrackBounds(trackIndex));
  if (extent === 0 || extent >= MAX_FOCUSED_TRACK_FRACTION * getExtent(payload.bounds)) return false;
  const { clientWidth: width, clientHeight: height } = getElement("#map");
  const [x, y] = projectRow(getFirstRow(trackIndex));
  const isOffScreen = x < 0 || y < 0 || x > width || y > height;
  return isOffScreen || extent * viewport.scale < MIN_VISIBLE_TRACK_PIXELS;
}
