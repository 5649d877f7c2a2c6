// What the reader has chosen to look at. All of it is in the URL, so that it can be shared.

const CHOICES = ["q", "queue", "namespace", "show", "colour", "zoom", "gang", "node"];
const view = {};

function readView() {
  const query = new URLSearchParams(location.search);
  for (const name of CHOICES) view[name] = query.get(name) ?? "";
}

function urlWith(changes) {
  const chosen = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
  return `?${new URLSearchParams(chosen)}`.replaceAll("%2F", "/");
}

/** `key` says which link it is, so that it keeps the focus when its list changes. */
function linkTo(spec, key, changes, ...children) {
  const made = element(`a${spec}`, ...children);
  made.setAttribute("href", urlWith(changes));
  made.dataset.key = key;
  return made;
}

/** A link that makes a choice, or takes it back if it has been made. */
function toggle(spec, name, value, ...children) {
  const chosen = view[name] === value;
  const made = linkTo(
    spec,
    `${spec} ${name} ${value}`,
    { [name]: chosen ? "" : value },
    ...children,
  );
  if (chosen) made.ariaCurrent = true;
  return made;
}

const byKey = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);

/** Changes only what differs, so that focus, scrolling and selected text outlast an update. */
function patch(target, ...children) {
  const key = target.contains(document.activeElement) && document.activeElement.dataset.key;
  patchChildren(target, element("", ...children));
  if (key && document.activeElement.dataset.key !== key) byKey(key)?.focus({ preventScroll: true });
}

function patchChildren(target, wanted) {
  const children = [...wanted.childNodes];
  while (target.childNodes.length > children.length) target.lastChild.remove();
  children.forEach((child, at) => {
    const old = target.childNodes[at];
    if (!old) target.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.nodeName !== child.nodeName || !child.attributes) old.replaceWith(child);
    else {
      for (const name of old.getAttributeNames()) {
        if (!child.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of child.attributes) {
        // The page's policy refuses a style that is set as an attribute.
        if (name === "style") old.style.cssText = child.style.cssText;
        else old.setAttribute(name, value);
      }
      patchChildren(old, child);
    }
  });
}

/** The tests by which the search and the filters choose gangs, nodes and their parts. */
function filters(frame) {
  const text = view.q.trim().toLowerCase();
  const has = (name) => Boolean(name?.toLowerCase().includes(text));
  const queues = new Set([view.queue]);
  for (const queue of frame.queues) if (queues.has(queue.parent)) queues.add(queue.name);
  const inTeam = (gang) =>
    (!view.queue || queues.has(gang.queue)) &&
    (!view.namespace || gang.namespace === view.namespace);
  const nodeNamed = (node) => has(node.name) || has(node.rack);
  const gangNamed = (gang) => has(fullName(gang)) || has(gang.queue);
  const shareNamed = (share) => gangNamed(share.gang) || share.names.some(has);
  const anyTeam = !view.queue && !view.namespace;
  const states = view.show === "kept" ? ["held", "nominated"] : [view.show];
  const shown = (state, node) =>
    !view.show || states.includes(state) || (view.show === "dead" && node.dead);
  const idle = (node) => node.gpus - gpusOf(node.parts) >= 1;
  return {
    active: Boolean(text || view.show || !anyTeam),
    gang: (gang) =>
      inTeam(gang) &&
      (gangNamed(gang) ||
        [...gang.nodes].some(
          (node) => nodeNamed(node) || node.shares.some((x) => x.gang === gang && shareNamed(x)),
        )),
    part: (part, node) =>
      shown(part.state, node) &&
      (part.gang
        ? inTeam(part.gang) && (shareNamed(part) || nodeNamed(node))
        : anyTeam && nodeNamed(node)),
    node: (node) => anyTeam && nodeNamed(node) && shown(idle(node) && "idle", node),
    eviction: (eviction, gang) =>
      inTeam(gang ?? eviction) &&
      [`${eviction.namespace}/${eviction.gang ?? ""}`, eviction.message, ...eviction.names].some(
        has,
      ),
  };
}
