// Puts the page of a simulation together.

const nodes = link(data.racks, data.gangs);

/**
 * Colours go round in the order of the map, so that neighbours seldom share one.
 * The gangs that were placed go first, so that a dozen of them are all different.
 */
function colourGangs() {
  let used = 0;
  const shares = nodes.flatMap((node) => node.shares);
  for (const { gang } of [...shares.filter(({ state }) => state === "new"), ...shares]) {
    gang.colour ??= gang.namespace ? PALETTE[used++ % PALETTE.length] : GREY;
  }
}

function figures() {
  const pods = (state, verb, tone) => {
    const count = sum(data.gangs, (gang) => gang.pods[state] ?? 0);
    return [number(count), `${plural(count, "pod")} ${verb}`, count && tone];
  };
  const gpus = sum(nodes, (node) => node.gpus);
  const before = sum(nodes, (node) => gpusOf(node.shares.filter((each) => each.state !== "new")));
  const whole = (used) => `${Math.floor((100 * used) / gpus)}%`;
  return [
    pods("new", "placed", "good"),
    pods("evicted", "evicted", "bad"),
    pods("waiting", "waiting", "warn"),
    gpus && [`${whole(before)} → ${whole(gpusInUse(nodes))}`, `of ${counted(gpus, "GPU")} in use`],
  ].filter(Boolean);
}

function mapLegend() {
  const colour = "var(--muted)";
  const entries = [
    [swatch(colour, ".new"), "New"],
    [swatch(colour, ".before"), "Already there"],
    map.querySelector(".preempted") && [swatch(colour, ".evicted"), "Evicted from here"],
    [swatch("var(--free)", ".free"), "Free"],
    map.querySelector(".cordoned") && [swatch("var(--free)", ".cordoned"), "Cordoned"],
    map.querySelector(".dots") && [swatch(colour, ".dot"), "Pods without GPUs"],
    map.querySelector(".cpu") && [swatch(colour, ".pill"), "CPU, on a node without GPUs"],
  ];
  return legend(entries.filter(Boolean));
}

function queuesPanel() {
  const [header, ...rows] = data.queues;
  if (!rows.length) return null;
  const headings = header.map((name) => name[0] + name.slice(1).toLowerCase());
  return element("section.card.queues", element("h2", "Queues"), table(headings, rows));
}

function pick(gang) {
  pickedGang = gang === pickedGang ? undefined : gang;
  rackMap.highlight(pickedGang?.nodes.size && ((share) => share.gang === pickedGang));
  showPicked();
}

function pickAndReveal(gang) {
  pick(gang);
  rackMap.reveal();
}

function setCompact(compact) {
  map.classList.toggle("compact", compact);
  zoom.textContent = compact ? "Show node names" : "Show overview";
}

colourGangs();
const rackMap = new RackMap((node, share) => pick(share?.gang));
const map = rackMap.element;
rackMap.draw(data.racks, data.rackKey);
if (!nodes.length) map.append(element("p.muted", "The input has no nodes."));
const [gangPanel, showPicked] = drawGangs(pickAndReveal);
const zoom = button(".control.zoom", [], () => setCompact(!map.classList.contains("compact")));
setCompact(nodes.length > MAX_NAMED_NODES);
addEventListener("keydown", (event) => event.key === "Escape" && pick(undefined));

const grouping = data.rackKey && element("span.muted", ` by ${data.rackKey}`);
const mapTitle = element("h2", counted(nodes.length, "node"), grouping);
const cluster = element(".cluster", queuesPanel(), element(".spread", mapTitle, zoom), mapLegend(), map);
document.body.append(pageHeader("simulate", figures()), element("main", cluster, gangPanel));
