// The lists beside the map: half-started, waiting, evicted and running gangs.

const FIRST_ROWS = matchMedia("(max-width: 900px)").matches ? 3 : 6;
const MORE_ROWS = 100;
// By a list's name, how many rows its reader has asked for.
const rowsWanted = {};

const onNodes = (amounts) =>
  (amounts.running ?? 0) + (amounts.short ?? 0) + (amounts.terminating ?? 0);
const amount = (pods, gpus) => counted(pods, "pod") + (gpus ? ` · ${counted(gpus, "GPU")}` : "");

function age(seconds) {
  const [unit, length] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, n]) => seconds >= 2 * n) ?? ["s", 1];
  return `${Math.max(0, Math.floor(seconds / length))} ${unit}`;
}

function gangRow(list, gang, { lead, size, lines = [] }) {
  const name = element(
    "span.clipped",
    element("b", gang.name),
    " ",
    element("span.muted", gang.namespace),
  );
  if (gang.queue && gang.queue !== gang.namespace)
    name.append(element("span.muted", ` in ${gang.queue}`));
  name.title = fullName(gang);
  const heading = element(".heading", lead, name, element("span.size.muted", size));
  const row = linkTo(".gang", `${list} ${gang.id}`, { gang: gang.id, node: "" }, heading, lines);
  if (gang.id === view.gang) row.ariaCurrent = true;
  return row;
}

function listCard(name, title, items, row, whenEmpty) {
  if (!items.length && !whenEmpty) return null;
  const shown = items.slice(0, rowsWanted[name] ?? FIRST_ROWS);
  const more = element(
    "button.more.muted",
    `Show more (${number(items.length - shown.length)} left)`,
  );
  Object.assign(more.dataset, { list: name, key: `more ${name}` });
  return element(
    `section.card.list-${name}`,
    element("h2", title, " ", items.length && element("span.muted", number(items.length))),
    shown.map(row),
    shown.length < items.length && more,
    !items.length && element("p.muted.none", whenEmpty),
  );
}

function trialWords(start) {
  const after = start.evictions ? `after evicting ${counted(start.evictions, "pod")}` : "now";
  return `Gangline would start ${counted(start.pods, "pod")} ${after}`;
}

function keptWords(gang) {
  if (gang.nominated) return `nominated for ${counted(gang.nominated.length, "node")}`;
  return gang.heldNodes && `holds ${counted(gang.heldNodes, "node")}`;
}

function waitingRow(gang, { now, trial }) {
  const start = trial?.[gang.id];
  const facts = [
    gang.since && age(now - gang.since),
    gang.priority && `priority ${gang.priority}`,
    keptWords(gang),
  ];
  const reason = element("span.warn", gang.reason);
  return gangRow("waiting", gang, {
    lead: element("span.place", gang.place ? number(gang.place) : "–"),
    size: amount(gang.pods.waiting, gang.gpus.waiting),
    lines: [
      element(
        ".why",
        reason,
        element(
          "span.muted",
          facts.filter(Boolean).map((fact) => ` · ${fact}`),
        ),
      ),
      start
        ? element(`.why.${start.evictions ? "muted" : "good"}`, `▶ ${trialWords(start)}`)
        : element(".why.clamped", gang.message),
    ],
  });
}

function startableRow(gang, start) {
  const size = `${counted(start.pods, "pod")} on ${counted(Object.keys(start.nodes).length, "node")}`;
  return gangRow("startable", gang, {
    lead: element("span.place", element("span.good", "▶")),
    size,
  });
}

function shortWords(gang) {
  if (gang.onDeadNodes) return `Degraded: ${counted(gang.onDeadNodes, "pod")} on dead nodes`;
  const placed = gang.pods.short;
  if (placed < gang.minimum)
    return `Has ${number(placed)} of the ${number(gang.minimum)} pods that it needs`;
  return `${counted(placed, "pod")} in parts that are below their minimum`;
}

function shortRow(gang) {
  return gangRow("short", gang, {
    lead: swatch(gang.colour, ".short"),
    size: `holds ${counted(gang.gpus.short, "GPU")}`,
    lines: element(".why", shortWords(gang)),
  });
}

function runningRow(gang) {
  const size = amount(onNodes(gang.pods), onNodes(gang.gpus));
  return gangRow("running", gang, { lead: swatch(gang.colour), size });
}

/** Stands for the gang of pods that went before the dashboard was started. */
function sharedStart([first, ...others]) {
  const words = first.split("-");
  while (!others.every((name) => name.startsWith(`${words.join("-")}-`)) && words.length)
    words.pop();
  return words.length && others.length ? `${words.join("-")}-…` : first;
}

function evictionRow(eviction, { now, byId }) {
  const gang = {
    id: eviction.id,
    name: eviction.gang ?? sharedStart(eviction.names),
    namespace: eviction.namespace,
  };
  const row = gangRow(`evicted ${eviction.time}`, gang, {
    lead: swatch(GREY, ".evicted"),
    size: `${counted(eviction.pods, "pod")} · ${age(now - eviction.time)} ago`,
    lines: [
      element(
        ".why",
        !eviction.message.startsWith(eviction.reason) && `${eviction.reason}: `,
        eviction.message,
      ),
      gang.name !== eviction.names[0] && element(".why.muted.clipped", podNames(eviction)),
    ],
  });
  return byId.has(gang.id) ? row : element(".gang", [...row.childNodes]);
}

function gangLists(state, chosen) {
  const { frame, trial, byId } = state;
  const gangs = frame.gangs.filter((gang) => gang.namespace && chosen.gang(gang));
  const place = (gang) => gang.place ?? Number.MAX_SAFE_INTEGER;
  const waiting = gangs.filter((gang) => gang.pods.waiting).sort((a, b) => place(a) - place(b));
  const largest = (a, b) => onNodes(b.gpus) - onNodes(a.gpus);
  const evictions = frame.evictions?.filter((each) => chosen.eviction(each, byId.get(each.id)));
  const none = (words) => (view.q || view.queue || view.namespace ? "None matches." : words);
  const startable = waiting.filter((gang) => trial?.[gang.id]?.evictions === 0);
  return [
    listCard(
      "short",
      "Half-started",
      gangs.filter((gang) => gang.pods.short).sort(largest),
      shortRow,
    ),
    listCard("startable", "Gangline would start now", startable, (gang) =>
      startableRow(gang, trial[gang.id]),
    ),
    listCard(
      "waiting",
      "Waiting",
      waiting,
      (gang) => waitingRow(gang, state),
      none("Nothing waits."),
    ),
    listCard(
      "evicted",
      "Recent evictions",
      evictions ?? [],
      (each) => evictionRow(each, state),
      evictions ? none("None.") : "You may not list and watch Events, which record them.",
    ),
    listCard(
      "running",
      "Running",
      gangs.filter((gang) => gang.pods.running).sort(largest),
      runningRow,
    ),
  ];
}
