// Puts the dashboard together, and keeps it current.

const ANSWER_PATIENCE_MS = 4000;
const RETRY_MS = 1000;
const MAX_NODES_ABOVE_QUEUES = 48;
const COLOURINGS = ["queue", "gang", "namespace"];

const pause = (ms) => new Promise((done) => setTimeout(done, ms));

/** Gives undefined if there is no good answer. */
async function getJson(url, signal) {
  try {
    const response = await fetch(url, { signal });
    return response.ok ? await response.json() : undefined;
  } catch {
    return undefined;
  }
}

const state = { tags: {}, currentAt: undefined };
const colours = new Colours();
const explanations = new Explanations(drawDetail);
const rackMap = new RackMap((node, part) => {
  const gang = part?.gang?.namespace ? part.gang.id : "";
  go(urlWith({ gang, node: gang ? "" : (node?.name ?? "") }), { reveal: false });
});

function choice(name, label) {
  const select = Object.assign(element("select.control"), { name, ariaLabel: label });
  select.onchange = () => go(urlWith({ [name]: select.value }));
  return select;
}

const prompt = "Search gangs, pods, nodes and racks";
const search = Object.assign(element("input.control"), {
  type: "search",
  placeholder: prompt,
  ariaLabel: prompt,
});
const selects = {
  queue: choice("queue", "Queue"),
  namespace: choice("namespace", "Namespace"),
  colour: choice("colour", "Colour by"),
};
const places = {
  about: element("span.about.muted.clipped"),
  health: element("span.health"),
  stale: Object.assign(element(".stale"), { role: "alert" }),
  notes: element(".notes"),
  figures: element(".figures"),
  clear: element("span"),
  queues: element("section.card.queues"),
  mapTitle: element(".spread.map-title"),
  key: element(".keys"),
  noNodes: element("p.muted.blank"),
  detail: Object.assign(element("section.card.detail"), { ariaLabel: "Details" }),
  lists: element(".lists"),
};

function drawHealth() {
  const { stale, frame, currentAt } = state;
  const [tone, words] = stale ? ["bad", "Stale"] : frame ? ["good", "Live"] : ["muted", "Loading"];
  patch(places.health, element(`span.${tone}`, stale ? "▲ " : "● ", words));
  const since = currentAt
    ? ` This is the cluster as it was at ${new Date(currentAt).toLocaleTimeString()}.`
    : "";
  patch(
    places.stale,
    stale && element("p", element("b", "Stale data. "), `${stale}.${since} Trying again.`),
  );
  document.body.classList.toggle("is-stale", Boolean(stale));
  const notes = [
    ...(frame?.notes ?? []),
    state.trialProblem && `The trial failed: ${state.trialProblem}`,
  ];
  patch(
    places.notes,
    notes.filter(Boolean).map((note) => element("p", note)),
  );
  const mode = `${state.beside ? "trial beside" : "scheduler"} ${state.schedulers.join(", ")}`;
  patch(places.about, `${state.cluster} · ${mode} · read-only`);
}

function drawControls() {
  const { queues, gangs } = state.frame;
  // Setting the same value would disturb a reader who is choosing or typing.
  const show = (control, value) => control.value === value || (control.value = value);
  const fill = (name, all, values) => {
    const option = (value, text = value) => Object.assign(element("option", text), { value });
    const names = [...new Set([...values, view[name]])].filter(Boolean).sort();
    patch(
      selects[name],
      option("", all),
      names.map((each) => option(each)),
    );
    selects[name].hidden = !names.length;
    show(selects[name], view[name]);
  };
  fill(
    "queue",
    "All queues",
    queues.map((queue) => queue.name),
  );
  fill(
    "namespace",
    "All namespaces",
    gangs.map((gang) => gang.namespace),
  );
  patch(
    selects.colour,
    COLOURINGS.map((value) => Object.assign(element("option", `Colour by ${value}`), { value })),
  );
  show(selects.colour, colours.by);
  show(search, view.q);
}

function drawMap(chosen) {
  const { frame, nodes, byId, trial } = state;
  const matches = (node) => chosen.node(node) || node.parts.some((part) => chosen.part(part, node));
  const gang = byId.get(view.gang);
  const awaited = gang ? awaitedNodes(gang, trial) : new Set([view.node]);
  const picked = (node) => awaited.has(node.name) || gang?.nodes.has(node);
  const racks = frame.racks.filter((rack) =>
    rack.nodes.some((node) => !chosen.active || matches(node) || picked(node)),
  );
  const shown = sum(racks, (rack) => rack.nodes.length);
  const compact = view.zoom ? view.zoom === "out" : shown > MAX_NAMED_NODES;
  rackMap.element.classList.toggle("compact", compact);
  rackMap.draw(racks, frame.rackKey);
  if (nodes.some(picked)) {
    rackMap.highlight(
      (part, node) => (gang && part.gang ? part.gang === gang : awaited.has(node.name)),
      picked,
    );
  } else if (chosen.active) rackMap.highlight(chosen.part, chosen.node);
  else rackMap.highlight();

  const matching = chosen.active ? `${number(nodes.filter(matches).length)} of ` : "";
  const grouping = frame.rackKey && element("span.muted", ` by ${frame.rackKey}`);
  const zoom = linkTo(
    ".control.zoom",
    "zoom",
    { zoom: compact ? "in" : "out" },
    compact ? "Show node names" : "Show overview",
  );
  patch(
    places.mapTitle,
    element("h2", matching, counted(nodes.length, "node"), grouping),
    shown && zoom,
  );
  patch(places.key, nodes.length && mapKey(state, colours));
  const none = frame.gpus ? "The cluster has no nodes." : "No pod that you may read is on a node.";
  patch(places.noNodes, !shown && (nodes.length ? "No node matches." : none));
}

function drawDetail() {
  if (!state.frame) return;
  const gang = state.byId.get(view.gang);
  explanations.follow(gang, state.tags.frame);
  const node = view.node && state.nodes.find((each) => each.name === view.node);
  patch(
    places.detail,
    view.gang ? gangDetail(gang, state, explanations.answer) : view.node && nodeDetail(node, state),
  );
}

function draw() {
  drawHealth();
  if (!state.frame) return patch(places.noNodes, "Reading the cluster…");
  const { frame } = state;
  const usual = frame.queues.length ? "queue" : "gang";
  colours.paint(state, COLOURINGS.includes(view.colour) ? view.colour : usual);
  const chosen = filters(frame);
  const cleared = { q: "", queue: "", namespace: "", show: "" };
  patch(places.figures, figures(state));
  patch(places.clear, chosen.active && linkTo(".control", "clear", cleared, "Clear filters"));
  patch(
    places.queues,
    queueTable(frame, (name) => (colours.by === "queue" ? colours.of(name) : undefined)),
  );
  // Below a large map, nobody would find the queues.
  const first = state.nodes.length > MAX_NODES_ABOVE_QUEUES;
  if (first !== !places.queues.previousSibling)
    places.queues.parentNode[first ? "prepend" : "append"](places.queues);
  patch(places.lists, gangLists(state, chosen));
  drawControls();
  drawMap(chosen);
  drawDetail();
}

// Where the focus goes back to when the panel is closed.
let opener;

function go(url, { reveal = true, replace = false } = {}) {
  const [before, focused] = [view.gang + view.node, document.activeElement];
  if (url !== urlWith({})) history[replace ? "replaceState" : "pushState"](null, "", url);
  readView();
  draw();
  const picked = view.gang + view.node;
  if (picked === before) return;
  delete rowsWanted.members;
  if (!picked) return (opener?.dataset.key ? byKey(opener.dataset.key) : opener)?.focus();
  if (!places.detail.contains(focused) && focused.isConnected) opener = focused;
  places.detail.parentNode.scrollTop = 0;
  byKey("detail")?.focus({ preventScroll: true });
  if (reveal) rackMap.reveal();
}

function take(update) {
  const { parts, tags, ...about } = update;
  Object.assign(state, about, parts, { tags: { ...state.tags, ...tags } });
  if (!state.stale) state.currentAt = Date.now();
  if (parts.frame) {
    state.nodes = link(state.frame.racks, state.frame.gangs);
    state.byId = new Map(
      state.frame.gangs.filter((gang) => gang.namespace).map((gang) => [gang.id, gang]),
    );
  }
  if (Object.keys(parts).length || !state.frame) return draw();
  drawHealth();
  // Only the ages have changed.
  patch(places.lists, gangLists(state, filters(state.frame)));
}

async function keepCurrent() {
  while (true) {
    // A hidden tab asks for nothing, so the server can rest.
    if (document.hidden) {
      await new Promise((done) =>
        document.addEventListener("visibilitychange", done, { once: true }),
      );
    }
    const url = `update?${new URLSearchParams(state.tags)}`;
    const update = await getJson(url, AbortSignal.timeout(ANSWER_PATIENCE_MS));
    try {
      if (update) take(update);
      else state.stale = "The gangline dashboard command has stopped, or cannot be reached";
    } catch (error) {
      reportError(error);
      state.stale = "The page could not draw the last update";
    }
    drawHealth();
    if (!update) await pause(RETRY_MS);
  }
}

search.oninput = () => go(urlWith({ q: search.value }), { replace: true });
addEventListener("popstate", () => {
  readView();
  draw();
});
addEventListener("click", (event) => {
  const [anchor, more] = [event.target.closest("a[href]"), event.target.closest("[data-list]")];
  if (more) {
    const { list } = more.dataset;
    rowsWanted[list] = (rowsWanted[list] ?? FIRST_ROWS) + MORE_ROWS;
    draw();
  } else if (anchor && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(anchor.getAttribute("href"));
  }
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !(event.target === search && search.value)) {
    go(urlWith({ gang: "", node: "" }));
  } else if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});

document.body.append(
  element(
    "header",
    element(
      ".top",
      element("h1", "gangline ", element("span", "dashboard")),
      places.about,
      places.health,
      themeSwitch(),
    ),
  ),
  places.stale,
  places.notes,
  places.figures,
  Object.assign(element(".toolbar", search, Object.values(selects), places.clear), {
    role: "search",
  }),
  element(
    "main",
    element(
      ".cluster",
      places.queues,
      places.mapTitle,
      places.key,
      rackMap.element,
      places.noNodes,
    ),
    element("aside", element(".sections", places.detail, places.lists)),
  ),
);
readView();
take(data);
if (view.gang || view.node) rackMap.reveal();
keepCurrent();
