// The racks and their nodes.

// No red, which is kept for victims.
const PALETTE = [
  "#3b7ddd", "#f0932b", "#1fa971", "#9b62dc", "#17b0c9", "#dd62ab",
  "#94b322", "#a9744a", "#5b5fd6", "#dcb912", "#12867f", "#b04a9e",
];
const GREY = "#8590a0";
const STATE_WORDS = {
  before: "already there",
  terminating: "terminating",
  new: "new",
  evicted: "evicted",
  waiting: "waiting",
};
const MAX_GPU_CELLS = 16;
const MAX_DOTS = 4;
const MAX_SHARES_EXPLAINED = 10;
const WIDE_RACK_NODES = 72;

const nodes = data.racks.flatMap((rack) => rack.nodes);
const gpusOf = (shares) => sum(shares, (share) => share.gpus);
const staying = (node) => node.shares.filter((share) => share.state !== "evicted");
const gpusInUse = (someNodes) => sum(someNodes, (node) => gpusOf(staying(node)));
const fullName = (gang) => (gang.namespace ? `${gang.namespace}/${gang.name}` : gang.name);
const nodeOfRow = new Map();

/**
 * Colours go round in the order of the map, so that neighbours seldom share one.
 * The gangs that were placed go first, so that a dozen of them are all different.
 */
function colourGangs() {
  let used = 0;
  for (const gang of data.gangs) gang.nodes = new Set();
  for (const node of nodes) {
    for (const share of node.shares) data.gangs[share.gang].nodes.add(node);
  }
  const shares = nodes.flatMap((node) => node.shares);
  for (const share of [...shares.filter(({ state }) => state === "new"), ...shares]) {
    const gang = data.gangs[share.gang];
    gang.colour ??= gang.namespace ? PALETTE[used++ % PALETTE.length] : GREY;
  }
}

function mark(share) {
  const made = element(`i.${share.state}`);
  made.dataset.gang = share.gang;
  return styled(made, { "--colour": data.gangs[share.gang].colour });
}

/** A node's GPUs, or its CPU if it has none. */
function bar(spec, node, shares) {
  const amount = (each) => (node.gpus ? each.gpus : each.millicores);
  const whole = Math.max(amount(node), sum(shares, amount));
  const marks = shares
    .filter(amount)
    .map((share) => styled(mark(share), { width: `${(100 * amount(share)) / whole}%` }));
  const made = element(spec, marks);
  const cells = node.gpus && whole <= MAX_GPU_CELLS;
  return cells ? styled(made, { "--cells": whole }) : made;
}

function nodeRow(node) {
  const victims = node.shares.filter((share) => share.state === "evicted");
  const gpuless = node.shares.filter((s) => node.gpus && !s.gpus && data.gangs[s.gang].namespace);
  node.row = element(
    ".node",
    element("span.name.clipped", element("bdi", node.name)),
    element(
      ".bars",
      bar(".bar", node, staying(node)),
      victims.length && bar(".bar.victims", node, victims),
    ),
    gpuless.length && element(".dots", gpuless.slice(-MAX_DOTS).map(mark)),
  );
  node.row.classList.toggle("cordoned", Boolean(node.cordoned));
  node.row.classList.toggle("cpu", !node.gpus);
  node.row.classList.toggle("preempted", victims.length > 0);
  nodeOfRow.set(node.row, node);
  return node.row;
}

function rackCard(rack) {
  const gpus = sum(rack.nodes, (node) => node.gpus);
  const title = element("h3.clipped", rack.name ?? (data.rackKey ? "No label" : "All nodes"));
  title.title = title.textContent;
  const use = gpus && element("span.muted", `${number(gpusInUse(rack.nodes))}/${number(gpus)}`);
  const rows = element(".nodes", rack.nodes.map(nodeRow));
  const card = element("section.card.rack", element(".spread", title, use), rows);
  card.classList.toggle("wide", rack.nodes.length > WIDE_RACK_NODES || data.racks.length === 1);
  card.classList.toggle("dotted", Boolean(rows.querySelector(".dots")));
  return styled(card, { "--nodes": rack.nodes.length });
}

function describeNode(node) {
  const cores = (millicores) => number(millicores / 1000);
  const millicores = sum(staying(node), (share) => share.millicores);
  const cpu = `${cores(millicores)} of ${cores(node.millicores)} CPUs`;
  const gpus = node.gpus ? `${number(gpusInUse([node]))} of ${counted(node.gpus, "GPU")}, ` : "";
  // What changed comes last in a node's shares, and matters most.
  const shown = node.shares.slice(-MAX_SHARES_EXPLAINED);
  const shares = shown.map((share) => {
    const gang = data.gangs[share.gang];
    const size = share.gpus ? counted(share.gpus, "GPU") : `${cores(share.millicores)} CPUs`;
    const more = share.pods - share.names.length;
    return element(
      ".share",
      swatch(gang.colour, `.${share.state}`),
      element("b", fullName(gang)),
      ` · ${size}, ${STATE_WORDS[share.state]}`,
      element(".muted", share.names.join(", "), more && ` and ${number(more)} more`),
    );
  });
  const hidden = node.shares.length - shown.length;
  return [
    element("b", node.name, node.cordoned && " (cordoned)"),
    element(".muted", gpus, cpu, " in use"),
    node.taints && element(".muted", `Taints: ${node.taints.join(", ")}`),
    ...shares,
    hidden && element(".share.muted", `and ${number(hidden)} more`),
  ];
}

function drawMap(pick) {
  const map = element(".map", data.racks.map(rackCard));
  const longestName = nodes.reduce((most, node) => Math.max(most, node.name.length), 0);
  styled(map, { "--name-width": `min(${longestName + 1}ch, 45%)` });
  if (!nodes.length) map.append(element("p.muted", "The input has no nodes."));
  explainOnHover(map, (event) => {
    const node = nodeOfRow.get(event.target.closest(".node"));
    return node && describeNode(node);
  });
  map.onclick = (event) => pick(data.gangs[event.target.dataset.gang]);
  return map;
}

/** Fades all but the gang's pods and nodes. Without a gang, nothing is faded. */
function highlight(map, gang) {
  for (const lit of map.querySelectorAll(".lit")) lit.classList.remove("lit");
  map.classList.toggle("picking", Boolean(gang?.nodes.size));
  const own = `[data-gang="${data.gangs.indexOf(gang)}"]`;
  for (const { row } of gang?.nodes ?? []) {
    for (const part of [row, row.closest(".rack"), ...row.querySelectorAll(own)]) {
      part.classList.add("lit");
    }
  }
}
