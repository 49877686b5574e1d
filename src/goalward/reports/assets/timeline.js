// The selected track's beliefs: a stacked chart over time, and bars at the selected time.

const MAX_BELIEF_BARS = 10;
const SUBGOAL_STRIP_HEIGHT = 16;

const beliefChart = createElement("canvas");

/** Renders the stacked chart off screen, one column of device pixels at a time. It changes only with the track. */
function renderBeliefChart() {
  const { clientWidth, clientHeight } = getElement("#timeline");
  beliefChart.width = clientWidth * devicePixelRatio || 1;
  beliefChart.height = (clientHeight - SUBGOAL_STRIP_HEIGHT) * devicePixelRatio;
  const { width, height } = beliefChart;
  const context = beliefChart.getContext("2d");
  context.fillStyle = COLOURS.timelineBackground;
  context.fillRect(0, 0, width, height);
  if (!beliefs) return;

  const duration = getDuration(selection.trackIndex);
  for (let x = 0; x < width; x++) {
    const belief = getBelief(findRow(selection.trackIndex, (duration * x) / width));
    // Quantised beliefs do not sum to BELIEF_SCALE. The initial value prevents a division by zero.
    const total = belief.reduce((sum, value) => sum + value, 0.01);
    let bottom = height;
    for (const [goalIndex, value] of belief.entries()) {
      if (value === 0) continue;
      const bandHeight = value * (height / total);
      context.fillStyle = getGoalColour(goalIndex, 0.85);
      context.fillRect(x, bottom, 1, -bandHeight);
      bottom -= bandHeight;
    }
  }
}

function drawTimeline() {
  const { context, width, height } = resetCanvas(getElement("#timeline"));
  const projectTime = (time) => (width * time) / (getDuration(selection.trackIndex) || 1);
  context.drawImage(beliefChart, 0, 0, width, height - SUBGOAL_STRIP_HEIGHT);
  for (const { time, probability } of iterateSubgoals(selection.trackIndex)) {
    const centre = [projectTime(time), height - SUBGOAL_STRIP_HEIGHT / 2];
    drawCircle(context, centre, 5 * Math.sqrt(probability), { outline: COLOURS.subgoal });
  }
  const cursorX = projectTime(selection.time);
  drawPolyline(context, [[cursorX, 0], [cursorX, height]], { colour: COLOURS.text, width: 2 });
}

function createBeliefBar(goalIndex, value) {
  const label = beliefLabels[goalIndex];
  const percentage = `${Math.round((100 * value) / BELIEF_SCALE)}%`;
  return createElement(
    "div",
    { className: "bar" },
    createElement("span", { title: label }, label),
    createElement("i", { style: `width: ${percentage}; background: ${getGoalColour(goalIndex)}` }),
    createElement("b", {}, percentage),
  );
}

/** Shows the most probable goals, in the scene's order. */
function renderBeliefBars() {
  if (!beliefs) return;
  const belief = getBelief(findRow(selection.trackIndex, selection.time));
  const rankedGoals = [...belief.keys()].toSorted((a, b) => belief[b] - belief[a]);
  const shownGoals = rankedGoals.slice(0, MAX_BELIEF_BARS).toSorted((a, b) => a - b);
  const bars = shownGoals.map((goalIndex) => createBeliefBar(goalIndex, belief[goalIndex]));
  getElement("#bars").replaceChildren(...bars);
}
