// Colours and drawing primitives. Coordinates are CSS pixels.

const COLOURS = {
  text: "#1d2530",
  mutedText: "#5f6b7a",
  accent: "#1f6f8b",
  subgoal: "#c2185b",
  futureSubgoal: "rgba(194, 24, 91, 0.3)",
  selectedTrack: "rgba(31, 111, 139, 0.35)",
  forecastSample: "rgba(29, 37, 48, 0.55)",
  floor: "#fafbfc",
  obstacle: "#7b848f",
  wall: "#58606b",
  gridLine: "#e6eaee",
  timelineBackground: "#eef1f4",
};

function getGoalColour(goalIndex, alpha = 1) {
  return `rgba(${payload.goalColours[goalIndex].join()}, ${alpha})`;
}

/** Clears `canvas`, matches its resolution to the screen's, and returns its context and its size in CSS pixels. */
function resetCanvas(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const deviceWidth = Math.round(width * devicePixelRatio);
  const deviceHeight = Math.round(height * devicePixelRatio);
  if (canvas.width !== deviceWidth || canvas.height !== deviceHeight) {
    canvas.width = deviceWidth;
    canvas.height = deviceHeight;
  }
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "12px system-ui, sans-serif";
  context.lineJoin = "round";
  context.lineCap = "round";
  return { context, width, height };
}

function drawPolyline(context, points, { colour, width, dashes = [] }) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.setLineDash(dashes);
  context.stroke();
  context.setLineDash([]);
}

function drawCircle(context, [x, y], radius, { fill, outline }) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  if (fill) {
    context.fillStyle = fill;
    context.fill();
  }
  if (outline) {
    context.strokeStyle = outline;
    context.lineWidth = 2;
    context.stroke();
  }
}
