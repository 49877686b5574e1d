// Event handlers and the initial render.

const PLAYBACK_SPEEDS = [0.25, 1, 2, 5, 20, 100, 1000];
const MAX_DEFAULT_PLAYBACK_SECONDS = 240;
const MIN_SEARCHABLE_TRACK_COUNT = 10;
const BUTTON_ZOOM_FACTOR = 1.6;
const MAX_WHEEL_DELTA = 30;
const WHEEL_DELTA_PER_LOG_ZOOM = 120;
const MAX_CLICK_DRAG_PIXELS = 4;

function addListener(selector, eventType, listener) {
  getElement(selector).addEventListener(eventType, listener);
}

function redrawAfterViewportChange() {
  scheduleBackdropRedraw();
  drawMap();
}

function resetViewport() {
  fitViewport(payload.bounds);
  drawBackdrop();
}

function bindMapDragging() {
  const map = getElement("#map");
  let dragDistance = 0;
  map.addEventListener("pointerdown", (event) => {
    dragDistance = 0;
    map.setPointerCapture(event.pointerId);
  });
  map.addEventListener("pointermove", (event) => {
    if (!map.hasPointerCapture(event.pointerId)) return;
    dragDistance += Math.hypot(event.movementX, event.movementY);
    panViewport(event.movementX, event.movementY);
    redrawAfterViewportChange();
  });
  map.addEventListener("click", (event) => {
    if (dragDistance >= MAX_CLICK_DRAG_PIXELS) return;
    const agent = findAgentAtPixel(event.offsetX, event.offsetY);
    if (agent) selectTrack(agent.trackIndex, agent.time);
  });
}

function zoomAtCentre(factor) {
  const { clientWidth, clientHeight } = getElement("#map");
  zoomViewport(factor, clientWidth / 2, clientHeight / 2);
  redrawAfterViewportChange();
}

function bindMapZooming() {
  addListener("#map", "wheel", (event) => {
    // Without a modifier key, the wheel scrolls the page. Browsers report a pinch as a wheel event with Ctrl.
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const delta = clamp(event.deltaY, -MAX_WHEEL_DELTA, MAX_WHEEL_DELTA);
    zoomViewport(Math.exp(-delta / WHEEL_DELTA_PER_LOG_ZOOM), event.offsetX, event.offsetY);
    redrawAfterViewportChange();
  });
  addListener("#zoom-in", "click", () => zoomAtCentre(BUTTON_ZOOM_FACTOR));
  addListener("#zoom-out", "click", () => zoomAtCentre(1 / BUTTON_ZOOM_FACTOR));
  addListener("#zoom-reset", "click", () => {
    resetViewport();
    drawMap();
  });
}

function scrubTimeline({ buttons, offsetX, target }) {
  if (buttons === 0) return;
  selectTime((offsetX / target.clientWidth) * getDuration(selection.trackIndex));
}

function bindControls() {
  addListener("#play", "click", togglePlayback);
  addListener("#time", "input", (event) => selectTime(Number(event.target.value)));
  addListener("#timeline", "pointerdown", scrubTimeline);
  addListener("#timeline", "pointermove", scrubTimeline);

  addListener("#track", "change", (event) => selectTrack(Number(event.target.value)));
  addListener("#search", "input", () => selectTrack(findMatchingTracks().at(0) ?? selection.trackIndex));
  addListener("#previous-track", "click", () => selectTrack(selection.trackIndex - 1));
  addListener("#next-track", "click", () => selectTrack(selection.trackIndex + 1));

  addListener("#filter-visits", "change", () => selectVisitPage(0));
  addListener("#previous-visits", "click", () => selectVisitPage(visitPageIndex - 1));
  addListener("#next-visits", "click", () => selectVisitPage(visitPageIndex + 1));
}

function renderSummary() {
  const counts = [
    formatCount(tracks.ids.length, "track"),
    formatCount(payload.sampleCount, "sample"),
    formatCount(goalNames.length, "place"),
    formatCount(visits.trackIndices.length, "visit"),
  ];
  getElement("#summary").textContent = counts.join(" · ");
}

/** The default is the lowest speed, from real time up, that plays the first track within the time limit. */
function renderSpeedOptions() {
  const isSuitable = (speed) => speed >= 1 && getDuration(0) / speed < MAX_DEFAULT_PLAYBACK_SECONDS;
  const select = getElement("#speed");
  select.replaceChildren(...PLAYBACK_SPEEDS.map((speed) => new Option(`${speed}×`, speed)));
  select.value = PLAYBACK_SPEEDS.find(isSuitable) ?? PLAYBACK_SPEEDS.at(-1);
}

function hideUnusedControls() {
  getElement("#belief").hidden = !beliefs;
  getElement("#forecast-legend").hidden = !forecasts;
  getElement("#search").hidden = tracks.ids.length < MIN_SEARCHABLE_TRACK_COUNT;
  getElement("#timeline").classList.toggle("subgoals-only", !beliefs);
}

function renderLayout() {
  renderSections();
  resetViewport();
  selectTrack(selection.trackIndex, selection.time);
}

/** Observes the map, not the window: a phone's toolbar resizes the window on each scroll, which must keep the zoom. */
function observeMapSize() {
  const container = getElement("#viewport");
  const formatSize = () => `${container.clientWidth}x${container.clientHeight}`;
  let renderedSize = formatSize();
  const observer = new ResizeObserver(() => {
    if (formatSize() === renderedSize) return;
    renderedSize = formatSize();
    renderLayout();
  });
  observer.observe(container);
}

function initialisePage() {
  renderSummary();
  renderSpeedOptions();
  hideUnusedControls();
  bindControls();
  bindMapDragging();
  bindMapZooming();
  occupancyImage?.addEventListener("load", drawBackdrop);
  selection.time = getDuration(0) / 3;
  renderLayout();
  observeMapSize();
}

initialisePage();
