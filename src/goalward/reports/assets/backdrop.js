// The map's static layer: the scene and the density of all tracks. It is redrawn only when the viewport changes.

const BACKDROP_DEBOUNCE_MILLISECONDS = 150;
const SCALE_BAR_PIXELS = 120;
const MAX_DENSITY_COUNT = 0xffff;
const DENSITY_COLOUR_BGR = 0x8b7a64;

const occupancyImage = scene.map && createElement("img", { src: `data:image/png;base64,${scene.map.png}` });
let backdropViewport = { ...viewport };
let backdropTimer = 0;

function drawShapes(context, shapes, { fill, outline }) {
  for (const { isFilled, rings } of shapes) {
    const isPoint = rings[0].length === 1;
    if (isPoint) drawCircle(context, projectPoint(rings[0][0]), 4, { fill: outline });
    context.beginPath();
    for (const [firstPoint, ...otherPoints] of rings) {
      context.moveTo(...projectPoint(firstPoint));
      for (const point of otherPoints) context.lineTo(...projectPoint(point));
    }
    if (isFilled) {
      context.fillStyle = fill;
      context.fill("evenodd");
    }
    context.strokeStyle = outline;
    context.lineWidth = isFilled ? 1.5 : 3;
    context.stroke();
  }
}

function drawOccupancyMap(context) {
  const { origin, yaw, size } = scene.map;
  context.save();
  context.translate(...projectPoint(origin));
  context.scale(viewport.scale, -viewport.scale);
  context.rotate(yaw);
  const isDownscaled = viewport.scale * size[0] < occupancyImage.width;
  context.imageSmoothingEnabled = isDownscaled;
  context.drawImage(occupancyImage, 0, 0, ...size);
  context.restore();
}

/** Returns the number of track crossings of each device pixel, in row-major order. */
function countTrackCrossings(width, height) {
  const counts = new Uint16Array(width * height);
  const { positions } = tracks;
  const scale = viewport.scale * devicePixelRatio;
  const originX = viewport.x * devicePixelRatio;
  const originY = viewport.y * devicePixelRatio;
  for (let trackIndex = 0; trackIndex < tracks.ids.length; trackIndex++) {
    const lastRow = getLastRow(trackIndex);
    let previousPixel = -1;
    for (let row = getFirstRow(trackIndex); row < lastRow; row++) {
      const startX = originX + scale * positions[2 * row];
      const startY = originY - scale * positions[2 * row + 1];
      const dx = scale * (positions[2 * row + 2] - positions[2 * row]);
      const dy = scale * (positions[2 * row + 1] - positions[2 * row + 3]);
      if (Math.max(startX, startX + dx) < 0 || Math.min(startX, startX + dx) > width) continue;
      if (Math.max(startY, startY + dy) < 0 || Math.min(startY, startY + dy) > height) continue;

      const stepCount = Math.min(Math.ceil(Math.max(Math.abs(dx), Math.abs(dy))), 2 * width);
      for (let step = 0; step < stepCount; step++) {
        const x = startX + (dx * step) / stepCount;
        const y = startY + (dy * step) / stepCount;
        const pixel = Math.trunc(y) * width + Math.trunc(x);
        const isOnCanvas = x >= 0 && x < width && y >= 0 && y < height;
        if (isOnCanvas && pixel !== previousPixel && counts[pixel] < MAX_DENSITY_COUNT) counts[pixel]++;
        previousPixel = pixel;
      }
    }
  }
  return counts;
}

function computeNonZeroMean(counts) {
  let total = 0;
  let nonZeroCount = 0;
  for (const count of counts) {
    total += count;
    if (count > 0) nonZeroCount++;
  }
  return total / nonZeroCount;
}

/** Draws all tracks as a density image, which is many times faster than stroking them. */
function drawTrackDensity(context) {
  const { width, height } = context.canvas;
  const counts = countTrackCrossings(width, height);
  const halfSaturationCount = 3 * computeNonZeroMean(counts);
  const minAlpha = 200 / halfSaturationCount;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  counts.forEach((count, pixel) => {
    if (count === 0) return;
    const alpha = minAlpha + (150 * count) / (count + halfSaturationCount);
    pixels[pixel] = (alpha << 24) | DENSITY_COLOUR_BGR;
  });
  // putImageData does not blend, so the image passes through a second canvas.
  const layer = createElement("canvas", { width, height });
  layer.getContext("2d").putImageData(image, 0, 0);
  context.drawImage(layer, 0, 0, width / devicePixelRatio, height / devicePixelRatio);
}

function drawScaleBar(context, height) {
  const metres = Number((SCALE_BAR_PIXELS / viewport.scale).toPrecision(1));
  const left = 8;
  const start = [left, height - 6];
  const end = [left + metres * viewport.scale, height - 6];
  drawPolyline(context, [start, end], { colour: COLOURS.mutedText, width: 2 });
  context.fillStyle = COLOURS.mutedText;
  context.textAlign = "left";
  context.fillText(metres >= 1000 ? `${metres / 1000} km` : `${metres} m`, left, height - 12);
}

function drawBackdrop() {
  const canvas = getElement("#backdrop");
  const { context, height } = resetCanvas(canvas);
  if (canvas.width === 0 || canvas.height === 0) return;
  backdropViewport = { ...viewport };
  canvas.style.transform = "";

  drawShapes(context, scene.floor, { fill: COLOURS.floor, outline: COLOURS.wall });
  if (occupancyImage?.complete) drawOccupancyMap(context);
  drawTrackDensity(context);
  drawShapes(context, scene.obstacles, { fill: COLOURS.obstacle, outline: COLOURS.wall });
  for (const [goalIndex, goal] of scene.goals.entries()) {
    drawShapes(context, goal.shapes, { fill: getGoalColour(goalIndex, 0.3), outline: getGoalColour(goalIndex) });
  }
  drawScaleBar(context, height);
}

/** Aligns the existing backdrop with the viewport by a CSS transform, and redraws it once the viewport is stable. */
function scheduleBackdropRedraw() {
  const scale = viewport.scale / backdropViewport.scale;
  const dx = viewport.x - scale * backdropViewport.x;
  const dy = viewport.y - scale * backdropViewport.y;
  getElement("#backdrop").style.transform = `matrix(${scale}, 0, 0, ${scale}, ${dx}, ${dy})`;
  clearTimeout(backdropTimer);
  backdropTimer = setTimeout(drawBackdrop, BACKDROP_DEBOUNCE_MILLISECONDS);
}
