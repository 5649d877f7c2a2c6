// A stacked area chart over the replay's time. Its labels are HTML, so it stretches to any width.

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const TIME_STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400];
const MAX_TIME_TICKS = 7;

function duration(seconds) {
  if (seconds === null) return "–";
  const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? UNITS.at(-1);
  return `${number(seconds / size)} ${unit}`;
}

/** In two units, since neighbouring steps differ by little. */
function moment(seconds) {
  const at = UNITS.slice(0, -1).findIndex(([size]) => seconds >= size);
  if (at < 0) return duration(seconds);
  const [[large, unit], [small, subunit]] = UNITS.slice(at);
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)} ${unit}${rest ? ` ${rest} ${subunit}` : ""}`;
}

/** The least of 1, 2, 5, 10, 20... that is not below `value`. */
function roundUp(value) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(value)));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= value);
}

function timeTicks() {
  const least = data.seconds / MAX_TIME_TICKS;
  const step = TIME_STEPS.find((each) => each >= least) ?? 86400 * roundUp(least / 86400);
  return Array.from({ length: Math.floor(data.seconds / step) + 1 }, (_, at) => at * step);
}

function vector(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const stackedTotals = (series) => series[0].values.map((_, at) => sum(series, (s) => s.values[at]));

function areas(series, top, label) {
  const viewBox = `0 0 ${series[0].values.length} 1000`;
  const svg = vector("svg", { viewBox, preserveAspectRatio: "none", role: "img" });
  svg.ariaLabel = label;
  // Each layer reaches down to the axis and covers the one above it, so there are no seams.
  for (let count = series.length; count > 0; count--) {
    const steps = stackedTotals(series.slice(0, count)).map(
      (total) => `V${(1000 - (1000 * total) / top).toFixed(1)}h1`,
    );
    const path = vector("path", { d: `M0 1000${steps.join("")}V1000Z` });
    svg.append(styled(path, { fill: series[count - 1].colour }));
  }
  return svg;
}

const across = (seconds) => ({ left: `${(100 * seconds) / data.seconds}%` });

/** Each series is {name, colour, values}. `levels` are the axis's labels, from 0 up to `top`. */
function timeChart({ label, series, top, levels, describeTotal }) {
  const lastSubmission = element(".marker", element("span", "last submission"));
  lastSubmission.classList.toggle("late", data.lastSubmission > data.seconds / 2);
  const plot = element(
    ".plot",
    levels.map((text, at) =>
      styled(element(".level", element("span", text)), {
        bottom: `${(100 * at) / (levels.length - 1)}%`,
      }),
    ),
    areas(series, top, label),
    timeTicks().map((time) => styled(element(".tick", duration(time)), across(time))),
    styled(lastSubmission, across(data.lastSubmission)),
  );
  explainSteps(plot, series, describeTotal);
  return plot;
}

function explainSteps(plot, series, describeTotal) {
  const cursor = plot.appendChild(element(".cursor"));
  const totals = stackedTotals(series);
  const stepSeconds = data.seconds / totals.length;
  explainOnHover(plot, (event) => {
    const box = plot.getBoundingClientRect();
    const at = Math.floor(((event.clientX - box.left) / box.width) * totals.length);
    if (!(at in totals)) return null;
    styled(cursor, across((at + 0.5) * stepSeconds));
    const layers = series.map(({ name, colour, values }) =>
      element(".spread", element("span", swatch(colour), name), number(values[at])),
    );
    return [
      element("b", describeTotal(totals[at])),
      element(".muted", `Mean over ${duration(stepSeconds)}, from ${moment(at * stepSeconds)}`),
      ...layers.reverse(),
    ];
  });
}
