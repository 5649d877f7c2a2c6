// Puts the page of a simulation together.

// Above this many nodes, the map starts without their names.
const MAX_NAMED_NODES = 200;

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
  highlight(map, pickedGang);
  showPicked();
}

function pickAndReveal(gang) {
  pick(gang);
  const rows = [...map.querySelectorAll(".node.lit")];
  const inView = ({ top, bottom }) => top >= 0 && bottom <= innerHeight;
  if (!rows.some((row) => inView(row.getBoundingClientRect()))) {
    rows[0]?.scrollIntoView({ block: "center" });
  }
}

function setCompact(compact) {
  map.classList.toggle("compact", compact);
  zoom.textContent = compact ? "Show node names" : "Show overview";
}

colourGangs();
const map = drawMap(pick);
const [gangPanel, showPicked] = drawGangs(pickAndReveal);
const zoom = button(".control.zoom", [], () => setCompact(!map.classList.contains("compact")));
map.classList.toggle("many", nodes.length > MAX_NAMED_NODES);
setCompact(nodes.length > MAX_NAMED_NODES);
addEventListener("keydown", (event) => event.key === "Escape" && pick(undefined));

const grouping = data.rackKey && element("span.muted", ` by ${data.rackKey}`);
const mapTitle = element("h2", counted(nodes.length, "node"), grouping);
const cluster = element(".cluster", queuesPanel(), element(".spread", mapTitle, zoom), mapLegend(), map);
document.body.append(pageHeader("simulate", figures()), element("main", cluster, gangPanel));
