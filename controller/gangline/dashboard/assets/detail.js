// The panel of the gang or the node that has been picked.

const MAX_NODES_LISTED = 64;
const EXPLAIN_PAUSE_MS = 1000;
// An estimated start comes nearer while nothing changes.
const EXPLAIN_AGAIN_MS = 30000;

/** Keeps the explanation of the picked gang current, with one request at a time. */
class Explanations {
  answer;
  #subject;
  #tag;
  #request;

  constructor(changed) {
    this.changed = changed;
  }

  /** `tag` changes with the cluster. A gang that has started or stopped is explained anew. */
  follow(gang, tag) {
    const subject = gang && `${gang.id} ${Object.keys(gang.pods).sort()}`;
    this.#tag = tag;
    if (subject === this.#subject) return;
    this.#request?.abort();
    [this.#subject, this.answer, this.#request] = [subject, undefined, new AbortController()];
    if (gang) this.#keepAsking(gang.id, this.#request.signal);
  }

  async #keepAsking(gang, signal) {
    let [explained, explainedAt] = [undefined, 0];
    while (!signal.aborted) {
      const [tag, began] = [this.#tag, performance.now()];
      if ((tag !== explained || began - explainedAt > EXPLAIN_AGAIN_MS) && !document.hidden) {
        const answer = await getJson(`explanation?${new URLSearchParams({ gang })}`, signal);
        if (signal.aborted) return;
        if (answer) [explained, explainedAt] = [tag, began];
        this.answer = answer ??
          this.answer ?? { problem: "The dashboard is busy or away. Trying again…" };
        this.changed();
      }
      // A slow answer earns a longer pause, which leaves time for other readers.
      await pause(Math.max(EXPLAIN_PAUSE_MS, performance.now() - began));
    }
  }
}

function detailCard(title, subtitle, ...children) {
  const close = linkTo(".control.close", "close", { gang: "", node: "" }, "Close");
  const heading = Object.assign(element("h2", title), { tabIndex: -1 });
  heading.dataset.key = "detail";
  return [element(".spread", heading, close), element("p.muted", subtitle), ...children.flat()];
}

const section = (title, ...children) =>
  element("section", title && element("h3", title), ...children);
const nodeLink = (list, name) => linkTo("", `${list} ${name}`, { node: name, gang: "" }, name);

function nodeList(title, names, all = names.length) {
  const shown = names.slice(0, MAX_NODES_LISTED);
  const rest =
    all > shown.length && element("span.muted", `and ${number(all - shown.length)} more`);
  return (
    all &&
    section(
      title,
      element(
        "p.chips",
        shown.map((name) => nodeLink(title, name)),
        rest,
      ),
    )
  );
}

function membersOf(gang) {
  const nodes = [...gang.nodes];
  const racks = new Set(nodes.map((node) => node.rack).filter(Boolean));
  const rows = nodes.slice(0, rowsWanted.members ?? MAX_NODES_LISTED).map((node) => {
    const shares = node.shares.filter((share) => share.gang === gang);
    const words = (share) =>
      podNames(share) + (share.state === "terminating" ? " (terminating)" : "");
    return element(
      ".member",
      element(
        "span",
        nodeLink("member", node.name),
        nodeState(node) && element("span.bad", nodeState(node)),
      ),
      element("span.muted", node.rack),
      element("span.muted", shares.map(words).join(", ")),
    );
  });
  const more = element(
    "button.more.muted",
    `Show more (${number(nodes.length - rows.length)} left)`,
  );
  Object.assign(more.dataset, { list: "members", key: "more members" });
  const where =
    counted(nodes.length, "node") + (racks.size ? ` in ${counted(racks.size, "rack")}` : "");
  return (
    nodes.length &&
    section(`Members on ${where}`, element(".members", rows), rows.length < nodes.length && more)
  );
}

function explanationOf(answer) {
  if (!answer) return [section("", element("p.muted", "Asking the engine…"))];
  if (answer.problem) return [section("", element("p.warn", answer.problem))];
  const line = (text) => element(text.startsWith("  ") ? "p.line.inner" : "p.line", text.trim());
  return answer.sections.map(([title, lines]) => section(title, lines.map(line)));
}

function gangDetail(gang, { trial }, answer) {
  if (!gang)
    return detailCard(
      view.gang.split("/").slice(1, 3).join("/") || view.gang,
      "It has no pod that waits or runs.",
    );
  const start = trial?.[gang.id];
  const counts = Object.keys(gang.pods).map((state) =>
    element(
      "p",
      swatch(gang.colour, `.${state}`),
      `${amount(gang.pods[state], gang.gpus[state])}, ${STATE_WORDS[state]}`,
    ),
  );
  const about = [
    `${gang.kind} in ${gang.namespace}`,
    gang.queue && `queue ${gang.queue}`,
    gang.minimum && `needs ${counted(gang.minimum, "pod")}`,
  ];
  const [verdict, ...causes] = explanationOf(answer);
  return detailCard(
    gang.name,
    about.filter(Boolean).join(" · "),
    section("", counts),
    verdict,
    start && gang.pods.waiting && nodeList(`${trialWords(start)}, on`, Object.keys(start.nodes)),
    nodeList("Nominated for", gang.nominated ?? []),
    nodeList("Room is held for it on", gang.held ?? [], gang.heldNodes),
    membersOf(gang),
    causes,
    answer?.command && section("", element("code", answer.command)),
  );
}

/** The nodes that a gang does not have yet, and is meant to get. */
function awaitedNodes(gang, trial) {
  const tried = gang.pods.waiting ? Object.keys(trial?.[gang.id]?.nodes ?? {}) : [];
  return new Set([...(gang.nominated ?? []), ...(gang.held ?? []), ...tried]);
}

function nodeDetail(node, { frame }) {
  if (!node) return detailCard(view.node, "There is no such node.");
  const shares = node.shares.map((share) => {
    const row = gangRow(`on ${share.state}`, share.gang, {
      lead: swatch(share.gang.colour, `.${share.state}`),
      size: sizeOf(share),
      lines: element(
        ".why.muted",
        podNames(share),
        share.state !== "running" && ` (${STATE_WORDS[share.state]})`,
      ),
    });
    return share.gang.namespace ? row : element(".gang", [...row.childNodes]);
  });
  const spare = node.parts
    .filter((part) => !part.gang)
    .map(({ state, gpus }) =>
      element(
        "p",
        swatch(GREY, `.${state}`),
        `${counted(gpus, "GPU")} ${STATE_WORDS[state]}`,
        element(".why.muted", MEANINGS[state]),
      ),
    );
  const keptFor = frame.gangs
    .filter((gang) => awaitedNodes(gang).has(node.name))
    .map((gang) =>
      gangRow("kept", gang, {
        lead: swatch(GREY, gang.nominated ? ".nominated" : ".held"),
        size: keptWords(gang),
      }),
    );
  return detailCard(
    node.name + nodeState(node),
    [node.rack, nodeUse(node)].filter(Boolean).join(" · "),
    spare.length && section("", spare),
    keptFor.length && section("Kept for", keptFor),
    shares.length && section("Pods", shares),
    node.taints &&
      section(
        "Taints",
        node.taints.map((taint) => element("p.line", taint)),
      ),
  );
}
