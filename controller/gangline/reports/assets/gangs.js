// The list of gangs beside the map, which is also the key to its colours.

const SECTIONS = [
  { title: "Waiting", state: "waiting", holds: (pods) => pods.waiting },
  { title: "Evicted", state: "evicted", holds: (pods) => pods.evicted },
  { title: "Placed", state: "new", holds: (pods) => pods.new },
  { title: "Already there", state: "before", holds: (pods) => pods.before || pods.terminating },
];
// Few enough at first that a long section does not bury the next.
const FIRST_ROWS = 6;
const MORE_ROWS = 100;

let pickedGang;

function amountIn(amounts, state) {
  return (amounts[state] ?? 0) + (state === "before" ? (amounts.terminating ?? 0) : 0);
}

function gangRow(gang, state, pick) {
  const [pods, gpus] = [amountIn(gang.pods, state), amountIn(gang.gpus, state)];
  const all = sum(Object.values(gang.pods));
  const size = `${pods < all ? `${number(pods)} of ` : ""}${counted(all, "pod")}`;
  const name = element("span.clipped", element("b", gang.name));
  if (gang.namespace) name.append(" ", element("span.muted", gang.namespace));
  if (gang.queue && gang.queue !== gang.namespace) name.append(element("span.muted", ` in ${gang.queue}`));
  name.title = gang.namespace ? `${fullName(gang)} (${gang.kind})` : "Lone pods without GPUs";
  const heading = element(
    ".heading",
    swatch(gang.colour ?? GREY, `.${state}`),
    name,
    element("span.size.muted", size, gpus && ` · ${counted(gpus, "GPU")}`),
  );
  const reasons = (state === "waiting" ? gang.waits : []).map((wait) => {
    const whose = wait.pods < pods && ` (${counted(wait.pods, "pod")})`;
    return element(".why", element("span.warn", wait.reason, whose), wait.message);
  });
  const row = button(".gang", [heading, ...reasons], () => pick(gang));
  row.dataset.gang = data.gangs.indexOf(gang);
  return row;
}

function gangSection({ title, state, holds }, gangs, pick) {
  const rest = gangs.filter((gang) => holds(gang.pods));
  if (!rest.length) return null;
  rest.sort((a, b) => amountIn(b.gpus, state) - amountIn(a.gpus, state));
  // A gang that was picked on the map may be far down the list.
  const at = rest.indexOf(pickedGang);
  if (at >= FIRST_ROWS) rest.unshift(...rest.splice(at, 1));
  const heading = element("h2", title, " ", element("span.muted", number(rest.length)));
  const more = button(".more.muted", [], () => extend(MORE_ROWS));
  const section = element(`section.card.gangs-${state}`, heading, more);
  function extend(count) {
    more.before(...rest.splice(0, count).map((gang) => gangRow(gang, state, pick)));
    more.textContent = `Show more (${number(rest.length)} left)`;
    more.hidden = !rest.length;
    markPicked(section);
  }
  extend(FIRST_ROWS);
  return section;
}

function markPicked(within) {
  for (const row of within.querySelectorAll(".gang")) {
    row.ariaPressed = data.gangs[row.dataset.gang] === pickedGang;
  }
}

/** Returns the panel, and a function that makes sure that it lists the picked gang. */
function drawGangs(pick) {
  const sections = element(".sections");
  const search = element("input.control");
  const prompt = "Find a gang, by its name or a node's";
  Object.assign(search, { type: "search", placeholder: prompt, ariaLabel: prompt });
  function list() {
    const text = search.value.trim().toLowerCase();
    const matches = (name) => name.toLowerCase().includes(text);
    const gangs = data.gangs.filter(
      (gang) => matches(fullName(gang)) || [...gang.nodes].some((node) => matches(node.name)),
    );
    const found = SECTIONS.map((each) => gangSection(each, gangs, pick));
    sections.replaceChildren(...found.filter(Boolean));
    if (!gangs.length) sections.append(element("p.muted", text ? "No gang matches." : "No pods."));
  }
  function showPicked() {
    markPicked(sections);
    if (pickedGang && !sections.querySelector("[aria-pressed=true]")) {
      search.value = "";
      list();
    }
  }
  search.oninput = list;
  list();
  return [element("aside", search, sections), showPicked];
}
