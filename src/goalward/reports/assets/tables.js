// The sections below the map: goals, flows, visits, calibration and notes.

const VISITS_PER_PAGE = 12;
const MAX_FLOW_MATRIX_SIZE = 12;
const MAX_LISTED_FLOWS = 200;

let visitPageIndex = 0;

function createGoalCell(goalIndex) {
  const name = goalNames[goalIndex];
  const swatch = createElement("i", { style: `background: ${getGoalColour(goalIndex)}` });
  return createElement("td", { className: "name", title: name }, swatch, name);
}

/** Each of `cells` is a `td` element, or the text of one. */
function createRow(cells) {
  const elements = cells.map((cell) => (cell instanceof Node ? cell : createElement("td", {}, cell)));
  return createElement("tr", {}, ...elements);
}

/** The headers of `nameColumns` are aligned left, and those of `valueColumns` right. */
function renderTable(sectionSelector, { nameColumns, valueColumns, rows }) {
  const headerRow = createRow([
    ...nameColumns.map((text) => createElement("th", { className: "name", title: text }, text)),
    ...valueColumns.map((text) => createElement("th", { title: text }, text)),
  ]);
  const table = createElement("table", {}, createElement("thead", {}, headerRow), createElement("tbody", {}, ...rows));
  getElement(`${sectionSelector} .scroll`).replaceChildren(table);
}

function formatMedianDuration(durations) {
  if (durations.length === 0) return "";
  const sortedDurations = durations.toSorted((a, b) => a - b);
  return formatDuration(sortedDurations[Math.floor(durations.length / 2)]);
}

function getDwellTime(visitIndex) {
  return visits.endTimes[visitIndex] - visits.startTimes[visitIndex];
}

function renderGoals() {
  const visitsByGoal = Map.groupBy(visits.goalIndices.keys(), (visitIndex) => visits.goalIndices[visitIndex]);
  const rows = goalNames.map((_, goalIndex) => {
    const visitIndices = visitsByGoal.get(goalIndex) ?? [];
    const trackCount = new Set(visitIndices.map((visitIndex) => visits.trackIndices[visitIndex])).size;
    const medianDwellTime = formatMedianDuration(visitIndices.map(getDwellTime));
    return createRow([createGoalCell(goalIndex), visitIndices.length, trackCount, medianDwellTime]);
  });
  getElement("#goals h2").textContent = payload.hasDiscoveredGoals ? "Places found in the tracks" : "Places";
  renderTable("#goals", { nameColumns: ["place"], valueColumns: ["visits", "tracks", "median stay"], rows });
}

function renderFlowList() {
  const flows = payload.flows.toSorted((a, b) => b.count - a.count).slice(0, MAX_LISTED_FLOWS);
  const rows = flows.map(({ from, to, count }) => createRow([createGoalCell(from), createGoalCell(to), count]));
  getElement("#flows p").textContent = "The commonest legs.";
  renderTable("#flows", { nameColumns: ["from", "to"], valueColumns: ["legs"], rows });
}

function renderFlowMatrix() {
  const counts = goalNames.map(() => goalNames.map(() => 0));
  for (const { from, to, count } of payload.flows) counts[from][to] = count;
  const maxCount = Math.max(...counts.flat());
  const createCountCell = (count) => {
    const alpha = (0.55 * count) / maxCount;
    return createElement("td", { style: `background: rgba(31, 111, 139, ${alpha})` }, count || "");
  };
  const rows = counts.map((rowCounts, from) => createRow([createGoalCell(from), ...rowCounts.map(createCountCell)]));
  getElement("#flows p").textContent = "Legs from the place in each row to the place in each column.";
  renderTable("#flows", { nameColumns: [""], valueColumns: goalNames, rows });
}

function renderFlows() {
  if (goalNames.length > MAX_FLOW_MATRIX_SIZE) {
    renderFlowList();
  } else {
    renderFlowMatrix();
  }
}

function createVisitRow(visitIndex) {
  const trackIndex = visits.trackIndices[visitIndex];
  const trackId = tracks.ids[trackIndex];
  const row = createRow([
    createElement("td", { className: "name", title: trackId }, trackId),
    createGoalCell(visits.goalIndices[visitIndex]),
    formatDuration(visits.startTimes[visitIndex]),
    formatDuration(getDwellTime(visitIndex)),
    visits.probabilities[visitIndex].toFixed(2),
  ]);
  const selectVisit = () => {
    selectTrack(trackIndex, visits.startTimes[visitIndex]);
    getElement("#player").scrollIntoView({ block: "nearest" });
  };
  row.tabIndex = 0;
  row.addEventListener("click", selectVisit);
  row.addEventListener("keydown", (event) => {
    if (event.key === "Enter") selectVisit();
  });
  return row;
}

/** Returns the half-open range of the visits that pass the track filter. Visits are sorted by track. */
function findListedVisits() {
  const { trackIndices } = visits;
  if (!getElement("#filter-visits").checked) return { start: 0, end: trackIndices.length };
  return {
    start: Math.max(trackIndices.indexOf(selection.trackIndex), 0),
    end: trackIndices.lastIndexOf(selection.trackIndex) + 1,
  };
}

function renderVisits() {
  const { start, end } = findListedVisits();
  const visitCount = end - start;
  const pageCount = Math.max(Math.ceil(visitCount / VISITS_PER_PAGE), 1);
  visitPageIndex = clamp(visitPageIndex, 0, pageCount - 1);
  const pageStart = visitPageIndex * VISITS_PER_PAGE;
  const pageEnd = Math.min(pageStart + VISITS_PER_PAGE, visitCount);

  const rows = Array.from({ length: pageEnd - pageStart }, (_, index) => createVisitRow(start + pageStart + index));
  renderTable("#visits", { nameColumns: ["track", "place"], valueColumns: ["after", "stayed", "probability"], rows });
  const rangeText = `${pageStart + 1} to ${pageEnd} of ${visitCount.toLocaleString("en")}`;
  getElement("#visit-range").textContent = visitCount > 0 ? rangeText : "none";
  getElement("#previous-visits").disabled = pageStart === 0;
  getElement("#next-visits").disabled = pageEnd === visitCount;
}

function selectVisitPage(pageIndex) {
  visitPageIndex = pageIndex;
  renderVisits();
}

function renderNotes() {
  getElement("#notes ul").replaceChildren(...payload.notes.map((note) => createElement("li", {}, note)));
}

function renderSections() {
  const sections = [
    { selector: "#goals", hasContent: goalNames.length > 0, render: renderGoals },
    { selector: "#flows", hasContent: payload.flows.length > 0, render: renderFlows },
    { selector: "#visits", hasContent: visits.trackIndices.length > 0, render: renderVisits },
    { selector: "#calibration", hasContent: payload.scores !== null, render: renderCalibration },
    { selector: "#notes", hasContent: payload.notes.length > 0, render: renderNotes },
  ];
  // All visibilities are set first, since they determine the size of the calibration canvas.
  for (const { selector, hasContent } of sections) getElement(selector).hidden = !hasContent;
  for (const { hasContent, render } of sections) {
    if (hasContent) render();
  }
}
