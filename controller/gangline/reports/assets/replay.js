// Puts the page of a replay together.

const { summary } = data;
const SIZE_COLOURS = ["#3b7ddd", "#17b0c9", "#6cc070", "#f0b32b", "#9b62dc"];
const WAIT_COLOURS = ["#4fb286", "#b5d98a", "#f5dc72", "#f5ab4f", "#e9733f", "#c93a46", "#8a2c6b"];
const NEVER_COLOUR = "#8590a0";
const [USE_COLOUR, WANTED_COLOUR] = ["#3b7ddd", "#f0b32b"];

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

function notesPanel() {
  if (!summary.notes.length) return null;
  const notes = element("ul.notes", summary.notes.map((note) => element("li", note)));
  return panel("How the input was read", "", null, notes);
}

const teamName = ({ name }) => element(name ? "bdi" : "span.muted", name || "(none)");

/** `groups` are [title, columns] for a row of headings above the table's own. */
function teamTable(groups, headings, rows) {
  const made = table(headings, rows);
  const cells = groups.map(([title, colSpan]) =>
    Object.assign(element("th", title && element("div.group", title)), { colSpan }),
  );
  made.querySelector("thead").prepend(element("tr", cells));
  made.classList.add("teams");
  return made;
}

function teamChart(team, { held, wanted }) {
  const series = [
    { name: "In use", colour: USE_COLOUR, values: held },
    { name: "Waited for", colour: WANTED_COLOUR, values: wanted },
  ];
  const top = Math.max(1, team.guarantee ?? 0, ...stackedTotals(series));
  const line = team.guarantee && styled(element(".guarantee"), { bottom: `${(100 * team.guarantee) / top}%` });
  const chart = element(".small-plot", areas(series, top, "GPUs over time"), line);
  explainSteps(chart, series, (gpus) => `${counted(gpus, "GPU")} demanded`);
  return chart;
}

function teamGpusPanel() {
  const teams = summary.queues;
  if (!teams.length) return null;
  const guaranteed = teams.some((team) => team.guarantee !== null);
  const atOnce = ({ mean, p95, peak }) => [mean.toFixed(1), number(p95), number(peak)];
  const rows = teams.map((team, at) => [
    teamName(team),
    number(team.gpu_hours < 100 ? team.gpu_hours : Math.round(team.gpu_hours)),
    percent(team.share),
    team.guarantee === null ? element("span.muted", "–") : element("b", number(team.guarantee)),
    ...atOnce(team.gpus_in_use),
    ...atOnce(team.gpus_demanded),
    at in data.teamCharts && teamChart(team, data.teamCharts[at]),
  ]);
  const figures = ["Mean", "P95", "Peak"];
  const gpus = teamTable(
    [["", 4], ["GPUs in use", 3], ["In use or waited for", 3], ["", 1]],
    ["Team", "GPU hours", "Share", "Guarantee", ...figures, ...figures, "Over time (own scale)"],
    rows,
  );
  gpus.classList.add("charted");
  const key = [[swatch(USE_COLOUR), "In use"], [swatch(WANTED_COLOUR), "Waited for"]];
  if (guaranteed) key.push([element("i.dashes"), "Guarantee"]);
  const note = guaranteed
    ? `The teams are guaranteed ${number(sum(teams, (team) => team.guarantee ?? 0))} of ${counted(summary.gpus, "GPU")}`
    : `No team has a Queue. There ${summary.gpus === 1 ? "is" : "are"} ${counted(summary.gpus, "GPU")} to guarantee`;
  return panel("GPUs by team", note, legend(key), gpus);
}

function teamWaitsPanel() {
  if (!summary.queues.length) return null;
  const rows = summary.queues.map((team) => [
    teamName(team),
    number(team.jobs),
    element(team.never_started ? "span.warn" : "span", number(team.never_started)),
    ...["median", "p95", "worst"].map((key) => duration(team[`${key}_wait_seconds`])),
    ...["mean", "worst"].map((key) => duration(team[`${key}_delay_seconds`])),
    number(team.preemptions),
    number(team.lost_gpu_hours),
  ]);
  const waits = teamTable(
    [["", 3], ["Wait", 3], ["Delay", 2], ["Evictions", 2]],
    ["Team", "Jobs", "Never started", "Median", "P95", "Worst", "Mean", "Worst", "Count", "Lost GPU hours"],
    rows,
  );
  const note = "A wait ends at the first start. A delay also counts what evictions cost.";
  return panel("Waits by team", note, null, waits);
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
  element(
    "main",
    notesPanel(),
    utilisationPanel(),
    queuePanel(),
    teamGpusPanel(),
    teamWaitsPanel(),
    waitsPanel(),
    jobPanels(),
  ),
);
