// The figures, the queues and the key to the map.

const MEANINGS = {
  running: "Pods have them.",
  short: "Their gang is below its minimum, so they do no useful work.",
  terminating: "Their pods are leaving.",
  nominated: "Kept for a gang that has evicted pods, until it starts.",
  held: "Kept for a gang that has waited long.",
  stranded: "Free, on a node with no CPU, memory or pod slot left to go with them.",
  dead: "The node is unreachable, not ready or gone.",
  unavailable: "Free, on a node that is cordoned or not ready yet.",
  unknown: "You may not read all that could be using them.",
  idle: "Free, and nothing keeps a pod from them.",
};
const LEGEND_WORDS = { running: "In use" };
const ALWAYS_IN_LEGEND = ["running", "nominated", "held", "stranded", "dead", "idle"];
const MAX_COLOURS_LISTED = 12;

const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

function figure(value, caption, { tone, show } = {}) {
  const parts = [
    element(tone && value !== "0" ? `b.${tone}` : "b", value),
    element("span.muted", caption),
  ];
  return show ? toggle(".card", "show", show, parts) : element(".card", parts);
}

function figures({ frame, trial, beside }) {
  const { gpus, gangs } = frame;
  const waiting = gangs.filter((gang) => gang.pods.waiting);
  const gpusWhere = (state) => sum(gangs, (gang) => gang.gpus[state] ?? 0);
  const of = (count, words, options) =>
    figure(number(count), `${plural(count, "GPU")} ${words}`, options);
  const short = gpusWhere("short");
  const startable = waiting.filter((gang) => trial?.[gang.id]?.evictions === 0).length;
  const wanted = gpusWhere("waiting") ? ` (${counted(gpusWhere("waiting"), "GPU")})` : "";
  return [
    gpus
      ? figure(number(gpus.allocated), `of ${counted(gpus.total, "GPU")} in use`)
      : of(
          sum(gangs, (gang) => onNodes(gang.gpus)),
          "in use by pods that you may read",
        ),
    gpus && of(gpus.idle, "idle", { show: "idle" }),
    gpus && !beside && of(gpus.held + gpus.nominated, "held or nominated", { show: "kept" }),
    gpus && of(gpus.stranded, "stranded", { tone: "warn", show: "stranded" }),
    gpus && of(gpus.dead, "on dead nodes", { tone: "bad", show: "dead" }),
    (beside || short) && of(short, "held by half-started gangs", { tone: "warn", show: "short" }),
    figure(number(waiting.length), `${plural(waiting.length, "gang")} waiting${wanted}`),
    beside &&
      (gpus || trial) &&
      figure(trial ? number(startable) : "…", "that Gangline would start now", {
        tone: trial && "good",
      }),
  ];
}

/** Leaves out the domains of the labels in "nvidia.com/gpu on example.com/model=h100". */
const withoutDomains = (name) => name.replace(/[^\s,=/]+\/(?=[^\s,=]+=)/g, "");

function quotaBar({ amounts }, scale) {
  if (!scale || amounts.used === undefined) return null;
  const wide = (spec, value) => styled(element(spec), { width: `${(100 * value) / scale}%` });
  const guarantee = amounts.guarantee && wide("i.guarantee", amounts.guarantee);
  return element(
    ".quota",
    wide("i.running", amounts.used - amounts.borrowed),
    wide("i.borrowed", amounts.borrowed),
    guarantee,
  );
}

function queueTable({ queues }, colourOf) {
  if (!queues.length) return [];
  const scales = new Map();
  for (const { name, amounts } of queues.flatMap((queue) => queue.quotas)) {
    scales.set(name, Math.max(scales.get(name) ?? 0, amounts.guarantee ?? 0, amounts.used ?? 0));
  }
  const rows = queues.flatMap((queue) => {
    const colour = colourOf(queue.name);
    const name = styled(
      toggle(".queue", "queue", queue.name, colour && swatch(colour), queue.name),
      { "--depth": queue.depth },
    );
    const quotas = queue.quotas.length ? queue.quotas : [{ name: "–", written: {}, amounts: {} }];
    return quotas.map((quota, at) => [
      !at && name,
      Object.assign(element("span.muted", withoutDomains(quota.name)), { title: quota.name }),
      styled(element("", quotaBar(quota, scales.get(quota.name))), { "--colour": colour ?? GREY }),
      ...["guarantee", "used", "borrowed", "limit", "waiting"].map(
        (each) => quota.written[each] ?? "–",
      ),
    ]);
  });
  const faults = queues.flatMap((queue) =>
    queue.faults.map((fault) => element("p.warn", `${queue.name}: ${fault}`)),
  );
  const key = legend([
    [swatch(GREY), "Covered"],
    [swatch(GREY, ".borrowed"), "Borrowed"],
    [element("i.tick"), "Guarantee"],
  ]);
  const headings = ["Queue", "Resource", "", "Guarantee", "Used", "Borrowed", "Limit", "Waiting"];
  return [
    element(".spread.wrapping", element("h2", "Queues"), key),
    table(headings, rows),
    ...faults,
  ];
}

function mapKey({ frame, nodes }, colours) {
  const present = new Set(frame.gpus ? ALWAYS_IN_LEGEND : []);
  for (const node of nodes) for (const part of node.parts) present.add(part.state);
  const states = Object.keys(MEANINGS)
    .filter((state) => present.has(state))
    .map((state) => {
      const words = LEGEND_WORDS[state] ?? capitalised(STATE_WORDS[state] ?? state);
      return Object.assign(toggle(".key", "show", state, swatch(GREY, `.${state}`), words), {
        title: MEANINGS[state],
      });
    });
  const names = colours.by === "gang" ? [] : [...colours.inUse].sort();
  const teams = names
    .slice(0, MAX_COLOURS_LISTED)
    .map((name) => toggle(".key", colours.by, name, swatch(colours.of(name)), name));
  const rest = names.length - teams.length;
  return [
    element(".legend", states),
    teams.length &&
      element(".legend", teams, rest && element("span.key", `and ${number(rest)} more`)),
  ];
}

/** A gang, queue or namespace keeps its colour for as long as it is on the map. */
class Colours {
  by;
  inUse = new Set();
  #given = new Map();
  #turn = 0;

  of(name) {
    return this.#given.get(name);
  }

  paint({ frame, nodes }, by) {
    if (by !== this.by) [this.by, this.#given, this.#turn] = [by, new Map(), 0];
    const nameOf = (gang) => (by === "gang" ? gang.namespace && gang.id : gang[by]);
    // Gangs take turns in the order of the map, so that neighbours seldom share a colour.
    const onMap = nodes.flatMap((node) => node.shares.map((share) => nameOf(share.gang)));
    this.inUse = new Set(onMap.filter(Boolean));
    const parents = new Set(frame.queues.map((queue) => queue.parent));
    const queues = frame.queues.map((queue) => queue.name).filter((name) => !parents.has(name));
    const names = new Set(
      { gang: this.inUse, queue: [...queues, ...this.inUse] }[by] ?? [...this.inUse].sort(),
    );
    const next = () => PALETTE[this.#turn++ % PALETTE.length];
    this.#given = new Map([...names].map((name) => [name, this.of(name) ?? next()]));
    for (const gang of frame.gangs) {
      gang.colour = this.of(nameOf(gang)) ?? GREY;
      gang.label = gang.namespace ? (by === "gang" ? gang.name : (nameOf(gang) ?? "no queue")) : "";
    }
  }
}
