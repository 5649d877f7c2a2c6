// The racks and their nodes, for a simulation's report and for the dashboard.

// No red, which is kept for victims and dead nodes.
const PALETTE = [
  "#3b7ddd", "#f0932b", "#1fa971", "#9b62dc", "#17b0c9", "#dd62ab",
  "#94b322", "#a9744a", "#5b5fd6", "#dcb912", "#12867f", "#b04a9e",
];
const GREY = "#8590a0";
const STATE_WORDS = {
  before: "already there",
  running: "running",
  short: "half-started",
  terminating: "terminating",
  new: "new",
  evicted: "evicted",
  waiting: "waiting",
  nominated: "nominated",
  held: "held",
  stranded: "stranded",
  unavailable: "unavailable",
  dead: "dead",
  unknown: "not known",
};
const MAX_GPU_CELLS = 16;
const MAX_DOTS = 4;
const LABELLED_SHARE = 0.25;
const MAX_SHARES_EXPLAINED = 10;
const WIDE_RACK_NODES = 72;
// Above this many nodes, the map starts without their names.
const MAX_NAMED_NODES = 200;

const gpusOf = (shares) => sum(shares, (share) => share.gpus);
const staying = (node) => node.shares.filter((share) => share.state !== "evicted");
const gpusInUse = (someNodes) => sum(someNodes, (node) => gpusOf(staying(node)));
const fullName = (gang) => (gang.namespace ? `${gang.namespace}/${gang.name}` : gang.name);

/** Gives each share its gang in place of an index, and each gang its nodes. Returns the nodes. */
function link(racks, gangs) {
  for (const gang of gangs) gang.nodes = new Set();
  for (const rack of racks) {
    for (const node of rack.nodes) {
      node.rack = rack.name;
      for (const share of node.shares) (share.gang = gangs[share.gang]).nodes.add(node);
      // A part is a share, or GPUs that no pod has.
      const spare = Object.entries(node.spare ?? {}).map(([state, gpus]) => ({ state, gpus }));
      node.parts = [...node.shares, ...spare];
    }
  }
  return racks.flatMap((rack) => rack.nodes);
}

function mark(node, part) {
  const made = element(`i.${part.state}`);
  made.dataset.part = node.parts.indexOf(part);
  const label = part.gang ? part.gang.label : STATE_WORDS[part.state];
  if (label && part.gpus >= node.gpus * LABELLED_SHARE && node.gpus) made.dataset.label = label;
  return styled(made, { "--colour": part.gang?.colour ?? GREY });
}

/** A node's GPUs, or its CPU if it has none. */
function bar(spec, node, parts) {
  const amount = (each) => (node.gpus ? each.gpus : each.millicores);
  const whole = Math.max(amount(node), sum(parts, amount));
  const marks = parts
    .filter(amount)
    .map((part) => styled(mark(node, part), { width: `${(100 * amount(part)) / whole}%` }));
  const made = element(spec, marks);
  const cells = node.gpus && whole <= MAX_GPU_CELLS;
  return cells ? styled(made, { "--cells": whole }) : made;
}

function fillRow(row, node) {
  const victims = node.shares.filter((share) => share.state === "evicted");
  const gpuless = node.shares.filter((share) => node.gpus && !share.gpus && share.gang.namespace);
  row.replaceChildren(
    element("span.name.clipped", element("bdi", node.name)),
    element(
      ".bars",
      bar(".bar", node, node.parts.filter((part) => part.state !== "evicted")),
      victims.length && bar(".bar.victims", node, victims),
    ),
  );
  const dots = gpuless.slice(-MAX_DOTS).map((share) => mark(node, share));
  if (dots.length) row.append(element(".dots", dots));
  row.classList.toggle("cordoned", Boolean(node.cordoned));
  row.classList.toggle("dead", Boolean(node.dead));
  row.classList.toggle("cpu", !node.gpus);
  row.classList.toggle("preempted", victims.length > 0);
}

/** All that `fillRow` draws, so that a row is drawn again only if this changes. */
function lookOf(node) {
  let look = `${node.gpus} ${node.millicores} ${node.cordoned} ${node.dead}`;
  for (const { state, gpus, millicores, gang } of node.parts) {
    look += `|${state} ${gpus} ${millicores} ${gang?.colour} ${gang?.label}`;
  }
  return look;
}

function nodeUse(node) {
  const cores = (millicores) => number(millicores / 1000);
  if (node.unseen) return "Known only by its pods";
  const millicores = sum(staying(node), (share) => share.millicores);
  const cpu = `${cores(millicores)} of ${cores(node.millicores)}`;
  const gpus = node.gpus ? `${number(gpusInUse([node]))} of ${counted(node.gpus, "GPU")}, ` : "";
  return `${gpus}${cpu} CPUs in use`;
}

const nodeState = (node) => (node.dead && " (dead)") || (node.cordoned && " (cordoned)") || "";
const sizeOf = (part) =>
  part.gpus ? counted(part.gpus, "GPU") : `${number(part.millicores / 1000)} CPUs`;

function podNames({ names, pods }) {
  return names.join(", ") + (pods > names.length ? ` and ${number(pods - names.length)} more` : "");
}

function describeNode(node) {
  // What changed comes last in a node's parts, and matters most.
  const shown = node.parts.slice(-MAX_SHARES_EXPLAINED);
  const parts = shown.map((part) =>
    element(
      ".share",
      swatch(part.gang?.colour ?? GREY, `.${part.state}`),
      part.gang && [element("b", fullName(part.gang)), " · "],
      `${sizeOf(part)}, ${STATE_WORDS[part.state]}`,
      part.gang && element(".muted", podNames(part)),
    ),
  );
  const hidden = node.parts.length - shown.length;
  return [
    element("b", node.name, nodeState(node)),
    element(".muted", nodeUse(node)),
    node.taints && element(".muted", `Taints: ${node.taints.join(", ")}`),
    ...parts,
    hidden && element(".share.muted", `and ${number(hidden)} more`),
  ];
}

function emptyRack() {
  const heading = element(".spread", element("h3.clipped"), element("span.muted"));
  return element("section.card.rack", heading, element(".nodes"));
}

function setChildren(parent, children) {
  const same = children.every((child, at) => parent.children[at] === child);
  if (same && parent.children.length === children.length) return;
  const focused = parent.contains(document.activeElement) && document.activeElement;
  parent.replaceChildren(...children);
  if (focused) focused.focus({ preventScroll: true });
}

function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Drawing it again changes only the rows that differ. Arrow keys go from node to node. */
class RackMap {
  element = Object.assign(element(".map"), { role: "group", ariaLabel: "Nodes, by rack" });
  #cards = new Map();
  #rows = new Map();
  #tabStop;

  /** `pick` takes the node that was chosen, and the part of it if there is one. */
  constructor(pick) {
    const nodeAt = (event) => event.target.closest(".node")?.node;
    explainOnHover(this.element, (event) => nodeAt(event) && describeNode(nodeAt(event)));
    this.element.onclick = (event) =>
      pick(nodeAt(event), nodeAt(event)?.parts[event.target.dataset.part]);
    this.element.onkeydown = (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (event.key === "Enter" || event.key === " ") pick(nodeAt(event));
      else if (!this.#move(event.target, event.key)) return;
      event.preventDefault();
    };
    this.element.addEventListener("focusin", (event) => this.#setTabStop(event.target));
  }

  draw(racks, rackKey) {
    const [cards, rows] = [this.#cards, this.#rows];
    [this.#cards, this.#rows] = [new Map(), new Map()];
    for (const rack of racks) {
      const card = cards.get(rack.name) ?? emptyRack();
      const [title, use] = card.firstChild.children;
      const known = rack.nodes.filter((node) => !node.unseen);
      const gpus = sum(known, (node) => node.gpus);
      title.title = rack.name ?? (rackKey ? "No label" : "All nodes");
      setText(title, title.title);
      setText(use, gpus ? `${number(gpusInUse(known))}/${number(gpus)}` : "");
      setChildren(card.lastChild, rack.nodes.map((node) => this.#row(node, rows.get(node.name))));
      card.classList.toggle("wide", rack.nodes.length > WIDE_RACK_NODES || racks.length === 1);
      card.classList.toggle("dotted", Boolean(card.querySelector(".dots")));
      this.#cards.set(rack.name, styled(card, { "--nodes": rack.nodes.length }));
    }
    setChildren(this.element, [...this.#cards.values()]);
    const longest = [...this.#rows.keys()].reduce((most, name) => Math.max(most, name.length), 0);
    styled(this.element, { "--name-width": `min(${longest + 1}ch, 45%)` });
    this.element.classList.toggle("many", this.#rows.size > MAX_NAMED_NODES);
    if (!this.#tabStop?.isConnected) this.#setTabStop(this.element.querySelector(".node"));
  }

  /** Fades all but the parts and nodes that pass these tests. With neither, nothing is faded. */
  highlight(partIsLit, nodeIsLit) {
    this.element.classList.toggle("picking", Boolean(partIsLit || nodeIsLit));
    for (const card of this.#cards.values()) {
      let any = false;
      for (const row of card.lastChild.children) {
        const { node } = row;
        const lit = node.parts.map((part) => Boolean(partIsLit && partIsLit(part, node)));
        for (const made of row.marks) made.classList.toggle("lit", lit[made.dataset.part]);
        any = row.classList.toggle("lit", lit.includes(true) || Boolean(nodeIsLit?.(node))) || any;
      }
      card.classList.toggle("lit", any);
    }
  }

  /** Scrolls to the first lit node, unless one is in sight. */
  reveal() {
    const rows = [...this.element.querySelectorAll(".node.lit")];
    const inView = ({ top, bottom }) => top >= 0 && bottom <= innerHeight;
    if (!rows.some((row) => inView(row.getBoundingClientRect()))) {
      rows[0]?.scrollIntoView({ block: "center" });
    }
  }

  #row(node, row = Object.assign(element(".node"), { role: "button", tabIndex: -1 })) {
    const look = lookOf(node);
    if (row.look !== look) {
      fillRow(row, node);
      row.marks = [...row.querySelectorAll("i")];
      const spare = node.parts.filter((part) => !part.gang);
      const words = spare.map((part) => `, ${number(part.gpus)} ${STATE_WORDS[part.state]}`);
      row.ariaLabel = `${node.name}${nodeState(node)}: ${nodeUse(node)}${words.join("")}`;
    }
    this.#rows.set(node.name, row);
    return Object.assign(row, { node, look });
  }

  /** The whole map is one stop for the Tab key. */
  #setTabStop(row) {
    if (this.#tabStop) this.#tabStop.tabIndex = -1;
    this.#tabStop = row;
    if (row) row.tabIndex = 0;
  }

  #move(row, key) {
    const rows = [...this.#rows.values()];
    const rack = row.closest(".rack");
    const next = {
      ArrowDown: rows[rows.indexOf(row) + 1],
      ArrowUp: rows[rows.indexOf(row) - 1],
      ArrowRight: rack.nextElementSibling?.querySelector(".node"),
      ArrowLeft: rack.previousElementSibling?.querySelector(".node"),
      Home: rows[0],
      End: rows.at(-1),
    };
    next[key]?.focus();
    return key in next;
  }
}
