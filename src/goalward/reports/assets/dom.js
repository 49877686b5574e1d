// Element creation and text formatting. Ids and goal names enter the document as text nodes, never as markup.

const MIN_CLOCK_FORMAT_SECONDS = 600;

function getElement(selector) {
  return document.querySelector(selector);
}

function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

function formatCount(count, noun) {
  const suffix = count === 1 ? "" : "s";
  return `${count.toLocaleString("en")} ${noun}${suffix}`;
}

function formatClockField(value) {
  return String(Math.floor(value) % 60).padStart(2, "0");
}

/** Formats a duration in seconds or as h:mm:ss. For tracks without times, it is a number of samples. */
function formatDuration(seconds) {
  if (!payload.hasTimes) return String(Math.round(seconds));
  if (seconds >= MIN_CLOCK_FORMAT_SECONDS) {
    return `${Math.floor(seconds / 3600)}:${formatClockField(seconds / 60)}:${formatClockField(seconds)}`;
  }
  const decimalCount = seconds !== 0 && seconds < 2 ? 2 : 1;
  return `${seconds.toFixed(decimalCount)} s`;
}
