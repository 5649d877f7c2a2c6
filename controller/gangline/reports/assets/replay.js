// Puts the page of a replay together.

const { summary } = data;
const SIZE_COLOURS = ["#3b7ddd", "#17b0c9", "#6cc070", "#f0b32b", "#9b62dc"];
const WAIT_COLOURS = ["#4fb286", "#b5d98a", "#f5dc72", "#f5ab4f", "#e9733f", "#c93a46", "#8a2c6b"];
const NEVER_COLOUR = "#8590a0";

const sizeName = (gpus) => `${gpus.replace("-", "–")} ${gpus === "1" ? "GPU" : "GPUs"}`;

function panel(title, note, key, ...content) {
  const heading = element("div", element("h2", title), note && element("p.muted", note));
  return element("section.card.panel", element(".spread.wrapping", heading, key), ...content);
}

function seriesOf(field) {
  const sizes = data.sizes.filter((size) => size.gpus !== "0");
  return sizes
    .map((size, at) => ({ name: sizeName(size.gpus), colour: SIZE_COLOURS[at], values: size[field] }))
    .filter(({ values }) => values.some(Boolean));
}

const seriesLegend = (series) => legend(series.map(({ name, colour }) => [swatch(colour), name]));

function utilisationPanel() {
  const [title, series] = ["GPU utilisation", seriesOf("held")];
  if (!series.length) return panel(title, "No job held a GPU for any time.");
  const chart = timeChart({
    label: title,
    series,
    top: summary.gpus,
    levels: ["0%", "25%", "50%", "75%", "100%"],
    describeTotal: (gpus) => `${percent(gpus / summary.gpus)}: ${counted(gpus, "GPU")} in use`,
  });
  return panel(title, "By gang size, since the first submission", seriesLegend(series), chart);
}

function queuePanel() {
  const [title, series] = ["GPUs waited for", seriesOf("wanted")];
  if (!series.length) return null;
  const step = roundUp(Math.max(...stackedTotals(series)) / 4);
  const count = Math.ceil(Math.max(...stackedTotals(series)) / step);
  const short = new Intl.NumberFormat("en", { notation: "compact" });
  const chart = timeChart({
    label: title,
    series,
    top: count * step,
    levels: Array.from({ length: count + 1 }, (_, at) => short.format(at * step)),
    describeTotal: (gpus) => `${counted(gpus, "GPU")} waited for`,
  });
  chart.classList.add("low");
  return panel(title, "What the jobs in the queue asked for", seriesLegend(series), chart);
}

function waitsPanel() {
  const names = data.waitLimits.map((limit) => (limit ? `≤ ${duration(limit)}` : "No wait"));
  names.push(`> ${duration(data.waitLimits.at(-1))}`, "Never started");
  const colours = [...WAIT_COLOURS, NEVER_COLOUR];
  const occurring = new Set();
  const rows = summary.waits.map((waits, at) => {
    const bands = [...data.sizes[at].jobsByWait, waits.never_started]
      .map((jobs, band) => ({ jobs, band }))
      .filter(({ jobs }) => jobs);
    for (const { band } of bands) occurring.add(band);
    const parts = bands.map(({ jobs, band }) =>
      styled(element("i"), { "flex-grow": jobs, background: colours[band] }),
    );
    const bar = element(".bands", parts);
    explainOnHover(bar, () => [
      element("b", `${counted(waits.jobs, "job")} of ${sizeName(waits.gpus)}`),
      ...bands.map(({ jobs, band }) => {
        const name = element("span", swatch(colours[band]), names[band]);
        return element(".spread", name, `${number(jobs)} (${percent(jobs / waits.jobs)})`);
      }),
    ]);
    const times = ["median", "mean", "p99", "worst"].map((key) => duration(waits[`${key}_seconds`]));
    return [sizeName(waits.gpus), number(waits.jobs), ...times, bar];
  });
  const key = legend([...occurring].sort().map((band) => [swatch(colours[band]), names[band]]));
  const headings = ["Gang size", "Jobs", "Median", "Mean", "P99", "Worst", "Jobs by their wait"];
  const waits = table(headings, rows);
  waits.classList.add("waits");
  return panel("Waits by gang size", "From submission to first start", key, waits);
}

function teamsPanel() {
  if (!summary.queues.length) return null;
  const rows = summary.queues.map((queue) => [
    queue.name || "(none)",
    number(queue.jobs),
    duration(queue.mean_delay_seconds),
    duration(queue.worst_delay_seconds),
    number(queue.gpu_hours),
    number(queue.lost_gpu_hours),
  ]);
  const headings = ["Queue", "Jobs", "Mean delay", "Worst", "GPU hours", "Lost to eviction"];
  return panel("Queues", "Delay is the time to completion less the duration", null, table(headings, rows));
}

function jobPanels() {
  const longest = data.longestWaits.map(([job, wait]) => [job.name, number(job.gpus), duration(wait)]);
  const never = data.neverStarted.map((job) => [job.name, number(job.gpus)]);
  const cut = never.length < summary.never_started;
  const note = cut && `The first ${never.length} of ${number(summary.never_started)}`;
  return element(
    ".jobs",
    longest.length && panel("Longest waits", "", null, table(["Job", "GPUs", "Wait"], longest)),
    never.length && panel("Never had room", note, null, table(["Job", "GPUs"], never)),
  );
}

document.body.append(
  pageHeader("replay", [
    [percent(summary.utilisation.to_last_submission), "used, to last submission"],
    [percent(summary.utilisation.overall), `used overall, in ${duration(data.seconds)}`],
    [number(data.jobs), `${plural(data.jobs, "job")} on ${counted(summary.gpus, "GPU")}`],
    [number(summary.preemptions), plural(summary.preemptions, "preemption")],
    [number(summary.cut_off), "cut off at a time limit"],
    [number(summary.never_started), "never started", summary.never_started && "warn"],
  ]),
  element("main", utilisationPanel(), queuePanel(), waitsPanel(), teamsPanel(), jobPanels()),
);
