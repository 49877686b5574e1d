// The goal scores and the reliability diagram.

const RELIABILITY_MARGINS = { left: 48, right: 18, top: 12, bottom: 38 };
const RELIABILITY_TICKS = [0, 0.25, 0.5, 0.75, 1];

function drawReliabilityDiagram(bins) {
  const { context, width, height } = resetCanvas(getElement("#calibration canvas"));
  const { left, right, top, bottom } = RELIABILITY_MARGINS;
  const projectX = (confidence) => left + confidence * (width - left - right);
  const projectY = (accuracy) => height - bottom - accuracy * (height - top - bottom);
  const projectPair = (confidence, accuracy) => [projectX(confidence), projectY(accuracy)];

  context.fillStyle = COLOURS.mutedText;
  context.textAlign = "center";
  for (const tick of RELIABILITY_TICKS) {
    drawPolyline(context, [projectPair(0, tick), projectPair(1, tick)], { colour: COLOURS.gridLine, width: 1 });
    context.fillText(`${100 * tick}%`, projectX(tick), height - 22);
    context.fillText(`${100 * tick}%`, 30, projectY(tick) + 4);
  }
  context.fillText("probability given to the likeliest goal", projectX(0.5), height - 4);

  const diagonal = [projectPair(0, 0), projectPair(1, 1)];
  drawPolyline(context, diagonal, { colour: COLOURS.mutedText, width: 1, dashes: [4, 4] });
  const points = bins.map((bin) => projectPair(bin.confidence, bin.accuracy));
  drawPolyline(context, points, { colour: COLOURS.accent, width: 1.5 });
  const maxCount = Math.max(...bins.map((bin) => bin.count));
  for (const [index, bin] of bins.entries()) {
    drawCircle(context, points[index], 2 + 7 * Math.sqrt(bin.count / maxCount), { fill: COLOURS.accent });
  }

  context.rotate(-Math.PI / 2);
  context.fillStyle = COLOURS.mutedText;
  context.fillText("how often it was right", -projectY(0.5), 10);
}

function renderCalibration() {
  const { legCount, top1, brier, calibrationError, reliabilityBins } = payload.scores;
  const sentences = [
    `On ${formatCount(legCount, "labelled leg")} the likeliest goal is right ${Math.round(100 * top1)}% of the time.`,
    `The Brier score is ${brier.toFixed(3)} and the calibration error ${calibrationError.toFixed(3)}.`,
    "Points on the diagonal are perfectly calibrated.",
  ];
  getElement("#calibration p").textContent = sentences.join(" ");
  drawReliabilityDiagram(reliabilityBins);
}
